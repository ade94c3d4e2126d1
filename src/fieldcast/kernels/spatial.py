"""Correlation between stations as a function of their distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.places import distances_km

RANGES = 6
"""This many exponential kernels span the distances within a network."""


def spatial_kernels(distances: Array) -> Array:
    """Return a constant kernel and then exponential ones, as kernels by stations by stations.

    Their ranges run from the stations' spacing to the network's width.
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
    """Stations or other places, with what is known of each besides its readings."""

    positions: Array
    covariates: Array
    """Locations by covariates, such as elevation, with NaN where one is unknown."""

    def __getitem__(self, chosen: slice | Array) -> Self:
        return type(self)(self.positions[chosen], self.covariates[chosen])


@dataclass(frozen=True)
class LocationKernels:
    """Kernels between a network's stations and any places, which also use covariates.

    They are those of `spatial_kernels`, and three for each covariate: a slope, a slope that varies
    over the region, and a likeness of sites that are both near and alike.
    """

    stations: Locations
    reaches: Array
    """The ranges of the exponential kernels, in kilometres."""
    centres: Array
    spreads: Array
    """Each covariate is standardised by its centre and its spread over the stations."""

    @classmethod
    def suiting(cls, stations: Locations) -> Self:
        """Scale the kernels to these stations. Each covariate must vary between them."""
        centres, spreads = (each(stations.covariates, axis=0) for each in (np.nanmean, np.nanstd))
        return cls(stations, _reaches(distances_km(stations.positions)), centres, spreads)

    def between(self, places: Locations) -> Array:
        """Return the kernels between places and stations, as kernels by places by stations."""
        distances = distances_km(places.positions, self.stations.positions)
        return self._evaluate(
            distances,
            self._standardised(places)[..., None],
            self._standardised(self.stations)[:, None],
        )

    def own(self, places: Locations) -> Array:
        """Return each kernel between a place and itself, as kernels by places."""
        return self._evaluate(
            np.zeros(len(places.positions)), self._standardised(places), self._standardised(places)
        )

    def _evaluate(self, distances: Array, left: Array, right: Array) -> Array:
        """Stack all the kernels, given the distances and both sides' standardised covariates."""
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

    def _standardised(self, sites: Locations) -> Array:
        """Return the standardised covariates by sites, with 0 where one is unknown."""
        return np.nan_to_num((sites.covariates - self.centres) / self.spreads).T


def _reaches(distances: Array) -> Array:
    """Return the exponential kernels' ranges, or none if under four stations have neighbours."""
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
    if np.isfinite(nearest).sum() < 4:
        return np.zeros(0)
    spacing = np.median(nearest[np.isfinite(nearest)])
    return np.geomspace(spacing / 2, np.nanmax(distances), RANGES)
