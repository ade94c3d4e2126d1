"""Gaussian bands of the spectrum, and the knots on which a spectrum is tabulated.

Frequencies are counted in cycles per periodic record, so each Fourier frequency is an integer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fieldcast.data.arrays import Array, Indices

LADDER_RATIO = 2.2
WIDEST_BAND = 0.22  # cycles a step
KNOT_RATIO = 1.15
WIDEST_KNOT_GAP = 0.025  # cycles a step


@dataclass(frozen=True)
class Bands:
    """The shapes g_q(f) of S(f) = sum_q g_q(f) B_q, on a periodic record of `length` steps."""

    length: int
    knots: Indices
    shapes: Array
    """Each band's height at each knot. A band has unit variance, and the last is white noise."""
    centres: Array
    widths: Array
    """The centre and the width of each band but the white noise."""

    @cached_property
    def hats(self) -> sparse.csr_array:
        """The weights that interpolate linearly between knots, as knots by frequencies."""
        return _hat_weights(self.knots, np.arange(self.knots[-1] + 1))

    @cached_property
    def counts(self) -> Array:
        """How many complex Fourier coefficients each knot stands for."""
        return self.hats @ frequency_weights(self.length)

    def shortened(self, length: int) -> tuple["Bands", Array]:
        """Return the bands on a shorter record, and the matrix from old knots to new.

        Each new knot takes the mean of the spectrum around it, so no variance is lost.
        """
        ratio = (length // 2) / self.knots[-1]
        knots = np.unique(np.round(self.knots * ratio).astype(int))
        reach = _hat_weights(knots, np.minimum(np.arange(self.knots[-1] + 1) * ratio, knots[-1]))
        averaging = ((reach * frequency_weights(self.length)) @ self.hats.T).toarray()
        averaging /= averaging.sum(axis=1, keepdims=True)
        shapes = self.shapes @ averaging.T
        return Bands(length, knots, shapes, self.centres * ratio, self.widths * ratio), averaging

    def to_frequencies(self, table: Array) -> Array:
        """Interpolate rows of knot values to every Fourier frequency."""
        return np.ascontiguousarray(table @ self.hats)


def frequency_weights(length: int) -> Array:
    """Return 1 for each complex coefficient of a real FFT, and a half for each real one."""
    weights = np.ones(length // 2 + 1)
    weights[0] = 0.5
    if length % 2 == 0:
        weights[-1] = 0.5
    return weights


def make_bands(length: int, periods: Sequence[float] = ()) -> Bands:
    """Make a constant, a ladder of time scales, two bands for each period, and white noise."""
    peaks = [length / period for period in periods]
    widest = max(WIDEST_BAND * length, 1.0)
    rungs = int(np.ceil(np.log(widest) / np.log(LADDER_RATIO))) + 1
    centres_and_widths = [(0.0, 0.1), *((0.0, width) for width in np.geomspace(1, widest, rungs))]
    for peak in peaks:
        # The line itself, and a skirt for a cycle whose strength and timing wander.
        centres_and_widths += [(peak, 1.0), (peak, max(4.0, 0.03 * peak))]

    knots = _place_knots(length, peaks)
    counts = _hat_weights(knots, np.arange(knots[-1] + 1)) @ frequency_weights(length)
    centres, widths = np.array(centres_and_widths).T[:, :, None]
    shapes = np.exp(-0.5 * ((knots - centres) / widths) ** 2)
    shapes = np.vstack([np.where(shapes > 1e-16, shapes, 0), np.ones(len(knots))])
    shapes /= (shapes @ counts / counts.sum())[:, None]
    return Bands(length, knots, shapes, centres[:, 0], widths[:, 0])


def _place_knots(length: int, peaks: Sequence[float]) -> Indices:
    """Take every frequency near zero and near a peak, and ever fewer away from them."""
    last = length // 2
    centres = np.round(peaks)
    knots = [0]
    while (here := knots[-1]) < last:
        gap = min((KNOT_RATIO - 1) * here, WIDEST_KNOT_GAP * length)
        if centres.size:
            gap = min(gap, 0.5 * np.abs(centres - here).min())
        knots.append(min(here + max(1, int(gap)), last))
    return np.array(knots)


def _hat_weights(knots: Indices, frequencies: Array) -> sparse.csr_array:
    columns = np.arange(len(frequencies))
    below = np.minimum(np.searchsorted(knots, frequencies, side="right") - 1, len(knots) - 2)
    rise = (frequencies - knots[below]) / (knots[below + 1] - knots[below])
    cells = (np.r_[below, below + 1], np.r_[columns, columns])
    hats = sparse.csr_array((np.r_[1 - rise, rise], cells), shape=(len(knots), len(frequencies)))
    hats.eliminate_zeros()
    return hats
