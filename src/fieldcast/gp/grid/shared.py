"""The shared basis: B_q = U D_q U' with diagonal D_q, for any number of stations."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.gp.backend import Backend, Tensor
from fieldcast.gp.grid.spectrum import SINGLE_PRECISION_RANGE, white_noise
from fieldcast.gp.spatial_prior import SpatialPrior
from fieldcast.kernels.bands import Bands, frequency_weights

NOISE_FLOOR = 1e-6
"""The least white noise, as a share of a station's variance, keeps twin series invertible."""
BASIS_PRIOR = 3.0
"""The weight of the spatial prior, in steps for each station."""
SHAPE_PRIOR = 2.0
"""At each knot, the spectra of similar modes are worth this many Fourier coefficients."""


@dataclass(frozen=True)
class SharedSpectrum:
    """A `Spectrum` of independent modes, each with its own mixture of the bands."""

    bands: Bands
    basis: Array
    weights: Array
    """The diagonals D_q, as modes by bands."""

    def mode_precision(self) -> Array:
        return 1 / (self.weights @ self.bands.shapes)

    def station_precision(self) -> Array:
        return self.basis**2 @ self.mode_precision()

    def needs_double(self) -> bool:
        precision = self.mode_precision()
        return bool(precision.max() > SINGLE_PRECISION_RANGE * precision.min())

    def instant_precision(self) -> Array:
        of_modes = np.average(self.mode_precision(), axis=1, weights=self.bands.counts)
        return (self.basis * of_modes) @ self.basis.T

    def precision(self, backend: Backend, dtype: type) -> "ModeFilter":
        return ModeFilter(self, backend, dtype)

    def couplings(self) -> Array:
        """Return the matrices B_q, as bands by stations by stations."""
        return (self.basis * self.weights.T[:, None, :]) @ self.basis.T


class ModeFilter:
    """The `Precision` of a shared spectrum: a gain for each mode at each frequency."""

    def __init__(self, spectrum: SharedSpectrum, backend: Backend, dtype: type) -> None:
        self._backend, self._dtype, self._length = backend, dtype, spectrum.bands.length
        self._basis = backend.put(spectrum.basis, dtype)
        interpolate = backend.sparse_product(spectrum.bands.hats.T.astype(dtype))
        gain = interpolate(backend.put(spectrum.mode_precision(), dtype))
        # Through one row, which lays it out in the order in which it is used.
        self._gain = backend.xp.reshape(backend.xp.reshape(gain, (-1,)), gain.shape)

    def times(self, fields: Tensor) -> Tensor:
        return self._filter(fields, self._gain)

    def noise(self, copies: int, rng: np.random.Generator) -> Tensor:
        shape = copies, self._basis.shape[0], self._length
        # Noise drawn for stations gives the same draws whichever way rounding turns the basis.
        noise = white_noise(self._backend, shape, rng, self._dtype)
        return self._filter(noise, self._backend.xp.sqrt(self._gain))

    def _filter(self, fields: Tensor, gain: Tensor) -> Tensor:
        series = self._backend.rfft(self._basis.T @ fields)
        series *= gain
        series = self._backend.irfft(series, self._length)
        return self._basis @ series


def fit_shared(
    backend: Backend,
    previous: SharedSpectrum,
    coefficients: Tensor,
    prior: SpatialPrior,
    steps: float,
) -> tuple[SharedSpectrum, SpatialPrior]:
    """Return the spectrum and the spatial prior, refitted to completed records.

    `coefficients` are their orthonormal Fourier coefficients: copies by stations by frequencies.
    A record is worth so many `steps`.
    """
    xp, bands = backend.xp, previous.bands
    copies, stations, _ = coefficients.shape
    parts = [part(coefficients[at, ...]) for at in range(copies) for part in (xp.real, xp.imag)]
    # Whitening in time lets every frequency count alike, not only the few slow ones.
    whitening = np.exp(np.log(previous.mode_precision()).mean(axis=0))
    whitening *= np.average(1 / whitening, weights=bands.counts)
    gain = bands.to_frequencies(whitening[None])[0] * frequency_weights(bands.length)
    root = backend.put(np.sqrt(gain))
    whitened = (part * root for part in parts)
    covariance = backend.get(sum(each @ each.T for each in whitened))
    covariance = covariance / (copies * bands.counts.sum())

    prior = prior.refit(covariance, steps)
    trust = BASIS_PRIOR * stations / (BASIS_PRIOR * stations + steps)
    basis, variances = principal_modes((1 - trust) * covariance + trust * prior.covariance())

    to_modes = xp.astype(backend.put(basis.T), parts[0].dtype)
    squares = sum((to_modes @ part) ** 2 for part in parts)
    to_knots = backend.sparse_product(bands.hats * frequency_weights(bands.length))
    power = backend.get(to_knots(squares)) / bands.counts
    shapes = power / np.average(power * whitening, axis=1, weights=bands.counts)[:, None]
    borrowed = SHAPE_PRIOR / (SHAPE_PRIOR + bands.counts)
    shapes = (1 - borrowed) * shapes + borrowed * (_similarity(stations) @ shapes)
    # A mode's level is the shrunk one: its power in the data that chose it is overfitted.
    weights = fit_weights(bands, shapes * variances[:, None])
    return SharedSpectrum(bands, basis, floor_noise(weights)), prior


def worth_in_steps(backend: Backend, fields: Tensor) -> float:
    """Return how many Gaussian steps would say as much of the stations' covariance as a field.

    If a few storms hold most of the variance, the calm steps between them teach little.
    """
    xp, (_, stations, steps) = backend.xp, fields.shape
    energies = backend.cast(xp.sum(fields**2, axis=1), float) + 1e-30
    burstiness = float(xp.mean(energies**2) / xp.mean(energies) ** 2) / (1 + 2 / stations)
    return float(steps / max(burstiness, 1))


def principal_modes(covariance: Array) -> tuple[Array, Array]:
    """Return the eigenvectors, as columns, and their variances, largest first."""
    variances, vectors = np.linalg.eigh(covariance)
    return np.ascontiguousarray(vectors[:, ::-1]), np.maximum(variances[::-1], NOISE_FLOOR)


def floor_noise(weights: Array) -> Array:
    """Return the weights with `NOISE_FLOOR` added to the last band, which is white noise."""
    floored = weights.copy()
    floored[:, -1] += NOISE_FLOOR
    return floored


def fit_weights(bands: Bands, power: Array, iterations: int = 60) -> Array:
    """Fit band weights to each row of `power` (rows by knots), and return rows by bands.

    The steps are multiplicative, on the Whittle likelihood.
    """
    power = power + 1e-3 * NOISE_FLOOR
    counted = (bands.shapes * bands.counts).T
    # Each band starts just under the power where its shape is large.
    weights: Array = 0.3 * counted.sum(axis=0) / ((1 / power) @ (counted * bands.shapes.T))
    for _ in range(iterations):
        inverse = 1 / (weights @ bands.shapes)
        weights = weights * ((power * inverse**2) @ counted) / (inverse @ counted)
    return weights


def _similarity(modes: int) -> Array:
    """Return weights that average modes of nearby rank. The leading ones keep to themselves."""
    rank = np.log1p(np.arange(modes))
    weights: Array = np.exp(-0.5 * ((rank[:, None] - rank) / 0.2) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
