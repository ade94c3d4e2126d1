"""A DyBM that takes coordinates and values in the user's own units."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.online.paper.dybm import Dybm

HEADROOM = 1.5
"""A forecast may lie this many times as far from the centre as any reading has."""


@dataclass(frozen=True)
class Units:
    """The change from a user's coordinates and values to those that the machine sees."""

    origin: Array | float
    lengths: Array | float
    """What each axis is divided by."""
    centre: float
    spread: float

    def points(self, given: Array) -> Array:
        """Return the machine's coordinates for a user's."""
        return (given - self.origin) / self.lengths

    def values(self, given: Array) -> Array:
        """Return the machine's values for a user's."""
        return (given - self.centre) / self.spread


@dataclass
class ScaledDybm:
    """One instance of a `Dybm`, whose forecasts stay bounded however far ahead they look."""

    machine: Dybm
    units: Units
    bound: float
    """Patterns and forecasts are cut at this size, in the machine's units."""

    def observe(self, points: Array, values: Array) -> Array:
        """Learn from one step's readings, and return what had been forecast for them."""
        values = self.units.values(values)
        forecast = self.machine.observe(self.units.points(points), values)[0]
        forecast = self._for_user(forecast)
        self.bound = max(self.bound, HEADROOM * float(np.abs(values).max(initial=0)))
        self.machine.clip_memory(self.bound)
        return forecast

    def outputs_ahead(self, steps: int) -> Array:
        """Return the machine's outputs for the next steps, as steps by anchors."""
        return self.machine.outputs_ahead(steps, self.bound)[:, 0]

    def forecast(self, outputs: Array, points: Array) -> Array:
        """Evaluate results of `outputs_ahead` at the points, as steps by points."""
        return self._for_user(self.machine.field(outputs, self.units.points(points)))

    @property
    def anchors(self) -> Array:
        """The anchors, in the user's coordinates."""
        return self.units.origin + self.units.lengths * self.machine.anchors

    def remembered(self, points: Array) -> Array:
        """Return the lags, from the newest, and then each trace as a mean: patterns by points."""
        machine = self.machine
        means = machine.memory[0] * np.r_[np.ones(machine.lags), 1 - machine.decays][:, None]
        return self._for_user(machine.interpolate(means, self.units.points(points)))

    def weight_functions(self, points: Array, sources: Array) -> Array:
        """Return the paper's (7) and (8), as patterns by points by sources."""
        machine, anchors = self.machine, len(self.machine.anchors)
        weights = machine.weights[0, :, :-1].reshape(anchors, -1, anchors).transpose(1, 2, 0)
        bumps = machine.kernel(self.units.points(sources), machine.anchors)
        return machine.field(bumps @ weights, self.units.points(points)).swapaxes(1, 2)

    def _for_user(self, values: Array) -> Array:
        return self.units.centre + self.units.spread * values.clip(-self.bound, self.bound)
