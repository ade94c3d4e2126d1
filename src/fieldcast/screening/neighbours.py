"""Test every station against its neighbours, for offset, gain, drift and clock faults."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.quantile import quantile
from fieldcast.data.threads import in_parallel
from fieldcast.data.variables import Variable
from fieldcast.screening.comparison import Comparison, Departure
from fieldcast.screening.expectation import (
    FEWEST_NEIGHBOURS,
    FEWEST_SHARED_STEPS,
    Likeness,
    Scale,
    expect,
    likely_healthy,
)
from fieldcast.screening.steady import find_steady_faults

REFITS = 2
CELLS_AT_ONCE = 120_000
TAIL_SHARE, USUAL_TAIL = 0.95, 2.0
LEAST_EVIDENCE = 48
UNFIT_SCORE = 2.5
"""While its mean score is above this, a station is no witness for the others."""
WITNESS_RATIO = 1.2
PATCHY_SHARE, LIFELONG_SHARE = 0.2, 0.85


@dataclass(frozen=True)
class NeighbourTest:
    """What the test found, and why it could not be made, by each station's row."""

    departures: dict[int, list[Departure]] = field(default_factory=dict)
    untested: dict[int, str] = field(default_factory=dict)


def compare_with_neighbours(values: Array, variable: Variable) -> NeighbourTest:
    """Find each station's departures in a grid that the direct tests have cleaned."""
    known = np.isfinite(values)
    rows = np.flatnonzero(known.any(axis=1)).tolist()
    is_patchy = np.sum(values == 0) > PATCHY_SHARE * known.sum()
    for reason, holds in {
        "it takes three stations to tell which is wrong": len(rows) <= FEWEST_NEIGHBOURS,
        "the record is too short": known.any(axis=0).sum() < FEWEST_SHARED_STEPS,
        "directions are not compared": variable.is_direction,
        "the amounts are too patchy to compare": is_patchy and variable.kind == "amount",
    }.items():
        if holds:
            return NeighbourTest(untested=dict.fromkeys(rows, reason))

    values = values[rows]
    scale = Scale.of(values, is_positive=variable.bounds.lowest == 0)
    # A night's zeros agree whatever the gain, and would make the usual error nil.
    latent = scale.forward(np.where(is_patchy & (values == 0), np.nan, values))
    likeness = Likeness.of(latent)
    comparisons, unrest = _compare(latent, likeness, scale)
    departures = _outstanding(comparisons, unrest) if comparisons else {}
    departures = {
        row: kept
        for row, own in departures.items()
        if (kept := [each for each in own if not _has_witness(latent, likeness, row, each)])
    }
    for row, own in departures.items():
        for each in own:
            latent[row, each.start : each.stop] = np.nan
    for row, fault in find_steady_faults(latent, likeness, scale).items():
        first, last = np.flatnonzero(known[rows[row]])[[0, -1]].tolist()
        departures.setdefault(row, []).insert(0, Departure(first, last + 1, fault, is_steady=True))
    untested = [
        row for at, row in enumerate(rows) if at not in comparisons and at not in departures
    ]
    return NeighbourTest(
        {rows[at]: own for at, own in departures.items()},
        dict.fromkeys(untested, "too few stations move with it"),
    )


def _has_witness(latent: Array, likeness: Likeness, row: int, departure: Departure) -> bool:
    """Say whether a station's closest match keeps to it as well in a spell as at other times."""
    differences = latent[row] - latent[np.nanargmax(likeness.correlations[row])]
    inside = np.zeros(len(differences), bool)
    inside[departure.start : departure.stop] = True
    during, otherwise = (differences[each & np.isfinite(differences)] for each in (inside, ~inside))
    if min(len(during), len(otherwise)) < FEWEST_SHARED_STEPS / 2:
        return False
    usual = np.median(otherwise)
    return bool(np.abs(during - usual).mean() <= WITNESS_RATIO * np.abs(otherwise - usual).mean())


def _compare(
    latent: Array, likeness: Likeness, scale: Scale
) -> tuple[dict[int, Comparison], float]:
    """Return the comparisons and their unrest, after refits that leave out what looked wrong."""
    if not len(likeness.steps):
        return {}, 1.0
    healthy = np.where(likely_healthy(latent, likeness), latent, np.nan)
    comparisons, unrest = dict[int, Comparison](), 1.0
    count = min(latent.size // CELLS_AT_ONCE + 1, len(latent))
    batches = np.array_split(np.arange(len(latent)), count)
    for _ in range(1 + REFITS):
        witnesses, baseline = latent.copy(), healthy.copy()
        for row, each in comparisons.items():
            for lead in each.leads(unrest):
                baseline[row, each.steps[lead]] = np.nan
                if np.abs(each.scores[lead]).mean() > UNFIT_SCORE * unrest:
                    witnesses[row, each.steps[lead]] = np.nan
        jobs = [partial(expect, witnesses, baseline, rows, likeness, latent) for rows in batches]
        comparisons = {
            row: Comparison(latent[row], expected, scale)
            for found in in_parallel(jobs, latent.size)
            for row, expected in found.items()
        }
        if not comparisons:
            break
        tails = [quantile(each.running_size(), TAIL_SHARE) for each in comparisons.values()]
        unrest = max(float(np.median(tails)) / USUAL_TAIL, 1)
    return comparisons, unrest


def _outstanding(comparisons: dict[int, Comparison], unrest: float) -> dict[int, list[Departure]]:
    """Keep the departures that stand out from those which the network's own nature brings.

    Errors that linger are fewer pieces of evidence, and what most stations do is no fault.
    """
    memory = float(np.median([each.memory() for each in comparisons.values()]).clip(0, 0.99))
    least = LEAST_EVIDENCE * (1 + memory) / (1 - memory)
    found = {row: list(each.departures(unrest, least)) for row, each in comparisons.items()}
    strongest = sorted(max((each.evidence for each in own), default=0) for own in found.values())
    usual = strongest[(len(strongest) - 1) // 2]
    kept = {row: [each for each in own if each.evidence > usual] for row, own in found.items()}
    wholes = {row: _as_a_whole(comparisons[row], own) for row, own in kept.items()}
    return {row: own for row, own in wholes.items() if own}


def _as_a_whole(comparison: Comparison, departures: list[Departure]) -> list[Departure]:
    """Return one departure for a station's several, if they are the parts of one long fault."""
    if drift := comparison.long_drift(departures):
        return [drift]
    steps = comparison.steps
    counts = [np.ptp(steps.searchsorted([each.start, each.stop])) for each in departures]
    if sum(counts) <= LIFELONG_SHARE * len(steps):
        return departures
    fault = departures[np.argmax(counts)].fault
    return [Departure(int(steps[0]), int(steps[-1]) + 1, fault, is_steady=True)]
