"""Start values, from the readings alone: EM is slow to forget a start made from filled cells."""

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import interpolate, mean_of_readings
from fieldcast.gp.grid.shared import SharedSpectrum, floor_noise, principal_modes
from fieldcast.gp.spatial_prior import SpatialPrior, fit_sills
from fieldcast.kernels.bands import Bands

CHANCE_FACTOR = 3
"""Storms give a spread's log a variance of this times the excess kurtosis over the readings.

Independent readings would give a quarter, but real ones come in spells.
"""
POOLED_CELLS = 1_000_000
"""A variogram of about so many cells is as good a start as one of them all."""


def levels_and_scales(values: Array) -> tuple[Array, Array]:
    """Return each station's mean and spread as if it had run throughout, as two columns.

    Both are fitted along with a network series, because stations that ran in different seasons or
    years have different raw means. A short or stormy record leans on the network's spread.
    """
    observed = np.isfinite(values)
    counts, running = observed.sum(axis=1), observed.sum(axis=0)
    means = np.nanmean(values, axis=1)
    # With zeros in the gaps, each mean over the readings is one product with a vector.
    centred, is_read = np.where(observed, values - means[:, None], 0), observed.astype(float)
    spreads = np.sqrt(np.vecdot(centred, centred) / counts)
    varies = np.nanmin(values, axis=1) < np.nanmax(values, axis=1)
    typical = np.median(spreads[varies]) if varies.any() else 1.0
    # A gauge that has been dry so far must not turn its first rain into a thousand deviations.
    spreads = np.where(varies | ~varies.any(), np.maximum(spreads, 1e-3 * typical), typical)
    # A spread that rests on a few storms is unsure, and may be far from the others' by chance.
    squares = (centred / spreads[:, None]) ** 2
    chance = CHANCE_FACTOR * np.maximum(np.vecdot(squares, squares) / counts - 3, 0) / counts
    variety = np.log(spreads).var() + 1e-3
    own = np.minimum(counts / (counts + 10), variety / (variety + chance))
    unseen = np.zeros_like(spreads)  # the share of a station's variance that its record misses
    offsets = np.zeros_like(means)
    for _ in range(12):
        scales = (spreads / np.sqrt(1 - unseen)) ** own * typical ** (1 - own)
        network = ((1 / scales) @ centred - (offsets / scales) @ is_read) / np.maximum(running, 1)
        network -= network[running > 0].mean()
        whole, seen_means = network[running > 0].var(), is_read @ network / counts
        offsets = -scales * seen_means
        seen = is_read @ network**2 / counts - seen_means**2
        unseen = np.clip((whole - seen) / max(whole, 1), -1, 0.95)
    return (means + offsets)[:, None], scales[:, None]


def network_trend(anomalies: Array) -> Array:
    """Return the straight line through the stations' mean, which a periodic model cannot follow."""
    network = mean_of_readings(anomalies, axis=0)
    steps = np.arange(len(network))
    known = np.isfinite(network)
    line = np.polynomial.Polynomial.fit(steps[known], network[known], 1)
    # A slope seen over a short spell says little about the rest of the record.
    first, last = steps[known][[0, -1]]
    reach = (last - first) / 5
    return line(np.clip(steps, first - reach, last + reach))


def split_network(record: Array) -> tuple[Array, Array]:
    """Return the stations' mean series, as one row, and each station's departure from it."""
    network = mean_of_readings(record, axis=0)[None]
    return network, record - network


def rough_fill(record: Array) -> Array:
    """Fill the gaps by interpolating the network's mean and each station's departure from it."""
    network, local = split_network(record)
    return interpolate(network) + interpolate(local)


def start_spectrum(record: Array, bands: Bands, prior: SpatialPrior) -> SharedSpectrum:
    """Return a first spectrum, whose modes are those of the spatial prior.

    The first mode varies in time like the network's mean, and the rest like the departures from it.
    """
    basis, variances = principal_modes(prior.covariance())
    network, local = split_network(record)
    weights = np.tile(_variogram_weights(local, bands), (len(record), 1))
    weights[0] = _variogram_weights(network, bands)
    return SharedSpectrum(bands, basis, floor_noise(weights * variances[:, None]))


def _variogram_weights(series: Array, bands: Bands) -> Array:
    """Return the shares of the bands that best match the rows' pooled variogram in time."""
    length, series = bands.length, series[:: series.size // POOLED_CELLS + 1]
    observed = fft.rfft(np.isfinite(series), 2 * length)
    values = np.nan_to_num(series)

    def lagged(products: Array) -> Array:
        return fft.irfft(products.real.sum(axis=0), 2 * length)[: length // 2]

    pairs = np.round(lagged(np.abs(observed) ** 2))
    halved_squares = lagged(
        fft.rfft(values**2, 2 * length) * observed.conj()
        - np.abs(fft.rfft(values, 2 * length)) ** 2
    )
    lags = np.flatnonzero((pairs > 0) & (halved_squares > 1e-9 * pairs))
    lags = lags[lags > 0]
    shares = np.ones(len(bands.shapes))
    if lags.size:
        variogram = halved_squares[lags] / pairs[lags]
        covariances = fft.irfft(bands.to_frequencies(bands.shapes), length)
        design = (covariances[:, :1] - covariances[:, lags]).T
        emphasis = np.sqrt(pairs[lags] / pairs.max() / lags) / (variogram + variogram[0])
        shares = fit_sills(design[:, 1:], variogram, emphasis)
        # No band starts at zero, where EM would leave it.
        shares = np.r_[0, shares] + 0.02 / np.max(
            np.abs(design) / variogram[:, None] + 1 / variogram.max(), axis=0
        )
    return shares / shares.sum()
