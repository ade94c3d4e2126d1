"""One complete step of a stream: its readings are checked, and the model learns from them."""

from dataclasses import dataclass, field, replace
from itertools import repeat

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.record import STILL_DEGREES, Record, Rows
from fieldcast.data.rejection import FLAGS, Rejection, flagged_as
from fieldcast.data.variables import setting_for
from fieldcast.data.wording import counted
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.readings import Report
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


@dataclass(frozen=True)
class Learned:
    """A step that the model has just taken."""

    step: int
    rows: Rows
    variables: list[str]
    """The variables whose forecasts now start from this step."""
    flags: dict[str, dict[str, str]]
    """What was wrong with a last reading, by variable and then by station."""


@dataclass
class StepLearner:
    """Teaches a model one step after another."""

    model: ForecastModel
    rejection: Rejection
    report: Report
    noun: str = "line"
    """What a message calls the place that a reading came from."""
    may_refuse: bool = True
    """Whether to stop at a first step that looks misread. A service could never get past it."""
    left_out: set[str] = field(default_factory=set)
    """The variables that cannot be forecast, so that each is reported once."""

    def unseen_part(self, step: int, readings: Readings) -> Readings | None:
        """Return what is news in a step. An earlier step may still be so for some variables."""
        if self.model.step is None or step > self.model.step:
            return readings
        behind = [
            name
            for name in pd.unique(readings.variables)
            if name and self._is_forecast(name) and step > self.model.last_step_of(name)
        ]
        return readings[np.isin(readings.variables, behind)] if behind else None

    def learn(self, step: int, readings: Readings, has_repeats: bool = True) -> Learned:
        """Teach the model a step. Without `has_repeats`, a gathered step's readings all count."""
        model = self.model
        readings = self._usable(readings)
        if not model.clock.is_binned:
            readings = self._averaged(readings, np.zeros(len(readings), int))
        elif has_repeats:
            readings = self._averaged(readings, readings.ticks)
        codes, names = pd.factorize(readings.variables, sort=True)
        values = {
            name: np.where(codes == at, readings.values, np.nan) for at, name in enumerate(names)
        }
        positions = np.column_stack([readings.latitudes, readings.longitudes])
        rows = Rows(model.clock, np.full(len(readings), step), readings.stations, positions, values)

        if not model.settings.learns_maps and _has_moved(model, rows):
            model.begin_maps()
        excluded, failed, flags = self._rejected(rows)
        flags += model.observe(step, rows, True, self.rejection.reject != "none", excluded | failed)
        marks = {name: failing(model, name) for name in values}
        for row in np.flatnonzero(excluded).tolist():
            marks[readings.variables[row]][readings.stations[row]] = "excluded"
        time = model.clock.times(np.array([step]))[0] if flags else None
        for flag in flags:
            station = readings.stations[flag.row]
            if flag.kind != BORNE_OUT:
                marks[flag.variable][station] = "spike" if flag.kind == SET_ASIDE else flag.kind
            self.report(
                f"{self.noun} {readings.lines[flag.row]}: flagged {flag.variable} = {flag.value:g} "
                f"at {station or tuple(positions[flag.row].tolist())}, {time}: {_fate(flag)}."
            )
        heard = [name for name in values if model.last_step_of(name) == step]
        return Learned(step, rows, heard, marks)

    def expect(self, readings: Readings) -> None:
        """Give the model some drivers' readings, which may be of any times."""
        clock = self.model.clock
        for name in pd.unique(readings.variables):
            own = readings[readings.variables == name]
            times = pd.DatetimeIndex(own.ticks.astype("datetime64[us]"))
            times = times.tz_localize("UTC").tz_convert(clock.zone) if clock.zone else times
            positions = np.column_stack([own.latitudes, own.longitudes])
            steps = clock.steps_at(times)[0]
            self.model.expect(
                Rows(clock, steps, own.stations, positions, {name: own.values}), times
            )

    def _usable(self, readings: Readings) -> Readings:
        """Return the readings of variables that can be forecast, at stations within the limit."""
        model, is_kept = self.model, ~np.isnan(readings.values)
        if model.step is None and not is_kept.any():
            where = f"{self.noun} {readings.lines[0]}"
            self.report(f"{where}: the first step has no readings. Check `variables`.")
        if model.step is None and self.may_refuse and not model.clock.is_binned:
            _refuse_mixed_stations(readings[is_kept & (readings.stations != "")])
        for name in sorted(set(readings.variables.tolist()) - {""}):
            if not self._is_forecast(name):
                is_kept &= readings.variables != name
                if name not in self.left_out:
                    self.left_out.add(name)
                    self.report(f"{name}: left out, as {IS_DIRECTION}.")
        if len(model.names) + len(readings) > MOST_NAMES:
            new = [name for name in pd.unique(readings.stations) if name not in model.numbers]
            is_over = pd.Index(readings.stations).isin(new[max(MOST_NAMES - len(model.names), 0) :])
            for line in readings.lines[is_over].tolist():
                self.report(f"{self.noun} {line}: over {MOST_NAMES:,} stations; left out.")
            is_kept &= ~is_over
        return readings if is_kept.all() else readings[is_kept]

    def _averaged(self, readings: Readings, moments: Indices) -> Readings:
        """Return one reading of each sensor and moment: the mean of its different values."""
        if len(set(readings.stations.tolist())) == len(readings):
            return readings
        series, count = _groups(readings.stations, readings.variables, moments)
        if count == len(readings):
            return readings
        values, is_named = readings.values, readings.stations != ""
        if not self.model.clock.is_binned:
            firsts = np.unique(series, return_index=True)[1][series]
            for at in np.flatnonzero(is_named & (values != values[firsts])).tolist():
                self.report(
                    f"{self.noun} {readings.lines[at]}: {self.noun} {readings.lines[firsts[at]]} "
                    f"has another {readings.variables[at]} for {readings.stations[at]} at this "
                    "time; their mean is used. If the clocks went back, give `timezone`."
                )
        # Sensors with no name may share a place, so only their equal values are repeats.
        nameless = np.where(is_named, 0, values)
        sensors = _groups(series, readings.latitudes, readings.longitudes, nameless)[0]
        distinct = np.unique(_groups(sensors, values)[0], return_index=True)[1]
        distinct = distinct[np.argsort(values[distinct])]  # so that rounding ignores their order
        means = np.bincount(sensors[distinct], values[distinct]) / np.bincount(sensors[distinct])
        return replace(readings[np.unique(sensors, return_index=True)[1]], values=means)

    def _rejected(self, rows: Rows) -> tuple[Mask, Mask, list[Flag]]:
        """Mark the excluded rows, and those whose faults a gathered step's mean would hide."""
        excluded, failed, flags = np.zeros(len(rows), bool), np.zeros(len(rows), bool), []
        for name, column in rows.values.items():
            if self.rejection.exclusions:
                excluded |= excluded_cells(Record.of(rows, rejection=self.rejection), name)
            if not self.model.clock.is_binned or self.rejection.reject == "none":
                continue
            read = rows.stations[np.isfinite(column)].tolist()
            if len(set(read)) < len(read):  # the model's own tests see any lone reading
                variable, kinds = self.model.described(name), ("code", "impossible")
                found = flag_rows(rows.stations, column, variable, False, kinds)
                has_enough = len(read) >= FEWEST_STEPS_FOR_CODES
                own = flagged_as(found, "impossible", *["code"] * bool(has_enough)) & ~excluded
                failed |= own
                flags += [
                    Flag(name, row, column[row], FLAGS[found[row]])
                    for row in np.flatnonzero(own).tolist()
                ]
        return excluded, failed, flags

    def _is_forecast(self, name: str) -> bool:
        given = setting_for(name, self.model.kinds)
        return given != "direction" if given else is_forecastable(name)


def failing(model: ForecastModel, name: str) -> dict[str, str]:
    """Return the stations whose last reading of a variable was rejected, with the reason."""
    found = model.variables[name.casefold()].monitor.failing()
    return {model.names[station]: kind for station, kind in found.items()}


def _has_moved(model: ForecastModel, rows: Rows) -> bool:
    """Say whether a sensor has no name, or has left its place. Either is forecast from a map."""
    names, known = rows.stations.tolist(), np.r_[model.positions, [[np.nan, np.nan]]]
    before = known[list(map(model.numbers.get, names, repeat(-1)))]
    return "" in names or bool((np.abs(rows.positions - before) > STILL_DEGREES).any())


def _groups(*keys: Array) -> tuple[Indices, int]:
    """Number the distinct combinations of some keys in the order of appearance, and count them."""
    groups, count = np.zeros(len(keys[0]), int), 1
    for key in keys:
        codes, distinct = pd.factorize(key, use_na_sentinel=False)
        groups, combinations = pd.factorize(groups * len(distinct) + codes)
        if (count := len(combinations)) == len(groups):
            break
    return groups, count


def _fate(flag: Flag) -> str:
    if flag.kind in FATES:
        return FATES[flag.kind]
    earlier = f", with {counted(flag.earlier, 'earlier reading')}" if flag.earlier else ""
    return f"{FAILURES[flag.kind]}; rejected{earlier}, as any repeats will be"


def _refuse_mixed_stations(named: Readings) -> None:
    """Stop at many values for each station in the very first step, which mean a misread table."""
    series, count = _groups(named.stations, named.variables)
    if _groups(series, named.values)[1] >= 2 * count > 0:
        raise InputError(
            f"{named.time(0)} has several values for each station. If a column tells the "
            "stations apart, name it 'station'."
        )
