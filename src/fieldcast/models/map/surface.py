"""One variable's map from fixed stations, for past and future steps alike.

It is calibrated by leaving each station out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import Block, Distribution, Evaluation
from fieldcast.data.places import Places
from fieldcast.data.progress import Progress
from fieldcast.data.record import Record
from fieldcast.data.transforms import Power, Transform, candidate_transforms
from fieldcast.data.variables import Bounds
from fieldcast.models.calibration import CalibratedCells, Calibration, calibrate
from fieldcast.models.forecast.distribution import Limited
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.map.covariates import covariate_table
from fieldcast.models.map.kernels import Locations
from fieldcast.models.map.kriging import Kriging, Weights
from fieldcast.models.map.stations import (
    PATIENCE,
    SCORES,
    UNREST_WIDTHS,
    Completed,
    Outlook,
    StationValues,
    as_shares,
)
from fieldcast.models.protocol import Choice

MILD_EXPONENT = 0.7
MOST_CHOOSING_STATIONS = 150
MOST_CALIBRATING_CELLS = 100_000
SPELLS_A_STATION = 10
OPTIMISM = 1.08
"""A station left out still had a part in the fit, so a new place's errors are this much larger."""
DRY = 0.2
"""A field within this many standard deviations of its lower bound has its own shape of errors."""
CELLS_AT_ONCE = 100_000
PAIRS_AT_ONCE = 250_000
"""So many pairs of a station and a place, or of a station and a lead, are held at a time."""


@dataclass(frozen=True)
class Surface:
    """A variable's field, from its first reading on."""

    first_step: int
    covariates: list[str]
    transform: Transform
    bounds: Bounds
    kriging: Kriging
    past: StationValues
    usual: tuple[float, float]
    """The mean and the standard deviation of the record, on the transformed scale."""
    calibration: Calibration
    outlook: Outlook | None = None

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
        transform, completed = _complete_on_best_scale(values, stations, bounds, seed)
        kriging = Kriging.fit(stations, completed.centre, completed.draw)
        weights, anomalies = kriging.left_out(), completed.centre - kriging.levels[:, None]
        centres = weights.carry(anomalies)
        errors = transform.forward(values) - centres
        past = StationValues.of(
            anomalies, completed.spreads, errors / np.sqrt(weights.variances)[:, None]
        )
        usual = float(completed.centre.mean()), float(completed.centre.std()) + 1e-300
        spreads, features = _clues(weights, past, centres, usual)
        cells = np.flatnonzero(np.isfinite(values))
        cells = np.sort(np.random.default_rng(seed).permutation(cells)[:MOST_CALIBRATING_CELLS])
        calibration = calibrate(
            OPTIMISM * (errors / spreads).ravel()[cells],
            features[cells],
            _is_dry(centres, transform, bounds, usual)[cells],
            cells // values.shape[1],  # so that a station is judged by a fit to the other stations
            min(SPELLS_A_STATION * len(values), len(cells)),
        )
        return cls(first_step, covariates, transform, bounds, kriging, past, usual, calibration)

    def with_outlook(self, record: Record, horizon: int, progress: Progress | None) -> Self:
        """Return a surface that goes on past the record of one variable that it was fitted to."""
        forecaster = ForecastModel.for_record(record, Choice(), horizon, learns_maps=False)
        for _ in forecaster.run(record.rows, progress):
            pass
        (values,) = record.values.values()
        live = np.flatnonzero(np.isfinite(values[:, -PATIENCE:]).any(axis=1))
        numbers = np.array([forecaster.numbers[record.stations[row]] for row in live])
        own = self.past.anomalies - self.kriging.left_out().anomalies @ self.past.anomalies
        persistence = np.vdot(own[:, 1:], own[:, :-1]) / (np.vdot(own, own) + 1e-300)
        return replace(self, outlook=Outlook(forecaster, live, numbers, max(float(persistence), 0)))

    @property
    def last_step(self) -> int:
        """The step of the last reading."""
        return self.first_step + int(self.past.anomalies.shape[1]) - 1

    def restore(self, latent: Array) -> Array:
        return self.bounds.clip(self.transform.inverse(latent))

    def blocks(self, name: str, places: Places, wanted: Mask, steps: Indices) -> Iterator[Block]:
        """Yield the distributions at the wanted places, for the sorted steps that it covers."""
        own = [places.covariates[each] for each in self.covariates]
        locations = Locations(places.positions, covariate_table(own, len(places.names)))
        known = np.flatnonzero(wanted & np.isfinite(locations.covariates).all(axis=1))
        for columns, values, deviations in self._stations_at(steps):
            stations, count = values.anomalies.shape
            size = max(min(PAIRS_AT_ONCE // stations, CELLS_AT_ONCE // count), 1)
            for start in range(0, len(known), size):
                rows = known[start : start + size]
                weights = self.kriging.at(locations[rows])
                centres = weights.carry(values.anomalies)
                spreads, features = _clues(weights, values, centres, self.usual)
                is_dry = _is_dry(centres, self.transform, self.bounds, self.usual)
                errors = self.calibration.apply(centres.ravel(), spreads.ravel(), features, is_dry)
                mapped: Distribution = _Mapped(self, errors, centres.shape)
                if self.outlook and deviations is not None:
                    carried = as_shares(weights.anomalies) @ deviations
                    leads = steps[columns] - self.last_step
                    mapped = Limited(
                        _Mapped(self, errors, centres.shape, carried),
                        highest=self.outlook.ceilings(leads, places.positions[rows]),
                    )
                yield Block(name, (rows, columns), mapped)

    def _stations_at(self, steps: Indices) -> Iterator[tuple[slice, StationValues, Array | None]]:
        """Yield runs of the sorted steps, with the stations' values and any forecasts' errors."""
        first, ahead = np.searchsorted(steps, [self.first_step, self.last_step + 1])
        if first < ahead:
            yield slice(first, ahead), self.past[steps[first:ahead] - self.first_step], None
        if not (self.outlook and (covariance := self.kriging.of_anomalies)):
            return
        levels = self.kriging.levels
        for start in range(ahead, len(steps), size := PAIRS_AT_ONCE // len(levels)):
            leads = steps[start : start + size] - self.last_step
            forecasts = self.transform.forward(self.outlook.quantiles(leads))
            forecasts -= levels[self.outlook.live, None]
            values, deviations = self.outlook.ahead(self.past, covariance, forecasts, leads)
            yield slice(start, start + size), values, deviations


@dataclass(frozen=True)
class _Mapped(Distribution):
    """Calibrated errors around the field, whose cells are places by steps."""

    surface: Surface
    errors: CalibratedCells
    shape: tuple[int, ...]
    deviations: Array | None = None
    """In the future, the near stations' quantiles at `SCORES` less their medians."""

    def quantiles(self, probabilities: Array) -> Array:
        latent = np.reshape(
            [self.errors.quantile(each) for each in probabilities], (-1, *self.shape)
        )
        if self.deviations is not None:
            # The forecasts' error and the map's own are independent, so they add in squares.
            scores, median = special.ndtri(probabilities), self.errors.median().reshape(self.shape)
            blend = np.transpose([np.interp(scores, SCORES, each) for each in np.eye(len(SCORES))])
            ahead, own = np.tensordot(blend, self.deviations, 1), latent - median
            squares = ahead * np.abs(ahead) + own * np.abs(own)
            latent = median + np.sign(squares) * np.sqrt(np.abs(squares))
        return self.surface.restore(latent)

    def evaluate(self, probabilities: Array) -> Evaluation:
        """The median is the calibration's own, which leaves the centre only on clear evidence."""
        median = self.surface.restore(self.errors.median().reshape(self.shape))
        return super().evaluate(probabilities)._replace(median=median)


def _clues(
    weights: Weights, values: StationValues, centres: Array, usual: tuple[float, float]
) -> tuple[Array, Array]:
    """Return the errors' spreads as places by steps, and the calibration's features of each."""
    shares = as_shares(weights.anomalies)
    spreads = np.sqrt(weights.variances[:, None] + (shares @ values.spreads) ** 2)
    height = np.clip((centres - usual[0]) / usual[1], -3, 4)
    features = [height, np.abs(height), np.log(np.abs(height + 1.5) + 0.3)]
    # The near stations' errors, and those of the whole network but a station left out.
    for each in (shares, (shares > 0) / shares.shape[1]):
        for at, width in enumerate(UNREST_WIDTHS):
            sizes = each @ values.error_sizes[at] + 0.1 / width
            features.append(np.log(sizes / (each @ values.shares_observed[at] + 0.125 / width)))
    return spreads, np.stack(features, axis=-1).reshape(centres.size, -1)


def _is_dry(
    centres: Array, transform: Transform, bounds: Bounds, usual: tuple[float, float]
) -> Indices:
    """Return 1 for each cell that is all but at the lower bound, as rain mostly is, and else 0."""
    return (transform.inverse(centres.ravel() - DRY * usual[1]) < bounds.lowest).astype(int)


def _complete_on_best_scale(
    values: Array, stations: Locations, bounds: Bounds, seed: int
) -> tuple[Transform, Completed]:
    """Choose the scale by the errors of stations left out; in a large network, of one region's."""
    plain, *curved = candidate_transforms(values, bounds)
    first = curved[0] if curved else plain
    completed = Completed.of(first.forward(values), stations.positions, seed)
    if not isinstance(first, Power):
        return first, completed
    distances = stations.chords_km(stations)
    region = np.argsort(distances[distances.sum(axis=1).argmin()], kind="stable")
    region = region[:MOST_CHOOSING_STATIONS]
    nearby = stations[region]
    varies = np.fmax.reduce(nearby.covariates) > np.fmin.reduce(nearby.covariates)
    nearby = replace(nearby, covariates=nearby.covariates[:, varies])

    def loss(transform: Transform) -> float:
        own = completed[region].rescaled(first, transform)
        kriging = Kriging.fit(nearby, own.centre, own.draw)
        latent = kriging.left_out().carry(own.centre - kriging.levels[:, None])
        errors = bounds.clip(transform.inverse(latent)) - values[region]
        # Squares alone would favour the plain scale, which smears rain over dry places.
        return float(np.nanmean(errors**2) * np.nanmean(np.abs(errors)))

    mild = replace(first, name=f"power {MILD_EXPONENT}", exponent=MILD_EXPONENT)
    best = min([plain, mild, *curved], key=loss)
    return best, completed.rescaled(first, best)
