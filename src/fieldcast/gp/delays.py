"""Find how far stations lag behind each other.

`find_delays` gives whole steps, by which the solvers shift the series, so that a kernel's phases
carry only what is left. `find_leads` refines them to fractions of a step, with standard errors, for
each pair; `order_stations` reconciles the pairs. `anomalies` are always stations by steps, on a
regular step, with NaN in the gaps.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import fft, ndimage
from scipy.sparse import csgraph

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import gap_lengths, interpolate, mean_of_readings

FEWEST_SHARED_STEPS = 100
LONGEST_SHARE = 0.1
"""Delays are sought up to this share of the record's length."""
STRIDES = (1, 3, 9, 27)
SIGNIFICANCE = 6.0
"""A delay must match better than no delay by this many standard deviations."""

REACH = 30
"""A lead is sought this many steps to either side of the whole-step delay."""
BRIDGED_STEPS = 3
"""Gaps of up to this many steps are interpolated over."""
BAND_EVIDENCE = 2.5
"""A band of frequencies counts if it has this many nats of evidence against no coherence."""
PAIR_EVIDENCE = 10.0
"""A pair of stations counts if it has this many."""
MOST_COHERENCE = 0.98
MOST_SPELLS = 40
SLOW_STRIDES = (16, 64)
FEWEST_SLOW_STEPS = 200
DIFFERING_SHARE = 1 / 3
"""Slow leads are reported if more than this share of the pairs differ from the fast ones.

By chance, one pair in twenty is two standard errors off.
"""


@dataclass(frozen=True)
class Lead:
    """The finding that station `second` runs `delay` steps behind station `first`."""

    first: int
    second: int
    delay: float
    influence: Array
    """What each spell of the record adds to the delay's error."""
    support: float = np.inf
    """How many spells the evidence is spread over. It is near 1 if all of it is in one shower."""

    @property
    def error(self) -> float:
        """The delay's standard error, in steps."""
        spells = len(self.influence)
        return float(np.sqrt(np.sum(self.influence**2) * spells / (spells - 1)))


def find_delays(anomalies: Array) -> Indices:
    """Return how many steps each station lags the earliest: zero unless the evidence is plain."""
    stations, steps = anomalies.shape
    reach = int(LONGEST_SHARE * steps)
    delays = np.zeros(stations, int)
    if stations < 2 or reach < 3:
        return delays
    length = fft.next_fast_len(steps + reach, real=True)
    whitened = _whiten(anomalies, length)
    compared = _away_from_gaps(anomalies)
    behind = np.zeros((stations, stations), int)
    strength = np.zeros((stations, stations))
    for first in range(stations - 1):
        cross = whitened[first + 1 :] * whitened[first].conj()
        # Travel smooths a signal, so the match may show only in its slow part.
        views = np.array(
            [_best_lags(cross, length, reach, stride) for stride in STRIDES if stride <= reach]
        )
        clearest = views[:, 1].argmax(axis=0)
        lag, peak, undelayed = np.take_along_axis(views, clearest[None, None], axis=0)[0]
        plain = peak - undelayed > SIGNIFICANCE
        for at in np.flatnonzero(plain):
            weight = _evidence_share(compared[first], compared[first + 1 + at], round(lag[at]))
            plain[at] = weight * (peak[at] - undelayed[at]) > SIGNIFICANCE
        behind[first, first + 1 :] = np.where(plain, np.round(lag), 0)
        strength[first, first + 1 :] = np.where(plain, peak, undelayed)
    behind -= behind.T

    # Chain the best-matched pairs: along a river, only neighbours resemble each other.
    tree = csgraph.minimum_spanning_tree(np.triu(1 + strength.max() - strength, 1))
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    for station in order[1:]:
        delays[station] = delays[parents[station]] + behind[parents[station], station]
    delays -= delays.min()
    return delays


def find_leads(anomalies: Array) -> list[Lead]:
    """Return a lead for each pair of stations that move together."""
    steps = anomalies.shape[1]
    if steps < 24:
        return []
    whole, reach = find_delays(anomalies), min(REACH, steps // 8)
    length = fft.next_fast_len(steps + int(whole.max()) + reach, real=True)
    series = np.pad(_innovations(anomalies), ((0, 0), (0, length - steps)), constant_values=np.nan)
    series = np.array([np.roll(row, -shift) for row, shift in zip(series, whole, strict=True)])

    leads = []
    for first, second in combinations(range(len(anomalies)), 2):
        if found := _refine_delay(series[first], series[second], reach):
            delay, influence, support = found
            delay += whole[second] - whole[first]
            leads.append(Lead(first, second, delay, influence, support))
    return leads


def find_slow_leads(anomalies: Array, fast: list[Lead]) -> tuple[int, list[Lead]] | None:
    """Return the leads of the slow changes, or None unless they differ from the `fast` ones.

    The result is a number of steps, and the leads of the means over so many steps. Fast changes are
    many, so they all but decide `find_leads`.
    """
    known = {(lead.first, lead.second): lead for lead in fast}
    for stride in SLOW_STRIDES:
        if (count := anomalies.shape[1] // stride) < FEWEST_SLOW_STEPS:
            break
        means = mean_of_readings(anomalies[:, : count * stride].reshape(-1, count, stride), axis=2)
        slow = [
            replace(lead, delay=stride * lead.delay, influence=stride * lead.influence)
            for lead in find_leads(means)
        ]
        differs = [
            abs(lead.delay - other.delay) > 2 * np.hypot(lead.error, other.error) + 0.5
            for lead in slow
            if (other := known.get((lead.first, lead.second)))
        ]
        if sum(differs) > max(DIFFERING_SHARE * len(differs), 1):
            return stride, slow
    return None


def order_stations(leads: list[Lead], stations: int) -> list[Lead]:
    """Return each linked station's lead behind the earliest of its group, in order.

    The leads are fitted to those of all the pairs by least squares.
    """
    if not leads:
        return []
    design = np.zeros((len(leads), stations))
    for row, lead in zip(design, leads, strict=True):
        row[[lead.first, lead.second]] = -1, 1
    weights = 1 / np.array([lead.error + 1e-3 for lead in leads])
    solver = np.linalg.pinv(design * weights[:, None], rtol=1e-10) * weights
    measured = np.array([lead.delay for lead in leads])
    delays = solver @ measured
    influence = solver @ np.array([lead.influence for lead in leads])
    count, groups = csgraph.connected_components(design.T @ design != 0)
    # Pairs that disagree by more than their errors show that one delay is too simple.
    misfit = np.sum((weights * (measured - design @ delays)) ** 2)
    influence *= np.sqrt(max(misfit / max(len(leads) - stations + count, 1), 1))
    order = []
    for station in sorted(
        np.flatnonzero(design.any(axis=0)), key=lambda at: (groups[at], delays[at])
    ):
        earliest = int(np.argmin(np.where(groups == groups[station], delays, np.inf)))
        behind = delays[station] - delays[earliest]
        order.append(Lead(earliest, int(station), behind, influence[station] - influence[earliest]))
    return order


def matching_sign(correlations: Array) -> Array:
    """Return -1 for each row of a cross-correlation whose stations plainly move oppositely.

    Other rows get 1. It must be plain, as in a narrow band half a cycle's delay looks the same.
    """
    lowest = np.min(correlations, axis=-1, keepdims=True)
    highest = np.max(correlations, axis=-1, keepdims=True)
    return np.where(-lowest > 1.3 * highest, -1, 1)


def _best_lags(cross: Array, length: int, reach: int, stride: int) -> Array:
    """Return three rows: each pair's best lag, the z-score there, and that at lag zero.

    Only the lowest `stride`-th of the frequencies in the cross-spectra `cross` is used.
    """
    coarse = fft.next_fast_len(length // stride, real=True)
    lags = np.arange(-(reach // stride), reach // stride + 1)
    slow = cross[:, : coarse // 2 + 1]
    chance = np.sqrt(2 * np.sum(np.abs(slow) ** 2, axis=1, keepdims=True)) / coarse + 1e-300
    scores = fft.irfft(slow, coarse, axis=1)[:, lags] / chance
    scores = scores * matching_sign(scores)
    best = lags[scores.argmax(axis=1)] * length / coarse
    return np.array([best, scores.max(axis=1), np.abs(scores[:, reach // stride])])


def _away_from_gaps(anomalies: Array) -> Mask:
    """Mark the steps to compare. The kinks at the ends of gaps would match at arbitrary lags."""
    return ~ndimage.maximum_filter1d(np.isnan(anomalies), 3, axis=1)


def _evidence_share(first: Mask, second: Mask, lag: int) -> float:
    """Return the factor that makes a pair's z-score fair to the steps that it really shares.

    A z-score assumes many shared steps, spread evenly over the lags. A few steps can match by
    chance, and a delay is no better than none unless both were tried.
    """
    steps = len(first)
    shared = [int(np.sum(first & np.roll(second, -each))) for each in (lag, 0)]
    if min(shared) < min(FEWEST_SHARED_STEPS, steps / 3):
        return 0.0
    return min(float(np.sqrt(first.sum() * second.sum() / steps / shared[0])), 1.0)


def _whiten(anomalies: Array, length: int) -> Array:
    """Return each series' Fourier coefficients, with its spectrum flattened.

    Otherwise a cycle could pass for a delay that is one period off.
    """
    steps = anomalies.shape[1]
    # Tapered ends, or the record's edges would match at lag zero.
    taper = np.minimum(1, 20 * np.sin(np.pi * (np.arange(steps) + 0.5) / steps) / np.pi)
    coefficients = fft.rfft(interpolate(anomalies) * taper, length, axis=1)
    power = ndimage.convolve1d(np.abs(coefficients) ** 2, np.full(5, 0.2), axis=1)
    # Slow changes travel furthest, and fast ones are mostly each sensor's own noise.
    emphasis = (np.arange(coefficients.shape[1]) + 10.0) ** -0.3
    series = fft.irfft(coefficients * emphasis / np.sqrt(power + 1e-30), length, axis=1)[:, :steps]
    series[~_away_from_gaps(anomalies)] = 0
    # Spikes would match each other at arbitrary lags.
    limit = 3 * np.abs(series).mean(axis=1, keepdims=True)
    return fft.rfft(np.clip(series, -limit, limit), length, axis=1)


def _innovations(anomalies: Array) -> Array:
    """Pass all the series through one filter that flattens their mean spectrum and its cycles."""
    coefficients = fft.dct(interpolate(anomalies), axis=1)
    power = ndimage.convolve1d(np.mean(coefficients**2, axis=0), np.full(13, 1 / 13))
    series = fft.idct(coefficients / np.sqrt(power + 1e-12 * power.max() + 1e-300), axis=1)
    series[gap_lengths(np.isnan(anomalies)) > BRIDGED_STEPS] = np.nan
    # Spikes would match each other at arbitrary lags.
    limit = 4 * np.sqrt(mean_of_readings(series**2, axis=1))[:, None]
    return np.clip(series, -limit, limit)


def _refine_delay(first: Array, second: Array, reach: int) -> tuple[float, Array, float] | None:
    """Return the delay of `second`, its `influence` and its `support`, or None if none is clear.

    This is generalised cross-correlation, with the maximum-likelihood weights of Knapp and Carter.
    """
    length, delay = len(first), 0.0
    angles, lags = 2 * np.pi * fft.rfftfreq(length), np.arange(-reach, reach + 1)
    # The first pass needs narrow bands, as a delay turns the phase within each.
    for fewest_bands in (2 * reach, 30, 30):
        both = np.isfinite(np.roll(first, round(delay)) + second)
        if both.sum() < 20:
            return None
        early = fft.rfft(np.where(np.roll(both, -round(delay)), first, 0))
        late = fft.rfft(np.where(both, second, 0))
        bands = _band_starts(len(angles), both.mean(), fewest_bands)
        weights = _coherence_weights(early * np.exp(-1j * angles * delay), late, bands, both.mean())
        if weights is None:
            return None
        cross = weights * late * early.conj()
        match = fft.irfft(cross, length)[lags]
        sign = matching_sign(match).item()
        delay = float(lags[np.argmax(sign * match)])
        for _ in range(4):
            turned = cross * np.exp(1j * angles * delay)
            curvature = angles**2 @ turned.real + 1e-300
            delay -= float(np.clip(angles @ turned.imag / curvature, -0.3, 0.3))
    if sign * curvature <= 0 or abs(delay) >= reach:
        return None
    # The score is a sum over time, so its scatter from spell to spell gives the error.
    slope = fft.irfft(1j * angles * weights * early * np.exp(-1j * angles * delay), length)
    scores = -fft.irfft(late, length) * slope * length / 2 / curvature
    spells = int(np.clip(length // 20, 4, MOST_SPELLS))
    starts = np.arange(spells) * length // spells
    # So is the curvature, whose shares say where the evidence lies.
    shares = np.add.reduceat(slope * fft.irfft(1j * angles * late, length), starts)
    return delay, np.add.reduceat(scores, starts), float(shares.sum() ** 2 / np.sum(shares**2))


def _band_starts(frequencies: int, overlap: float, fewest: int) -> Indices:
    """Return the starts of bands that widen with frequency, and suffice to judge coherence."""
    starts, least = [0], int(8 / overlap)
    while starts[-1] + least <= frequencies:
        starts.append(starts[-1] + max(least, min(starts[-1] // 2, frequencies // fewest)))
    return np.array(starts[:-1] or [0])


def _coherence_weights(first: Array, second: Array, bands: Indices, overlap: float) -> Array | None:
    """Return each frequency's weight, or None if the two series' coherence could be chance."""
    sizes = np.diff(bands, append=len(first))
    scale = np.sqrt(np.prod(np.add.reduceat(np.abs([first, second]) ** 2, bands, axis=1), axis=0))
    coherence = np.abs(np.add.reduceat(second * first.conj(), bands)) ** 2 / (scale**2 + 1e-300)
    coherence = np.minimum(coherence, MOST_COHERENCE)
    evidence = -(sizes * overlap - 1) * np.log1p(-coherence)  # by chance, standard exponential
    # Coherence fades with frequency, so weak bands count only next to strong ones.
    last = np.argmax(np.cumsum(evidence - BAND_EVIDENCE))
    counts = (np.arange(len(bands)) <= last) | (evidence > PAIR_EVIDENCE)
    if np.sum(evidence[counts] - BAND_EVIDENCE) < PAIR_EVIDENCE:
        return None
    return np.repeat(
        counts * np.sqrt(coherence) / (1 - coherence) * sizes / (scale + 1e-300), sizes
    )
