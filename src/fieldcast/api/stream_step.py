"""One complete step of a stream: its readings are checked, and the model learns from them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from fieldcast.data.errors import InputError
from fieldcast.data.record import Rows
from fieldcast.io.live.readings import Reading, Report
from fieldcast.io.live.steps import Gathered
from fieldcast.models.forecast.checks import MOST_NAMES
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.screening.screen import IS_DIRECTION, is_forecastable


def learn_step(
    model: ForecastModel, gathered: Gathered, left_out: set[str], report: Report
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
        if not is_forecastable(name):
            left_out.add(name)
            report(f"{name}: left out, as {IS_DIRECTION}.")
    usable = [reading for reading in gathered.readings if reading.variable not in left_out]
    readings = list(_admitted(model, usable, report))
    if not model.clock.is_binned:
        readings = _averaged(readings)

    values = {name: np.full(len(readings), np.nan) for name in sorted(variables - left_out)}
    for at, reading in enumerate(readings):
        values[reading.variable][at] = reading.value
    stations = np.array([reading.station for reading in readings], object)
    positions = np.array([reading.position for reading in readings]).reshape(-1, 2)
    rows = Rows(model.clock, np.full(len(readings), gathered.step), stations, positions, values)
    flags = model.observe(gathered.step, rows, judge=True)
    for far, aside in flags.values():
        for each, is_aside in zip((readings[at] for at in far), aside, strict=True):
            fate = "not used" if is_aside else "used, as other readings bear it out"
            report(
                f"line {each.line}: flagged {each.variable} = {each.value:g} at "
                f"{each.station or each.position}, {gathered.time}: far outside its interval; "
                f"{fate}."
            )
    return rows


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


def _averaged(readings: list[Reading]) -> list[Reading]:
    """A station's different values give their mean, in the variable's own unit, as in a file."""
    values = defaultdict(set)
    for each in readings:
        values[each.station, each.position, each.variable].add(each.value)
    return [
        replace(each, value=fmean(own))
        if each.station and len(own := values[each.station, each.position, each.variable]) > 1
        else each
        for each in readings
    ]
