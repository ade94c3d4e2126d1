"""Evaluate a kernel at lags, and differentiate it there.

In time, a kernel is a sum of damped cosines, called terms: one for each pair of components that
interact (Eq. 11 and 14 of the GCSM-CC paper). A name such as `by_angle` is the gradient of the loss
with respect to that quantity.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.linalg import blas

from fieldcast.data.arrays import Array, Indices
from fieldcast.kernels.components import Components, Gradient, adjoint, sum_to

TAU = 2 * np.pi
CHUNK = 60_000
"""This many terms times lags are evaluated at once, so that the work stays in the cache."""
MOST_CACHED = 1_000_000
"""Up to this many terms times lags, a table's waves are cached for its gradient."""
LEAST_OVERLAP = -36
"""Below this logarithm of their overlap, the term of two components is lost in rounding."""

Waves = tuple[slice, Array, Array, Array, Array, Array]
"""A run of lags and, there, each term's u, envelope, envelope's slope, cosine and sine."""


@dataclass(frozen=True)
class Terms:
    """The damped cosines whose sum is a kernel.

    K_mn(lag) = Re sum_t amplitude * envelope(variance u^2) * exp(2 pi i centre u), where u = lag -
    delay. A gradient with respect to these fields is a `Terms` too.
    """

    amplitudes: Array
    """The complex amplitudes are terms by tasks by tasks."""
    variances: Array
    """These, `centres` and `delays` are terms by tasks by tasks by dimensions.

    The two axes of tasks have length 1 if all tasks share them.
    """
    centres: Array
    delays: Array
    heavy_tails: bool
    _cached_waves: list[tuple[Array, list[Waves]]] = field(default_factory=list, init=False)

    @property
    def is_shared(self) -> bool:
        """Whether all pairs of tasks have the same variances, centres and delays."""
        return bool(self.variances.shape[1] == 1)

    def pair(self, first: int, second: int) -> Self:
        """Return a view of the terms between two tasks."""
        own = np.s_[:, first : first + 1, second : second + 1]
        shapes = np.s_[:, :, :] if self.is_shared else own
        return replace(
            self,
            amplitudes=self.amplitudes[own],
            variances=self.variances[shapes],
            centres=self.centres[shapes],
            delays=self.delays[shapes],
        )

    def zeros(self) -> Self:
        """Return terms of the same shapes that are all zero, to sum a gradient into."""
        arrays = (self.amplitudes, self.variances, self.centres, self.delays)
        amplitudes, variances, centres, delays = (np.zeros(a.shape, a.dtype) for a in arrays)
        return type(self)(amplitudes, variances, centres, delays, self.heavy_tails)

    def add(self, other: "Terms", sign: float = 1) -> None:
        """Add another gradient to this one."""
        for name in ("amplitudes", "variances", "centres", "delays"):
            getattr(self, name)[...] += sign * getattr(other, name)

    def highest_frequencies(self) -> Array:
        """Return the frequency in each dimension beyond which no term has power to speak of."""
        return np.max(np.abs(self.centres) + 3 * np.sqrt(self.variances), axis=(0, 1, 2))

    def table(self, lags: Array) -> Array:
        """Evaluate the kernel at `lags` (lags by dimensions). Return tasks by tasks by lags."""
        table = np.empty((*self.amplitudes.shape[1:], len(lags)))
        real, imaginary = self.amplitudes.real.copy(), self.amplitudes.imag.copy()
        for span, _, envelope, _, cosine, sine in self._waves(lags):
            table[:, :, span] = self._over_terms(real, envelope * cosine)
            table[:, :, span] -= self._over_terms(imaginary, envelope * sine)
        return table

    def add_gradient(self, total: "Terms", lags: Array, weights: Array) -> None:
        """Add to `total` the gradient of sum(weights * table(lags))."""
        parts = self.amplitudes.real.copy(), self.amplitudes.imag.copy()
        for waves in self._waves(lags):
            span, _, envelope, _, cosine, sine = waves
            here = weights[:, :, span]
            total.amplitudes.real[...] += self._over_lags(here, envelope * cosine)
            total.amplitudes.imag[...] -= self._over_lags(here, envelope * sine)
            real, imaginary = (self._over_tasks(part, here) for part in parts)
            self._add_shape_gradient(total, waves, real, imaginary)

    def entries(self, pairs: Indices, lags: Array) -> Array:
        """Return the kernel's value at each lag, for that lag's own pair of tasks.

        `pairs` holds flat indices, first * tasks + second. The tasks must share their shapes.
        """
        entries = np.empty(len(lags))
        real, imaginary = _flat(self.amplitudes.real), _flat(self.amplitudes.imag)
        for span, _, envelope, _, cosine, sine in self._waves(lags):
            waves = real.take(pairs[span], axis=1) * cosine[:, 0, 0]
            waves -= imaginary.take(pairs[span], axis=1) * sine[:, 0, 0]
            entries[span] = np.einsum("tl,tl->l", waves, envelope[:, 0, 0])
        return entries

    def add_entries_gradient(
        self, total: "Terms", pairs: Indices, lags: Array, weights: Array
    ) -> None:
        """Add to `total` the gradient of weights @ entries(pairs, lags)."""
        parts = _flat(self.amplitudes.real), _flat(self.amplitudes.imag)
        for waves in self._waves(lags):
            span, _, envelope, _, cosine, sine = waves
            own, weighted = pairs[span], envelope * weights[span]
            cells = (own + parts[0].shape[1] * np.arange(len(envelope))[:, None]).ravel()
            by_cosine, by_sine = (
                np.bincount(cells, (weighted * each).ravel(), self.amplitudes.size)
                for each in (cosine, sine)
            )
            total.amplitudes[...] += (by_cosine - 1j * by_sine).reshape(self.amplitudes.shape)
            real, imaginary = (
                (part.take(own, axis=1) * weights[span])[:, None, None] for part in parts
            )
            self._add_shape_gradient(total, waves, real, imaginary)

    def _add_shape_gradient(
        self, total: "Terms", waves: Waves, real: Array, imaginary: Array
    ) -> None:
        """Add to `total` the gradient by the variances, centres and delays.

        `real` and `imaginary` are the amplitudes, times the weight of each wave's lag.
        """
        _, offsets, envelope, slope, cosine, sine = waves
        by_square = (real * cosine - imaginary * sine) * slope
        by_angle = -(real * sine + imaginary * cosine) * envelope
        moment = "tmnl,tmnpl->tmnp"
        total.variances[...] += TAU**2 * np.einsum(moment, by_square, offsets**2)
        total.centres[...] += TAU * np.einsum(moment, by_angle, offsets)
        total.delays[...] -= 2 * TAU**2 * self.variances * np.einsum(moment, by_square, offsets)
        total.delays[...] -= TAU * self.centres * by_angle.sum(axis=3, keepdims=True)

    def _waves(self, lags: Array) -> Iterable[Waves]:
        """Return the waves at `lags`, from the cache if this very array was the last one used."""
        if self.variances.size * len(lags) > MOST_CACHED:
            return self._evaluate(lags)
        if not self._cached_waves or self._cached_waves[0][0] is not lags:
            self._cached_waves[:] = [(lags, list(self._evaluate(lags)))]
        return self._cached_waves[0][1]

    def _evaluate(self, lags: Array) -> Iterator[Waves]:
        """Yield the waves for one run of lags after another."""
        size = max(CHUNK // self.variances.size, 16)
        for start in range(0, len(lags), size):
            span = slice(start, start + size)
            offsets = lags[span].T - self.delays[..., None]
            along = "tmnp,tmnpl->tmnl"
            squares = np.einsum(along, TAU**2 * self.variances, offsets**2)
            if self.heavy_tails:
                root = np.sqrt(3 * squares)
                decay = np.exp(-np.minimum(root, 100))
                envelope, slope = (1 + np.minimum(root, 100)) * decay, -1.5 * decay
            else:
                # The cap keeps out subnormal numbers, which slow every later product.
                envelope = np.exp(-0.5 * np.minimum(squares, 200))
                slope = -0.5 * envelope
            angles = np.einsum(along, TAU * self.centres, offsets)
            angles[envelope < 1e-20] = 0  # small angles are the quickest to take the sine of
            yield span, offsets, envelope, slope, np.cos(angles), np.sin(angles)

    def _over_terms(self, amplitudes: Array, waves: Array) -> Array:
        """Sum amplitudes times waves over the terms, giving tasks by tasks by lags."""
        if self.is_shared:
            return blas_product(_flat(amplitudes).T, waves[:, 0, 0]).reshape(
                *amplitudes.shape[1:], -1
            )
        return np.einsum("tmn,tmnl->mnl", amplitudes, waves)

    def _over_lags(self, weights: Array, waves: Array) -> Array:
        """Sum weights times waves over the lags, giving terms by tasks by tasks."""
        if self.is_shared:
            return blas_product(waves[:, 0, 0], weights.reshape(-1, weights.shape[2]).T).reshape(
                self.amplitudes.shape
            )
        return np.einsum("mnl,tmnl->tmn", weights, waves)

    def _over_tasks(self, amplitudes: Array, weights: Array) -> Array:
        """Multiply amplitudes by weights, and sum over the tasks if they share their shapes."""
        if self.is_shared:
            return blas_product(_flat(amplitudes), weights.reshape(-1, weights.shape[2]))[
                :, None, None
            ]
        return amplitudes[..., None] * weights


def term_pairs(components: Components) -> tuple[Indices, Indices]:
    """Return the numbers of each term's left component, and of its right one."""
    each = np.arange(len(components.weights))
    if not components.form.cross_terms:
        return each, each
    left, right = each.repeat(len(each)), np.tile(each, len(each))
    meet = _overlaps(components, left, right).max(axis=(1, 2)) > LEAST_OVERLAP
    return left[meet], right[meet]


def multiply_out(components: Components) -> Terms:
    """Multiply the components out into the terms of their kernel.

    The product of two Gaussians' square roots is a Gaussian, whose Fourier transform is known.
    """
    left, right = term_pairs(components)
    first, second = _sides(components.variances, left, right)
    first_mean, second_mean = _sides(components.means, left, right)
    total = first + second
    couplings = components.factors[left] @ adjoint(components.factors[right])
    return Terms(
        couplings * _strengths(components),
        2 * first * second / total,
        (first * second_mean + second * first_mean) / total,
        np.subtract(*_sides(components.delays, left, right)),
        components.form.heavy_tails,
    )


def pull_back(components: Components, terms: Terms, by_terms: Terms) -> Gradient:
    """Turn a gradient by the `terms` of `components` into one by the components themselves."""
    left, right = term_pairs(components)
    variances, means = (
        _sides(each, left, right) for each in (components.variances, components.means)
    )
    total = variances[0] + variances[1]
    by_exponent = sum_to(by_terms.amplitudes.conj() * terms.amplitudes, total.shape[:3])[..., None]
    by_couplings = by_terms.amplitudes * _strengths(components).conj()

    shares: dict[str, list[Array]] = {}
    for side, (other, sign) in enumerate(((right, 1), (left, -1))):
        own, theirs = variances[side] / total, variances[1 - side] / total
        apart = means[side] - means[1 - side]
        by_pair = {
            "means": by_terms.centres * theirs - by_exponent.real * apart / (2 * total),
            "log_variances": by_terms.variances * terms.variances * theirs
            - by_terms.centres * own * theirs * apart
            + by_exponent.real * (1 - 2 * own + own * apart**2 / total) / 4,
            "delays": sign * by_terms.delays,
            "phases": sign * by_exponent.imag,
        }
        by_term = {name: each.sum(axis=2 - side) for name, each in by_pair.items()}
        by_term["log_weights"] = by_exponent.real.sum(axis=(1, 2, 3)) / 2
        facing = adjoint(by_couplings) if side else by_couplings
        by_term["factors"] = facing @ components.factors[other]
        for name, each in by_term.items():
            shares.setdefault(name, []).append(each)
    owners = np.eye(len(components.weights))[:, np.r_[left, right]]
    return {name: np.tensordot(owners, np.concatenate(each), 1) for name, each in shares.items()}


def blas_product(left: Array, right: Array) -> Array:
    """Multiply two matrices with SciPy's BLAS.

    That library also factorises, and NumPy's own threads would fight with its threads.
    """
    if right.flags.f_contiguous:  # which spares a copy
        return np.asarray(blas.dgemm(1.0, right, left.T, trans_a=True)).T
    return np.asarray(blas.dgemm(1.0, right.T, left.T)).T


def _flat(amplitudes: Array) -> Array:
    """Reshape terms by tasks by tasks to terms by pairs of tasks."""
    return amplitudes.reshape(len(amplitudes), -1)


def _sides(values: Array, left: Indices, right: Indices) -> tuple[Array, Array]:
    """Return each term's left and right values, shaped to broadcast over pairs of tasks."""
    return values[left][:, :, None], values[right][:, None, :]


def _overlaps(components: Components, left: Indices, right: Indices) -> Array:
    """Return the logarithm of how far each pair of components overlap in frequency."""
    first, second = _sides(components.variances, left, right)
    apart = np.subtract(*_sides(components.means, left, right))
    total = first + second
    return np.sum(np.log(4 * (first / total) * (second / total)) / 4 - apart**2 / (4 * total), 3)


def _strengths(components: Components) -> Array:
    """Return each term's complex amplitude, before the coupling of the tasks multiplies it."""
    left, right = term_pairs(components)
    turn = np.subtract(*_sides(components.phases, left, right))
    roots = np.sqrt(components.weights)
    size = np.exp(np.maximum(_overlaps(components, left, right), -100))
    return (roots[left] * roots[right])[:, None, None] * size * np.exp(-1j * turn)
