"""A DyBM that chooses its own settings as the steps come in."""

from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.online.paper.kernel import GivenKernel, KernelFunction
from fieldcast.online.paper.scaled import ScaledDybm
from fieldcast.online.paper.settings import Settings, Wishes
from fieldcast.online.paper.trials import Step, thinned
from fieldcast.online.paper.tuning import choose
from fieldcast.online.paper.uncertainty import Uncertainty

MOST_KEPT = 2000
"""The warm-up keeps no more than this many readings of a step."""
LONGEST_LEAP = 2.0
"""A reading is cut at this many times the bound, so one wild value cannot ruin the weights."""
REMOTENESS_FACTOR, REMOTENESS_MARGIN = 1.5, 0.05
"""The network has changed if its remoteness grows by this factor, and then by this much more."""
POINTS_IN_CHUNK = 10_000


@dataclass
class Running:
    """A machine with the settings that were chosen for it, and the record of its errors."""

    settings: Settings
    scaled: ScaledDybm
    uncertainty: Uncertainty
    cuts_leaps: bool

    def observe(self, points: Array, values: Array) -> None:
        """Learn from one step's readings."""
        machine, units = self.scaled.machine, self.scaled.units
        if self.cuts_leaps:
            reach = LONGEST_LEAP * max(self.scaled.bound, 1) * units.spread
            values = values.clip(units.centre - reach, units.centre + reach)
        expected = machine.pattern_of(machine.output(machine.memory))[0]
        forecast = self.scaled.observe(points, values)
        self.uncertainty.learn(
            machine, expected, units.points(points), units.values(values), units.values(forecast)
        )

    def recent_error(self) -> float:
        """Return the RMSE of the recent one-step forecasts, in the user's unit."""
        return self.scaled.units.spread * self.uncertainty.mean_squared_error**0.5

    def means(self, points: Array, steps: int) -> Array:
        """Return the forecast of the next steps, as steps by points."""
        outputs = self.scaled.outputs_ahead(steps)
        return np.hstack([self.scaled.forecast(outputs, chunk) for chunk in _chunks(points)])

    def variances(self, points: Array, steps: int) -> Array:
        """Return the variance of a reading about each of those means."""
        machine, units = self.scaled.machine, self.scaled.units
        parts = [
            self.uncertainty.variances(machine, units.points(chunk), steps, self.scaled.bound)
            for chunk in _chunks(points)
        ]
        return units.spread**2 * np.hstack(parts)


@dataclass
class Learner:
    """The state of a `FunctionalDyBM`.

    At steps 1, 2, 4 and so on, and at the last step of the warm-up, it chooses its settings afresh
    and runs the steps so far again. After that it keeps no readings, unless they move away from
    the anchors. Then it records as many steps again, and takes a new machine if that does better.
    """

    wishes: Wishes
    dimensions: int = 0
    """It is 0 until the first reading."""
    record: list[Step] = field(default_factory=list)
    """The steps that settings are to be chosen from. The first of them has a reading."""
    steps: int = 0
    is_warm: bool = False
    usual_remoteness: float = 0.0
    """How remote the readings were from the anchors when the settings were last reviewed."""
    running: Running | None = None
    """It is not made until it is needed, which spares a whole record's fit the earlier choices."""
    function: KernelFunction | None = field(default=None, init=False)

    def use_kernel(self, function: KernelFunction) -> None:
        """Set the user's own kernel function, which a file cannot hold."""
        self.function = function
        if self.running and isinstance(self.running.scaled.machine.kernel, GivenKernel):
            self.running.scaled.machine.kernel.function = function

    def observe(self, points: Array, values: Array) -> None:
        """Take one step's readings, of which there may be none."""
        self.steps += 1
        if len(values):
            self.dimensions = points.shape[1]
        if not self.dimensions:
            return
        if len(values) > MOST_KEPT:
            self.current()  # a later rerun would see only the readings that are kept
        if self.running:
            self.running.observe(points, values)
        if not self.is_warm:
            self._warm_up((points, values))
        elif self.running and (self.record or (len(values) and self._has_moved(self.running))):
            self._review((points, values), self.running)

    def current(self) -> Running | None:
        """Return the machine as of the last step, or None if there has been no reading."""
        if self.running is None and self.record:
            self.running = self._rerun()
        return self.running

    def _warm_up(self, step: Step) -> None:
        self._keep(step)
        if len(step[1]) and self._is_flat():
            del self.record[:-1]  # a field that has never varied says nothing about the settings
        elif len(self.record) >= self.wishes.warm_up:
            self._settle_on(self._rerun())
            return
        if len(self.record) == self._chosen_at():
            self.running = None

    def _has_moved(self, running: Running) -> bool:
        limit = REMOTENESS_FACTOR * self.usual_remoteness + REMOTENESS_MARGIN
        is_free = not isinstance(self.wishes.anchors, np.ndarray)
        return is_free and running.uncertainty.remoteness > limit

    def _review(self, step: Step, running: Running) -> None:
        self._keep(step)
        if len(self.record) >= self.wishes.warm_up:
            rivals = [running] if self._is_flat() else [running, self._rerun()]
            self._settle_on(min(rivals, key=Running.recent_error))

    def _keep(self, step: Step) -> None:
        self.record.append(thinned(step, MOST_KEPT, np.random.default_rng(self.steps)))

    def _is_flat(self) -> bool:
        first = self.record[0][1][0]
        return all((values == first).all() for _, values in self.record)

    def _rerun(self) -> Running:
        """Choose settings, and run a new machine over the record."""
        settings, scaled = choose(self.wishes, self.record[: self._chosen_at()], self.function)
        uncertainty = Uncertainty.start(len(scaled.machine.anchors))
        running = Running(settings, scaled, uncertainty, self.wishes.standardize)
        for step in self.record:
            running.observe(*step)
        return running

    def _settle_on(self, running: Running) -> None:
        self.running, self.usual_remoteness = running, running.uncertainty.remoteness
        self.record, self.is_warm = [], True

    def _chosen_at(self) -> int:
        """Return how many steps the present settings are chosen from."""
        steps = len(self.record)
        return steps if steps >= self.wishes.warm_up else 1 << steps.bit_length() - 1


def _chunks(points: Array) -> list[Array]:
    return np.array_split(points, len(points) // POINTS_IN_CHUNK + 1)
