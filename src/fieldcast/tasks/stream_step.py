"""One complete step of a stream: its readings in, and the next forecasts out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np

from fieldcast.data.errors import InputError
from fieldcast.data.observations import Rows
from fieldcast.data.places import Places
from fieldcast.data.quantities import kind_of
from fieldcast.data.question import Question
from fieldcast.data.sphere import unit_vectors
from fieldcast.io.live.output import Row
from fieldcast.io.live.readings import Reading, Report
from fieldcast.io.live.steps import Gathered
from fieldcast.io.read.observations import IS_DIRECTION
from fieldcast.models.forecast.model import Network
from fieldcast.tasks.online_run import MOST_NAMES, check_rows, horizon_steps, rounded


def learn_step(network: Network, gathered: Gathered, left_out: set[str], report: Report) -> Rows:
    """Returns what was learned. `left_out` collects the variables that cannot be forecast, so
    that each is reported once."""
    if network.step is None and not gathered.readings:
        report(f"line {gathered.line}: the first step has no readings. Check any --variable.")
    if network.step is None and not network.clock.is_binned:
        _refuse_mixed_stations(gathered)
    variables = {reading.variable for reading in gathered.readings}
    for name in sorted(variables - left_out):
        if kind_of(name) == "direction":
            left_out.add(name)
            report(f"{name}: left out, as {IS_DIRECTION}.")
    usable = [reading for reading in gathered.readings if reading.variable not in left_out]
    readings = list(_admitted(network, usable, report))
    if not network.clock.is_binned:
        readings = _averaged(readings)

    values = {name: np.full(len(readings), np.nan) for name in sorted(variables - left_out)}
    for at, reading in enumerate(readings):
        values[reading.variable][at] = reading.value
    stations = np.array([reading.station for reading in readings], object)
    positions = np.array([reading.position for reading in readings]).reshape(-1, 2)
    rows = Rows(stations, positions, values)
    flags = network.observe(gathered.step, rows, judge=True)
    for far, aside in flags.values():
        for each, is_aside in zip((readings[at] for at in far), aside, strict=True):
            fate = "not used" if is_aside else "used, as other readings bear it out"
            report(
                f"line {each.line}: flagged {each.variable} = {each.value:g} at "
                f"{each.station or each.position}, {gathered.time}: far outside its interval; "
                f"{fate}."
            )
    return rows


def forecast_rows(
    network: Network, horizon: str | None, question: Question, places: Places | None
) -> list[Row]:
    """By time, station and variable. A place that has a station's name yields to the station."""
    steps = horizon_steps(network.clock, horizon) if horizon else network.settings.horizon
    check_rows(steps * (len(network.names) + len(places.names if places else ())))
    leads = np.arange(1, steps + 1)
    origin, *times = map(str, network.clock.times(np.r_[0, leads] + (network.step or 0)))
    by_lead: list[list[Row]] = [[] for _ in times]
    for key, variable in network.variables.items():
        sensors, estimates = network.at_sensors(key, leads, question)
        names = list(sensors.names)
        if places:
            taken = set(names)
            free = [at for at, name in enumerate(places.names) if name not in taken]
            elsewhere = network.at_places(
                key, unit_vectors(places.positions[free]), leads, question
            )
            estimates = np.concatenate([estimates, elsewhere], axis=2)
            names += [places.names[at] for at in free]
        tables = rounded(estimates).transpose(1, 2, 0).tolist()
        for rows, time, table in zip(by_lead, times, tables, strict=True):
            rows += [
                (time, name, variable.name, numbers, origin)
                for name, numbers in zip(names, table, strict=True)
                if numbers[0] == numbers[0]
            ]
    return [row for rows in by_lead for row in sorted(rows, key=lambda row: row[1:3])]


def _refuse_mixed_stations(gathered: Gathered) -> None:
    """Many values for each station in the very first step mean a misread table."""
    named = {(r.station, r.variable, r.value) for r in gathered.readings if r.station}
    cells = {(station, variable) for station, variable, _ in named}
    if len(named) >= 2 * len(cells) > 0:
        raise InputError(
            f"{gathered.time} has several values for each station. If a column tells the "
            "stations apart, name it 'station'."
        )


def _admitted(network: Network, readings: list[Reading], report: Report) -> Iterator[Reading]:
    new: set[str] = set()
    firsts: dict[tuple[str, str], Reading] = {}
    for reading in readings:
        if reading.station not in network.numbers and reading.station not in new:
            if len(network.names) + len(new) >= MOST_NAMES:
                report(f"line {reading.line}: over {MOST_NAMES:,} stations; left out.")
                continue
            new.add(reading.station)
        first = firsts.setdefault((reading.station, reading.variable), reading)
        if reading.station and first.value != reading.value and not network.clock.is_binned:
            report(
                f"line {reading.line}: line {first.line} has another {reading.variable} for "
                f"{reading.station} at this time; their mean is used. If the clocks went back, "
                "give --timezone."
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
