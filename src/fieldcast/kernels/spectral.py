"""The `Kernel` class: one family of spectral mixtures that holds all nine kernels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.kernels.components import Components, Form, form_of
from fieldcast.kernels.cross_spectrum import CrossSpectrum
from fieldcast.kernels.terms import multiply_out

if TYPE_CHECKING:
    from fieldcast.kernels.sums import Sum


@dataclass(frozen=True, eq=False)
class Kernel:
    """A stationary covariance of Q components over M tasks and P input dimensions.

    Component q passes white noise through `factors[q]` and the filter ``sqrt(weight * density(f;
    mean, variance)) * exp(-i * (2 pi f delay + phase))``. With cross terms all the components
    filter the same noise; without, each has its own.

    The functions of `fieldcast.kernels` build a kernel from simpler arguments. Here an axis of
    tasks or dimensions may have length 1, and is then shared, as may the first axis of `factors`.

    Parameters
    ----------
    name : str
        Which of the nine kernels this is, such as "csm" or "gcsm-cc".
    weights : ndarray
        The positive weight of each component, of shape (Q,).
    factors : ndarray
        The real or complex factors C_q that couple the tasks, of shape (Q, M, rank).
    means : ndarray
        The centre frequencies, in cycles per unit of input, of shape (Q, M, P).
    variances : ndarray
        The positive variances in frequency, of shape (Q, M, P).
    delays : ndarray
        The delays, in units of input, of shape (Q, M, P).
    phases : ndarray
        The phases in radians, of shape (Q, M, P). Those along the last axis act through their sum.

    Examples
    --------
    >>> from fieldcast import kernels
    >>> kernel = kernels.sm(weights=[2, 1], means=[0, 0.1], variances=[0.01, 0.001], tasks=2)
    >>> kernel.covariance([0, 1, 2]).shape
    (3, 2, 2)
    >>> kernel.task_variances().round(2).tolist()
    [3.0, 3.0]
    >>> kernel.only([1]).task_variances().round(2).tolist()
    [1.0, 1.0]
    """

    name: str
    weights: Array
    factors: Array
    means: Array
    variances: Array
    delays: Array
    phases: Array

    def __post_init__(self) -> None:
        form_of(self.name)  # refuses an unknown name
        shaped = (self.means, self.variances, self.delays, self.phases)
        if not all(np.isfinite(each).all() for each in (self.weights, self.factors, *shaped)):
            raise InputError("A kernel's parameters must be finite.")
        if self.weights.min(initial=1) <= 0 or self.variances.min(initial=1) <= 0:
            raise InputError("A kernel's weights and variances must be positive.")
        count = len(self.weights)
        has_right_axes = count > 0 and self.weights.ndim == 1 and self.factors.ndim == 3
        if not (
            has_right_axes
            and len(self.factors) in (1, count)
            and all(
                each.ndim == 3
                and len(each) == count
                and each.shape[1] in (1, self.tasks)
                and each.shape[2] in (1, self.dimensions)
                for each in shaped
            )
        ):
            raise InputError(
                "The kernel's parameters disagree on the number of components, tasks or dimensions."
            )

    def __add__(self, other: "Kernel | Sum") -> "Sum":
        from fieldcast.kernels.sums import Sum

        return Sum(self.parts) + other

    @property
    def parts(self) -> "tuple[Kernel, ...]":
        """The kernels that add up to this one, as a `Sum` has them.

        Returns
        -------
        tuple of Kernel
            This kernel alone.
        """
        return (self,)

    @property
    def form(self) -> Form:
        """The features of the family that this kernel uses.

        Returns
        -------
        Form
            How the tasks are coupled, whether there are cross terms, and so on.
        """
        return form_of(self.name)

    @property
    def tasks(self) -> int:
        """The number of tasks.

        Returns
        -------
        int
            M, the size of each matrix that `covariance` returns.
        """
        return int(self.factors.shape[1])

    @property
    def dimensions(self) -> int:
        """The number of input dimensions.

        Returns
        -------
        int
            P, the number of columns that lags and frequencies must have.
        """
        return int(max(self.means.shape[-1], self.variances.shape[-1]))

    @property
    def parameter_count(self) -> int:
        """The number of free parameters.

        Returns
        -------
        int
            The count by the rules of Table 1 of the GCSM-CC paper.
        """
        form = self.form
        count = self.variances.size
        if form.is_mixture:
            count += self.means.size
        if form.has_delays:
            count += self.delays.size + self.phases.size
        if form.complex_factors:  # the first task's phases are zero
            return count + 2 * self.factors.size - self.factors[:, 0].size
        if form.task_shapes:
            return count + self.factors.size
        triangles = 0 if form.coupling == "none" else np.tril(np.ones(self.factors.shape)).sum()
        return count + self.weights.size + int(triangles)

    @cached_property
    def components(self) -> Components:
        """The parameters in the form that the solvers compute with.

        Returns
        -------
        Components
            The parameters broadcast to common shapes, with the phases summed.
        """
        count = len(self.weights)
        means, variances, delays, phases = np.broadcast_arrays(
            self.means, self.variances, self.delays, self.phases.sum(axis=2, keepdims=True)
        )
        factors = np.broadcast_to(self.factors, (count, *self.factors.shape[1:]))
        return Components(
            self.form, self.weights, factors, means, variances, delays, phases[:, :, 0]
        )

    def covariance(self, lags: ArrayLike) -> Array:
        """Evaluate the covariance between all tasks at some lags.

        Parameters
        ----------
        lags : array_like
            Differences between inputs, of shape (L, P), or (L,) if P is 1.

        Returns
        -------
        ndarray
            An array of shape (L, M, M), whose entry [l, m, n] is cov(y_m(x + lag), y_n(x)).
        """
        return multiply_out(self.components).table(self._as_rows(lags)).transpose(2, 0, 1)

    def task_variances(self) -> Array:
        """Compute the variance of each task.

        Returns
        -------
        ndarray
            The diagonal of the covariance at lag zero, of shape (M,).
        """
        return np.diag(self.covariance(np.zeros((1, self.dimensions)))[0])

    def spectrum(self, frequencies: ArrayLike) -> Array:
        """Evaluate the cross-spectral density, which is the Fourier transform of `covariance`.

        Parameters
        ----------
        frequencies : array_like
            Cycles per unit of input, of shape (F, P), or (F,) if P is 1.

        Returns
        -------
        ndarray
            A Hermitian matrix for each frequency, of shape (F, M, M).
        """
        return CrossSpectrum(self.components, self._as_rows(frequencies)).density

    def coupling(self, first: int, second: int) -> Array:
        """Compute how the term of two components couples the tasks.

        Parameters
        ----------
        first : int
            The number i of one component, counted from 0.
        second : int
            The number j of the other, which may be the same.

        Returns
        -------
        ndarray
            C_i times the conjugate transpose of C_j, of shape (M, M).
        """
        factors = self.components.factors
        return factors[first] @ factors[second].conj().T

    def only(self, chosen: Indices) -> Self:
        """Keep some of the components, and the cross terms among them.

        Parameters
        ----------
        chosen : array_like of int
            The numbers of the components to keep.

        Returns
        -------
        Kernel
            A new kernel of the same name.
        """
        return replace(
            self,
            factors=self.components.factors[chosen],
            weights=self.weights[chosen],
            means=self.means[chosen],
            variances=self.variances[chosen],
            delays=self.delays[chosen],
            phases=self.phases[chosen],
        )

    def _as_rows(self, points: ArrayLike) -> Array:
        """Return lags or frequencies as points by dimensions, or refuse their shape."""
        array = np.atleast_1d(np.asarray(points, float))
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or array.shape[1] != self.dimensions:
            raise InputError(f"Give one row a point, with {self.dimensions} column(s).")
        return array
