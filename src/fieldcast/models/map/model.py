"""The map model: the spectral GP for the past where it suits, and the online model for all else."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Block, Prediction, Request
from fieldcast.data.gaps import mean_of_readings
from fieldcast.data.places import Places, unit_vectors
from fieldcast.data.progress import Progress, in_turn
from fieldcast.data.record import Grid, Record
from fieldcast.data.regularities import ordered_pairs, quiet_ceiling
from fieldcast.data.variables import never_falls
from fieldcast.kernels.spatial import Locations
from fieldcast.models.forecast.distribution import Limited
from fieldcast.models.forecast.stations import nearest_lenders
from fieldcast.models.map.covariates import covariate_table, shared_covariates
from fieldcast.models.map.online import OnlineMap
from fieldcast.models.map.spectral import SpectralMap
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import PAPER_MODELS, model_class
from fieldcast.screening.screen import FEWEST_READINGS, ScreenedRecord, screen

FEWEST_PLACES = 8
MOST_MAPPED_STATIONS = 1_500
FEWEST_STEPS = 24
MOST_MAPPED_CELLS = 10_000_000
MARGIN_STEPS = 10_000
"""Readings further than this from every wanted step are not used."""
COMPARED_STEPS = 200
FEWEST_COMPARED = 3


@dataclass(frozen=True)
class MapTarget:
    """What to map: sorted steps at some places, from the record that the model was fitted to."""

    record: ScreenedRecord
    places: Places
    steps: Indices


@dataclass(frozen=True)
class MapModel:
    """A `Model` of the field between the sensors."""

    spectral: dict[str, SpectralMap]
    """The variables whose past the GP maps."""
    online: dict[str, OnlineMap]
    """The variables that have steps which the GP does not map."""

    @classmethod
    def fit(
        cls,
        record: ScreenedRecord,
        choice: Choice,
        progress: Progress | None = None,
        *,
        steps: Indices | None = None,
        places: Places | None = None,
    ) -> Self:
        """Prepare to map the sorted `steps`, by default all, with the covariates of `places`."""
        record = record.mappable
        last = record.rows.last_step
        steps = np.arange(last + 1) if steps is None else steps
        spectral = {}
        if choice.name in ("auto", "gp") and len(past := steps[steps <= last]):
            with threadpool_limits(1, "blas"):
                for name, _ in in_turn(list(record.variables), progress):
                    if found := _fit_spectral(record, name, choice, past, places):
                        spectral[name] = found
        online = {}
        for name, column in record.rows.values.items():
            rest = steps[_first_online_column(spectral.get(name), steps) :]
            if len(rest) and np.isfinite(column).any():
                online[name] = OnlineMap.fit(record, name, _online(choice), rest, places, progress)
        return cls(spectral, online)

    def predict(self, target: MapTarget, progress: Progress | None = None) -> Prediction:
        record, places, steps = target.record.mappable, target.places, target.steps

        def blocks_of(name: str) -> Iterator[Block]:
            if spectral := self.spectral.get(name):
                yield from spectral.blocks(name, places, steps)
            if online := self.online.get(name):
                first = _first_online_column(spectral, steps)
                yield from online.blocks(record, places, steps, first, progress)

        def blocks() -> Iterator[Block]:
            with threadpool_limits(1, "blas"):
                for name in record.variables:
                    yield from _quiet_at_night(blocks_of(name), record, name, places, steps)

        return Prediction(
            record.clock.times(steps),
            places,
            record.variables,
            blocks,
            sensors=record.rows.sensor_positions(),
            rising=[name for name, values in record.values.items() if never_falls(values)],
            ordered=ordered_pairs(record.values),
        )

    def describe(self, name: str) -> dict[str, Any]:
        """Say what maps a variable's past, with which covariates, and under which transform."""
        if own := self.spectral.get(name):
            return {"transform": own.transform.name, "past": "gp", "covariates": own.covariates}
        online = self.online.get(name)
        return {
            "transform": online.transform if online else None,
            "past": "online",
            "covariates": online.covariates if online else [],
        }


def map_steps(target: MapTarget, choice: Choice, progress: Progress | None = None) -> Prediction:
    """Fit the chosen model for a target, and predict it."""
    fit = model_class("map", choice.name).fit
    model = fit(target.record, choice, progress, steps=target.steps, places=target.places)
    return model.predict(target, progress)


def _online(choice: Choice) -> Choice:
    return choice if choice.name in PAPER_MODELS else Choice("auto", choice.seed)


def _first_online_column(spectral: SpectralMap | None, steps: Indices) -> int:
    """The online model carries a variable on from its last reading, or maps it throughout."""
    return int(np.sum(steps <= spectral.last_step)) if spectral else 0


def _quiet_at_night(
    blocks: Iterator[Block], record: Record, name: str, places: Places, steps: Indices
) -> Iterator[Block]:
    """Within the record, hold each place to the quiet hours of most of its nearest stations."""
    grid = record.grid
    is_used = np.isfinite(grid.positions[:, 0]) & np.isfinite(grid.values[name]).any(axis=1)
    ceilings = quiet_ceiling(grid.values[name][is_used], grid.step)
    if ceilings is None:
        yield from blocks
        return
    offsets = steps - record.clock.steps_at(grid.times[:1])[0]
    is_within = (offsets >= 0) & (offsets < len(grid.times))
    ceilings = np.where(is_within, ceilings[:, offsets * is_within], np.inf)
    points = unit_vectors(grid.positions[is_used]), unit_vectors(places.positions)
    lenders = nearest_lenders(*points)[0]
    for _, (rows, columns), distribution in blocks:
        highest = np.median(ceilings[:, columns][lenders[rows]], axis=1)
        yield Block(name, (rows, columns), Limited(distribution, highest=highest))


def _fit_spectral(
    record: ScreenedRecord, name: str, choice: Choice, steps: Indices, places: Places | None
) -> SpectralMap | None:
    """Return the variable's GP, or None to leave the variable to the online model."""
    rows = record.rows
    is_near = (rows.steps >= steps[0] - MARGIN_STEPS) & (rows.steps <= steps[-1] + MARGIN_STEPS)
    is_used = is_near & np.isfinite(rows.values[name])
    heard = rows.steps[is_used]
    if len(heard) and heard[-1] < steps[0]:
        return None
    if not (grid := _suitable_grid(record, name, is_used)):
        if choice.name == "gp":
            raise InputError(
                f"`model='gp'` needs {name} at {FEWEST_PLACES} to {MOST_MAPPED_STATIONS:,} fixed "
                f"places, over {FEWEST_STEPS} steps or more, in up to {MOST_MAPPED_CELLS:,} cells."
            )
        return None
    covariates = shared_covariates(record, grid.stations, places) if places else {}
    table = covariate_table(list(covariates.values()), len(grid.stations))
    model = SpectralMap.fit(
        grid.values[name],
        int(heard[0]),
        Locations(grid.positions, table),
        list(covariates),
        record.variables[name].bounds,
        choice.seed,
    )
    if choice.name != "gp" and _online_is_better(record.with_source(grid), model, choice):
        return None
    return model


def _suitable_grid(record: ScreenedRecord, name: str, is_used: Mask) -> Grid | None:
    """Return the used rows' trusted readings at fixed places, if neither too few nor too many."""
    heard, stations = record.rows.steps[is_used], len(set(record.rows.stations[is_used]))
    steps = int(heard[-1] + 1 - heard[0]) if len(heard) else 0
    if (
        steps < FEWEST_STEPS
        or stations > MOST_MAPPED_STATIONS
        or stations * steps > MOST_MAPPED_CELLS
    ):
        return None
    span = slice(heard[0], heard[-1] + 1)
    if not record.is_gridded:
        rows = replace(record.rows, values={name: record.rows.values[name]})[is_used]
        if rows.moves():
            return None
        record, span = screen(record.with_source(rows.to_grid())), slice(None)
    grid = replace(record.grid, values={name: record.trusted(name)})
    counts = np.isfinite(grid.values[name][:, span]).sum(axis=1)
    usable = np.isfinite(grid.positions[:, 0]) & (counts >= FEWEST_READINGS)
    if len(np.unique(grid.positions[usable], axis=0)) < FEWEST_PLACES:
        return None
    return grid.part(np.flatnonzero(usable), span)


def _online_is_better(record: Record, model: SpectralMap, choice: Choice) -> bool:
    """Say whether the online model clearly wins at a tenth of the stations, on the last steps."""
    ((name, values),) = record.values.items()
    start = max(values.shape[1] - 2 * COMPARED_STEPS, 0)
    values, spectral = values[:, start:], model.left_out()[:, start:]
    steps = np.arange(values.shape[1] // 2, values.shape[1])
    running = np.flatnonzero(np.isfinite(values[:, steps]).any(axis=1))
    if len(running) < 2 * FEWEST_COMPARED:
        return False
    count = max(len(running) // 10, FEWEST_COMPARED)
    left_out = np.random.default_rng(choice.seed).permutation(running)[:count]
    visible = values.copy()
    visible[left_out] = np.nan
    grid = replace(record.grid, times=record.times[start:], values={name: visible})
    places = Places(tuple(map(str, left_out)), record.positions[left_out])
    target = MapTarget(screen(record.with_source(grid)), places, steps)
    online = map_steps(target, Choice("online", choice.seed)).estimates(Request())

    truth = values[left_out][:, steps]
    spectral_errors = (spectral[left_out][:, steps] - truth) ** 2
    gains = mean_of_readings(spectral_errors - (online.columns[name]["value"] - truth) ** 2, axis=1)
    if len(gains := gains[np.isfinite(gains)]) < FEWEST_COMPARED:
        return False
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > special.stdtrit(len(gains) - 1, 0.975) * standard_error)
