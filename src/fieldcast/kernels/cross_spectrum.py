"""Evaluate a kernel at frequencies, and differentiate it there.

The spectrum is R(f) R(f)^H, made symmetric in f so that the covariance is real. A component's
"root" is its filter: the square root of its density, turned by its delay and phase.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Mask
from fieldcast.kernels.components import Components, Gradient, adjoint, sum_to

NEGLIGIBLE = -70.0
"""A density counts as zero where its logarithm is this far below its peak's."""


class CrossSpectrum:
    """A kernel's spectrum at `frequencies` (frequencies by dimensions), with its gradient.

    The attribute `density` holds the result, as frequencies by tasks by tasks.
    """

    def __init__(self, components: Components, frequencies: Array) -> None:
        self._components = components
        self._frequencies = np.concatenate([frequencies, -frequencies])[:, None, None]
        variances, dimensions = components.variances, frequencies.shape[1]
        self._distances = (self._frequencies - components.means) / np.sqrt(variances)
        squares = np.sum(self._distances**2, axis=3)
        log_peak = -0.5 * np.log(2 * np.pi * variances).sum(axis=2)
        if components.form.heavy_tails:
            power = (3 + dimensions) / 2
            log_peak += special.gammaln(power) - special.gammaln(1.5) - dimensions / 2 * np.log(1.5)
            decay, self._slope = -power * np.log1p(squares / 3), -power / (3 + squares)
        else:
            decay, self._slope = -squares / 2, np.full(squares.shape, -0.5)
        angles = 2 * np.pi * np.sum(self._frequencies * components.delays, axis=3)
        roots = np.exp((log_peak + decay) / 2 - 1j * (angles + components.phases))
        self._roots = np.sqrt(components.weights)[:, None] * np.where(decay > NEGLIGIBLE, roots, 0)
        self._couplings = components.factors @ adjoint(components.factors)
        positive, negative = np.split(self._one_sided(), 2)
        self.density: Array = (positive + negative.conj()) / 2

    def gradient(self, by_density: Array) -> Gradient:
        """Turn a Hermitian gradient by `density` into one by the components."""
        by_roots, by_factors = self._through_products(
            np.concatenate([by_density, by_density.conj()]) / 2
        )
        by_logs = (sum_to(by_roots, self._roots.shape).conj() * self._roots)[..., None]
        by_density_log, by_angle = by_logs.real / 2, by_logs.imag
        by_distances = 2 * by_density_log * self._slope[..., None] * self._distances
        return {
            "log_weights": by_density_log.sum(axis=(0, 2, 3)),
            "factors": by_factors,
            "means": -by_distances.sum(axis=0) / np.sqrt(self._components.variances),
            "log_variances": -np.sum(by_distances * self._distances + by_density_log, axis=0) / 2,
            "delays": 2 * np.pi * np.sum(by_angle * self._frequencies, axis=0),
            "phases": by_angle.sum(axis=0),
        }

    def _one_sided(self) -> Array:
        """Return R(f) R(f)^H at each frequency, and then at each one's negative."""
        roots, factors = self._roots, self._components.factors
        if self._components.form.cross_terms:
            by_task = roots.transpose(2, 0, 1) @ factors.transpose(1, 0, 2)
            self._transfer = np.ascontiguousarray(by_task.transpose(1, 0, 2))
            return self._transfer @ adjoint(self._transfer)
        if roots.shape[2] == 1:
            return np.tensordot(np.abs(roots[:, :, 0]) ** 2, self._couplings, 1)
        products = np.zeros((len(roots), *self._couplings.shape[1:]), complex)
        for component, reached, root in self._where_present():
            products[reached] += root * adjoint(root) * self._couplings[component]
        return products

    def _through_products(self, by_products: Array) -> tuple[Array, Array]:
        """Turn a gradient by `_one_sided` into those by the roots and by the factors."""
        roots, factors = self._roots, self._components.factors
        if self._components.form.cross_terms:
            by_transfer = np.ascontiguousarray(
                (2 * by_products @ self._transfer).transpose(1, 0, 2)
            )
            by_roots = (by_transfer @ factors.conj().transpose(1, 2, 0)).transpose(1, 2, 0)
            return by_roots, (roots.conj().transpose(2, 1, 0) @ by_transfer).transpose(1, 0, 2)
        if roots.shape[2] == 1:
            by_couplings = np.tensordot(np.abs(roots[:, :, 0]) ** 2, by_products, (0, 0))
            by_power = np.tensordot(by_products, self._couplings.conj(), ((1, 2), (1, 2)))
            return 2 * by_power[:, :, None] * roots, 2 * by_couplings @ factors
        by_roots, by_couplings = np.zeros_like(roots), np.zeros(self._couplings.shape, complex)
        for component, reached, root in self._where_present():
            pulled = by_products[reached] * root.swapaxes(1, 2)
            by_couplings[component] = np.einsum("fm,fmn->mn", root[:, :, 0].conj(), pulled)
            coupling = self._couplings[component].conj()
            by_roots[reached, component] = 2 * np.einsum("fmn,mn->fm", pulled, coupling)
        return by_roots, 2 * by_couplings @ factors

    def _where_present(self) -> Iterator[tuple[int, Mask, Array]]:
        """Yield each component, the frequencies it reaches, and its roots there as columns."""
        for component, reached in enumerate(np.abs(self._roots).max(axis=2).T > 0):
            yield component, reached, self._roots[reached, component, :, None]
