"""Find the stations that differ from the rest of a network throughout its record.

A site may really be so, and the models learn a station's own level and delay. These tests therefore
name only a station that stands alone, in a network whose other stations are alike.
"""

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.quantile import quantile
from fieldcast.screening.diagnosis import LONGEST_SHIFT, Fault, diagnose
from fieldcast.screening.expectation import NEIGHBOURS, Expectation, Likeness, Scale, quantiles

FEWEST_STATIONS, FEWEST_READINGS, MOST_READINGS = 6, 100, 400
FEWEST_FOR_LONERS, USUAL_AGREEMENT, LONER_AGREEMENT = 4, 0.7, 0.25
APART_RATIO, APART_SHARE = 2.2, 0.5
"""A level stands alone this far beyond the next station's, if also this share of its own range."""
SHIFT_RATIO = 3
"""A clock is off by this many times the delay that all but a fifth of the stations keep within."""


def find_steady_faults(latent: Array, likeness: Likeness, scale: Scale) -> dict[int, Fault]:
    """Return the fault of each such station, by its row."""
    faults = _loners(likeness.correlations)
    rows = np.flatnonzero(np.isfinite(likeness.correlations).sum(axis=1) >= FEWEST_STATIONS - 1)
    distances, shifts = {}, {}
    for row in rows.tolist():
        reference, steps = _reference(latent, likeness, row)
        if len(steps) >= FEWEST_READINGS:
            distances[row] = abs(quantile(latent[row, steps] - reference[steps], 0.5))
            shifts[row] = _shift(latent[row], reference, steps)
    if len(distances) < FEWEST_STATIONS:
        return faults
    usual = np.quantile([abs(shift) for shift, _, _ in shifts.values()], 0.8, method="lower")
    usual_misfit = np.median([misfit for _, misfit, _ in shifts.values()])
    for row, (shift, misfit, unshifted) in shifts.items():
        is_mended = misfit < min(0.6 * unshifted, 3 * usual_misfit, 1 - USUAL_AGREEMENT)
        if is_mended and abs(shift) > SHIFT_RATIO * max(usual, 1):
            faults[row] = Fault("clock", shift)
    *_, runner_up, row = sorted(distances, key=distances.__getitem__)
    reference, steps = _reference(latent, likeness, row)
    width = float(np.ptp(quantiles(reference[steps], (0.25, 0.75))))
    is_apart = distances[row] > max(APART_RATIO * distances[runner_up], APART_SHARE * width)
    if is_apart and width and row not in faults:
        expected = Expectation(reference, np.full(len(reference), width), width)
        faults[row] = diagnose(latent[row], expected, steps, scale, kinds=("offset", "gain"))
    return faults


def _reference(latent: Array, likeness: Likeness, row: int) -> tuple[Array, Indices]:
    """Return the median of a station's likeliest others, and some steps that they share."""
    others = np.argsort(-likeness.correlations[row], kind="stable")[:NEIGHBOURS]
    (reference,) = quantiles(latent[others[others != row]].T, (0.5,))
    steps = likeness.steps[np.isfinite(latent[row] + reference)[likeness.steps]]
    return reference, steps[:: len(steps) // MOST_READINGS + 1]


def _shift(series: Array, reference: Array, steps: Indices) -> tuple[int, float, float]:
    """Return a series' lag behind the reference, and 1 - correlation with it and without it."""
    shifts = np.array(sorted(range(-LONGEST_SHIFT, LONGEST_SHIFT + 1), key=abs))
    own = series[steps] - series[steps].mean()
    theirs = reference.take(steps - shifts[:, None], mode="clip") - reference[steps].mean()
    known = np.isfinite(theirs)
    theirs[~known] = 0
    unexplained = 1 - theirs @ own / np.sqrt((theirs**2).sum(axis=1) * (known @ own**2) + 1e-30)
    # A day further on may fit as well, so the nearest of the best shifts is taken.
    best = int(np.argmax(unexplained <= 1.02 * unexplained.min() + 1e-9))
    return int(shifts[best]), unexplained[best], unexplained[0]


def _loners(correlations: Array) -> dict[int, Fault]:
    """Find stations that correlate with no other, where nearly every station has a close match."""
    best = np.fmax.reduce(np.abs(correlations), axis=1)
    if np.isfinite(best).sum() < FEWEST_FOR_LONERS or np.nanmedian(best) < USUAL_AGREEMENT:
        return {}
    rows = np.flatnonzero(best < LONER_AGREEMENT)
    return {row: Fault("unlike", float(best[row])) for row in rows.tolist()}
