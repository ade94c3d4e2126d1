"""Alerts: a likely exceedance, a faulty sensor and a silent one, each raised once and cleared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from fieldcast.api.stream_step import Learned
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.wording import amount
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.service.database import Database, now_as_text
from fieldcast.service.silence import Pace
from fieldcast.service.tables import ALERTS, SERVICE

KINDS = EXCEEDANCE, FAULT, SILENT = "exceedance", "fault", "silent"
LIKELY, UNLIKELY = 0.5, 0.25
"""An exceedance is raised at the first chance and cleared under the second, lest it flicker."""
FAULTS = {
    "code": "it sends a code in place of a reading",
    "impossible": "it sends an impossible value",
    "frozen": "its value is frozen",
}
SHOWN = ("id", "kind", "station", "variable", "message", "time", "raised", "cleared")

Key = tuple[str, str, str]
"""An alert's kind, variable and station."""


@dataclass
class Changes:
    """The alerts to raise, each with its message and the time that it is about, and to clear."""

    raised: dict[Key, tuple[str, pd.Timestamp]] = field(default_factory=dict)
    cleared: list[Key] = field(default_factory=list)


class Alerts:
    """The open alerts. They are in the database, so a replay after a crash raises none again."""

    def __init__(self, database: Database, has_broker: bool) -> None:
        self._database, self._has_broker = database, has_broker
        self.judged: int | None = database.status().judged
        """The tick of the step that was judged last. Earlier steps are old news."""
        self._open = defaultdict[tuple[str, str], dict[str, int]](dict)
        """By kind and variable, and then by station: the tick that each open alert is about."""
        with database.reading() as connection:
            for row in connection.execute(ALERTS.select().where(ALERTS.c.cleared.is_(None))):
                self._open[row.kind, row.variable][row.station] = row.tick
        self.open = self._keys()
        """The open alerts, for other threads to read."""

    def of_forecast(self, forecast: Estimates, changes: Changes) -> None:
        """Judge the highest chance of each place's exceeding its limit within the horizon."""
        names = forecast.places.names
        for name, columns in forecast.columns.items():
            own, origin = self._open[EXCEEDANCE, name], forecast.origins[name]
            chances = np.nan_to_num(columns.get(PROBABILITY, np.zeros((len(names), 1))))
            highest = chances.max(axis=1)
            for row in np.flatnonzero(highest >= LIKELY).tolist():
                if names[row] not in own:
                    message = exceedance_message(forecast, name, row)
                    changes.raised[EXCEEDANCE, name, names[row]] = message, origin
            if own:
                at_risk = {names[row] for row in np.flatnonzero(highest >= UNLIKELY).tolist()}
                over = [
                    each for each in own if each not in at_risk and own[each] != tick_of(origin)
                ]
                changes.cleared += [(EXCEEDANCE, name, station) for station in over]

    def of_step(self, learned: Learned, time: pd.Timestamp, changes: Changes) -> None:
        """Judge the faults. One is over when its sensor sends a reading that passes the tests."""
        for written, flags in learned.flags.items():
            own = self._open[FAULT, written]
            for station, kind in flags.items():
                if station and kind in FAULTS and station not in own:
                    message = f"The {written} sensor at {station} is faulty: {FAULTS[kind]}."
                    changes.raised[FAULT, written, station] = message, time
            if own:
                heard = learned.rows.stations[np.isfinite(learned.rows.values[written])]
                changes.cleared += [
                    (FAULT, written, station)
                    for station in own.keys() & set(heard.tolist()) - flags.keys()
                    if own[station] != tick_of(time)
                ]

    def of_silence(
        self, model: ForecastModel, paces: Mapping[str, Pace], step: float, changes: Changes
    ) -> None:
        """Judge the silences as of a step. One is over only when its sensor is heard again."""
        for name, pace in paces.items():
            own, is_silent = self._open[SILENT, name], pace.silent_at(step)
            new = [at for at in np.flatnonzero(is_silent).tolist() if model.names[at] not in own]
            for station, time in _last_heard(model, pace, new):
                message = f"The {name} sensor at {station} has been silent since {time}."
                changes.raised[SILENT, name, station] = message, time
            numbers = (model.numbers.get(station, len(is_silent)) for station in own)
            back = [at for at in numbers if at < len(is_silent) and not is_silent[at]]
            for station, time in _last_heard(model, pace, back):
                if tick_of(time) != own[station]:
                    changes.cleared.append((SILENT, name, station))

    def record(self, changes: Changes) -> None:
        """Store the changes. That may be done twice, as after a commit whose answer was lost."""
        if not (changes.raised or changes.cleared):
            return
        now, untold = now_as_text(), int(self._has_broker)
        raised = [
            dict(zip(("kind", "variable", "station"), key, strict=True))
            | {"message": message, "time": str(time), "tick": tick_of(time)}
            | {"raised": now, "untold": untold}
            for key, (message, time) in changes.raised.items()
        ]
        with self._database.writing() as connection:
            if changes.cleared:
                keys = {name: ALERTS.c[name] for name in ("kind", "variable", "station")}
                update = ALERTS.update().values(cleared=now, untold=ALERTS.c.untold + untold)
                is_own = (column == sa.bindparam(f"its_{name}") for name, column in keys.items())
                rows = [
                    {f"its_{name}": cell for name, cell in zip(keys, key, strict=True)}
                    for key in changes.cleared
                ]
                connection.execute(update.where(ALERTS.c.cleared.is_(None), *is_own), rows)
            if raised:
                connection.execute(self._database.insert_new(ALERTS), raised)
            connection.execute(SERVICE.update().values(judged=self.judged))
        for kind, name, station in changes.cleared:
            del self._open[kind, name][station]
        for (kind, name, station), (_, time) in changes.raised.items():
            self._open[kind, name][station] = tick_of(time)
        self.open = self._keys()

    def listed(self, state: str, count: int) -> list[dict[str, Any]]:
        """Return the latest alerts that are `open` or `cleared`, or of `all`, the newest first."""
        query = sa.select(*(ALERTS.c[name] for name in SHOWN))
        if state != "all":
            is_open = ALERTS.c.cleared.is_(None)
            query = query.where(is_open if state == "open" else ~is_open)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(ALERTS.c.id.desc()).limit(count))
            return [row._asdict() for row in rows]

    def _keys(self) -> list[Key]:
        return [(*key, station) for key, own in self._open.items() for station in own]


def exceedance_message(forecast: Estimates, name: str, row: int) -> str:
    """Say when a place is likeliest to be above a variable's limit."""
    chances = np.nan_to_num(forecast.columns[name][PROBABILITY][row])
    limit = amount(forecast.request.limit(name), forecast.variables[name].unit)
    return (
        f"{name} at {forecast.places.names[row]} has a chance of {chances.max():.0%} of being "
        f"above {limit} at {forecast.times[int(chances.argmax())]}."
    )


def tick_of(time: pd.Timestamp) -> int:
    return int(time.as_unit("us").asm8.astype(np.int64))


def _last_heard(
    model: ForecastModel, pace: Pace, stations: list[int]
) -> Iterator[tuple[str, pd.Timestamp]]:
    if known := [each for each in stations if np.isfinite(pace.heard[each])]:
        times = model.clock.times(pace.heard[known].astype(int))
        yield from zip((model.names[each] for each in known), times, strict=True)
