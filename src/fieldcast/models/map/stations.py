"""What is known of the stations at each step: a completed record, and then their forecasts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage, special

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.estimates import SEARCHED_SCORES
from fieldcast.data.places import distances_km, unit_vectors
from fieldcast.data.transforms import Transform
from fieldcast.gp.grid.model import GridGP
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.forecast.stations import nearest_lenders
from fieldcast.models.map.kriging import Covariance
from fieldcast.online.engine import Targets

ROUNDS = 3
DRAWS = 8
UNREST_WIDTHS = (1, 15)
PATIENCE = 12
"""A station with no reading in this many last steps follows the others, and is not forecast."""
SCORES = SEARCHED_SCORES[1::2]
"""A forecast's quantiles are taken at these normal scores. The middle one is the median."""


@dataclass(frozen=True)
class Completed:
    """A record with its gaps filled. Each array is stations by steps."""

    centre: Array
    draw: Array
    spreads: Array

    @classmethod
    def of(cls, latent: Array, positions: Array, seed: int) -> Self:
        """Fill the gaps with the spectral GP."""
        centre, draw, spreads = latent.copy(), latent.copy(), np.zeros(latent.shape)
        is_series = np.isfinite(latent).sum(axis=1) > 1
        if (missing := np.isnan(latent) & is_series[:, None]).any():
            gp = GridGP(latent[is_series], seed, distances_km(positions[is_series]), "shared")
            for _ in range(ROUNDS):
                gp.learn()
            centre[missing] = gp.rough_centre(missing[is_series])
            errors = gp.errors(DRAWS)
            draw[missing] = centre[missing] + errors[:, 0]
            spreads[missing] = np.sqrt(np.mean(errors**2, axis=1))
        # The GP needs two readings. A station with one moves as the others do on average.
        if (missing := np.isnan(centre)).any():
            series = draw[is_series] if is_series.any() else np.zeros((1, latent.shape[1]))
            common = series.mean(axis=0)
            guess = common + np.nanmean(latent - common, axis=1, keepdims=True)
            centre[missing], spreads[missing] = guess[missing], np.diff(series - common).std()
            noise = np.random.default_rng(seed).normal(size=missing.sum())
            draw[missing] = centre[missing] + spreads[missing] * noise
        return cls(centre, draw, spreads)

    def __getitem__(self, rows: Indices) -> Self:
        return type(self)(self.centre[rows], self.draw[rows], self.spreads[rows])

    def rescaled(self, old: Transform, new: Transform) -> Self:
        centre, draw, low, high = (
            new.forward(old.inverse(each))
            for each in (
                self.centre,
                self.draw,
                self.centre - self.spreads,
                self.centre + self.spreads,
            )
        )
        return type(self)(centre, draw, (high - low) / 2)


@dataclass(frozen=True)
class StationValues:
    """The stations at some steps, on the map's scale. Each array ends in stations by steps."""

    anomalies: Array
    spreads: Array
    """The uncertainty of the values that were filled in."""
    error_sizes: Array
    shares_observed: Array
    """How wrong the map is at each station left out, as running means over `UNREST_WIDTHS`."""

    @classmethod
    def of(cls, anomalies: Array, spreads: Array, errors: Array) -> Self:
        """`errors` are in their standard deviations, with NaN where there is no reading."""

        def running_means(values: Array) -> Array:
            single = values.astype(np.float32)
            return np.clip([ndimage.uniform_filter1d(single, at) for at in UNREST_WIDTHS], 0, None)

        sizes = np.minimum(np.nan_to_num(np.abs(errors)), 6)
        return cls(anomalies, spreads, running_means(sizes), running_means(np.isfinite(errors)))

    def __getitem__(self, steps: Indices) -> Self:
        return type(self)(*(each[..., steps] for each in vars(self).values()))


@dataclass(frozen=True)
class Outlook:
    """The stations' future. Those that were read lately are forecast, and the others follow."""

    forecaster: ForecastModel
    live: Indices
    """The stations that are forecast, as rows of the record."""
    numbers: Indices
    """The same, by the forecaster's numbers."""
    persistence: float
    """The correlation from step to step of what a station does not share with the others."""

    def ahead(
        self, past: StationValues, covariance: Covariance, forecasts: Array, leads: Indices
    ) -> tuple[StationValues, Array]:
        """Return the values at these leads, and the quantiles at `SCORES` less the median.

        `forecasts` has the live stations' anomalies, as scores by stations by leads.
        """
        is_live, fading = (
            np.isin(np.arange(len(past.anomalies)), self.live),
            self.persistence**leads,
        )
        stand_ins, last = covariance.stand_ins(is_live), past[np.full(len(leads), -1)]
        median = forecasts[len(SCORES) // 2]
        anomalies, deviations = last.anomalies, np.empty((len(SCORES), *last.anomalies.shape))
        own = anomalies[~is_live] - stand_ins @ anomalies[is_live]
        anomalies[is_live], anomalies[~is_live] = median, stand_ins @ median + fading * own
        deviations[:, is_live] = forecasts - median
        deviations[:, ~is_live] = as_shares(stand_ins) @ deviations[:, is_live]

        # The map's latest errors say less and less about those to come.
        read = past.shares_observed.mean(axis=-1, keepdims=True)
        usual = past.error_sizes.mean(axis=-1, keepdims=True) / read * last.shares_observed
        sizes = usual + fading * (last.error_sizes - usual)
        return replace(last, anomalies=anomalies, error_sizes=sizes), deviations

    def quantiles(self, leads: Indices) -> Array:
        """Return the live stations' forecasts in the variable's unit, as `ahead` takes them."""
        (variable,) = self.forecaster.variables.values()
        targets = Targets(self.numbers, unit_vectors(self.forecaster.positions[self.numbers]))
        blocks = variable.blocks(targets, variable.step + leads, self.live, slice(None))
        return np.hstack([each.distribution.quantiles(special.ndtr(SCORES)) for each in blocks])

    def ceilings(self, leads: Indices, positions: Array) -> Array | float:
        """Hold places, by leads, to the quiet hours of most of their nearest stations."""
        (variable,) = self.forecaster.variables.values()
        own = variable.quiet_hours.ahead(variable.step + leads, variable.settings.step_hours)
        if own is None:
            return np.inf
        points = unit_vectors(self.forecaster.positions[self.numbers])
        return np.median(own[self.numbers][nearest_lenders(points, unit_vectors(positions))[0]], 1)


def as_shares(weights: Array) -> Array:
    """Return how much each station matters to each place: its weight, if that is positive."""
    positive = np.maximum(weights, 1e-12) * (weights != 0)
    return positive / (positive.sum(axis=1, keepdims=True) + 1e-300)
