"""What a fill sees besides its own variable: the time of day, and a station's other sensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.record import Grid
from fieldcast.data.timegrid import DAY
from fieldcast.data.transforms import candidate_transforms
from fieldcast.data.variables import Variable
from fieldcast.gp.grid.start import rough_fill
from fieldcast.models.fill.doubted import DoubtedSpell
from fieldcast.models.fill.driven.model import Drive
from fieldcast.models.fill.features import Cells, partial_weights, running_mean
from fieldcast.screening.screen import ScreenedRecord

MOST_COMPANIONS = 4
FEWEST_SHARED_CHANGES = 300
NARROW_STATIONS = 64
LEAST_CORRELATION = 0.15
LEAST_WIDE_CORRELATION = 0.5
"""In a wide network the correction costs more and gains less, so it needs a better companion."""
LAG = 3


@dataclass(frozen=True)
class Companion:
    """Another variable at the same stations and steps."""

    values: Array
    """Its trusted readings."""
    scores: Array
    """The same readings, transformed and then standardised by station."""

    @classmethod
    def of(cls, values: Array, variable: Variable) -> Self:
        latent = candidate_transforms(values, variable.bounds)[:2][-1].forward(values)
        counts = np.maximum(np.isfinite(latent).sum(axis=1, keepdims=True), 1)
        latent = latent - np.nansum(latent, axis=1, keepdims=True) / counts
        spreads = np.sqrt(np.nansum(latent**2, axis=1, keepdims=True) / counts)
        return cls(values, np.clip(latent / (spreads + 1e-300), -6, 6).astype(np.float32))


@dataclass(frozen=True)
class Context:
    """All that a fill model sees of a record, for its own stations and some steps."""

    values: Array
    """The trusted readings of the variable to fill."""
    times: Array
    """Each column's time, in steps."""
    phases: Array
    """Each column's angle in the day or, for steps of a day or more, in the year."""
    step_days: float
    companions: Sequence[Companion]
    drive: Drive | None = None
    """What the variable's drivers say, if the model has any."""
    doubted: Sequence[DoubtedSpell] = ()

    @classmethod
    def of(cls, grid: Grid, values: Array, steps: slice, companions: Sequence[Companion]) -> Self:
        times = grid.times[steps].tz_localize(None)
        if grid.step.hours < 24:
            phases = 2 * np.pi * np.asarray((times - times.normalize()) / DAY)
        else:
            phases = 2 * np.pi * np.asarray(times.day_of_year) / 365.25
        return cls(values, grid.offsets()[steps], phases, grid.step.hours / 24, companions)


def choose_companions(
    record: ScreenedRecord, name: str, block: tuple[Mask, slice]
) -> dict[str, Companion]:
    """Return the few other variables whose changes go best with this one's, at some stations."""
    others = [each for each in record.variables.values() if each.name != name]
    if not others or record.variables[name].is_direction:
        return {}
    own = Companion.of(record.trusted(name)[block], record.variables[name])
    least = LEAST_WIDE_CORRELATION if len(own.values) > NARROW_STATIONS else LEAST_CORRELATION
    ranked: list[tuple[float, str, Companion]] = []
    for variable in others:
        if variable.is_direction:
            continue
        other = Companion.of(record.trusted(variable.name)[block], variable)
        if (strength := _correlation(own, other)) > least:
            ranked = sorted([*ranked, (-strength, variable.name, other)])[:MOST_COMPANIONS]
    return {other_name: other for _, other_name, other in ranked}


def _correlation(own: Companion, other: Companion) -> float:
    """Correlate what stations do alone, as neighbours already tell what the network does."""
    changes = np.array([each.scores[:, LAG:] - each.scores[:, :-LAG] for each in (own, other)])
    shared = np.isfinite(changes).all(axis=0)
    if shared.sum() < FEWEST_SHARED_CHANGES:
        return 0.0
    changes = np.where(shared, changes, 0)
    network = changes.sum(axis=1, keepdims=True) / np.maximum(shared.sum(axis=0), 1)
    alone = np.where(shared.sum(axis=0) > 1, changes - network, changes)[:, shared]
    return float(abs(alone[0] @ alone[1]) / (np.linalg.norm(alone, axis=1).prod() + 1e-30))


def spatial_weights(field: Array) -> Array:
    """Return the weights by which the other stations predict each one through a long gap."""
    smooth = running_mean(field, 49)
    return partial_weights(field - smooth, 0.02).astype(np.float32)


def companion_features(
    cells: Cells, companion: Companion, hidden: Mask, weights: Array, ratio: Array
) -> Iterator[Array]:
    """Yield a companion's features. `ratio` is how far it lies above the GP's estimate."""
    scores = np.where(hidden, np.nan, companion.scores)
    is_there = cells.here(np.isfinite(scores))
    whole = (
        np.nan_to_num(rough_fill(scores)) if np.isfinite(scores).any() else np.zeros_like(scores)
    )
    local = whole - weights @ whole
    local /= np.abs(local).mean() + 1e-9
    here = cells.here(local)
    changes = [
        *(here - cells.line(local), *(cells.usual(local, width) for width in (13, 241, 1001))),
        *(local[cells.rows, cells.shifted(lag)] for lag in (-1, 0, 1)),
        cells.here(running_mean(local, 9)),
        3 * (cells.here(whole) - cells.line(whole)),
        np.nan_to_num(ratio),
    ]
    yield is_there
    yield cells.here(whole)
    yield from (is_there * np.arcsinh(each) for each in changes)
