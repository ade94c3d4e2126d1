"""How one station's readings respond to its drivers.

The response is a weighted sum of lags and traces. Their inputs are the drivers themselves, and the
drivers times gates that open with the season and the weather before: the same rain lifts a river
more when the ground is wet. A second regression adds gates on the first one's own estimate.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Mask
from fieldcast.models.fill.driven.inputs import completed
from fieldcast.models.fill.driven.regression import (
    LAGS,
    Filters,
    Folds,
    Sample,
    fit_slopes,
    half_lives,
    usual_penalty,
)

MOST_GATES, READINGS_A_GATE = 28, 40
MOST_GATED_STEPS = 1_000_000
"""A longer record has no gates, as each one takes as much memory as a variable."""
GATE_SLOPE, SEEN_SHARE = 2.0, 0.4
STAGE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
PENALTIES = ((3.0, 20.0), (20.0, 200.0), (1.0, 3_000.0))
"""The choices of penalty for the linear and the gated slopes. The last all but drops the gates."""
FAR_BEYOND = 0.5
"""A driver counts up to this share of its range beyond the values that were fitted."""


@dataclass(frozen=True)
class Form:
    """What all the stations' responses share."""

    are_amounts: tuple[bool, ...]
    delays: tuple[int, ...]
    """For each driver, a lag at which it acts sharply, or 0."""
    memory: float
    """The longest half-life, in steps."""

    @property
    def linear_filters(self) -> Filters:
        return Filters(LAGS, half_lives(1, self.memory, 9))

    @property
    def gated_filters(self) -> Filters:
        return Filters(LAGS[:2], half_lives(1, self.memory / 4, 5))

    def linear_inputs(self, drivers: Array) -> Array:
        """Return the drivers, and any delayed copies of them."""
        steps = np.arange(drivers.shape[1])
        pairs = zip(drivers, self.delays, strict=True)
        delayed = [each[np.maximum(steps - delay, 0)] for each, delay in pairs if delay]
        return np.vstack([drivers, *delayed], dtype=np.float32)


@dataclass(frozen=True)
class Scaling:
    """The means and the spreads of some series, as columns."""

    means: Array
    spreads: Array

    @classmethod
    def of(cls, series: Array) -> "Scaling":
        spreads = np.nanstd(series, axis=1, keepdims=True)
        return cls(np.nanmean(series, axis=1, keepdims=True), np.where(spreads > 0, spreads, 1))

    def __call__(self, series: Array) -> Array:
        return ((series - self.means) / self.spreads).astype(np.float32)


@dataclass(frozen=True)
class Term:
    """The weighted sum of the filters of some inputs."""

    scaling: Scaling
    slopes: Array
    """Filters by inputs."""

    def __call__(self, inputs: Array, filters: Filters) -> Array:
        return filters.combined(self.scaling(inputs), self.slopes)


@dataclass(frozen=True)
class Gates:
    """Random soft thresholds on the calendar and on the drivers' recent past."""

    scaling: Scaling
    weights: Array
    """Gates by conditions, with each gate's offset in one more column."""

    @classmethod
    def drawn(cls, conditions: Array, count: int, rng: np.random.Generator) -> "Gates":
        scaling, shape = Scaling.of(conditions), (count, len(conditions))
        # A gate that looks at only a few conditions can be sharp in them.
        chances = rng.random(shape)
        is_seen = (chances <= SEEN_SHARE) | (chances == chances.min(axis=1, keepdims=True))
        weights = rng.normal(size=shape) * is_seen
        weights *= GATE_SLOPE / Scaling.of(weights @ scaling(conditions)).spreads
        return cls(scaling, np.c_[weights, 2 * rng.normal(size=count)].astype(np.float32))

    def __call__(self, conditions: Array) -> Array:
        return special.expit(self.weights[:, :-1] @ self.scaling(conditions) + self.weights[:, -1:])


@dataclass(frozen=True)
class StationDrivers:
    """One station's drivers, standardised and without gaps, and the inputs that they give."""

    form: Form
    series: Array
    lowest: Array
    """Each driver's lowest value in the fit, as a column."""
    waves: Array

    def conditions(self) -> Array:
        """Return what the gates look at. An amount's root is used, as its values are skewed."""
        filters = Filters((0,), half_lives(1, self.form.memory / 4, 5))
        past = np.array(list(filters.each(self.series, np.arange(self.series.shape[1]))))
        roots = np.sqrt(np.maximum(past - self.lowest, 0))
        are_amounts = np.array(self.form.are_amounts)[:, None]
        # The calendar stands twice, so that the many traces do not crowd it out of the gates.
        return np.vstack([self.waves, self.waves, *np.where(are_amounts, roots, past)])

    def gated(self, gates: Gates) -> Array:
        """Return the drivers times the gates, a bent copy of each driver, and the calendar.

        The first driver has half the gates. The rest go in turn to each driver and to a constant.
        """
        sizes, numbers = self.series - self.lowest, np.arange(len(gates.weights))
        carriers = np.vstack([sizes, np.ones_like(sizes[0])])
        turns = np.where(numbers % 2, numbers // 2 % len(carriers), 0)
        are_amounts = np.array(self.form.are_amounts)[:, None]
        bends = np.where(are_amounts, np.sqrt(sizes.clip(0)), np.abs(self.series))
        return np.vstack([gates(self.conditions()) * carriers[turns], bends, self.waves])

    def staged(self, estimate: Array, stages: Array) -> Array:
        """Return how far an estimate is over each stage, and the first driver gated by that."""
        heights = (estimate - stages[:, None]) / (np.ptp(stages) + 1e-30)
        before = np.c_[heights[:, :1], heights[:, :-1]]
        size = self.series[0] - self.lowest[0]
        return np.vstack([heights.clip(0), size * special.expit(12 * before)], dtype=np.float32)


@dataclass(frozen=True)
class Response:
    """One station's fitted response, up to a constant."""

    scaling: Scaling
    limits: Array
    """The lowest and the highest standardised value of each driver, as two columns."""
    gates: Gates | None
    first: list[Term]
    """The terms of the linear inputs and of any gated ones."""
    stages: Array
    second: list[Term]
    """Those terms fitted again, with one more of the staged inputs. Empty without gates."""

    def __call__(self, form: Form, readings: Array, waves: Array) -> Array:
        """Return the response at every step, to the drivers' readings as series by steps."""
        drivers = self.prepared(form, readings, waves)
        inputs = self.inputs(drivers)
        estimate = _sum(form, self.first, inputs)
        if not self.second:
            return estimate
        return _sum(form, self.second, [*inputs, drivers.staged(estimate, self.stages)])

    def prepared(self, form: Form, readings: Array, waves: Array) -> StationDrivers:
        """Standardise the readings, keep them near the fitted range, and fill their gaps."""
        lowest, highest = self.limits
        margin = FAR_BEYOND * (highest - lowest)
        series = self.scaling(readings).clip(lowest - margin, highest + margin)
        return StationDrivers(form, completed(series, form.are_amounts, waves), lowest, waves)

    def inputs(self, drivers: StationDrivers) -> list[Array]:
        linear = drivers.form.linear_inputs(drivers.series)
        return [linear, drivers.gated(self.gates)] if self.gates else [linear]


def fit_response(
    form: Form, readings: Array, waves: Array, sample: Sample, rng: np.random.Generator | None
) -> Response:
    """Fit one station. Without `rng` there are no gates, which is far quicker."""
    scaling = Scaling.of(readings)
    limits = np.array(
        [scaling(each(readings, axis=1, keepdims=True)) for each in (np.nanmin, np.nanmax)]
    )
    response = Response(scaling, limits, None, [], np.zeros(0), [])
    drivers = response.prepared(form, readings, waves)
    if rng and readings.shape[1] <= MOST_GATED_STEPS:
        count = min(len(sample.steps) // READINGS_A_GATE, MOST_GATES)
        response = replace(response, gates=Gates.drawn(drivers.conditions(), count, rng))
    inputs = response.inputs(drivers)
    design = _Design(form, sample)
    for each in inputs:
        design.add(each)
    first, misses = design.fit(np.ones(len(sample.steps)))
    if not response.gates:
        return replace(response, first=first)
    estimate = _sum(form, first, inputs)
    stages = np.quantile(estimate[sample.steps], STAGE_QUANTILES)
    design.add(drivers.staged(estimate, stages))
    # These weights lead towards the least absolute error, which a few wild readings cannot steer.
    weights = 1 / (misses + 0.5 * misses.mean() + 1e-30)
    second, _ = design.fit(weights / weights.mean())
    return replace(response, first=first, stages=stages, second=second)


def _filters(form: Form, term: int) -> Filters:
    return form.gated_filters if term else form.linear_filters


def _sum(form: Form, terms: list[Term], inputs: list[Array]) -> Array:
    pairs = enumerate(zip(terms, inputs, strict=True))
    return np.sum([term(own, _filters(form, at)) for at, (term, own) in pairs], axis=0)


class _Design:
    """The features of a response's terms. The first fit chooses the penalties, and they stay."""

    def __init__(self, form: Form, sample: Sample) -> None:
        self._form, self._sample = form, sample
        self._scalings, self._features, self._units = list[Scaling](), list[Array](), list[Array]()
        self._strengths: tuple[float, float] | None = None

    def add(self, inputs: Array) -> None:
        scaling, filters = Scaling.of(inputs), _filters(self._form, len(self._scalings))
        features, units = self._sample.features(scaling(inputs), filters)
        self._scalings.append(scaling)
        self._features.append(features)
        self._units.append(units)

    def fit(self, weights: Array) -> tuple[list[Term], Array]:
        """Return the terms, and the size of each reading's error."""
        features, target = np.concatenate(self._features), self._sample.target
        is_gated: Mask = np.arange(len(features)) >= len(self._features[0])
        unit = usual_penalty(self._features[0])

        def penalties(strengths: tuple[float, float]) -> Array:
            return unit * np.where(is_gated, strengths[1], strengths[0])

        if not self._strengths:
            folds = Folds.of(features, target)
            self._strengths = min(PENALTIES, key=lambda each: folds.loss(penalties(each)))
        slopes = fit_slopes(features, target, penalties(self._strengths), weights)
        ends = np.cumsum([len(each) for each in self._units])
        parts = np.split(slopes / np.concatenate(self._units), ends[:-1])
        terms = [
            Term(scaling, part.reshape(-1, len(scaling.means)))
            for scaling, part in zip(self._scalings, parts, strict=True)
        ]
        return terms, np.abs(target - slopes.astype(np.float32) @ features)
