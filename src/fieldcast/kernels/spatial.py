"""Correlation between stations as a function of their distance."""

import numpy as np

from fieldcast.data.arrays import Array

RANGES = 6
"""This many exponential kernels span the distances within a network."""


def spatial_kernels(distances: Array) -> Array:
    """Return a constant kernel and then exponential ones, as kernels by stations by stations.

    Their ranges run from the stations' spacing to the network's width.
    A positive mixture of them stands in for a variogram model, so there is no range to search.
    A station of unknown position (NaN distances) is correlated only through the constant.
    """
    kernels = [np.ones(distances.shape)]
    for reach in kernel_ranges(distances):
        kernel = np.nan_to_num(np.exp(-distances / reach))
        np.fill_diagonal(kernel, 1)
        kernels.append(kernel)
    return np.array(kernels)


def kernel_ranges(distances: Array) -> Array:
    """Return the exponential kernels' ranges, or none if under four stations have neighbours."""
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
    if np.isfinite(nearest).sum() < 4:
        return np.zeros(0)
    spacing = np.median(nearest[np.isfinite(nearest)])
    return np.geomspace(spacing / 2, np.nanmax(distances), RANGES)
