"""A travelling wave, seen at new points each step: python benchmarks/dybm_wave.py"""

import time

import numpy as np
from common import print_header, print_row
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from fieldcast import FunctionalDyBM

STEPS, SCORED, POINTS, NOISE, SEEDS = 600, 200, 60, 0.05, 5
"""The last `SCORED` steps are scored."""
UNITS = {"the unit square": (0, 1, 0, 1), "metres; values near 100,000": (5e6, 2e4, 1e5, 300)}
"""The origin and side of the square, and the level and height of the wave."""
OPTIONS = {
    "no arguments": {},
    '`"far"`': {"model": "far"},
    '`"gdybm"`': {"model": "gdybm"},
    '`"var"`': {"model": "var"},
    '`optimizer="rmsprop"`': {"optimizer": "rmsprop"},
}


def wave(seed):
    """Each step's points in the unit square, its readings, and the true field one step before.

    The wave has a random direction, a length of 0.5 to 1, and a period of 10 to 20 steps.
    """
    rng = np.random.default_rng(seed)
    angle, length, period = rng.uniform([0, 0.5, 10], [2 * np.pi, 1, 20])
    for step in range(STEPS):
        x = rng.random((POINTS, 2))
        phase = 2 * np.pi * (x @ [np.cos(angle), np.sin(angle)] / length - step / period)
        yield x, np.sin(phase) + rng.normal(0, NOISE, POINTS), np.sin(phase + 2 * np.pi / period)


def rmse(forecasts, record):
    return np.sqrt(np.mean((np.array(forecasts) - [y for _, y, _ in record[-SCORED:]]) ** 2))


def baselines(record):
    """The errors of zero, of the last step's nearest reading, and of the last step's true field."""
    pairs = list(zip(record[-SCORED - 1 :], record[-SCORED:], strict=False))
    nearest = [y[KDTree(x).query(new)[1]] for (x, y, _), (new, _, _) in pairs]
    return [rmse(each, record) for each in (0, nearest, [old for _, (_, _, old) in pairs])]


def run(record, units, options):
    """The error and the 90% interval's cover at leads 1 and 10, and the CPU seconds."""
    origin, side, level, height = units
    model, found, started = FunctionalDyBM(**options), {1: [], 10: []}, time.process_time()
    for step, (x, y, _) in enumerate(record):
        for lead, own in found.items():
            if STEPS - SCORED <= step + lead - 1 < STEPS:
                at = origin + side * record[step + lead - 1][0]
                mean, variance = model.predict(at, steps=lead, return_variance=True)
                own.append([(mean[-1] - level) / height, np.sqrt(variance[-1]) / height])
        model.partial_fit(origin + side * x, level + height * y)
    scores, truth = [], np.array([y for _, y, _ in record[-SCORED:]])
    for own in found.values():
        means, deviations = np.swapaxes(own, 0, 1)
        scores += [rmse(means, record), np.mean(np.abs(means - truth) < 1.645 * deviations)]
    return [*scores, time.process_time() - started]


def main():
    records = [list(wave(seed)) for seed in range(SEEDS)]
    trivial = np.array([baselines(record) for record in records])
    print_header(
        "forecast",
        "RMSE",
        "of persistence's (worst)",
        "90% cover",
        "RMSE at lead 10",
        "90% cover",
        "CPU seconds",
    )
    for name, errors in zip(
        ("zero", "the nearest last reading", "persistence"), trivial.T, strict=True
    ):
        print_row(name, f"{errors.mean():.3f}", f"{np.mean(errors / trivial[:, 2]):.2f}", *[""] * 4)
    plain, other = UNITS
    runs = [(name, UNITS[plain], options) for name, options in OPTIONS.items()]
    runs.insert(1, (f"no arguments, in {other}", UNITS[other], {}))
    for name, units, options in runs:
        scores = np.array([run(record, units, options) for record in records])
        error, cover, later, later_cover, seconds = scores.mean(axis=0)
        ratios = scores[:, 0] / trivial[:, 2]
        print_row(
            name,
            f"{error:.3f}",
            f"{ratios.mean():.2f} ({ratios.max():.2f})",
            f"{cover:.0%}",
            f"{later:.3f}",
            f"{later_cover:.0%}",
            f"{seconds:.1f}",
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
