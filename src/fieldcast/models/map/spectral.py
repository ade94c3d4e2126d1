"""Map one variable's past with the spectral GP, calibrated by leaving each station out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.estimates import Block, Distribution, Evaluation
from fieldcast.data.places import Places, distances_km
from fieldcast.data.threads import in_parallel
from fieldcast.data.transforms import Transform, candidate_transforms
from fieldcast.data.variables import Bounds
from fieldcast.gp.field import Field, fit_field
from fieldcast.gp.grid.model import GridGP
from fieldcast.kernels.spatial import Locations
from fieldcast.models.calibration import CalibratedCells, Calibration, calibrate
from fieldcast.models.fill.features import running_mean
from fieldcast.models.map.covariates import covariate_table

ROUNDS = 3
DRAWS = 8
MOST_CHOOSING_STATIONS = 150
MOST_CALIBRATING_CELLS = 100_000
SPELLS_A_STATION = 10
UNREST_WIDTHS = (1, 15)
CELLS_AT_ONCE = 100_000
LOADINGS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class ErrorClues:
    """What the stations' own errors say about the size of an error elsewhere."""

    fill_spreads: Array
    """The uncertainty of the stations' completed record, as stations by steps."""
    level: float
    level_spread: float
    """The mean and the standard deviation of that record."""
    error_sizes: Array
    shares_observed: Array
    """Running means over each of `UNREST_WIDTHS`, by stations by steps."""

    def spreads_and_features(
        self, centres: Array, variances: Array, shares: Array, steps: Indices
    ) -> tuple[Array, Array]:
        """Return spreads as places by steps, and the calibration's features of those cells.

        `shares` says how much each station matters to each place.
        """
        spreads = np.sqrt(variances[:, None] + (shares @ self.fill_spreads[:, steps]) ** 2)
        level = np.clip((centres - self.level) / self.level_spread, -3, 4)
        features = [level, np.abs(level), np.log(np.abs(level + 1.5) + 0.3)]
        # The near stations' errors, and those of the whole network but a station left out.
        for weights in (shares, (shares > 0) / shares.shape[1]):
            for at, width in enumerate(UNREST_WIDTHS):
                sizes = weights @ self.error_sizes[at][:, steps] + 0.1 / width
                counts = weights @ self.shares_observed[at][:, steps] + 0.125 / width
                features.append(np.log(sizes / counts))
        return spreads, np.stack(features, axis=-1).reshape(centres.size, -1)


@dataclass(frozen=True)
class SpectralMap:
    """One variable's field, from its first reading to its last."""

    first_step: int
    covariates: list[str]
    transform: Transform
    bounds: Bounds
    field: Field
    clues: ErrorClues
    calibration: Calibration

    @classmethod
    def fit(
        cls,
        values: Array,
        first_step: int,
        stations: Locations,
        covariates: list[str],
        bounds: Bounds,
        seed: int,
    ) -> Self:
        """`values` is stations by steps. Every station has a position and enough readings."""
        transform = _choose_transform(values, stations, bounds, seed)
        latent, observed = transform.forward(values), np.isfinite(values)
        centre, draw, fill_spreads, periods = _completed(latent, stations, ROUNDS, DRAWS, seed)
        field = fit_field(centre, draw, stations, periods)

        variances, shares = field.left_out_variances()
        steps, errors = np.arange(values.shape[1]), latent - field.left_out
        sizes = np.minimum(np.nan_to_num(np.abs(errors) / np.sqrt(variances)[:, None]), 6)
        clues = ErrorClues(
            fill_spreads,
            float(centre.mean()),
            float(centre.std()) + 1e-300,
            np.array([running_mean(sizes, width).clip(0) for width in UNREST_WIDTHS]),
            np.array([running_mean(observed, width).clip(0) for width in UNREST_WIDTHS]),
        )
        spreads, features = clues.spreads_and_features(field.left_out, variances, shares, steps)
        cells = np.flatnonzero(observed)
        cells = np.sort(np.random.default_rng(seed).permutation(cells)[:MOST_CALIBRATING_CELLS])
        calibration = calibrate(
            (errors / spreads).ravel()[cells],
            features[cells],
            np.zeros(len(cells), int),
            cells // len(steps),  # so that a station is judged by a fit to the other stations
            min(SPELLS_A_STATION * len(values), len(cells)),
        )
        return cls(first_step, covariates, transform, bounds, field, clues, calibration)

    @property
    def last_step(self) -> int:
        return self.first_step + int(self.field.left_out.shape[1]) - 1

    def left_out(self) -> Array:
        """Return each station's series as the other stations predict it."""
        return self.restore(self.field.left_out)

    def restore(self, latent: Array) -> Array:
        return self.bounds.clip(self.transform.inverse(latent))

    def blocks(self, name: str, places: Places, steps: Indices) -> Iterator[Block]:
        """Yield the distributions at the places, for those of the sorted steps that it covers."""
        columns = slice(*np.searchsorted(steps, [self.first_step, self.last_step + 1]))
        if not len(offsets := steps[columns] - self.first_step):
            return
        covariates = covariate_table(
            [places.covariates[each] for each in self.covariates], len(places.names)
        )
        locations = Locations(places.positions, covariates)
        loadings = self.field.loadings[..., 0].size
        size = max(min(LOADINGS_AT_ONCE // loadings, CELLS_AT_ONCE // len(offsets)), 1)
        for start in range(0, len(places.names), size):
            rows = slice(start, start + size)
            centres = self.field.centres(locations[rows], offsets)
            variances, shares = self.field.variances(locations[rows])
            spreads, features = self.clues.spreads_and_features(centres, variances, shares, offsets)
            one_group = np.zeros(centres.size, int)
            errors = self.calibration.apply(centres.ravel(), spreads.ravel(), features, one_group)
            yield Block(name, (rows, columns), _Mapped(self, errors, centres.shape))


@dataclass(frozen=True)
class _Mapped(Distribution):
    """Calibrated errors around the field, whose cells are places by steps."""

    model: SpectralMap
    errors: CalibratedCells
    shape: tuple[int, ...]

    def quantiles(self, probabilities: Array) -> Array:
        latent = [self.errors.quantile(each) for each in probabilities]
        return self.model.restore(np.reshape(latent, (-1, *self.shape)))

    def evaluate(self, probabilities: Array) -> Evaluation:
        """The median is the calibration's own, which leaves the centre only on clear evidence."""
        median = self.model.restore(self.errors.median().reshape(self.shape))
        return super().evaluate(probabilities)._replace(median=median)


def _completed(
    latent: Array, stations: Locations, rounds: int, draws: int, seed: int
) -> tuple[Array, Array, Array, list[float]]:
    """Return the record's posterior mean, one draw of it, the draws' spread, and the periods."""
    gp = GridGP(latent, seed, distances_km(stations.positions), "shared")
    for _ in range(rounds):
        gp.learn()
    centre, missing = latent.copy(), np.isnan(latent)
    centre[missing] = gp.rough_centre(missing)
    draw, spreads = centre.copy(), np.zeros(latent.shape)
    if draws and missing.any():
        errors = gp.errors(draws)
        draw[missing] += errors[:, 0]
        spreads[missing] = np.sqrt(np.mean(errors**2, axis=1))
    return centre, draw, spreads, gp.periods


def _choose_transform(values: Array, stations: Locations, bounds: Bounds, seed: int) -> Transform:
    """Choose by the squared error of stations left out; in a large network, of one region's."""
    transforms = candidate_transforms(values, bounds)
    if len(transforms) == 1:
        return transforms[0]
    distances = distances_km(stations.positions)
    region = np.argsort(distances[distances.sum(axis=1).argmin()], kind="stable")
    region = region[:MOST_CHOOSING_STATIONS]
    values, stations = (
        values[region],
        Locations(stations.positions[region], np.zeros((len(region), 0))),
    )

    def tried(transform: Transform) -> tuple[float, Transform]:
        centre, draw, _, periods = _completed(transform.forward(values), stations, 1, 0, seed)
        estimates = transform.inverse(fit_field(centre, draw, stations, periods).left_out)
        return float(np.nanmean((estimates - values) ** 2)), transform

    return min(
        in_parallel([partial(tried, each) for each in transforms], values.size), key=itemgetter(0)
    )[1]
