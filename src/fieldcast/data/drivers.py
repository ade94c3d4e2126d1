"""What may drive a variable, laid out on that variable's own stations and steps.

A driver is another variable of the record, one that was read only to help, or a calendar of public
holidays. It may have been read at other stations, and at a longer or a shorter step.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.holidays import holiday_shares, is_calendar
from fieldcast.data.places import distances_km
from fieldcast.data.record import Grid, Record
from fieldcast.data.variables import Bounds, Variable, is_wanted

COVERED_SHARE = 0.75
"""A step has a driver's value only if readings cover this share of it."""
LENDING_SHARE = 0.5
"""A station lends a driver to others only with this share of the best station's readings."""
OWN_SHARE = 0.1
"""With less than this share of them, a station borrows the driver as if it had none."""


@dataclass(frozen=True)
class Driver:
    """One driver of a variable."""

    variable: Variable
    values: Array
    """The record's stations by its steps, with NaN where it is unknown. It may be read-only."""
    is_named: bool
    """Whether the option `driver` names it."""
    is_known_ahead: bool
    """Whether it is named, or runs on past the last reading of the variable that it drives."""
    period: float = 1.0
    """How many steps one reading covers. A daily total is not known until its last hour is over."""

    @property
    def name(self) -> str:
        return self.variable.name


def drivers_of(
    record: Record,
    name: str,
    ahead: int = 0,
    only: Collection[str] | None = None,
    readings: Callable[[Record, str], Array] = lambda source, name: source.values[name],
) -> Iterator[Driver]:
    """Yield each candidate driver of a variable, or `only` those of some names.

    The arrays have the steps of `record.grid` and `ahead` more. The record should have been
    screened, so that amounts are known for what they are and rejected readings are gaps. `readings`
    gives those of a variable that are to be used.
    """
    edges = _edges(record, ahead)
    read_steps = np.flatnonzero(np.isfinite(record.values[name]).any(axis=0))
    last_start = edges[read_steps[-1] if len(read_steps) else 0]
    for source in filter(None, (record, record.driver_record)):
        for variable in source.variables.values():
            if variable.name == name:
                continue
            is_named = any(is_wanted(variable.name, [each]) for each in record.named_drivers)
            for part, linear in _linear_parts(variable):
                if only is not None and part.name not in only:
                    continue
                own = linear(readings(source, variable.name))
                if len(steps := np.flatnonzero(np.isfinite(own).any(axis=0))):
                    runs_on = bool(_edges(source)[steps[-1]] >= edges[edges > last_start][0])
                    values, period = _on_steps(own, part, source, edges, source is record)
                    values = _at_stations(values, source.grid, record.grid)
                    yield Driver(part, values, is_named, is_named or runs_on, period)
    for calendar in filter(is_calendar, record.named_drivers):
        if only is None or calendar in only:
            times = pd.DatetimeIndex(edges.astype("datetime64[us]"))
            zone = record.times.tz
            local = times.tz_localize("UTC").tz_convert(zone).tz_localize(None) if zone else times
            shares = holiday_shares(calendar, local)
            values = np.broadcast_to(shares, (len(record.stations), len(shares)))
            yield Driver(Variable(calendar, bounds=Bounds(0, 1)), values, True, True)


def is_part_of(driver: str, name: str) -> bool:
    """Say whether a driver is the variable that a name picks, or a component of that direction."""
    return is_wanted(driver.removesuffix(" (east)").removesuffix(" (north)"), [name])


def _linear_parts(variable: Variable) -> Iterator[tuple[Variable, Callable[[Array], Array]]]:
    """Yield a variable as it is or, as angles cannot be averaged, a direction's two components."""
    if variable.is_direction:
        yield Variable(f"{variable.name} (east)"), lambda angles: np.sin(np.radians(angles))
        yield Variable(f"{variable.name} (north)"), lambda angles: np.cos(np.radians(angles))
    else:
        yield variable, np.asarray


def _edges(record: Record, ahead: int = 0) -> Array:
    """Return when each step starts and the last one ends, in microseconds from 1970."""
    grid = record.grid
    before, *after = _microseconds(
        grid.clock.times(np.r_[-1, len(grid.times) + np.arange(ahead + 1)])
    )
    times = _microseconds(grid.times)
    if not grid.is_regular:
        after = list(times[-1] + (times[0] - before) * np.arange(1, ahead + 2))
    # A reading at an irregular time is driven by what came before it.
    if record.stamps == "end" or not grid.is_regular:
        return np.r_[before, times, after[:-1]]
    return np.r_[times, after]


def _microseconds(times: pd.DatetimeIndex) -> Array:
    return times.as_unit("us").astype(np.int64).to_numpy()


def _on_steps(
    readings: Array, variable: Variable, source: Record, edges: Array, is_same_grid: bool
) -> tuple[Array, float]:
    """Return a source's readings in the steps between `edges`, and how many steps each covers."""
    own_edges = _edges(source)
    spacing = _spacing(readings) if source.is_regular else 1
    if is_same_grid and spacing == 1:
        ahead = len(edges) - len(own_edges)
        return np.pad(readings.astype(float), ((0, 0), (0, ahead)), constant_values=np.nan), 1.0
    # A slow variable's first or last reading covers steps beyond the grid.
    beyond = np.arange(1, spacing + 1) * np.median(np.diff(own_edges))
    own_edges = np.r_[own_edges[0] - beyond[::-1], own_edges, own_edges[-1] + beyond]
    values = np.full((len(readings), len(edges) - 1), np.nan)
    for row in np.flatnonzero(np.isfinite(readings).any(axis=1)):
        read = np.flatnonzero(np.isfinite(readings[row]))
        between = np.diff(read)
        # Months differ in length, and so do days where the clocks change.
        between = np.where(between < 1.5 * spacing, between, spacing)
        if source.stamps == "end":
            starts, stops = read + 1 - np.r_[spacing, between], read + 1
        else:
            starts, stops = read, read + np.r_[between, spacing]
        spans = own_edges[np.array([starts, stops]) + spacing]
        values[row] = _shared_out(readings[row, read], spans, edges, variable.kind == "amount")
    period = spacing * np.median(np.diff(own_edges)) / np.median(np.diff(edges))
    return values, max(float(period), 1.0)


def _spacing(readings: Array) -> int:
    """Return the steps from one reading to the next. Gaps only lengthen them, so take a low one."""
    rows, steps = np.nonzero(np.isfinite(readings))
    between = np.diff(steps)[np.diff(rows) == 0]
    return int(np.quantile(between, 0.1, method="lower")) if len(between) else 1


def _shared_out(readings: Array, spans: Array, edges: Array, is_amount: bool) -> Array:
    """Return each step's total or mean, from readings that hold between their `spans`' two ends."""
    knots, lengths = (spans - edges[0]).T.ravel(), spans[1] - spans[0]

    def in_each_step(totals: Array) -> Array:
        running = np.repeat(np.r_[0, np.cumsum(totals, dtype=float)], 2)[1:-1]
        return np.diff(np.interp(edges - edges[0], knots, running))

    covered, steps = in_each_step(lengths), np.diff(edges)
    covered = np.where((covered >= COVERED_SHARE * steps) & (steps > 0), covered, np.nan)
    if is_amount:
        return in_each_step(readings) * steps / covered
    return in_each_step(readings * lengths) / covered


def _at_stations(values: Array, source: Grid, grid: Grid) -> Array:
    """Give each station its own series, or the nearest lender's or, unplaced, the lenders' mean."""
    counts, rows = np.isfinite(values).sum(axis=1), source.rows_of(grid.stations)
    borrows = (rows < 0) | (counts[rows] < OWN_SHARE * counts.max())
    own = values[rows]
    if borrows.any():
        lenders = np.flatnonzero(counts >= LENDING_SHARE * counts.max())
        distances = distances_km(grid.positions[borrows], source.positions[lenders])
        mean = pd.DataFrame(values[lenders]).mean().to_numpy()
        nearest = values[lenders[np.nan_to_num(distances, nan=np.inf).argmin(axis=1)]]
        own[borrows] = np.where(np.isnan(distances).all(axis=1, keepdims=True), mean, nearest)
    return own
