"""The hours at which a station's readings have lately always been zero, as sunshine's at night."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.regularities import NEARBY_DAYS, quiet_ceiling
from fieldcast.data.timegrid import DAY, Step
from fieldcast.models.forecast.stations import with_rows
from fieldcast.online.engine import Span

MOST_SLOTS = 48
FEWEST_SLOTS = 4
DAWN_HOURS_A_DAY = 0.05
"""Dawn and dusk move by up to this much, so a night's edges are not trusted for long."""
DAWN_LEEWAY_DAYS = 4
"""The last clear dawn may have been so many days before the forecast."""


@dataclass
class QuietHours:
    """The last days' highest readings in each slot of the day. Days count from step 0."""

    highest: Array = field(default_factory=lambda: np.zeros(0))
    """Stations by days by slots. The last day is the present one."""
    day: int = 0
    ceilings: Array | None = None
    """Stations by slots, infinite outside the quiet hours; or None if there are none."""

    def add(self, first_step: int, step_hours: float, span: Span) -> None:
        """Take some steps' readings of named stations."""
        slots, batch = _slots_in_day(step_hours), span.readings
        if slots < FEWEST_SLOTS or not len(batch.values):
            return
        days, slot = np.divmod(_slot_of(first_step + span.steps, step_hours), slots)
        if not len(self.highest):
            self.highest, self.day = np.zeros((0, NEARBY_DAYS + 1, slots)), int(days[0])
        self.highest = with_rows(self.highest, int(batch.stations.max()) + 1)

        def keep(chosen: Mask) -> None:
            places = batch.stations[chosen], days[chosen] - self.day + NEARBY_DAYS, slot[chosen]
            cells = np.ravel_multi_index(places, self.highest.shape)
            np.fmax.at(self.highest.reshape(-1), cells, batch.values[chosen])

        if passed := min(int(days[-1]) - self.day, NEARBY_DAYS + 1):
            self.highest, self.day = np.roll(self.highest, -passed, axis=1), int(days[-1])
            self.highest[:, -passed:] = np.nan
            keep((days < self.day) & (days >= self.day - NEARBY_DAYS))
            found = quiet_ceiling(self.highest.reshape(len(self.highest), -1), Step(DAY / slots))
            self.ceilings = None if found is None else found[:, -slots:].copy()
        keep(days == self.day)

    def ahead(self, steps: Indices, step_hours: float) -> Array | None:
        """Return the most that each station can read at these steps, if there is any limit."""
        if self.ceilings is None:
            return None
        slots = self.ceilings.shape[1]
        days, slot = np.divmod(_slot_of(steps, step_hours), slots)
        shifts = (
            ((days - self.day + DAWN_LEEWAY_DAYS) * DAWN_HOURS_A_DAY * slots / 24)
            .round()
            .clip(0, slots)
        )
        result = np.empty((len(self.ceilings), len(steps)))
        for shift in np.unique(shifts):
            widest = ndimage.maximum_filter1d(self.ceilings, 2 * int(shift) + 1, mode="wrap")
            result[:, shifts == shift] = widest[:, slot[shifts == shift]]
        return result


def _slots_in_day(step_hours: float) -> int:
    """A slot is a step, or half an hour if that is longer. Odd steps have none."""
    steps = 24 / step_hours
    return (
        MOST_SLOTS if steps > MOST_SLOTS else round(steps) * bool(abs(steps - round(steps)) < 1e-6)
    )


def _slot_of(steps: Indices, step_hours: float) -> Indices:
    """Count the slots from step 0."""
    return np.floor(steps * step_hours * _slots_in_day(step_hours) / 24 + 1e-6).astype(int)
