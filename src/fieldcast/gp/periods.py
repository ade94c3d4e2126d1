"""Find a network's cycles in its own readings."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft, ndimage, optimize

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import interpolate

MOST_PERIODS = 12
FEWEST_CYCLES = 3
OVERSAMPLING = 4
FALSE_ALARMS = 0.02


def find_periods(
    anomalies: Array, expected: Sequence[float] = (), false_alarms: float = FALSE_ALARMS
) -> list[float]:
    """Return the periods of the lines that stand out of the mean periodogram, strongest first.

    `anomalies` is stations by steps, and periods are in steps. An `expected` period is one test and
    not a search, so it needs less evidence.
    """
    steps = anomalies.shape[1]
    if steps < 6 * FEWEST_CYCLES:
        return []
    length = fft.next_fast_len(OVERSAMPLING * steps, real=True)
    power = _mean_periodogram(anomalies, length)
    cycles = fft.rfftfreq(length) * steps
    contrast = power / _background(power, cycles)
    # Stations are correlated, so their mean can scatter as widely as one periodogram does.
    threshold = np.full(len(cycles), np.log2(steps / 2 / false_alarms))
    for period in expected:
        threshold[np.abs(cycles - steps / period) < 0.4] = np.log2(len(expected) / FALSE_ALARMS)
    is_summit = power == ndimage.maximum_filter1d(power, 3 * OVERSAMPLING + 1, mode="mirror")
    summits = np.flatnonzero(is_summit & (contrast > threshold) & (cycles >= FEWEST_CYCLES))

    lines: list[int] = []
    for summit in summits[np.argsort(-power[summits])]:
        # Side lobes, and the sidebands of a modulated cycle, belong to the stronger line.
        apart = np.abs(cycles[lines] - cycles[summit])
        if np.all((apart > 0.02 * cycles[summit]) & (power[summit] > power[lines] / apart**5)):
            lines.append(summit)
    return [float(steps / cycles[line]) for line in lines[:MOST_PERIODS]]


def sharpen_period(anomalies: Array, period: float) -> float:
    """Return the period at the summit itself, between the frequencies of `find_periods`."""
    steps = anomalies.shape[1]
    series = np.array(list(_tapered(anomalies)))

    def negative_power(cycles: float) -> float:
        angles = 2 * np.pi * cycles * np.arange(steps) / steps
        return -float(np.sum((series @ np.cos(angles)) ** 2 + (series @ np.sin(angles)) ** 2))

    near = steps / period + np.array([-1, 1]) / OVERSAMPLING
    return float(steps / optimize.minimize_scalar(negative_power, bounds=near).x)


def _tapered(anomalies: Array) -> Iterator[Array]:
    """Yield each station's series, interpolated, centred, and tapered at its ends."""
    steps = anomalies.shape[1]
    taper = np.sin(np.pi * (np.arange(steps) + 0.5) / steps)
    return ((row - row.mean()) * taper for row in interpolate(anomalies))


def _mean_periodogram(anomalies: Array, length: int) -> Array:
    """Return the stations' periodogram, up to a factor, with the series padded to `length`."""
    power = np.zeros(length // 2 + 1)
    for row in _tapered(anomalies):
        power += np.abs(fft.rfft(row, length)) ** 2
    return power + 1e-12 * power.max() + np.finfo(float).tiny


def _background(power: Array, cycles: Array) -> Array:
    """Return a running median of the power, whose window widens with frequency for red spectra."""
    centres = np.geomspace(FEWEST_CYCLES, cycles[-1], 80)
    reach = np.maximum(0.25 * centres, np.minimum(centres - 0.5, 12))
    first, last = np.searchsorted(cycles, [centres - reach, centres + reach])
    medians = [np.median(power[a:b]) for a, b in zip(first, last, strict=True)]
    return np.exp(np.interp(cycles, centres, np.log(medians)))
