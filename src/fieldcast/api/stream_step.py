"""One complete step of a stream: its readings are checked, and the model learns from them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from fieldcast.data.arrays import Mask
from fieldcast.data.errors import InputError
from fieldcast.data.record import Record, Rows
from fieldcast.data.rejection import FLAGS, Rejection, flagged_as
from fieldcast.data.variables import setting_for
from fieldcast.data.wording import counted
from fieldcast.io.live.readings import Reading, Report
from fieldcast.io.live.steps import Gathered
from fieldcast.models.forecast.checks import MOST_NAMES
from fieldcast.models.forecast.model import Flag, ForecastModel
from fieldcast.models.forecast.monitor import FEWEST_STEPS_FOR_CODES
from fieldcast.models.forecast.variable import BORNE_OUT, SET_ASIDE
from fieldcast.screening.exclusions import excluded_cells
from fieldcast.screening.rows import flag_rows
from fieldcast.screening.screen import IS_DIRECTION, is_forecastable

FATES = {
    SET_ASIDE: "far outside its interval; it only widens the forecast, until another confirms it",
    BORNE_OUT: "far outside its interval; used, as other readings bear it out",
}
FAILURES = {"code": "a code", "impossible": "an impossible value", "frozen": "the sensor is frozen"}


def unseen_part(model: ForecastModel, gathered: Gathered) -> Gathered | None:
    """Return what is news in a step. An earlier step may still be so for some variables."""
    if model.step is None or gathered.step > model.step:
        return gathered
    names = {reading.variable for reading in gathered.readings}
    behind = {
        name
        for name in names
        if _is_forecast(model, name) and gathered.step > model.last_step_of(name)
    }
    return gathered.only(lambda reading: reading.variable in behind) if behind else None


def learn_step(
    model: ForecastModel,
    gathered: Gathered,
    rejection: Rejection,
    left_out: set[str],
    report: Report,
) -> Rows:
    """Teach the model one step, and return the rows that it was given.

    `left_out` collects the variables that cannot be forecast, so that each is reported once.
    """
    if model.step is None and not gathered.readings:
        report(f"line {gathered.line}: the first step has no readings. Check `variables`.")
    if model.step is None and not model.clock.is_binned:
        _refuse_mixed_stations(gathered)
    variables = {reading.variable for reading in gathered.readings}
    for name in sorted(variables - left_out):
        if not _is_forecast(model, name):
            left_out.add(name)
            report(f"{name}: left out, as {IS_DIRECTION}.")
    usable = gathered.only(lambda reading: reading.variable not in left_out)
    if model.clock.is_binned:
        readings = _averaged(usable.readings, usable.moments)
        readings = list(_admitted(model, readings, report))
    else:
        readings = list(_admitted(model, usable.readings, report))
        readings = _averaged(readings, [gathered.step] * len(readings))

    values = {name: np.full(len(readings), np.nan) for name in sorted(variables - left_out)}
    for at, reading in enumerate(readings):
        values[reading.variable][at] = reading.value
    stations = np.array([reading.station for reading in readings], object)
    positions = np.array([reading.position for reading in readings]).reshape(-1, 2)
    rows = Rows(model.clock, np.full(len(readings), gathered.step), stations, positions, values)
    rejected, flags = _rejected(model, rows, rejection)
    monitors = rejection.reject != "none"
    for flag in flags + model.observe(gathered.step, rows, True, monitors, rejected):
        each = readings[flag.row]
        report(
            f"line {each.line}: flagged {each.variable} = {flag.value:g} at "
            f"{each.station or each.position}, {gathered.time}: {_fate(flag)}."
        )
    return rows


def _rejected(model: ForecastModel, rows: Rows, rejection: Rejection) -> tuple[Mask, list[Flag]]:
    """Mark the rows that are excluded, and those whose faults a gathered step's mean would hide."""
    rejected, flags = np.zeros(len(rows), bool), []
    for name, column in rows.values.items():
        if rejection.exclusions:
            rejected |= excluded_cells(Record.of(rows, rejection=rejection), name)
        if model.clock.is_binned and rejection.reject != "none":
            found = flag_rows(rows.stations, column, model.described(name), may_be_stuck=False)
            has_enough = np.isfinite(column).sum() >= FEWEST_STEPS_FOR_CODES
            failed = flagged_as(found, "impossible", *["code"] * bool(has_enough)) & ~rejected
            rejected |= failed
            flags += [
                Flag(name, row, column[row], FLAGS[found[row]])
                for row in np.flatnonzero(failed).tolist()
            ]
    return rejected, flags


def _is_forecast(model: ForecastModel, name: str) -> bool:
    given = setting_for(name, model.kinds)
    return given != "direction" if given else is_forecastable(name)


def _fate(flag: Flag) -> str:
    if flag.kind in FATES:
        return FATES[flag.kind]
    earlier = f", with {counted(flag.earlier, 'earlier reading')}" if flag.earlier else ""
    return f"{FAILURES[flag.kind]}; rejected{earlier}, as any repeats will be"


def _refuse_mixed_stations(gathered: Gathered) -> None:
    """Stop at many values for each station in the very first step, which mean a misread table."""
    named = {(r.station, r.variable, r.value) for r in gathered.readings if r.station}
    cells = {(station, variable) for station, variable, _ in named}
    if len(named) >= 2 * len(cells) > 0:
        raise InputError(
            f"{gathered.time} has several values for each station. If a column tells the "
            "stations apart, name it 'station'."
        )


def _admitted(model: ForecastModel, readings: list[Reading], report: Report) -> Iterator[Reading]:
    new: set[str] = set()
    firsts: dict[tuple[str, str], Reading] = {}
    for reading in readings:
        if reading.station not in model.numbers and reading.station not in new:
            if len(model.names) + len(new) >= MOST_NAMES:
                report(f"line {reading.line}: over {MOST_NAMES:,} stations; left out.")
                continue
            new.add(reading.station)
        first = firsts.setdefault((reading.station, reading.variable), reading)
        if reading.station and first.value != reading.value and not model.clock.is_binned:
            report(
                f"line {reading.line}: line {first.line} has another {reading.variable} for "
                f"{reading.station} at this time; their mean is used. If the clocks went back, "
                "give `timezone`."
            )
        yield reading


def _averaged(readings: list[Reading], moments: Sequence[Hashable]) -> list[Reading]:
    """Return one reading of each sensor and moment: its different values' mean, as in a file."""
    alike: dict[Hashable, list[Reading]] = defaultdict(list)
    for each, moment in zip(readings, moments, strict=True):
        # Sensors with no name may share a place, so only their equal values are repeats.
        alike[each.station or each.value, each.position, each.variable, moment].append(each)
    return [
        replace(own[0], value=fmean({each.value for each in own})) if len(own) > 1 else own[0]
        for own in alike.values()
    ]
