"""The one family that holds every multi-task kernel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.kernels.components import Components, Form, form_of
from fieldcast.kernels.cross_spectrum import CrossSpectrum
from fieldcast.kernels.terms import multiply_out


@dataclass(frozen=True, eq=False)
class Kernel:
    """Q components over M tasks and P input dimensions. An axis of length 1 is shared.

    Component q passes white noise through `factors[q]` and the filter
    sqrt(weight * density(f; mean, variance)) * exp(-i * (2 pi f delay + phase)).
    With cross terms all the components filter the same noise; without, each has its own.
    """

    name: str
    weights: Array
    """Q."""
    factors: Array
    """Q by M by rank."""
    means: Array
    """Q by M by P, in cycles for each unit of input; `variances` and `delays` have this shape."""
    variances: Array
    delays: Array
    phases: Array
    """In radians. Those along the last axis act through their sum."""

    def __post_init__(self) -> None:
        form_of(self.name)
        shaped = (self.means, self.variances, self.delays, self.phases)
        if not all(np.isfinite(each).all() for each in (self.weights, self.factors, *shaped)):
            raise InputError("A kernel's parameters must be finite.")
        if self.weights.min(initial=1) <= 0 or self.variances.min(initial=1) <= 0:
            raise InputError("A kernel's weights and variances must be positive.")
        count = len(self.weights)
        fits = count > 0 and self.weights.ndim == 1 and self.factors.ndim == 3
        if not (
            fits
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

    @property
    def form(self) -> Form:
        return form_of(self.name)

    @property
    def tasks(self) -> int:
        return int(self.factors.shape[1])

    @property
    def dimensions(self) -> int:
        return int(max(self.means.shape[-1], self.variances.shape[-1]))

    @property
    def parameter_count(self) -> int:
        """As Table 1 of the GCSM-CC paper counts them."""
        form = self.form
        count = self.variances.size + form.is_mixture * self.means.size
        count += form.has_delays * (self.delays.size + self.phases.size)
        if form.complex_factors:  # the first task's phases are zero
            return count + 2 * self.factors.size - self.factors[:, 0].size
        if form.task_shapes:
            return count + self.factors.size
        triangles = 0 if form.coupling == "none" else np.tril(np.ones(self.factors.shape)).sum()
        return count + self.weights.size + int(triangles)

    @cached_property
    def components(self) -> Components:
        count = len(self.weights)
        means, variances, delays, phases = np.broadcast_arrays(
            self.means, self.variances, self.delays, self.phases.sum(axis=2, keepdims=True)
        )
        factors = np.broadcast_to(self.factors, (count, *self.factors.shape[1:]))
        return Components(
            self.form, self.weights, factors, means, variances, delays, phases[:, :, 0]
        )

    def covariance(self, lags: ArrayLike) -> Array:
        """Lags by tasks by tasks: [l, m, n] is cov(y_m(x + lag), y_n(x))."""
        return multiply_out(self.components).table(self._points(lags)).transpose(2, 0, 1)

    def task_variances(self) -> Array:
        return np.diag(self.covariance(np.zeros((1, self.dimensions)))[0])

    def spectrum(self, frequencies: ArrayLike) -> Array:
        """Frequencies by tasks by tasks: the Fourier transform of `covariance`."""
        return CrossSpectrum(self.components, self._points(frequencies)).density

    def coupling(self, first: int, second: int) -> Array:
        """C_i C_j', for components i and j."""
        factors = self.components.factors
        return factors[first] @ factors[second].conj().T

    def only(self, chosen: Indices) -> Self:
        """The chosen components, and the cross terms among them."""
        return replace(
            self,
            factors=self.components.factors[chosen],
            **{
                name: getattr(self, name)[chosen]
                for name in ("weights", "means", "variances", "delays", "phases")
            },
        )

    def _points(self, points: ArrayLike) -> Array:
        array = np.atleast_1d(np.asarray(points, float))
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2 or array.shape[1] != self.dimensions:
            raise InputError(f"Give one row a point, with {self.dimensions} column(s).")
        return array
