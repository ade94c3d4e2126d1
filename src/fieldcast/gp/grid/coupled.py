"""The coupled form: a full complex matrix at each knot, whose phases carry leads and lags.

`CoupledSpectrum` applies such a spectrum in the solver. `FreeCouplings` fits one to the
`knot_periodogram` of completed records, with a prior that is centred on the shared form.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import fft, special

from fieldcast.data.arrays import Array
from fieldcast.gp.grid.shared import NOISE_FLOOR, SharedSpectrum
from fieldcast.gp.grid.spectrum import SINGLE_PRECISION_RANGE
from fieldcast.kernels.bands import Bands, frequency_weights
from fieldcast.kernels.components import adjoint, hermitian

PRIOR_COEFFICIENTS = 15.0
"""The prior's greatest weight, in Fourier coefficients a band; each station adds half a one."""


@dataclass(frozen=True)
class CoupledSpectrum:
    """A `Spectrum` with any Hermitian matrix S at each knot, whose inverse is linear between them.

    So one matrix product serves all the frequencies between two knots, and no matrix is stored for
    each frequency.
    """

    bands: Bands
    basis: Array
    densities: Array
    """The matrices S, as knots by stations by stations."""

    @cached_property
    def knot_precision(self) -> Array:
        return hermitian(np.linalg.inv(self.densities))

    def station_precision(self) -> Array:
        return np.diagonal(self.knot_precision, axis1=1, axis2=2).real.T

    def mode_precision(self) -> Array:
        return ((self.knot_precision.real @ self.basis) * self.basis).sum(axis=1).T

    def needs_double(self) -> bool:
        largest, smallest = self.station_precision().max(axis=0), self.mode_precision().min(axis=0)
        # Rounding one knot's matrix can make it indefinite, as for two identical series.
        return bool(
            np.max(largest / smallest) > 1e5
            or largest.max() > SINGLE_PRECISION_RANGE * smallest.min()
        )

    def precision_times(self, fields: Array) -> Array:
        return filter_by_knots(self.bands, self.knot_precision, fields)

    def precision_noise(self, copies: int, rng: np.random.Generator, dtype: type) -> Array:
        stations = len(self.basis)
        # Real coefficients lose their imaginary half in the inverse FFT.
        variances = 0.5 / frequency_weights(self.bands.length)
        result = np.zeros((stations, len(variances), copies), np.result_type(dtype, np.complex64))
        roots = np.linalg.cholesky(self.knot_precision).astype(result.dtype)
        for root, (span, hat) in zip(roots, _supports(self.bands), strict=True):
            noise = rng.standard_normal((stations, 2 * len(hat) * copies), np.float32)
            block = (root @ noise.view(np.complex64)).reshape(stations, len(hat), copies)
            result[:, span] += block * np.sqrt(hat * variances[span], dtype=dtype)[:, None]
        return fft.irfft(result, self.bands.length, axis=1, norm="ortho")


def filter_by_knots(bands: Bands, matrices: Array, fields: Array) -> Array:
    """Multiply each Fourier coefficient by a matrix that is linear between the knots."""
    copies = fields.shape[2]
    coefficients = fft.rfft(fields, axis=1).reshape(len(fields), -1)
    matrices = matrices.astype(coefficients.dtype)
    edges = bands.knots * copies
    for below, (first, last) in enumerate(pairwise(edges)):
        rise = np.repeat(np.arange(0, last - first, copies) / (last - first), 2 * copies)
        block = coefficients[:, first:last]
        change = (matrices[below + 1] - matrices[below]) @ block
        change.view(fields.dtype)[...] *= rise.astype(fields.dtype)
        np.add(matrices[below] @ block, change, out=block)
    coefficients[:, edges[-1] :] = matrices[-1] @ coefficients[:, edges[-1] :]
    return fft.irfft(coefficients.reshape(len(fields), -1, copies), bands.length, axis=1)


class FreeCouplings:
    """Refits S(f) = sum_q g_q(f) B_q round by round, by majorise-minimise steps."""

    def __init__(self) -> None:
        self._couplings: Array | None = None

    def refit(self, periodogram: Array, centre: SharedSpectrum) -> Array:
        """Improve the matrices B_q on a periodogram, and return the spectrum at the knots."""
        target, counts = with_prior(periodogram, centre)
        if self._couplings is None:
            self._couplings = centre.couplings().astype(complex)
        # Steps cost the cube of the stations, so small networks can afford more of them.
        for _ in range(int(np.clip(100 // len(centre.basis), 3, 12))):
            self._couplings = improve_couplings(centre.bands, self._couplings, target, counts)
        return _at_knots(centre.bands, self._couplings)


def improve_couplings(bands: Bands, couplings: Array, periodogram: Array, counts: Array) -> Array:
    """Return the matrices B_q after one step that cannot lower the likelihood.

    The step solves X A X = B C B for each band.
    """
    inverse = np.linalg.inv(_at_knots(bands, couplings))
    counted = bands.shapes * counts
    root = np.linalg.cholesky(hermitian(_combine(counted, inverse)))
    pull = _combine(counted, inverse @ periodogram @ inverse)
    half = adjoint(root) @ couplings
    values, vectors = np.linalg.eigh(hermitian(half @ pull @ adjoint(half)))
    factor = np.linalg.solve(adjoint(root), vectors * np.maximum(values, 0)[:, None, :] ** 0.25)
    return hermitian(factor @ adjoint(factor))


def knot_periodogram(bands: Bands, coefficients: Array) -> Array:
    """Return the cross-periodogram, averaged around each knot and over the copies.

    `coefficients` is stations by frequencies by copies, and the result knots by stations by
    stations.
    """
    stations, _, copies = coefficients.shape
    weights = frequency_weights(bands.length)
    sums = []
    for span, hat in _supports(bands):
        weighted = coefficients[:, span] * np.sqrt(hat * weights[span])[:, None]
        block = weighted.reshape(stations, -1)
        sums.append(block @ block.conj().T)
    return np.array(sums) / (copies * bands.counts[:, None, None])


def with_prior(periodogram: Array, centre: SharedSpectrum) -> tuple[Array, Array]:
    """Average the periodogram with pseudo-data whose spectrum is `centre`.

    Return the average, and how many Fourier coefficients it is worth at each knot.
    """
    bands = centre.bands
    prior = _at_knots(bands, centre.couplings().astype(complex))
    # Half the likeliest weight fills long gaps best.
    weight = min(
        PRIOR_COEFFICIENTS + len(centre.basis) / 2, likeliest_weight(periodogram, centre) / 2
    )
    pseudo_counts = weight * _band_density(bands)
    counts = bands.counts + pseudo_counts
    trust = (pseudo_counts / counts)[:, None, None]
    return (1 - trust) * periodogram + trust * prior, counts


def likeliest_weight(periodogram: Array, centre: SharedSpectrum) -> float:
    """Return the prior's weight, in coefficients a band, that best predicts the periodogram.

    One basis misleads where stations differ in their fast noise and agree in all else, as along a
    river. Each octave's whitened covariance is taken to be complex inverse Wishart.
    """
    bands, stations = centre.bands, len(centre.basis)
    whitening = centre.basis * np.sqrt(centre.mode_precision()).T[:, None, :]
    whitened = adjoint(whitening) @ periodogram @ whitening
    octaves = np.log2(bands.knots + 1).astype(int)
    members = (octaves == np.unique(octaves)[:, None]) * bands.counts
    sizes = members.sum(axis=1, keepdims=True)
    scatter = np.maximum(np.linalg.eigvalsh(_combine(members, whitened)), 0)
    weights = np.geomspace(0.01, 1000, 101)[:, None, None]
    degrees, ranks = weights + stations, np.arange(stations)
    evidence = (
        special.gammaln(degrees + sizes - ranks)
        - special.gammaln(degrees - ranks)
        + degrees * np.log(weights)
        - (degrees + sizes) * np.log(weights + scatter)
    )
    return float(weights[evidence.sum(axis=(1, 2)).argmax(), 0, 0])


def _supports(bands: Bands) -> Iterator[tuple[slice, Array]]:
    """Yield, for each knot, the frequencies that it reaches and its weight at each."""
    hats = bands.hats
    for first, last in zip(hats.indptr[:-1], hats.indptr[1:], strict=True):
        yield slice(hats.indices[first], hats.indices[last - 1] + 1), hats.data[first:last]


def _band_density(bands: Bands) -> Array:
    """Return how many bands' worth lies at each knot, if each band but the noise sums to 1."""
    shares = bands.shapes[:-1] * bands.counts
    return (shares / shares.sum(axis=1, keepdims=True)).sum(axis=0)


def _at_knots(bands: Bands, couplings: Array) -> Array:
    """Return the spectrum at the knots that the matrices B_q make, with a floor of noise."""
    return _combine(bands.shapes.T, couplings) + NOISE_FLOOR * np.eye(couplings.shape[1])


def _combine(weights: Array, matrices: Array) -> Array:
    """Return real mixtures of complex matrices, computed as one real product."""
    parts = np.ascontiguousarray(matrices).view(np.float64).reshape(len(matrices), -1)
    return (weights @ parts).view(complex).reshape(-1, *matrices.shape[1:])
