"""Find the bands that one task's readings are made of, and how the other tasks follow them."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.exact.start import Extent, binned, measure, periodogram
from fieldcast.gp.network import Process
from fieldcast.gp.parameters import free_parameters, minimise
from fieldcast.kernels.named import mosm, sm
from fieldcast.kernels.spectral import Kernel

MOST_BANDS, MOST_READINGS, ITERATIONS = 6, 400, 40
LEAST_LINE_SHARE = 0.8
"""The strongest sines must explain this share of the variance for bands to be worth a search."""
NARROWEST = 0.01
"""In cycles a record. No record can show that a band is narrower."""
SLOPES = np.arange(-2, 2.1, 0.25)
"""A task's gain may go with these powers of the frequency. An integral's is -1."""


@dataclass(frozen=True)
class Bands:
    """Gaussians in frequency. The means and variances are bands by dimensions."""

    weights: Array
    means: Array
    variances: Array

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.weights[chosen], self.means[chosen], self.variances[chosen])

    @property
    def radii(self) -> Array:
        """Each band's root mean square frequency."""
        return np.sqrt(np.sum(self.means**2 + self.variances, axis=1))

    def kernel(self) -> Kernel:
        return sm(self.weights, self.means, self.variances)

    def tilted(self, slope: float) -> Self:
        """Return the Gaussians nearest to these bands after a gain of frequency ** slope."""
        pull = 2 * slope * self.means / self.radii[:, None] ** 2
        narrowing = 1 + pull * self.means * self.variances / self.radii[:, None] ** 2
        variances = self.variances / np.maximum(narrowing, 0.3)
        growth = np.prod(np.sqrt(variances / self.variances) * np.exp(pull**2 * variances / 2), 1)
        weights = self.weights * self.radii ** (2 * slope) * growth
        return type(self)(weights, self.means + pull * variances, variances)

    def merged(self, pair: tuple[int, int]) -> Self:
        """Return the bands with two of them made one, of the same power, centre and spread."""
        two, rest = self[np.array(pair)], self[np.delete(np.arange(len(self)), pair)]
        shares = two.weights / two.weights.sum()
        mean = shares @ two.means
        variance = shares @ (two.variances + (two.means - mean) ** 2)
        return type(self)(
            np.r_[rest.weights, two.weights.sum()],
            np.vstack([rest.means, mean]),
            np.vstack([rest.variances, variance]),
        )


@dataclass(frozen=True)
class Transfer:
    """One task as a filtered copy of the bands."""

    bands: Bands
    gains: Array
    """Each band's complex gain, whose angle is the phase by which the task leads."""
    level: float
    residual: float
    """The variance that the bands leave unexplained."""


def find_bands(points: Points, values: Array, most: int) -> tuple[Bands, float] | None:
    """Return the bands of one task's standardised readings, by frequency, and its noise variance.

    They start at the strongest sines, and are then merged or dropped while the likelihood allows.
    """
    chosen = np.sort(np.random.default_rng(0).permutation(len(values))[:MOST_READINGS])
    sines = _strongest_sines(points, values, extent := measure(points))
    if sines.weights.sum() < LEAST_LINE_SHARE * values.var():
        return None
    likelihood = Likelihood(points[chosen], values[chosen])
    cost_of_band = (2 * points.inputs.shape[1] + 1) * np.log(len(chosen)) / 2

    def fitted(bands: Bands, noise: float) -> tuple[float, Bands, float]:
        parameters = free_parameters(bands.kernel(), np.array([noise]))
        vector = minimise(
            partial(parameters.objective, loss=likelihood), parameters.start(), ITERATIONS
        )
        kernel, noises = parameters.build(vector)
        # A band and its mirror image are the same.
        means = kernel.means[:, 0] * np.where(kernel.means[:, 0, -1:] < 0, -1, 1)
        variances = np.maximum(kernel.variances[:, 0], (NARROWEST / extent.span) ** 2)
        found = Bands(kernel.weights, means, variances)
        return likelihood(kernel, noises)[0] + cost_of_band * len(found), found, float(noises[0])

    score, bands, noise = fitted(sines, 0.01)
    while len(bands) > 1:
        fewer = [bands.merged(pair) for pair in combinations(range(len(bands)), 2)]
        fewer += [bands[np.arange(len(bands)) != each] for each in range(len(bands))]
        likeliest = min(fewer, key=lambda each: likelihood(each.kernel(), np.array([noise]))[0])
        trial = fitted(likeliest, noise)
        if trial[0] > score and len(bands) <= most:
            break
        score, bands, noise = trial
    return bands[np.argsort(bands.radii)], noise


def find_transfer(
    reference: ExactPosterior, bands: Bands, inputs: Array, values: Array
) -> Transfer:
    """Regress a task on the bands of the reference, and on their turns by a quarter of a cycle.

    Either one gain serves all bands, with a power of the frequency, or each band has its own.
    """

    def analytic(own: Bands) -> Array:
        columns = []
        for number in range(len(bands)):
            pair = [bands[np.array([number])], *[own[np.array([number])]] * 2]
            kernel = mosm(
                np.sqrt([[each.weights[0] for each in pair]]),
                [[each.means[0] for each in pair]],
                [[each.variances[0] for each in pair]],
                np.zeros((1, 3)),
                [[0, 0, -np.pi / 2]],
            )
            both = Points(np.r_[inputs, inputs], np.repeat([1, 2], len(inputs)))
            columns.append(reference.share(both, kernel).reshape(2, -1))
        return np.array(columns)

    def regressed(own: Bands, signals: Array) -> tuple[float, Transfer]:
        design = np.vstack([*signals, np.ones(len(values))]).T
        found = np.linalg.lstsq(design, values, rcond=1e-3)[0]
        residual = float(np.mean((values - design @ found) ** 2)) + 1e-8
        gains = np.broadcast_to(found[:-1:2] + 1j * found[1::2], len(bands))
        # Neighbouring errors are alike, so each further gain must earn much.
        return np.log(residual) + 0.2 * len(signals), Transfer(own, gains, found[-1], residual)

    trials = [regressed(bands, analytic(bands))]
    for slope in SLOPES:
        own = bands.tilted(slope)
        own = replace(own, weights=own.weights / own.weights.sum())
        trials.append(regressed(own, analytic(own).sum(axis=0, keepdims=True)))
    return min(trials, key=lambda each: each[0])[1]


def conditioned(bands: Bands, noise: float, points: Points, values: Array) -> ExactPosterior:
    """Condition the bands on the reference, as task 0 of the three of `find_transfer`."""
    zeros = np.zeros((3, points.inputs.shape[1]))
    return ExactPosterior(
        Process(bands.kernel(), np.array([noise]), zeros[:, 0], zeros), points, values
    )


def _strongest_sines(points: Points, values: Array, extent: Extent) -> Bands:
    """Take out the periodogram's highest peak, fit all the sines so far, and repeat."""
    peaks, left = np.zeros((0, len(extent.span))), values - values.mean()
    found = np.zeros(0)
    for _ in range(MOST_BANDS):
        frequencies, power = periodogram(binned(points, left, extent), extent)
        peaks = np.vstack([peaks, frequencies[power.argmax()]])
        angles = 2 * np.pi * (points.inputs - points.inputs.min(axis=0)) @ peaks.T
        before = left.var()
        design = np.c_[np.cos(angles), np.sin(angles), np.ones(len(values))]
        left = values - design @ np.linalg.lstsq(design, values)[0]
        found = np.r_[found, max(before - left.var(), 1e-6)]
    return Bands(found, peaks, np.broadcast_to((0.3 / extent.span) ** 2, peaks.shape))
