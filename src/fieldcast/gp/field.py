"""The spectral GP at places with no sensor: each band's coupling is a kernel in space.

A place's series is then, band by band, a kriging of the stations' completed record.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.spatial_prior import SpatialPrior
from fieldcast.kernels.spatial import LocationKernels, Locations

BAND_RATIO = 3.0
LINE_WIDTH, LINES = 0.02, 3
INDEPENDENT_SHARE = 0.3
"""Of a band's coefficients, when judging how far a station's noise differs from the others'."""


@dataclass(frozen=True)
class Field:
    """Of the two `priors`, the first is for the stations' levels, and the second for the rest."""

    kernels: LocationKernels
    mean: float
    loadings: Array
    """Kernels by stations by steps: a place's series is its kernels' values times these."""
    priors: Sequence[SpatialPrior]
    left_out: Array
    """Stations by steps: each series as the other stations predict it."""

    def centres(self, places: Locations, steps: Indices) -> Array:
        """Places by steps."""
        across = self.kernels.between(places)
        return self.mean + np.einsum(
            "kpm,kmt->pt", across, self.loadings[..., steps], optimize=True
        )

    def variances(self, places: Locations) -> tuple[Array, Array]:
        """Of a new sensor's readings, if every station runs; and how much each station matters."""
        across, own, total = self.kernels.between(places), self.kernels.own(places), 0
        for prior in self.priors:
            covariances = np.tensordot(prior.weights, across, 1)
            weights = covariances @ prior.precision
            unexplained = prior.weights @ own - np.sum(weights * covariances, axis=1)
            total += np.maximum(unexplained, 0) + np.median(prior.nuggets)
        return np.asarray(total), _shares(weights)

    def left_out_variances(self) -> tuple[Array, Array]:
        """The same, for each station's place without that station."""
        precision = self.priors[1].precision
        total = sum(
            1 / np.diag(prior.precision) - prior.nuggets + np.median(prior.nuggets)
            for prior in self.priors
        )
        return np.asarray(total), _shares(
            -precision / np.diag(precision)[:, None], are_stations=True
        )


def fit_field(centre: Array, draw: Array, stations: Locations, periods: Sequence[float]) -> Field:
    """`centre` is the posterior mean of the record, and `draw` a sample of it."""
    kernels, mean, steps = LocationKernels.suiting(stations), float(centre.mean()), centre.shape[1]
    among = kernels.between(stations)
    expected, drawn = (fft.dct(each - mean, axis=1, norm="ortho") for each in (centre, draw))
    loadings, left_out = np.zeros((len(among), *centre.shape)), np.zeros(centre.shape)
    start = SpatialPrior(among, np.ones(len(among)), np.ones(len(centre)))
    priors, latest = [], start
    iterations = int(np.clip(8_000 // len(centre), 6, 20))  # each costs the stations' cube
    for band in reversed(list(_bands(steps, periods))):
        sample = drawn[:, band] @ drawn[:, band].T / len(band)
        # Halfway back to the start, as a multiplicative step cannot revive a weight near zero.
        weights = (latest.weights / latest.weights.sum() + 1 / len(among)) / 2
        latest = SpatialPrior(among, weights, np.full(len(centre), weights[1:].mean())).refit(
            sample, INDEPENDENT_SHARE * len(band), iterations * (2 if band[0] == 0 else 1)
        )
        pulls = latest.precision @ expected[:, band]
        loadings[..., band] = latest.weights[:, None, None] * pulls
        left_out[:, band] = expected[:, band] - pulls / np.diag(latest.precision)[:, None]
        share = len(band) / steps
        priors.append((latest.weights * share, latest.nuggets * share))
    *others, levels = priors
    pooled = [
        SpatialPrior(among, *levels),
        SpatialPrior(among, *(np.sum(each, axis=0) for each in zip(*others, strict=True))),
    ]
    loadings, left_out = (
        fft.idct(each, axis=-1, norm="ortho", overwrite_x=True) for each in (loadings, left_out)
    )
    return Field(kernels, mean, loadings, pooled, mean + left_out)


def _bands(steps: int, periods: Sequence[float]) -> Iterator[Indices]:
    """Numbers of cosines: the level, the strongest cycles, and a ladder of time scales."""
    numbers = np.arange(steps)
    labels = 1 + np.floor(np.log(np.maximum(numbers, 8) / 8) / np.log(BAND_RATIO))
    for line, period in enumerate(periods[:LINES], start=1):
        labels[np.abs(numbers - 2 * steps / period) <= max(3, LINE_WIDTH * steps / period)] = 1 / (
            1 + line
        )
    labels[0] = 0
    return (np.flatnonzero(labels == label) for label in np.unique(labels))


def _shares(weights: Array, are_stations: bool = False) -> Array:
    positive = np.maximum(weights, 1e-12)
    if are_stations:
        np.fill_diagonal(positive, 0)
    return positive / positive.sum(axis=1, keepdims=True)
