"""Evaluate a kernel's terms on a lattice of lags, and differentiate them there.

A Gaussian term is a product of one wave for each dimension. The whole table is therefore one
matrix product, and its gradient follows from three moments of each wave.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.kernels.components import sum_to
from fieldcast.kernels.terms import CHUNK, MOST_CACHED, TAU, Terms, blas_product

TURNS = 32
"""Along the last axis, a wave's phase is the product of one in this many and a short table."""


class LatticeWaves:
    """Some Gaussian terms at every combination of the evenly spaced lags of `axes`.

    Pairs of tasks are taken in groups that have the same shapes: all at once, or one at a time.
    """

    def __init__(self, terms: Terms, axes: Sequence[Array]) -> None:
        self.terms, self._last = terms, axes[-1]
        count, dimensions = len(terms.amplitudes), len(axes)
        self._variances, self._centres, self._delays = (
            each.reshape(count, -1, dimensions).swapaxes(0, 1)
            for each in (terms.variances, terms.centres, terms.delays)
        )
        groups = len(self._variances)
        self._amplitudes = terms.amplitudes.reshape(count, groups, -1).transpose(1, 2, 0)
        self._lags = np.array(np.meshgrid(*axes[:-1], [0.0], indexing="ij")).reshape(dimensions, -1)
        """The lags of the other axes, as dimensions by their combinations."""
        self._leading = np.ones((groups, self._lags.shape[1], count), complex)
        for axis, lags in enumerate(self._lags[:-1]):
            waves = self._envelope(axis, lags) * self._phase(axis, lags)
            self._leading *= waves

    def table(self) -> Array:
        """Return the kernel as tasks by tasks by the lattice's lags, the last axis fastest."""
        weighted = (self._amplitudes[:, :, None] * self._leading[:, None]).conj()
        weighted = np.ascontiguousarray(weighted).reshape(len(weighted), -1, weighted.shape[-1])
        pieces = [
            [
                blas_product(own.view(float), wave.view(float).T)
                for own, wave in zip(weighted, waves, strict=True)
            ]
            for _, waves in self._runs()
        ]
        table = pieces[0][0] if len(pieces) == len(weighted) == 1 else np.concatenate(pieces, -1)
        return table.reshape(*self.terms.amplitudes.shape[1:], -1)

    def gradient(self, weights: Array) -> Terms:
        """Return the gradient of sum(weights * table()) by the terms."""
        groups, pairs, count = self._amplitudes.shape
        weights = weights.reshape(groups, -1, len(self._last))
        sums = np.zeros((3, groups, weights.shape[1], 2 * count))
        for span, waves in self._runs():
            powers = self._last[span] ** np.arange(3)[:, None]
            for group, wave in enumerate(waves.view(float)):
                own = weights[group, :, span]
                if len(own) < 2 * count:  # the powers go with whichever side is smaller
                    stacked = (own * powers[:, None]).reshape(-1, own.shape[1])
                    sums[:, group] += blas_product(stacked, wave).reshape(3, len(own), -1)
                else:
                    sums[:, group] += [blas_product(own, wave * each[:, None]) for each in powers]
        along_last = (
            sums.view(complex).reshape(3, groups, pairs, -1, count) * self._leading[:, None]
        )
        zeroth = along_last[0].sum(axis=2)[..., None]
        first, second = (
            np.einsum("gril,pi->grlp", along_last[0], self._lags**power) for power in (1, 2)
        )
        first[..., -1], second[..., -1] = along_last[1:].sum(axis=3)
        # The moments so far are about lag zero, and are wanted about each term's delay.
        delays, amplitudes = self._delays[:, None], self._amplitudes[..., None]
        second += delays * (delays * zeroth - 2 * first)
        first -= delays * zeroth
        by_delays = TAU * (
            TAU * self._variances[:, None] * first - 1j * self._centres[:, None] * zeroth
        )

        def by_shape(moment: Array) -> Array:
            summed = sum_to((amplitudes * moment).real, (-1, 1, -1, -1))[:, 0]
            return summed.swapaxes(0, 1).reshape(self.terms.variances.shape)

        return Terms(
            zeroth[..., 0].conj().transpose(2, 0, 1).reshape(self.terms.amplitudes.shape),
            by_shape(-(TAU**2) / 2 * second),
            by_shape(1j * TAU * first),
            by_shape(by_delays),
            heavy_tails=False,
        )

    def _runs(self) -> Iterator[tuple[slice, Array]]:
        """Yield runs of the last axis, each with its waves as groups by lags by terms."""
        is_small = self._variances[..., 0].size * len(self._last) <= 4 * MOST_CACHED
        return iter(self._cached_runs) if is_small else self._evaluate()

    @cached_property
    def _cached_runs(self) -> list[tuple[slice, Array]]:
        return list(self._evaluate())

    def _evaluate(self) -> Iterator[tuple[slice, Array]]:
        groups, count, _ = self._variances.shape
        size = TURNS * max(4 * CHUNK // (count * TURNS), 1)
        turns = np.exp(
            1j * TAU * self._centres[:, None, :, -1] * (self._last[:TURNS, None] - self._last[0])
        )
        for start in range(0, len(self._last), size):
            span = slice(start, start + size)
            lags = self._last[span]
            waves = self._phase(-1, lags[::TURNS])[:, :, None] * turns[:, None]
            waves = np.ascontiguousarray(waves).reshape(groups, -1, count)[:, : len(lags)]
            waves *= self._envelope(-1, lags)
            yield span, waves

    def _envelope(self, axis: int, lags: Array) -> Array:
        exponents = np.square(lags[:, None] - self._delays[:, None, :, axis], order="C")
        exponents *= -(TAU**2) / 2 * self._variances[:, None, :, axis]
        # The floor keeps out subnormal numbers, which slow every later product.
        return np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)

    def _phase(self, axis: int, lags: Array) -> Array:
        offsets = lags[:, None] - self._delays[:, None, :, axis]
        return np.exp(1j * TAU * self._centres[:, None, :, axis] * offsets)
