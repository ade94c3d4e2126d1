"""The coupled form: a full complex matrix at each knot, whose phases carry leads and lags.

`CoupledSpectrum` applies such a spectrum in the solver. `FreeCouplings` fits one to the
`knot_periodogram` of completed records, with a prior that is centred on the shared form.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array
from fieldcast.gp.backend import Backend, Tensor
from fieldcast.gp.grid.shared import NOISE_FLOOR, SharedSpectrum
from fieldcast.gp.grid.spectrum import SINGLE_PRECISION_RANGE, white_noise
from fieldcast.kernels.bands import Bands, frequency_weights
from fieldcast.kernels.components import adjoint, hermitian

PRIOR_COEFFICIENTS = 15.0
"""The prior's greatest weight, in Fourier coefficients a band; each station adds half a one."""
MOST_INTERPOLATED_STATIONS = 4
"""With so few, a matrix for each frequency is quicker than a loop over the knots."""


@dataclass(frozen=True)
class CoupledSpectrum:
    """A `Spectrum` with any Hermitian matrix S at each knot, whose inverse is linear between them.

    So one matrix product serves all the frequencies between two knots, and a wide network stores
    no matrix for each frequency.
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

    def instant_precision(self) -> Array:
        return np.average(self.knot_precision.real, axis=0, weights=self.bands.counts)

    def precision(self, backend: Backend, dtype: type) -> "KnotFilter":
        return KnotFilter(self.bands, self.knot_precision, backend, dtype)


class KnotFilter:
    """Multiplies each Fourier coefficient by a matrix that is linear between the knots.

    With a coupled spectrum's inverse at the knots, it is that spectrum's `Precision`.
    """

    def __init__(self, bands: Bands, matrices: Array, backend: Backend, dtype: type) -> None:
        self._bands, self._matrices, self._backend, self._dtype = bands, matrices, backend, dtype
        self._complex = np.result_type(dtype, np.complex64)

    def times(self, fields: Tensor) -> Tensor:
        is_narrow = fields.shape[1] <= MOST_INTERPOLATED_STATIONS
        multiply = self._by_frequencies if is_narrow else self._by_knots
        return self._backend.irfft(multiply(self._backend.rfft(fields)), self._bands.length)

    def _by_knots(self, coefficients: Tensor) -> Tensor:
        stations = coefficients.shape[1]
        for span, matrices, rise in self._runs:
            both = matrices @ coefficients[..., span]
            change = both[:, stations:, :] * rise
            change += both[:, :stations, :]
            coefficients[..., span] = change
        return coefficients

    def _by_frequencies(self, coefficients: Tensor) -> Tensor:
        result = self._columns[0] * coefficients[:, :1, :]
        for at, column in enumerate(self._columns[1:], start=1):
            result += column * coefficients[:, at : at + 1, :]
        return result

    @cached_property
    def _runs(self) -> list[tuple[slice, Tensor, Tensor]]:
        """From each knot on: the frequencies, its matrix over the change to the next, the rise."""
        knots, put = self._bands.knots, self._backend.put
        changes = np.diff(self._matrices, axis=0, append=self._matrices[-1:])
        stacked = put(np.concatenate([self._matrices, changes], axis=1), self._complex)
        edges = np.r_[knots, knots[-1] + 1]
        rises = put(
            np.interp(np.arange(edges[-1]), edges, np.arange(len(edges))) % 1, self._complex
        )
        return [
            (slice(first, last), stacked[below, ...], rises[first:last])
            for below, (first, last) in enumerate(pairwise(edges.tolist()))
        ]

    @cached_property
    def _columns(self) -> list[Tensor]:
        """Each column of the matrices, as stations by frequencies."""
        interpolated = map(self._bands.to_frequencies, self._matrices.T)
        return [self._backend.put(column, self._complex) for column in interpolated]

    def noise(self, copies: int, rng: np.random.Generator) -> Tensor:
        """Each knot adds noise of its own matrix, at the frequencies that it reaches."""
        backend, bands, stations = self._backend, self._bands, self._matrices.shape[1]
        roots, scales = self._roots
        parts = white_noise(backend, (2, copies, stations, bands.hats.nnz), rng, self._dtype)
        white = backend.cast(parts[0, ...], self._complex) * 1j
        white += parts[1, ...]
        white *= scales
        result = backend.zeros((copies, stations, bands.length // 2 + 1), like=white)
        for knot, (span, entries) in enumerate(_supports(bands)):
            result[..., span] += roots[knot, ...] @ white[..., entries]
        return backend.irfft(result, bands.length)

    @cached_property
    def _roots(self) -> tuple[Tensor, Tensor]:
        """The matrices' Cholesky factors, and the spread of the noise for each entry of `hats`."""
        hats, put = self._bands.hats, self._backend.put
        # Real coefficients lose their imaginary half in the inverse FFT.
        variances = hats.data * 0.5 / frequency_weights(self._bands.length)[hats.indices]
        roots = np.linalg.cholesky(self._matrices)
        return put(roots, self._complex), put(np.sqrt(variances), self._complex)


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


def knot_periodogram(backend: Backend, bands: Bands, coefficients: Tensor) -> Array:
    """Return the cross-periodogram, averaged around each knot and over the copies.

    `coefficients` is copies by stations by frequencies, and the result knots by stations by
    stations.
    """
    xp, hats = backend.xp, bands.hats
    copies, stations, _ = coefficients.shape
    roots = backend.put(np.sqrt(hats.data * frequency_weights(bands.length)[hats.indices]))
    by_station, sums = xp.permute_dims(coefficients, (1, 0, 2)), []
    for span, entries in _supports(bands):
        block = xp.reshape(by_station[..., span] * roots[entries], (stations, -1))
        sums.append(block @ xp.conj(block).T)
    return backend.get(xp.stack(sums)) / (copies * bands.counts[:, None, None])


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


def _supports(bands: Bands) -> Iterator[tuple[slice, slice]]:
    """Yield, for each knot, the frequencies that it reaches, and their entries of `bands.hats`."""
    for first, last in pairwise(bands.hats.indptr.tolist()):
        lowest = int(bands.hats.indices[first])
        yield slice(lowest, lowest + last - first), slice(first, last)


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
