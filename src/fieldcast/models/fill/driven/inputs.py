"""The drivers of a fill, made whole, and the calendar that goes with them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.drivers import Driver, drivers_of
from fieldcast.data.gaps import interpolate
from fieldcast.data.record import Record
from fieldcast.data.timegrid import DAY
from fieldcast.screening.screen import ScreenedRecord

SHORTEST_YEAR = 330 * DAY
"""In a shorter record, the season cannot be told from a trend."""
LEAST_IN_QUARTER = 0.05
FEWEST_COMPLETE_STEPS = 50


def trusted_drivers(
    record: ScreenedRecord, name: str, only: Collection[str] | None = None
) -> Iterator[Driver]:
    """Yield a variable's drivers without their flagged readings, but with a downpour's spikes."""

    def readings(source: Record, driver: str) -> Array:
        assert isinstance(source, ScreenedRecord)
        is_amount = source.variables[driver].kind == "amount"
        return source.values[driver] if is_amount else source.trusted(driver)

    return drivers_of(record, name, only=only, readings=readings)


def at_rows(driver: Driver, rows: Array) -> Driver:
    return replace(driver, values=driver.values[rows])


def cycles_in(times: pd.DatetimeIndex) -> tuple[str, ...]:
    """Return the cycles in each quarter of which some of these times of readings lie.

    Of any other, a response would have to guess the part that it has never seen.
    """
    cycles = []
    for cycle, turns in _turns(times).items():
        quarters = np.histogram(turns, 4, (0, 1))[0]
        if quarters.min() >= LEAST_IN_QUARTER * len(times):
            cycles.append(cycle)
    is_long = times[-1] - times[0] >= SHORTEST_YEAR
    return tuple(cycle for cycle in cycles if cycle != "year" or is_long)


def calendar(times: pd.DatetimeIndex, cycles: Collection[str]) -> Array:
    """Return the sine and the cosine of each time's place in each cycle, as series by steps."""
    turns = _turns(times)
    waves = [wave(2 * np.pi * turns[cycle]) for cycle in cycles for wave in (np.sin, np.cos)]
    return np.array(waves, np.float32).reshape(len(waves), len(times))


def _turns(times: pd.DatetimeIndex) -> dict[str, Array]:
    local = times.tz_localize(None)
    day, year = (local - local.normalize()) / DAY, local.day_of_year / 366
    return {"day": np.asarray(day), "year": np.asarray(year)}


def completed(drivers: Array, are_amounts: Collection[bool], waves: Array) -> Array:
    """Fill the gaps of one station's standardised drivers, which are series by steps.

    A gap is regressed on the calendar's `waves` and on the drivers that were read in it. A level
    also keeps to its readings on either side, whereas one shower says little of the next.
    """
    known, whole = np.isfinite(drivers), np.nan_to_num(interpolate(drivers))
    is_complete = known.all(axis=0)
    if is_complete.sum() < FEWEST_COMPLETE_STEPS:
        return whole
    patterns = 2 ** np.arange(len(drivers)) @ known
    for pattern in np.unique(patterns[~is_complete]):
        steps = np.flatnonzero(patterns == pattern)
        is_read = known[:, steps[0]]
        design = np.vstack([np.ones(len(patterns)), waves, drivers[is_read]])
        slopes = np.linalg.lstsq(design.T[is_complete], drivers.T[is_complete])[0]
        estimates = slopes.T @ design
        carried = interpolate(drivers - estimates) * ~np.array(are_amounts)[:, None]
        whole[np.ix_(~is_read, steps)] = (estimates + carried)[np.ix_(~is_read, steps)]
    limits = (extreme(drivers, axis=1, keepdims=True) for extreme in (np.nanmin, np.nanmax))
    return whole.clip(*limits)
