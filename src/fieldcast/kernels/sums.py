"""Sums of kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.kernels.spectral import Kernel


@dataclass(frozen=True, eq=False)
class Sum:
    """The covariance of independent processes that add up. `first + second` makes one.

    Parameters
    ----------
    parts : tuple of Kernel
        Kernels of the same tasks and dimensions. Each keeps its own form in a fit.

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.matern_lmc(1, 5, [[1]]) + kernels.sm([2], [0.1], [0.001])
    >>> kernel.name, kernel.task_variances().round(2).tolist()
    ('matern-lmc + sm', [3.0])
    """

    parts: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        if len({(each.tasks, each.dimensions) for each in self.parts}) != 1:
            raise InputError("The kernels of a sum must have the same tasks and dimensions.")

    def __add__(self, other: "Kernel | Sum") -> "Sum":
        return Sum(self.parts + other.parts) if isinstance(other, Kernel | Sum) else NotImplemented

    @property
    def name(self) -> str:
        """The parts' names.

        Returns
        -------
        str
            The names, joined by plus signs.
        """
        return " + ".join(each.name for each in self.parts)

    @property
    def tasks(self) -> int:
        """The number of tasks.

        Returns
        -------
        int
            That of each part.
        """
        return self.parts[0].tasks

    @property
    def dimensions(self) -> int:
        """The number of input dimensions.

        Returns
        -------
        int
            That of each part.
        """
        return self.parts[0].dimensions

    def covariance(self, lags: ArrayLike) -> Array:
        """Evaluate the covariance between all tasks at some lags.

        Parameters
        ----------
        lags : array_like
            Differences between inputs, of shape (L, P), or (L,) if P is 1.

        Returns
        -------
        ndarray
            The sum of the parts' covariances, of shape (L, M, M).
        """
        return np.sum([each.covariance(lags) for each in self.parts], axis=0)

    def task_variances(self) -> Array:
        """Compute the variance of each task.

        Returns
        -------
        ndarray
            The sum of the parts' variances, of shape (M,).
        """
        return np.sum([each.task_variances() for each in self.parts], axis=0)

    def spectrum(self, frequencies: ArrayLike) -> Array:
        """Evaluate the cross-spectral density.

        Parameters
        ----------
        frequencies : array_like
            Cycles per unit of input, of shape (F, P), or (F,) if P is 1.

        Returns
        -------
        ndarray
            The sum of the parts' densities, of shape (F, M, M).
        """
        return np.sum([each.spectrum(frequencies) for each in self.parts], axis=0)


def joined(parts: Sequence[Kernel]) -> Kernel | Sum:
    """Return the sum of some kernels, or the kernel itself if there is only one."""
    return parts[0] if len(parts) == 1 else Sum(tuple(parts))
