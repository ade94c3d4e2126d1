"""Which drivers a forecaster has, and how a record's values reach them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.record import Rows
from fieldcast.data.variables import Variable, is_wanted
from fieldcast.models.forecast.driver_values import COMPONENTS, DriverValues

MOST_DRIVERS = 6
MOST_UNNAMED_DRIVERS = 3


@dataclass
class Drivers:
    """All the drivers of a network's forecaster, and the variables that each serves."""

    named: list[str] = field(default_factory=list)
    """The names that the user gave. These serve every variable, and are not forecast."""
    unnamed: dict[str, list[str]] = field(default_factory=dict)
    """For a variable's case-folded name, the variables that ran on past its last reading."""
    values: dict[str, DriverValues] = field(default_factory=dict)

    def add(self, driver: Variable) -> None:
        for component in COMPONENTS if driver.is_direction else [""]:
            key = f"{driver.name} ({component})" if component else driver.name
            self.values.setdefault(key, DriverValues(driver.name, component))

    def is_named(self, name: str) -> bool:
        return any(is_wanted(name, [each]) for each in self.named)

    def serving(self, name: str) -> list[str]:
        """Return the keys of a variable's drivers."""
        names = self.named + self.unnamed.get(name.casefold(), [])
        return [key for key, each in self.values.items() if each.name in names]

    def find_unnamed(self, rows: Rows, horizon: int) -> list[str]:
        """Take the variables that run on past another's end as its drivers, and return them."""
        own = {name: column for name, column in rows.values.items() if not self.is_named(name)}
        self.unnamed = running_on(replace(rows, values=own), horizon) if len(own) > 1 else {}
        return sorted({name for names in self.unnamed.values() for name in names})

    def put(self, variable: Variable, rows: Rows, moments: Array) -> None:
        """Keep the rows' readings of a variable, if it is a driver."""
        column = rows.values[variable.name]
        for each in self.values.values():
            if is_wanted(variable.name, [each.name]) and (read := np.isfinite(column)).any():
                each.is_amount = variable.kind == "amount"
                each.put(moments[read], rows.stations[read], rows.positions[read], column[read])


def check_named(names: Sequence[str], model: str) -> None:
    """Refuse drivers that are too many, or that this model cannot take."""
    if names and model != "auto":
        raise InputError(f"`model='{model}'` takes no `driver`. Drop one of the two.")
    if len(names) > MOST_DRIVERS:
        raise InputError(f"A forecast takes up to {MOST_DRIVERS} drivers. Drop some of `driver`.")


def running_on(rows: Rows, horizon: int) -> dict[str, list[str]]:
    """For each variable, list those that are read for at least half the horizon after its end."""
    ends = {name: rows.steps[np.isfinite(own)].max(initial=-1) for name, own in rows.values.items()}
    furthest = sorted(ends, key=lambda name: (-ends[name], name))[:MOST_UNNAMED_DRIVERS]
    return {
        name.casefold(): later
        for name, end in ends.items()
        if end >= 0 and (later := [each for each in furthest if ends[each] >= end + horizon / 2])
    }


def moments_at(clock: Clock, times: pd.DatetimeIndex) -> Array:
    """Return each time's step, plus the share of that step that has passed."""
    steps = clock.steps_at(times)[0]
    shares = (times - clock.times(steps)) / clock.step.duration
    return steps + np.clip(shares.to_numpy(), 0, 0.999999)


def in_whole_steps(rows: Rows, amounts: Collection[str]) -> Rows:
    """Return one row for each step and station, with the `amounts` summed and the rest averaged."""
    table = pd.DataFrame(dict(rows.values)).groupby([rows.steps, rows.stations], sort=False)
    sums, means, firsts = table.sum(min_count=1), table.mean(), table.head(1).index.to_numpy()
    values = {name: (sums if name in amounts else means)[name].to_numpy() for name in rows.values}
    return replace(rows[firsts], values=values)
