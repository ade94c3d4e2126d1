"""The peers of `spatial.py`, as a process that reads a problem from one .npz and writes another.

Each gets standardised values, and returns a mean and a standard deviation for a new reading.
"""

import sys
import time

import numpy as np


def run_mogptk(x, tasks, y, new_x):
    """MOSM with 5 components, as its authors had on these data, and the default training."""
    import mogptk
    import torch

    torch.manual_seed(0)
    started = time.perf_counter()
    channels = [mogptk.Data(x[tasks == task], y[tasks == task]) for task in np.unique(tasks)]
    model = mogptk.MOSM(mogptk.DataSet(*channels), Q=5)
    model.init_parameters()
    model.train()
    _, means, _, uppers = model.predict([new_x] * len(channels), sigma=1)
    return means[0], uppers[0] - means[0], started


def run_gpytorch(x, tasks, y, new_x):
    """The model and the training of its tutorial on Hadamard multitask regression."""
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):
        def __init__(self, inputs, values, likelihood):
            super().__init__(inputs, values, likelihood)
            self.level, self.space = gpytorch.means.ConstantMean(), gpytorch.kernels.RBFKernel()
            self.coupling = gpytorch.kernels.IndexKernel(int(tasks.max()) + 1, rank=1)

        def forward(self, at, task):
            covariance = self.space(at).mul(self.coupling(task))
            return gpytorch.distributions.MultivariateNormal(self.level(at), covariance)

    torch.manual_seed(0)
    started = time.perf_counter()
    inputs, values = (
        (torch.tensor(x).float(), torch.tensor(tasks)[:, None]),
        torch.tensor(y).float(),
    )
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = Model(inputs, values, likelihood)
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(50):
        optimiser.zero_grad()
        (-evidence(model(*inputs), values)).backward()
        optimiser.step()
    with torch.no_grad():
        first = torch.zeros((len(new_x), 1), dtype=torch.long)
        found = likelihood(model.eval()(torch.tensor(new_x).float(), first))
        return found.mean.numpy(), found.stddev.numpy(), started


def run_gpboost(x, _tasks, y, new_x):
    """An exponential kernel and a linear trend, by Vecchia's method with its default neighbours."""
    import gpboost

    started = time.perf_counter()
    model = gpboost.GPModel(gp_coords=x, cov_function="exponential", gp_approx="vecchia")
    trend, new_trend = (np.c_[np.ones(len(each)), each - x.mean(axis=0)] for each in (x, new_x))
    model.fit(y=y, X=trend)
    found = model.predict(gp_coords_pred=new_x, X_pred=new_trend, predict_var=True)
    return found["mu"], np.sqrt(found["var"]), started


def main(name, given, output):
    x, tasks, y, new_x = (np.load(given)[each] for each in ("x", "tasks", "y", "new_x"))
    own = [y[tasks == task] for task in np.unique(tasks)]
    levels, scales = np.transpose([(each.mean(), each.std()) for each in own])
    run = {"mogptk": run_mogptk, "GPyTorch": run_gpytorch, "GPBoost": run_gpboost}[name]
    mean, spread, started = run(x, tasks, (y - levels[tasks]) / scales[tasks], new_x)
    lower, value, upper = (
        levels[0] + scales[0] * np.ravel(mean + z * spread) for z in (-1.645, 0, 1.645)
    )
    np.savez(output, value=value, lower=lower, upper=upper, seconds=time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
