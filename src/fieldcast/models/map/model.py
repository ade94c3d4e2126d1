"""The map model: a kriged surface where stations stay in place, and the online model elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Block, Prediction
from fieldcast.data.places import Places, unit_vectors
from fieldcast.data.progress import Progress, in_turn
from fieldcast.data.record import Grid, Record
from fieldcast.data.regularities import ordered_pairs, quiet_ceiling
from fieldcast.data.variables import never_falls
from fieldcast.models.forecast.checks import LONGEST_HORIZON
from fieldcast.models.forecast.distribution import Limited
from fieldcast.models.forecast.stations import nearest_lenders
from fieldcast.models.map.covariates import covariate_table, shared_covariates
from fieldcast.models.map.kernels import Locations
from fieldcast.models.map.network import NEEDS, fixed_tiles
from fieldcast.models.map.online import OnlineMap
from fieldcast.models.map.surface import Surface
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import PAPER_MODELS, model_class
from fieldcast.screening.screen import ScreenedRecord


@dataclass(frozen=True)
class MapTarget:
    """What to map: sorted steps at some places, from the record that the model was fitted to."""

    record: ScreenedRecord
    places: Places
    steps: Indices


@dataclass(frozen=True)
class Tile:
    """A surface, which maps the places whose nearest station is in its core."""

    surface: Surface
    core: Array
    """The positions of those stations."""


@dataclass(frozen=True)
class MapModel:
    """A `Model` of the field between the sensors."""

    surfaces: dict[str, list[Tile]]
    online: dict[str, OnlineMap]
    """The variables that have no surface. One model maps all of a variable's steps."""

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
        steps = np.arange(record.rows.last_step + 1) if steps is None else steps
        surfaces, online = {}, {}
        for name, _ in in_turn(list(record.variables), progress):
            if not np.isfinite(record.rows.values[name]).any():
                continue
            if choice.name in ("auto", "gp") and (tiles := fixed_tiles(record, name, steps)):
                surfaces[name] = [
                    Tile(_fit_surface(record, grid, choice, steps, places, progress), core)
                    for grid, core in tiles
                ]
            elif choice.name == "gp":
                raise InputError(f"`model='gp'` needs {name} at {NEEDS}.")
            else:
                online[name] = OnlineMap.fit(record, name, _online(choice), steps, places, progress)
        return cls(surfaces, online)

    def predict(self, target: MapTarget, progress: Progress | None = None) -> Prediction:
        record, places, steps = target.record.mappable, target.places, target.steps

        def blocks_of(name: str) -> Iterator[Block]:
            if tiles := self.surfaces.get(name):
                chosen = _nearest_tiles(tiles, places)
                for number, tile in enumerate(tiles):
                    yield from tile.surface.blocks(name, places, chosen == number, steps)
            elif online := self.online.get(name):
                yield from online.blocks(record, places, steps, progress)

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
        """Say what maps a variable, with which covariates, and under which transform."""
        if tiles := self.surfaces.get(name):
            own = tiles[0].surface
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


def _nearest_tiles(tiles: list[Tile], places: Places) -> Indices:
    tree = KDTree(unit_vectors(np.concatenate([tile.core for tile in tiles])))
    numbers = np.repeat(np.arange(len(tiles)), [len(tile.core) for tile in tiles])
    return numbers[tree.query(unit_vectors(places.positions))[1]]


def _online(choice: Choice) -> Choice:
    return choice if choice.name in PAPER_MODELS else Choice("auto", choice.seed)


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


def _fit_surface(
    record: ScreenedRecord,
    grid: Grid,
    choice: Choice,
    steps: Indices,
    places: Places | None,
    progress: Progress | None,
) -> Surface:
    """Fit the surface of a grid's one variable, as far ahead as the sorted steps go."""
    (name,) = grid.values
    covariates = shared_covariates(record, grid.stations, places) if places else {}
    table = covariate_table(list(covariates.values()), len(grid.stations))
    with threadpool_limits(1, "blas"):
        surface = Surface.fit(
            grid.values[name],
            int(record.clock.steps_at(grid.times[:1])[0][0]),
            Locations(grid.positions, table),
            list(covariates),
            record.variables[name].bounds,
            choice.seed,
        )
    if (horizon := int(steps[-1]) - surface.last_step) < 1:
        return surface
    return surface.with_outlook(record.with_source(grid), min(horizon, LONGEST_HORIZON), progress)
