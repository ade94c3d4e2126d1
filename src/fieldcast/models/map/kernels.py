"""The shapes of covariance between a network's stations and any places, which a map mixes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.places import EARTH_RADIUS_KM, unit_vectors
from fieldcast.kernels.spatial import kernel_ranges

FREE = 100.0
"""A kernel with this weight, against 1, is all but unconstrained."""


@dataclass(frozen=True)
class Locations:
    """Stations or other places, with what is known of each besides its readings."""

    positions: Array
    covariates: Array
    """Locations by covariates, such as elevation, with NaN where one is unknown."""

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: slice | Indices) -> Self:
        return type(self)(self.positions[chosen], self.covariates[chosen])

    def chords_km(self, others: "Locations") -> Array:
        """Return the distances through the globe. On arcs, smooth kernels would not be valid."""
        points = unit_vectors(self.positions), unit_vectors(others.positions)
        return np.round(EARTH_RADIUS_KM * distance.cdist(*points), 6)


@dataclass(frozen=True)
class LocationKernels:
    """A constant, then rough and smooth kernels of several ranges, then three for each covariate.

    Those are a slope, a slope that varies over the region, and a likeness of sites that are both
    near and alike.
    """

    stations: Locations
    ranges: Array
    """In kilometres."""
    centres: Array
    spreads: Array
    """Each covariate is standardised by its centre and its spread over the stations."""

    @classmethod
    def suiting(cls, stations: Locations) -> Self:
        """Scale the kernels to these stations. Each covariate must vary between them."""
        centres, spreads = (each(stations.covariates, axis=0) for each in (np.nanmean, np.nanstd))
        return cls(stations, kernel_ranges(stations.chords_km(stations)), centres, spreads)

    def between(self, places: Locations) -> Array:
        """Return the kernels between places and stations, as kernels by places by stations."""
        return self._evaluate(
            places.chords_km(self.stations),
            self._standardised(places)[..., None],
            self._standardised(self.stations)[:, None],
        )

    def among(self) -> Array:
        """Return the kernels between the stations. An unknown covariate makes a station noisier."""
        kernels, rows = self.between(self.stations), np.arange(len(self.stations))
        doubts = np.where(
            np.isnan(self.stations.covariates.T), 1, self._standardised(self.stations)
        )
        kernels[:, rows, rows] = self._evaluate(np.zeros(len(rows)), doubts, doubts)
        return kernels

    def own(self, places: Locations) -> Array:
        """Return each kernel between a place and itself, as kernels by places."""
        covariates = self._standardised(places)
        return self._evaluate(np.zeros(len(places)), covariates, covariates)

    def plain_weights(self) -> Array:
        """Return the mix of universal kriging: the longest rough kernel, and free drifts."""
        rough, smooth = np.eye(len(self.ranges))[-1], np.zeros(len(self.ranges) - 1)
        return np.r_[FREE, rough, smooth, np.tile([FREE, 0, 0], len(self.centres))]

    def _evaluate(self, distances: Array, left: Array, right: Array) -> Array:
        """Stack all the kernels, given the distances and both sides' standardised covariates."""
        rough = [np.exp(-distances / each) for each in self.ranges]
        scaled = (np.sqrt(3) * distances / each for each in self.ranges[1:])
        kernels = [
            np.ones(distances.shape),
            *rough,
            *((1 + each) * np.exp(-each) for each in scaled),  # Matérn 3/2
        ]
        regional = rough[-2]
        for ours, theirs in zip(left, right, strict=True):
            kernels += [
                ours * theirs,
                ours * theirs * regional,
                np.exp(-np.abs(ours - theirs)) * regional,
            ]
        return np.array(kernels)

    def _standardised(self, sites: Locations) -> Array:
        """Return the standardised covariates by sites, with 0 where one is unknown."""
        return np.nan_to_num((sites.covariates - self.centres) / self.spreads).T
