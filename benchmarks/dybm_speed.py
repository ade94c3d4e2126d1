"""The cost of one step of the functional DyBM: python benchmarks/dybm_speed.py"""

import time

import numpy as np
from common import print_header, print_row
from scipy import linalg
from threadpoolctl import threadpool_limits

from fieldcast.online.paper.dybm import Dybm, View, draw_anchors
from fieldcast.online.paper.kernel import Rbf

READINGS, ANCHORS, STEPS, NOISE = 800, 25, 400, 0.5
BLOCK = 20
RATES = 2.0 ** -np.arange(6, 18)


def drifting_field(readings, steps, gamma, moving):
    """Each step's points and noisy values. The field has the kernel's width and lasts 30 steps."""
    rng = np.random.default_rng(1)
    waves, phases = rng.normal(0, np.sqrt(2 * gamma), (3, 60)), rng.uniform(0, 2 * np.pi, 60)
    heights = rng.normal(size=60)
    for step in range(steps):
        if moving or not step:
            points = rng.normal(size=(readings, 3))
            points /= np.linalg.norm(points, axis=1, keepdims=True)
        heights = 0.97 * heights + np.sqrt(1 - 0.97**2) * rng.normal(size=60)
        values = np.cos(points @ waves + phases) @ heights / np.sqrt(30)
        yield points, values + rng.normal(0, 0.3, readings)


def textbook_step(machine, points, values):
    """Build and factor the whole covariance, and solve for the one vector of residuals."""
    kernel = machine.kernel
    cross = kernel(machine.anchors, points)
    factor = linalg.cho_factor(kernel.noisy(points).T, overwrite_a=True, check_finite=False)
    residuals = values - (machine.output(machine.memory) @ cross)[0]
    slope = cross @ linalg.cho_solve(factor, residuals, check_finite=False)
    # A gain of rank one that yields this slope lets the model's own update do the rest.
    return machine.learn(
        View(cross, np.outer(slope, residuals / (residuals @ residuals)), None), values
    )


def start(gamma, rates):
    anchors = draw_anchors(ANCHORS, np.random.default_rng(0))
    return Dybm.start("fdybm", anchors, Rbf(gamma, NOISE), rates)


def best_rate(gamma, record):
    """On the first half of the record: a model that learns nothing would hide any error."""
    machine = start(gamma, RATES)
    with np.errstate(all="ignore"):  # fast rates diverge
        errors = [
            ((machine.observe(*step) - step[1]) ** 2).mean(axis=1)
            for step in record[: len(record) // 2]
        ]
    return RATES[[np.nanargmin(np.sum(errors, axis=0))]]


def measure(record, gamma, rate, *steps):
    """For each way to take a step, its median CPU seconds and its mean RMSE over the second half.

    They take turns in blocks of steps, so that a change in the machine's load touches them alike.
    """
    machines, found = [start(gamma, rate) for _ in steps], [[] for _ in steps]
    for first in range(0, len(record), BLOCK):
        for step, machine, own in zip(steps, machines, found, strict=True):
            for points, values in record[first : first + BLOCK]:
                started = time.process_time()
                forecast = step(machine, points, values)
                seconds = time.process_time() - started
                own.append((seconds, np.sqrt(np.mean((forecast - values) ** 2))))
    return [
        (np.median(seconds), np.mean(errors[len(errors) // 2 :]))
        for seconds, errors in np.swapaxes(found, 1, 2)
    ]


def main():
    print_header(
        "stations",
        "gamma",
        "textbook ms",
        "ms",
        "times faster",
        "RMSE",
        "against textbook",
        "RMSE of zero",
    )
    for moving in (False, True):
        for gamma in (0.25, 0.5, 1, 2, 2.25, 4, 8, 16, 32, 128) if moving else (1, 8, 32):
            record = list(drifting_field(READINGS, STEPS, gamma, moving))
            rate = best_rate(gamma, record)
            zero = np.mean([np.sqrt(np.mean(values**2)) for _, values in record[STEPS // 2 :]])
            (slow, reference), (quick, error) = measure(
                record, gamma, rate, textbook_step, Dybm.observe
            )
            print_row(
                "moving" if moving else "fixed",
                gamma,
                f"{1000 * slow:.2f}",
                f"{1000 * quick:.3f}",
                f"{slow / quick:.1f}",
                f"{error:.4f}",
                f"{error / reference - 1:+.3%}",
                f"{zero:.4f}",
            )
    print()
    sizes = (1000, 3000, 10_000, 30_000, 100_000)
    print_header("µs a reading", *(f"{size:,}" for size in sizes))
    for moving in (False, True):
        for gamma in (1, 32):
            costs = [
                measure(
                    list(drifting_field(size, 7, gamma, moving)), gamma, RATES[-1:], Dybm.observe
                )[0][0]
                / size
                for size in sizes
            ]
            name = f"{'moving' if moving else 'fixed'}, gamma {gamma}"
            print_row(name, *(f"{1e6 * cost:.2f}" for cost in costs))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
