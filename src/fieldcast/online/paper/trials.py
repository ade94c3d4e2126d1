"""Build a DyBM from settings, and score it by its forecasts of a record."""

from collections.abc import Iterator, Sequence

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.online.paper.anchors import spread_out
from fieldcast.online.paper.dybm import Dybm, View, view_from
from fieldcast.online.paper.kernel import GivenKernel, KernelFunction, SpatialKernel, named_kernel
from fieldcast.online.paper.scaled import HEADROOM, ScaledDybm, Units
from fieldcast.online.paper.settings import Settings, Wishes

Step = tuple[Array, Array]
"""One step's points and values."""

MOST_READINGS = 150
"""A trial sees no more than this many readings of a step."""
UNSCORED_SHARE = 0.25
"""A trial learns from this share of the record before its errors count."""
MOST_KEPT_CELLS = 5_000_000
"""Views are kept between trials if anchors times readings is no more than this."""
WILD = 3.0
"""A reading is wild if it lies this many times the range of the middle 98% outside that range."""
RMSPROP_RATES = 2.0 ** np.arange(-18, -2, 2)
"""RMSProp's best rate depends on every other setting, so each trial runs all of these."""


class Trials:
    """A record, the units that suit it, and the work that trials on it can share."""

    def __init__(
        self, wishes: Wishes, record: Sequence[Step], function: KernelFunction | None
    ) -> None:
        self.wishes, self.function = wishes, function
        points, values = (np.concatenate(each) for each in zip(*record, strict=True))
        self.places = np.unique(points, axis=0)
        self.has_stations = 2 * len(self.places) <= len(points)
        """Whether the readings come back to the same places."""
        self.origin, self.extents = self.places.mean(axis=0), _extents(self.places, wishes)
        self.centre, self.spread, limits = 0.0, 1.0, (-np.inf, np.inf)
        if wishes.standardize:
            limits = _tame_range(values)
            values = values.clip(*limits)
            self.centre, self.spread = _centre_and_spread(values)
        self.bound = HEADROOM * float(np.abs(values - self.centre).max()) / self.spread
        rng = np.random.default_rng(wishes.seed)
        self.steps = [thinned((x, y.clip(*limits)), MOST_READINGS, rng) for x, y in record]
        self._anchors: dict[tuple[float, ...], Array] = {}
        self._views: dict[tuple[object, ...], list[View | None]] = {}

    def machine_for(self, settings: Settings, rates: Array | None = None) -> ScaledDybm:
        """Return a machine that has seen nothing, with the settings' own rate or with `rates`."""
        anchors = self._anchors_for(settings)
        kernel: SpatialKernel
        if self.function is None:
            units = Units(self.origin, np.array(settings.length_scale), self.centre, self.spread)
            kernel = named_kernel(settings.kernel, 0.5, settings.noise)
        else:
            units = Units(0.0, 1.0, self.centre, self.spread)
            kernel = GivenKernel(
                np.trace(self.function(anchors, anchors)) / len(anchors), settings.noise
            )
            kernel.function = self.function
        machine = Dybm.start(
            self.wishes.model,
            units.points(anchors),
            kernel,
            np.array([settings.rate]) if rates is None else rates,
            lags=settings.lags,
            decays=settings.decays,
            optimizer=self.wishes.optimizer,
        )
        return ScaledDybm(machine, units, self.bound)

    def error_of(self, settings: Settings) -> tuple[float, float]:
        """Return the summed RMSE of the settings' one-step forecasts, and the rate that gave it."""
        is_free = self.wishes.optimizer == "rmsprop" and self.wishes.rate is None
        rates = RMSPROP_RATES if is_free else np.array([settings.rate])
        scaled = self.machine_for(settings, rates)
        machine, total = scaled.machine, np.zeros(len(rates))
        views = self._views_for(settings, scaled)
        for step, ((points, values), view) in enumerate(zip(self.steps, views, strict=True)):
            values = scaled.units.values(values)
            if view is None:
                machine.observe(points, values)
            elif step < UNSCORED_SHARE * len(self.steps):
                machine.learn(view, values)
            else:
                total += _scored_step(machine, view, values)
            machine.clip_memory(self.bound)
        return float(total.min()), float(rates[total.argmin()])

    def _anchors_for(self, settings: Settings) -> Array:
        """Return the anchors in the user's coordinates. They are spread as the kernel sees them."""
        if isinstance(self.wishes.anchors, np.ndarray):
            return self.wishes.anchors
        stretch = np.divide(settings.length_scale, self.extents)
        stretch = (stretch / stretch.min()).round(6)
        key = (settings.anchors, *stretch)
        if key not in self._anchors:
            places = (self.places - self.origin) / (self.extents * stretch)
            self._anchors[key] = self.places[spread_out(places, settings.anchors, self.wishes.seed)]
        return self._anchors[key]

    def _views_for(self, settings: Settings, scaled: ScaledDybm) -> Iterator[View | None]:
        """Return each step's view. They are kept while only the rate or the memory changes."""
        key = (settings.kernel, settings.length_scale, settings.anchors, settings.noise)
        if settings.anchors * sum(len(values) for _, values in self.steps) > MOST_KEPT_CELLS:
            return _views(scaled, self.steps)
        if key not in self._views:
            self._views = {key: list(_views(scaled, self.steps))}
        return iter(self._views[key])


def _views(scaled: ScaledDybm, steps: Sequence[Step]) -> Iterator[View | None]:
    """Yield each step's view, or None for a step with no readings."""
    machine, last, view = scaled.machine, np.zeros(0), None
    for points, _ in steps:
        if len(points) and not np.array_equal(points, last):
            own = scaled.units.points(points)
            last, view = points, view_from(machine.anchors, machine.kernel, own, exact=True)
        yield view if len(points) else None


def _scored_step(machine: Dybm, view: View, values: Array) -> Array:
    """Learn from a step, and return each instance's RMSE on it.

    Readings on anchors say nothing of the field between them. So half of the score is the error
    that there would be if each such anchor's forecast had to come from the other anchors.
    """
    if view.coincident is None or len(machine.anchors) == 1:
        return _rmse(machine.learn(view, values), values)
    output, precision = machine.output(machine.memory), machine.anchor_precision
    coefficients = output if machine.functional else output @ precision
    left_out = coefficients @ machine.anchor_covariance - coefficients / precision.diagonal()
    forecast = machine.learn(view, values)
    elsewhere = np.where(view.coincident.any(axis=0), left_out @ view.coincident, forecast)
    return np.sqrt(_rmse(forecast, values) * _rmse(elsewhere, values))


def _rmse(forecast: Array, values: Array) -> Array:
    errors = forecast - values
    return np.sqrt(np.vecdot(errors, errors) / len(values))


def _extents(places: Array, wishes: Wishes) -> Array:
    """Return the places' standard deviation along each axis, with a stand-in where it is zero."""
    extents = np.where(np.ptp(places, axis=0) > 0, places.std(axis=0), 0)
    if wishes.sphere:
        extents = np.full(len(extents), np.sqrt(np.sum(extents**2) / 2))
    return np.where(extents > 0, extents, extents.max() or 1.0)


def _tame_range(values: Array) -> tuple[float, float]:
    """Return the range outside which a reading is wild. Mostly constant readings have none."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    margin = WILD * (high - low) or np.inf
    return low - margin, high + margin


def _centre_and_spread(values: Array) -> tuple[float, float]:
    """Return the mean and the standard deviation, with a stand-in if the values are all alike."""
    if not np.ptp(values):
        return float(values[0]), float(abs(values[0])) or 1.0
    return float(values.mean()), float(values.std())


def thinned(step: Step, most: int, rng: np.random.Generator) -> Step:
    """Return a step with a random sample of its readings, if it has more than `most`."""
    points, values = step
    if len(values) <= most:
        return step
    kept = rng.choice(len(values), most, replace=False)
    return points[kept], values[kept]
