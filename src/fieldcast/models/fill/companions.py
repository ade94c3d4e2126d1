"""What a station's other sensors say about the one that is missing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.transforms import candidate_transforms
from fieldcast.gp.grid.start import rough_fill
from fieldcast.models.fill.features import Cells, partial_weights, running_mean
from fieldcast.screening.rules import find_spikes, unusable_stations

MOST_COMPANIONS = 4
FEWEST_SHARED_CHANGES = 300
NARROW_STATIONS = 64
LEAST_CORRELATIONS = (0.15, 0.5)
"""In a narrow network, and in a wider one, where correction costs more and gains less."""
LAG = 3


@dataclass(frozen=True)
class Companion:
    """Another variable at the same stations and steps."""

    values: Array
    """As they were read."""
    scores: Array
    """Transformed, and standardised by station."""


def _as_companion(name: str, values: Array) -> Companion | None:
    """Screened as a variable to fill would be."""
    values = values.astype(float)
    values[list(unusable_stations(values))] = np.nan
    values[find_spikes(values)] = np.nan
    if np.isnan(values).all() or (quantity := judge_quantity(name, values)).is_direction:
        return None
    latent = candidate_transforms(values, quantity)[:2][-1].forward(values)
    counts = np.maximum(np.isfinite(latent).sum(axis=1, keepdims=True), 1)
    latent = latent - np.nansum(latent, axis=1, keepdims=True) / counts
    spreads = np.sqrt(np.nansum(latent**2, axis=1, keepdims=True) / counts)
    return Companion(values, np.clip(latent / (spreads + 1e-300), -6, 6).astype(np.float32))


def choose_companions(readings: Readings, name: str, rows: Mask) -> dict[str, Companion]:
    """Those whose changes go with the variable's own."""
    others = [each for each in readings.values if each != name]
    if not others or not (own := _as_companion(name, readings.values[name][rows])):
        return {}
    ranked: list[tuple[float, str, Companion]] = []
    for other_name in others:
        if not (other := _as_companion(other_name, readings.values[other_name][rows])):
            continue
        changes = np.array([each.scores[:, LAG:] - each.scores[:, :-LAG] for each in (own, other)])
        shared = np.isfinite(changes).all(axis=0)
        if shared.sum() < FEWEST_SHARED_CHANGES:
            continue
        changes = np.where(shared, changes, 0)
        network = changes.sum(axis=1, keepdims=True) / np.maximum(shared.sum(axis=0), 1)
        # Neighbours tell of what the network does, so what a station does alone is what counts.
        alone = np.where(shared.sum(axis=0) > 1, changes - network, changes)[:, shared]
        strength = abs(alone[0] @ alone[1]) / (np.linalg.norm(alone, axis=1).prod() + 1e-30)
        if strength > LEAST_CORRELATIONS[len(own.values) > NARROW_STATIONS]:
            ranked = sorted([*ranked, (-strength, other_name, other)])[:MOST_COMPANIONS]
    return {other_name: other for _, other_name, other in ranked}


def spatial_weights(field: Array) -> Array:
    """How the other stations predict each one through a long gap."""
    smooth = running_mean(field, 49)
    return partial_weights(field - smooth, 0.02).astype(np.float32)


def companion_features(
    cells: Cells, companion: Companion, hidden: Mask, weights: Array, ratio: Array
) -> Iterator[Array]:
    """`ratio` is how far the companion's reading lies above the GP's estimate, at the cells."""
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
