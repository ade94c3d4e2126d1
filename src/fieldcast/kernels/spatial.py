"""Correlation between stations as a function of their distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.sphere import distances_km

RANGES = 6


def spatial_kernels(distances: Array) -> Array:
    """A constant, then exponential kernels from the stations' spacing to the network's width.

    A positive mixture of them stands in for a variogram model, so there is no range to search.
    A station of unknown position (NaN distances) is correlated only through the constant.
    """
    kernels = [np.ones(distances.shape)]
    for reach in _reaches(distances):
        kernel = np.nan_to_num(np.exp(-distances / reach))
        np.fill_diagonal(kernel, 1)
        kernels.append(kernel)
    return np.array(kernels)


@dataclass(frozen=True)
class Locations:
    positions: Array
    covariates: Array
    """Locations by covariates, such as elevation; NaN where unknown."""

    def __getitem__(self, chosen: slice | Array) -> Self:
        return type(self)(self.positions[chosen], self.covariates[chosen])


@dataclass(frozen=True)
class LocationKernels:
    """Those of `spatial_kernels`, and three for each covariate: a slope, a slope that varies
    over the region, and a likeness of sites that are both near and alike."""

    stations: Locations
    reaches: Array
    centres: Array
    spreads: Array

    @classmethod
    def suiting(cls, stations: Locations) -> Self:
        """Each covariate must vary between the stations."""
        centres, spreads = (each(stations.covariates, axis=0) for each in (np.nanmean, np.nanstd))
        return cls(stations, _reaches(distances_km(stations.positions)), centres, spreads)

    def between(self, places: Locations) -> Array:
        """Kernels by places by stations."""
        distances = distances_km(places.positions, self.stations.positions)
        return self._at(
            distances, self._scores(places)[..., None], self._scores(self.stations)[:, None]
        )

    def own(self, places: Locations) -> Array:
        """Kernels by places: each with itself."""
        return self._at(np.zeros(len(places.positions)), self._scores(places), self._scores(places))

    def _at(self, distances: Array, left: Array, right: Array) -> Array:
        kernels = [
            np.ones(distances.shape),
            *(np.exp(-distances / reach) for reach in self.reaches),
        ]
        regional = kernels[-2]
        for ours, theirs in zip(left, right, strict=True):
            kernels += [
                ours * theirs,
                ours * theirs * regional,
                np.exp(-np.abs(ours - theirs)) * regional,
            ]
        return np.array(kernels)

    def _scores(self, sites: Locations) -> Array:
        return np.nan_to_num((sites.covariates - self.centres) / self.spreads).T


def _reaches(distances: Array) -> Array:
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
    if np.isfinite(nearest).sum() < 4:
        return np.zeros(0)
    spacing = np.median(nearest[np.isfinite(nearest)])
    return np.geomspace(spacing / 2, np.nanmax(distances), RANGES)
