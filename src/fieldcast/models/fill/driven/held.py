"""What a kept fill model holds of the drivers that are none of its own variables."""

from dataclasses import dataclass, field, replace

from fieldcast.data.record import Grid, Record
from fieldcast.data.variables import Conventions
from fieldcast.models.fill.history import overlay
from fieldcast.screening.screen import ScreenedRecord


@dataclass(frozen=True)
class HeldDrivers:
    """A record's `named_drivers`, and its `driver_record` as it was read."""

    names: tuple[str, ...] = ()
    grid: Grid | None = None
    units: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """The kinds that the user or the format gave."""

    def holding(self, record: Record) -> "HeldDrivers":
        """Return these drivers, with those of a later record laid over them."""
        names = tuple(dict.fromkeys(self.names + record.named_drivers))
        if not (later := record.driver_record):
            return replace(self, names=names)
        grid = later.as_read.grid if isinstance(later, ScreenedRecord) else later.grid
        if self.grid:
            # A day's update may hold a single reading of a daily driver, which shows no step.
            grid = replace(grid, step=self.grid.step, is_regular=self.grid.is_regular)
            grid = overlay(self.grid, grid).grid
        units, kinds = later.conventions.units | self.units, later.given_kinds | self.kinds
        return HeldDrivers(names, grid, units, kinds)

    def given_to(self, record: Record) -> Record:
        """Return the record with these drivers in place of its own."""
        drivers = None
        if self.grid:
            conventions = Conventions(self.units, "start")
            drivers = Record.of(self.grid, conventions, rejection=record.rejection)
            drivers = drivers.with_kinds(self.kinds)
        return replace(record, named_drivers=self.names, driver_record=drivers)
