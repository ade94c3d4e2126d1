"""A kernel and its noise as a vector to optimise, and the prior on that vector."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import optimize, special

from fieldcast.data.arrays import Array
from fieldcast.kernels.components import Gradient, sum_to
from fieldcast.kernels.spectral import Kernel

LEAST_NOISE = 1e-6
"""This share of a task's variance keeps noise-free and identical series invertible."""
LOG_REACH = 25.0
"""How far a logarithm may go from its start, so that a wild trial step cannot overflow."""
RECENT_ITERATIONS = 10

Loss = Callable[[Kernel, Array], tuple[float, Gradient, Array]]
"""A function of a kernel and each task's noise variance: it returns a value and both gradients."""
Objective = Callable[[Array], tuple[float, Array]]
"""A function of a vector, which returns a value and its gradient."""
PullBack = Callable[[Gradient, Array], tuple[float, Array]]
"""Takes a `Loss`'s gradients; returns the negative log prior, and the gradient of the two's sum."""
FIXABLE = ("weights", "means", "variances", "delays", "phases", "factors", "noise")


@dataclass(frozen=True)
class Block:
    """Free numbers z that add `scale` * z to one field of the parameters.

    Axes of `scale` that have length 1 are tied, and its zeros are fixed.
    """

    field: str
    scale: Array
    tails: float | None = None
    """The prior on z: there is none if this is None, and it is standard normal if infinite.

    Otherwise it is Student's t with these degrees of freedom over each row of the first axis, which
    lets a whole row depart at little cost.
    """


@dataclass(frozen=True)
class Parameters:
    """A map from a vector of free numbers to a kernel and its noise, with a prior.

    Each field is its `centre` plus what the `blocks` add. The kernel's factors are exp(log_gains) *
    (base @ factors).

    With a field `locality`, the base is the Cholesky factor of (1 - p) 11' + p I, where p is its
    logistic function: the pooled model, in which all tasks are alike.
    """

    name: str
    centre: Mapping[str, Array]
    blocks: Sequence[Block]
    base: Array

    @classmethod
    def around(cls, kernel: Kernel, noise: Array, blocks: Sequence[Block]) -> "Parameters":
        """Centre the parameters on a kernel and on each task's noise variance."""
        centre = {
            "log_weights": np.log(kernel.weights),
            "factors": kernel.factors,
            "log_gains": np.zeros((1, 1, 1)),
            "means": kernel.means,
            "log_variances": np.log(kernel.variances),
            "delays": kernel.delays,
            "phases": kernel.phases,
            "log_noise": np.log(noise),
        }
        return cls(kernel.name, centre, blocks, np.eye(kernel.tasks))

    def start(self) -> Array:
        """Return the vector of zeros, which stands for the centre."""
        return np.zeros(sum(np.count_nonzero(block.scale) for block in self.blocks))

    def build(self, vector: Array) -> tuple[Kernel, Array]:
        """Return the kernel and the noise variances that a vector stands for."""
        return self._build(self._fields(self._split(vector)))

    def objective(self, vector: Array, loss: Loss) -> tuple[float, Array]:
        """Return the loss plus the negative log prior, and its gradient by the vector."""
        kernel, noise, pull_back = self.differentiable(vector)
        value, gradient, by_noise = loss(kernel, noise)
        prior, slopes = pull_back(gradient, by_noise)
        return value + prior, slopes

    def differentiable(self, vector: Array) -> tuple[Kernel, Array, PullBack]:
        """Return what `build` does, and the way from a loss's gradients back to the vector."""
        free = self._split(vector)
        fields = self._fields(free)
        kernel, noise = self._build(fields)
        return kernel, noise, partial(self._pulled_back, free, fields, kernel, noise)

    def _pulled_back(
        self,
        free: Sequence[Array],
        fields: Mapping[str, Array],
        kernel: Kernel,
        noise: Array,
        gradient: Gradient,
        by_noise: Array,
    ) -> tuple[float, Array]:
        by_fields = {
            **gradient,
            **self._through_factors(fields, kernel, gradient["factors"]),
            "log_noise": by_noise * (noise - LEAST_NOISE),
        }
        value, pieces = 0.0, [np.zeros(0)]
        for block, numbers in zip(self.blocks, free, strict=True):
            pull = sum_to((by_fields[block.field].conj() * block.scale).real, block.scale.shape)
            penalty, slope = _penalty(block, numbers)
            value += penalty
            pieces.append((pull + slope)[block.scale != 0])
        return value, np.concatenate(pieces)

    def _split(self, vector: Array) -> list[Array]:
        """Cut the vector into an array for each block, with zeros in the fixed places."""
        free, used = [], 0
        for block in self.blocks:
            numbers, count = np.zeros(block.scale.shape), int(np.count_nonzero(block.scale))
            numbers[block.scale != 0] = vector[used : used + count]
            free.append(numbers)
            used += count
        return free

    def _fields(self, free: Sequence[Array]) -> dict[str, Array]:
        """Add the blocks' numbers to the centre, and return each field by its name."""
        changes: dict[str, Array] = dict.fromkeys(self.centre, np.zeros(1))
        for block, numbers in zip(self.blocks, free, strict=True):
            changes[block.field] = changes[block.field] + block.scale * numbers
        return {
            name: self.centre[name]
            + (np.clip(change, -LOG_REACH, LOG_REACH) if name.startswith("log_") else change)
            for name, change in changes.items()
        }

    def _build(self, fields: Mapping[str, Array]) -> tuple[Kernel, Array]:
        kernel = Kernel(
            self.name,
            np.exp(fields["log_weights"]),
            np.exp(fields["log_gains"]) * (self._base(fields) @ fields["factors"]),
            fields["means"],
            np.exp(fields["log_variances"]),
            fields["delays"],
            fields["phases"],
        )
        return kernel, np.exp(fields["log_noise"]) + LEAST_NOISE

    def _base(self, fields: Mapping[str, Array]) -> Array:
        if "locality" not in fields:
            return self.base
        local = _local_share(fields)
        return np.linalg.cholesky(1 - local + local * self.base)

    def _through_factors(
        self, fields: Mapping[str, Array], kernel: Kernel, by_factors: Array
    ) -> Gradient:
        """Turn a gradient by the kernel's factors into one by the fields that make them."""
        by_factors = sum_to(by_factors, (len(kernel.factors), -1, -1))
        base = self._base(fields)
        by_product = by_factors * np.exp(fields["log_gains"])
        gradient = {
            "log_gains": (by_factors.conj() * kernel.factors).real.sum(axis=2, keepdims=True),
            "factors": base.conj().swapaxes(-1, -2) @ by_product,
        }
        if "locality" in fields:
            # If B = L L', then dL = L tril(inv(L) dB inv(L)'), with the diagonal halved.
            inverse = np.linalg.inv(base)
            inner = inverse @ (self.base - 1) @ inverse.swapaxes(1, 2)
            change = base @ (np.tril(inner) - inner * self.base / 2) @ fields["factors"]
            share = special.expit(fields["locality"])
            by_share = (by_product.conj() * change).real.sum(axis=(1, 2))
            gradient["locality"] = by_share * share * (1 - share)
        return gradient


def minimise(
    objective: Objective,
    vector: Array,
    iterations: int,
    steps: Array | float = 1.0,
    to_beat: float = np.inf,
) -> Array:
    """Return the vector that L-BFGS reaches from `vector`.

    It is quickest if `steps` are the entries' uncertainties. It gives up once twice its recent pace
    would not bring the objective under `to_beat` in the iterations that are left.
    """
    if not iterations or not len(vector):
        return vector

    def scaled(moves: Array) -> tuple[float, Array]:
        value, gradient = objective(vector + steps * moves)
        return value, steps * gradient

    values: list[float] = []

    def give_up_if_hopeless(intermediate_result: optimize.OptimizeResult) -> None:
        values.append(intermediate_result.fun)
        if len(values) > RECENT_ITERATIONS:
            pace = (values[-1 - RECENT_ITERATIONS] - values[-1]) / RECENT_ITERATIONS
            if values[-1] - 2 * pace * (iterations - len(values)) > to_beat:
                raise StopIteration

    options = {"maxiter": iterations, "maxfun": 2 * iterations + 5, "ftol": 1e-6, "maxcor": 20}
    found = optimize.minimize(
        scaled,
        0 * vector,
        method="L-BFGS-B",
        jac=True,
        callback=give_up_if_hopeless,
        options=options,
    )
    return vector + steps * found.x


def free_parameters(
    kernel: Kernel, noise: Array, fixed: Collection[str] = (), tails: float | None = None
) -> Parameters:
    """Free a kernel's own parameters and its noise, but for the `fixed` ones of `FIXABLE`.

    Each is scaled so that a unit step is a moderate change. `tails` are those of every `Block`.
    """
    form, widths = kernel.form, np.sqrt(kernel.components.variances)

    def shaped_like(field: Array, scale: Array) -> Array:
        return sum_to(scale, field.shape) * field.size / scale.size

    blocks = [
        Block("log_weights", np.ones(kernel.weights.shape)),
        Block("log_variances", np.ones(kernel.variances.shape)),
        Block("log_noise", np.ones(kernel.tasks)),
    ]
    if form.is_mixture:
        blocks.append(Block("means", shaped_like(kernel.means, widths / 2)))
    if form.has_delays:
        blocks.append(Block("delays", shaped_like(kernel.delays, 0.1 / widths)))
        blocks.append(Block("phases", np.full(kernel.phases.shape, 0.5)))
    if form.coupling != "none":
        size = np.abs(kernel.factors).max() / 3
        blocks.append(Block("factors", np.tril(np.full(kernel.factors.shape, size))))
        if np.iscomplexobj(kernel.factors):
            blocks.append(Block("factors", np.tril(np.full(kernel.factors.shape, 1j * size), -1)))
    free = [
        replace(each, tails=tails)
        for each in blocks
        if each.field.removeprefix("log_") not in fixed
    ]
    return Parameters.around(kernel, noise, free)


def _local_share(fields: Mapping[str, Array]) -> Array:
    """Return p, the share of each component's variance that is a task's own."""
    return special.expit(fields["locality"])[:, None, None] + 1e-9


def _penalty(block: Block, numbers: Array) -> tuple[float, Array]:
    """Return a block's negative log prior, up to a constant, and its gradient."""
    if block.tails is None:
        return 0.0, np.zeros(numbers.shape)
    if np.isinf(block.tails):
        return float(np.sum(numbers**2) / 2), numbers
    rows = (len(numbers), *[1] * (numbers.ndim - 1))
    squares = np.sum(numbers.reshape(len(numbers), -1) ** 2, axis=1).reshape(rows)
    # This has a standard normal's curvature at zero, however long the row.
    free_in_row = np.count_nonzero(block.scale.reshape(len(numbers), -1), axis=1)
    reach = block.tails + free_in_row.reshape(rows)
    return float(np.sum(reach * np.log1p(squares / reach)) / 2), numbers / (1 + squares / reach)
