"""A wide network as overlapping tiles of near stations, each with a GP of its own.

One GP mixes every pair of stations in each step of a solve. Tiles keep the cost linear in the
stations, run side by side, and learn each region's own patterns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import mean_of_readings
from fieldcast.data.threads import in_parallel
from fieldcast.gp.grid.conditioned import ConditionedGrid, GridParameters, stretched_draws
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.network import Moments

MOST_UNTILED = 400
"""Up to about this many stations, the tiles' overlap costs more than they save."""
TILE_STATIONS = 128
NEAR_HELPERS = 28
"""About this many of a tile's nearest outside stations should be running at a typical step."""
FAR_HELPERS = 6
"""So many stations from across the network serve a tile when its whole region is dark."""

Result = TypeVar("Result")
Member = TypeVar("Member", bound=ConditionedGrid)


@dataclass(frozen=True)
class Tile:
    """The stations of one GP: the helpers from earlier tiles, its own, and the other helpers."""

    rows: Indices
    earlier: int
    size: int

    @property
    def own(self) -> slice:
        """The place of its own stations among its `rows`."""
        return slice(self.earlier, self.earlier + self.size)


def lay_tiles(values: Array, distances: Array) -> list[Tile]:
    """Cut the network into compact groups, and give each its helpers."""
    if np.isnan(distances).any():
        distances = _unlikeness(values)
    shares = np.isfinite(values).mean(axis=1)
    groups = list(_bisected(distances, np.arange(len(values)), -(-len(values) // TILE_STATIONS)))
    spread = np.linspace(0, len(groups) - 1, FAR_HELPERS).round().astype(int)
    far = [groups[at][shares[groups[at]].argmax()] for at in spread]
    tiles, is_earlier = [], np.zeros(len(values), bool)
    for own in groups:
        # By rank and not by distance, or a city would take all the helpers from the countryside.
        ranks = distances[own].argsort(axis=1, kind="stable").argsort(axis=1).min(axis=0)
        nearest = np.setdiff1d(ranks.argsort(kind="stable"), own, assume_unique=True)
        near = nearest[np.cumsum(shares[nearest]) <= NEAR_HELPERS][:TILE_STATIONS]
        helpers = np.setdiff1d(np.r_[near, far], own)
        before, after = helpers[is_earlier[helpers]], helpers[~is_earlier[helpers]]
        tiles.append(Tile(np.r_[before, own, after], len(before), len(own)))
        is_earlier[own] = True
    return tiles


def _bisected(distances: Array, rows: Indices, parts: int) -> Iterator[Indices]:
    """Yield so many equal groups of the rows, by cutting across their longest way in turn."""
    if parts == 1:
        yield np.sort(rows)
        return
    one_end = rows[distances[rows[0], rows].argmax()]
    other_end = rows[distances[one_end, rows].argmax()]
    along = distances[one_end, rows] ** 2 - distances[other_end, rows] ** 2
    first, second = np.split(
        rows[along.argsort(kind="stable")], [len(rows) * (parts // 2) // parts]
    )
    yield from _bisected(distances, first, parts // 2)
    yield from _bisected(distances, second, parts - parts // 2)


def _unlikeness(values: Array) -> Array:
    """Stand in for distances, by how unlike the stations' departures from the network are."""
    departures = values - mean_of_readings(values, axis=1)[:, None]
    departures = np.nan_to_num(departures - mean_of_readings(departures, axis=0))
    departures /= np.linalg.norm(departures, axis=1, keepdims=True) + 1e-300
    return np.sqrt(np.maximum(1 - departures @ departures.T, 0))


class ConditionedTiles(Generic[Member]):
    """A `ConditionedGP`, in which each station's results are those of its own tile."""

    def __init__(self, tiles: list[Tile], values: Array, build: Callable[[int], Member]) -> None:
        """`build` makes the GP of the tile of a given number."""
        self._tiles, self._missing = tiles, np.isnan(values)
        self._members = list(in_parallel([partial(build, at) for at in range(len(tiles))]))
        for member in self._members:
            member.network_cells = sum(len(tile.rows) for tile in tiles) * values.shape[1]

    def rough_centre(self, cells: Mask) -> Array:
        def centre(member: Member, rows: Indices) -> list[Array]:
            everywhere = np.ones((len(rows), cells.shape[1]), bool)
            return [member.rough_centre(everywhere).reshape(everywhere.shape)]

        return self._joined(centre)[0][cells]

    def predict(self) -> Moments:
        return Moments(*self._joined(lambda member, _: list(vars(member.predict()).values())))

    def probe(self, values: Array) -> tuple[Array, Array]:
        centre, residuals = self._joined(lambda member, rows: member.probe(values[rows]))
        return centre, residuals

    def errors(self, count: int) -> Array:
        return stretched_draws(self._independent_errors, count)

    def _independent_errors(self, count: int) -> Array:
        """Draw each tile given the draws at its earlier helpers, which ties the tiles together."""
        numbers = np.cumsum(self._missing).reshape(self._missing.shape) - 1
        draws = np.empty((count, np.count_nonzero(self._missing)))
        for tile, member in zip(self._tiles, self._members, strict=True):
            given, own = (
                numbers[rows][self._missing[rows]]
                for rows in (tile.rows[: tile.earlier], tile.rows[tile.own])
            )
            draws[:, own] = member.errors_given(draws[:, given])[:, : len(own)]
        return draws

    def _each(self, job: Callable[[Member, Indices], Result]) -> Iterator[Result]:
        """Run a job on each tile's GP and rows, side by side."""
        pairs = zip(self._members, self._tiles, strict=True)
        return in_parallel([partial(job, member, tile.rows) for member, tile in pairs])

    def _joined(self, job: Callable[[Member, Indices], Sequence[Array]]) -> list[Array]:
        """Run a job that returns arrays of a tile's stations by steps, and return the network's."""
        wholes: list[Array] = []
        for tile, arrays in zip(self._tiles, self._each(job), strict=True):
            wholes = wholes or [np.empty(self._missing.shape) for _ in arrays]
            for whole, array in zip(wholes, arrays, strict=True):
                whole[tile.rows[tile.own]] = array[tile.own]
        return wholes


@dataclass(frozen=True)
class TiledParameters:
    """The `FittedParameters` of the tiles."""

    tiles: list[Tile]
    parts: list[GridParameters]

    def conditioned(
        self, values: Array, times: Array, seed: int, wanted: slice
    ) -> ConditionedTiles[ConditionedGrid]:
        def build(at: int) -> ConditionedGrid:
            own = values[self.tiles[at].rows]
            return self.parts[at].conditioned(own, times, _seed_of_tile(seed, at), wanted)

        return ConditionedTiles(self.tiles, values, build)


class TiledGP(ConditionedTiles[GridGP]):
    """A `NetworkGP` in the shared form, for more than `MOST_UNTILED` stations."""

    def __init__(self, values: Array, seed: int, distances: Array) -> None:
        tiles = lay_tiles(values, distances)

        def build(at: int) -> GridGP:
            rows = tiles[at].rows
            among = distances[np.ix_(rows, rows)]
            return GridGP(values[rows], _seed_of_tile(seed, at), among, "shared")

        super().__init__(tiles, values, build)
        self.periods: list[float] = max((each.periods for each in self._members), key=len)
        self.delays: Array = np.zeros(len(values), int)

    def learn(self) -> None:
        list(self._each(lambda member, _: member.learn()))

    def update(self, values: Array) -> None:
        self._missing = np.isnan(values)
        list(self._each(lambda member, rows: member.update(values[rows])))

    def parameters(self) -> TiledParameters:
        return TiledParameters(self._tiles, [each.parameters() for each in self._members])


def shared_gp(values: Array, seed: int, distances: Array) -> GridGP | TiledGP:
    """Start a fit of the shared form, in tiles if the network is wide."""
    if len(values) > MOST_UNTILED:
        return TiledGP(values, seed, distances)
    return GridGP(values, seed, distances, "shared")


def _seed_of_tile(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
