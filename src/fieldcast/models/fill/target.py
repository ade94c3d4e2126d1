"""Which cells of a record a fill is to estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldcast.data.arrays import Mask
from fieldcast.data.gaps import gap_durations, gap_lengths, within_span
from fieldcast.data.timegrid import Step
from fieldcast.models.fill.campaigns import between_campaigns
from fieldcast.screening.screen import ScreenedRecord


@dataclass(frozen=True)
class Gaps:
    """What to fill: the gaps of a record, less those that the user wants left empty."""

    record: ScreenedRecord
    max_gap: int | str | None = None
    within_span: bool = False
    only: Sequence[str] | None = None
    """The variables to fill, if not all. The others may still help them."""

    @property
    def names(self) -> Sequence[str]:
        return list(self.record.variables) if self.only is None else self.only

    def too_long(self, name: str) -> Mask:
        """Mark the cells of gaps that are longer than `max_gap`, or that lie between campaigns."""
        record, steps = self.record, self.record.whole_steps
        observed = record.steps_with(np.isfinite(record.values[name]))
        if self.max_gap is None:
            too_long = np.zeros(observed.shape, bool)
        elif record.is_regular or str(self.max_gap).strip().isdecimal():
            too_long = gap_lengths(~observed) > steps.step.steps_in(self.max_gap)
        else:
            seconds = np.asarray((record.times - record.times[0]).total_seconds())
            too_long = gap_durations(observed, seconds) > Step.parse("1s").steps_in(self.max_gap)
        return record.cells_of(too_long) | self._between_campaigns

    @cached_property
    def _between_campaigns(self) -> Mask:
        return between_campaigns(self.record.grid)

    def listed(self, name: str) -> Mask:
        """Mark the cells that the result has a row for."""
        record, observed = self.record, np.isfinite(self.record.as_read.values[name])
        if not self.within_span:
            return np.ones(observed.shape, bool)
        return record.cells_of(record.steps_with(within_span(observed)))

    def wanted(self, name: str) -> Mask:
        return np.isnan(self.record.values[name]) & self.listed(name) & ~self.too_long(name)
