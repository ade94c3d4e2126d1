"""Sensors that deserve a look: dead, spiking, frozen for a spell, or at odds with the others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.gaps import runs
from fieldcast.data.wording import counted
from fieldcast.screening.screen import EMPTY, ScreenedRecord

SHORTEST_FREEZE = 12
FREEZE_RATIO = 4
"""A freeze is this many times as long as the station's fifth longest run of equal readings."""
FEWEST_COMPARED, FEWEST_SHARED_STEPS, MOST_COMPARED_STEPS = 4, 100, 20_000
USUAL_AGREEMENT, ODD_SHARE = 0.7, 0.5

Finding = tuple[int, str, str]
"""A station's row, the kind of oddity, and what was seen."""


def find_oddities(record: ScreenedRecord, name: str) -> list[dict[str, str]]:
    """Return each oddity's `station`, `kind` and `detail`. To lack the variable is not odd."""
    values = np.where(record.usable(name)[:, None], record.values[name].astype(float), np.nan)
    findings = [
        (record.stations.index(station), "unusable", why)
        for station, why in record.unusable[name].items()
        if why != EMPTY
    ]
    findings += _spikes(values, record.spikes[name], record.times)
    findings += _freezes(values, record.times)
    if not record.variables[name].is_direction:
        findings += _loners(values[:, -MOST_COMPARED_STEPS:])
    return [
        {"station": record.stations[row], "kind": kind, "detail": detail}
        for row, kind, detail in sorted(findings)
    ]


def _spikes(values: Array, spikes: Mask, times: pd.DatetimeIndex) -> Iterator[Finding]:
    for row in np.flatnonzero(spikes.any(axis=1)):
        first = spikes[row].argmax()
        count = counted(int(spikes[row].sum()), "spike")
        yield int(row), "spikes", f"{count}, such as {values[row, first]:g} at {times[first]}"


def _freezes(values: Array, times: pd.DatetimeIndex) -> Iterator[Finding]:
    """Find long runs of one value, but not at zero or at an extreme, where they can be real."""
    for row, series in enumerate(values):
        inside = (series > np.fmin.reduce(series)) & (series < np.fmax.reduce(series))
        _, starts, repeats = runs((np.diff(series) == 0)[None] & (inside & (series != 0))[1:])
        ranked = np.r_[np.sort(repeats + 1)[::-1], np.ones(5, int)]
        if ranked[0] >= max(SHORTEST_FREEZE, FREEZE_RATIO * ranked[4]):
            start = starts[repeats.argmax()]
            yield row, "frozen", f"{series[start]:g} for {ranked[0]:,} steps from {times[start]}"


def _loners(values: Array) -> Iterator[Finding]:
    """Find stations that correlate with no other, where nearly every station has a close match."""
    ranks = pd.DataFrame(values.T).rank(pct=True).to_numpy().T - 0.5
    observed, ranks = np.isfinite(ranks).astype(np.float32), np.nan_to_num(ranks).astype(np.float32)
    squares = ranks**2 @ observed.T
    agreement = np.abs(ranks @ ranks.T) / np.sqrt(squares * squares.T + 1e-9)
    agreement[observed @ observed.T < FEWEST_SHARED_STEPS] = np.nan
    np.fill_diagonal(agreement, np.nan)
    best = np.fmax.reduce(agreement, axis=1)
    if np.isfinite(best).sum() < FEWEST_COMPARED or (usual := np.nanmedian(best)) < USUAL_AGREEMENT:
        return
    for row in np.flatnonzero(best < ODD_SHARE * usual):
        detail = (
            f"its best correlation with another station is {best[row]:.2f}; {usual:.2f} is usual"
        )
        yield int(row), "unlike the others", detail
