"""Follow the stored readings in their order, and keep the forecasts and the alerts up to date.

The model takes only complete steps, so what it learns depends on the stored readings alone, and
never on when they came or on a restart. Forecasts come from a copy that has the open steps too.
"""

import gc
import hashlib
import threading
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from fieldcast.api.stream_follower import Follower, rules_of
from fieldcast.api.stream_step import Learned, failing
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates
from fieldcast.data.memory import release_memory
from fieldcast.data.places import Places
from fieldcast.data.rejection import Rejection
from fieldcast.data.variables import Conventions, Variable
from fieldcast.io.live.clocks import steps_of
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.output import ForecastTable
from fieldcast.options.live import ServeOptions
from fieldcast.service.alerts import Alerts, Changes, tick_of
from fieldcast.service.checkpoint import CHECKPOINT, FILE_NAME, Checkpoint
from fieldcast.service.database import Database, Unavailable
from fieldcast.service.intake import RETRY_SECONDS, Intake
from fieldcast.service.log import Log
from fieldcast.service.silence import Pace
from fieldcast.store.archive import load_state, write_state

Result = TypeVar("Result")

READINGS_AT_ONCE = 20_000
STEPS_BEFORE_STOPPING = 200
"""A batch of up to so many steps is finished, so that the state can be saved at a stop."""
USUAL_LATE_STEPS = 1
LEARNING_OPTIONS = (
    "step late horizon model seed bounds kinds reject exclude stamps timezone driver needs_maps"
)
"""A state that was learned with other values of these is learned afresh."""
EARLIEST_TICK = -(10**16)


class Stopped(Exception):
    """The service was told to stop at a point where the state cannot be saved."""


@dataclass(frozen=True)
class View:
    """The forecasts as of one stored reading. It never changes, so any thread may read it."""

    last_id: int
    clock: Clock
    step: int
    forecast: Estimates
    table: ForecastTable
    variables: dict[str, Variable]
    rejection: Rejection


@dataclass
class Chore:
    """Work that is repeated, but only so often that it takes a small share of the time."""

    share: float
    rest_seconds: tuple[float, float]
    """The shortest and the longest rest. A first run may be slow only because it compiles."""
    done_at: int = -1
    """The last reading that it took in."""
    due: float = 0.0

    def run(self, last_id: int, work: Callable[[], None], is_forced: bool = False) -> None:
        if last_id != self.done_at and (is_forced or time.monotonic() >= self.due):
            start = time.monotonic()
            work()
            end = time.monotonic()
            rest = np.clip((end - start) * (1 / self.share - 1), *self.rest_seconds)
            self.done_at, self.due = last_id, end + float(rest)


class Learner:
    def __init__(
        self,
        folder: Path,
        database: Database,
        intake: Intake,
        options: ServeOptions,
        places: Places | None,
        log: Log,
        stopping: threading.Event,
    ) -> None:
        self._path, self._database, self._intake = folder / FILE_NAME, database, intake
        self._options, self._places, self._log, self._stopping = options, places, log, stopping
        late = USUAL_LATE_STEPS if options.late is None else options.late
        self._rules = replace(rules_of(options), late=late, needs_quorum=True, noun="reading")
        settings = [
            database.identity,
            *(getattr(options, name) for name in LEARNING_OPTIONS.split()),
        ]
        self._basis = hashlib.sha256(repr(settings).encode()).hexdigest()
        self.alerts = Alerts(database, options.mqtt is not None)
        self.view: View | None = None
        self.last_id = 0
        """The last reading that has been taken."""
        self.is_following = self.has_failed = False
        self._saved = self._load()
        self._follower = self._follower_of(self._saved or Checkpoint(self._basis))
        self._paces = self._saved.paces if self._saved else {}
        self._silence: Callable[[float, Changes], None] | None = None
        """Judges the silences at so many steps after the view's."""
        self._heard_at = time.monotonic()
        self._publishing, self._saving = Chore(0.25, (0.02, 5)), Chore(0.05, (1, 300))
        self._exporting, self._releasing = Chore(0.05, (1, 30)), Chore(0.01, (10, 30))

    @property
    def left_out(self) -> int:
        """The number of stored readings that were too late, off the step or far from the rest."""
        return self._follower.gatherer.left_out

    @property
    def published_id(self) -> int:
        """The last reading that the forecasts have had the chance to use."""
        return max(self._publishing.done_at, 0)

    def clock(self) -> Clock | None:
        return self.view.clock if self.view else None

    def unusable(self, readings: Readings) -> dict[str, int]:
        """Count those of some new readings that are sure to be left out, by the reason."""
        gatherer = self._follower.gatherer
        if not (clock := gatherer.clock) or not len(readings := self._follower.to_gather(readings)):
            return {}
        steps, fits = steps_of(clock, readings)
        is_unlike = np.isnan(readings.offsets) != (clock.zone is None)
        is_late = fits & (steps < gatherer.first_open(gatherer.late_steps))
        return {
            "only some times have a zone. Give `timezone`": int(is_unlike.sum()),
            f"the step is {clock.step}. Give `step`": int(np.sum(~fits & ~is_unlike)),
            "later steps have begun. `late` allows for that": int(is_late.sum()),
        }

    def run(self) -> None:
        try:
            backlog_end = self._intake.last_id
            self._resume()
            while not self._stopping.is_set():
                self._intake.has_news.clear()
                is_behind = self._take_next()
                is_quiet = time.monotonic() - self._heard_at >= (self._options.wait or 0)
                # Forecasts must not go back in time after a restart.
                if self.last_id >= backlog_end and (is_quiet or not self._options.wait):
                    self._publishing.run(self.last_id, self._publish)
                self._keep()
                self._releasing.run(self.last_id, _free_old_models)
                if not is_behind:
                    self._judge_silence()
                    is_published = self.published_id == self.last_id
                    self._intake.has_news.wait(RETRY_SECONDS if is_published else 0.02)
            self._keep(is_forced=True)
        except Stopped:
            pass

    def _load(self) -> Checkpoint | None:
        """Return the saved state, or None if all the stored readings must be learned afresh."""
        if not self._intake.last_id:
            return Checkpoint(self._basis)
        try:
            saved = load_state(self._path, CHECKPOINT)
            if saved.basis == self._basis and saved.last_id <= self._intake.last_id:
                return saved
            why = "was made with other options or another database"
        except InputError:
            why = "cannot be read" if self._path.exists() else "is not there"
        self._log.say(f"{FILE_NAME} {why}, so the stored readings are learned afresh.")
        return None

    def _follower_of(self, saved: Checkpoint) -> Follower:
        follower = Follower(self._options, self._rules, saved.model, self._log.say, saved.position)
        follower.gatherer.left_out = saved.left_out
        return follower

    def _resume(self) -> None:
        """Take up the saved state or, with none, go through the stored readings by their times."""
        database, last = self._database, self._intake.last_id
        if saved := self._saved:
            self._saved, last = None, saved.last_id
            self._read_units()
            self._follower.hold(
                self._patiently(database.readings_with, saved.held, READINGS_AT_ONCE)
            )
        after = EARLIEST_TICK, 0
        while not saved and len(
            readings := self._patiently(database.readings_by_time, after, last, READINGS_AT_ONCE)
        ):
            if self._stopping.is_set():
                raise Stopped
            self._take(readings, is_by_time=True)
            after = int(readings.ticks[-1]), int(readings.lines[-1])
        self.last_id, self.is_following = last, True

    def save_first_state(self) -> None:
        """Mark a new database's start, lest an early crash change the order of learning."""
        if not self._intake.last_id:
            write_state(self._path, CHECKPOINT, Checkpoint(self._basis))

    def _take_next(self) -> bool:
        """Take some of the readings that wait, and say whether there may be more."""
        if (stored := self._intake.last_id) <= self.last_id:
            return False
        readings = self._patiently(self._database.readings_after, self.last_id, READINGS_AT_ONCE)
        self._take(readings)
        self.last_id = int(readings.lines[-1]) if len(readings) else stored
        self._heard_at = time.monotonic()
        return len(readings) == READINGS_AT_ONCE

    def _take(self, readings: Readings, is_by_time: bool = False) -> None:
        self._read_units()
        self._follow(self._follower, self._paces, self._follower.add(readings, is_by_time))

    def _read_units(self) -> None:
        units = self._patiently(self._database.units)
        self._follower.conventions = Conventions(units, self._options.stamps)

    def _follow(
        self, follower: Follower, paces: dict[str, Pace], steps: Iterable[Learned]
    ) -> dict[str, dict[str, str]]:
        """Go through steps and judge the new ones' alerts. Return each variable's last flags."""
        flags: dict[str, dict[str, str]] = {}
        for count, learned in enumerate(steps):
            if count > STEPS_BEFORE_STOPPING and self._stopping.is_set():
                raise Stopped
            model, rows = follower.model, learned.rows
            assert model
            stations = np.array([model.numbers[name] for name in rows.stations.tolist()], int)
            for name, column in rows.values.items():
                own = stations[np.isfinite(column) & (rows.stations != "")]
                paces.setdefault(name, Pace()).take(learned.step, own)
            flags |= learned.flags
            now = model.clock.times(np.array([learned.step]))[0]
            if self.alerts.judged is None or tick_of(now) >= self.alerts.judged:
                self.alerts.judged, changes = tick_of(now), Changes()
                self.alerts.of_step(learned, now, changes)
                waited = follower.gatherer.late_steps
                self.alerts.of_silence(model, paces, learned.step - waited, changes)
                if self._options.above is not None and learned.variables:
                    forecast = follower.forecast(self._places, learned.variables)
                    self.alerts.of_forecast(forecast, changes)
                self._patiently(self.alerts.record, changes)
        return flags

    def _publish(self) -> None:
        """Make the forecasts, from a copy of the model that takes the open steps as they are."""
        follower, paces = self._follower.copy(), deepcopy(self._paces)
        try:
            flags = self._follow(follower, paces, follower.close())
        except InputError as error:  # later readings may yet show the step
            self._log.set_problem("forecaster", str(error))
            return
        model = follower.model
        if not (model and model.variables and model.step is not None):
            return
        forecast = follower.forecast(self._places)
        variables = {name: model.described(name) for name in forecast.columns}
        flags = {name: failing(model, name) for name in variables} | flags
        table = ForecastTable.of(forecast, flags)
        # The open steps may have had a mistyped time, which must not hold up later judgements.
        self.alerts.judged = tick_of(model.clock.times(np.array([model.step]))[0])
        changes, waited = Changes(), follower.gatherer.late_steps
        self.alerts.of_forecast(forecast, changes)
        self._patiently(self.alerts.record, changes)

        for note in () if self.view else follower.unmatched_limits():
            self._log.say(note)
        # Only its names and clock are kept. The rest refers to itself, so it would not be freed.
        model.variables.clear()
        step = model.step - waited
        self._silence = lambda more, changes: self.alerts.of_silence(
            model, paces, step + more, changes
        )
        rejection = follower.rejection or Rejection(self._options.reject)
        self.view = View(
            self.last_id, model.clock, model.step, forecast, table, variables, rejection
        )
        self._log.set_problem("forecaster", None)

    def _judge_silence(self) -> None:
        """Count the time in which nothing at all has come, as no step ends in it."""
        if self.view and self._silence and self.view.last_id == self.last_id:
            seconds = self.view.clock.step.duration.total_seconds()
            if steps := (time.monotonic() - self._heard_at) // seconds:
                self._silence(steps, changes := Changes())
                self._patiently(self.alerts.record, changes)

    def _keep(self, is_forced: bool = False) -> None:
        """Save the state and the forecasts if it is time. A failure only leaves older ones."""
        try:
            self._saving.run(self.last_id, self._save, is_forced)
            self._log.set_problem("state file", None)
        except InputError as error:
            self._saving.due = time.monotonic() + 60
            self._log.set_problem("state file", str(error))
        if view := self.view:
            export = self._database.replace_forecasts
            self._exporting.run(
                view.last_id, lambda: self._patiently(export, view.table), is_forced
            )

    def _save(self) -> None:
        follower, gatherer = self._follower, self._follower.gatherer
        learned = follower.model, self._paces, gatherer.left_out
        state = Checkpoint(
            self._basis, self.last_id, follower.held().lines, gatherer.position, *learned
        )
        write_state(self._path, CHECKPOINT, state)

    def _patiently(self, call: Callable[..., Result], *arguments: object) -> Result:
        """Call the database until it answers."""
        while True:
            try:
                result = call(*arguments)
            except Unavailable as error:
                self._log.set_problem("database", str(error))
                if self._stopping.wait(RETRY_SECONDS):
                    raise Stopped from None
            else:
                return result


def _free_old_models() -> None:
    """The collector counts objects and not bytes, so discarded arrays seldom prompt it."""
    gc.collect()
    release_memory()
