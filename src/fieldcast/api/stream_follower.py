"""From readings in any batches to a forecaster that is up to date, for `stream` and the service."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.api.stream_step import Learned, StepLearner
from fieldcast.api.verb import as_bounds
from fieldcast.data.arrays import Mask
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates, Request
from fieldcast.data.places import Places
from fieldcast.data.record import Record, Rows
from fieldcast.data.rejection import Rejection
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import Conventions, is_wanted, setting_for
from fieldcast.data.wording import counted
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.readings import Report
from fieldcast.io.live.steps import MOST_READINGS_IN_STEP, Gathered, Gatherer, Position, Rules
from fieldcast.io.read.exclusions import with_rejection
from fieldcast.io.read.stamps import find_zone
from fieldcast.models.forecast.checks import horizon_steps
from fieldcast.models.forecast.drivers import check_named
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class
from fieldcast.options.live import LiveOptions


def rules_of(options: LiveOptions) -> Rules:
    """Return how steps are formed. A misspelt option is refused here, before any input."""
    for span in filter(None, (options.horizon, options.late)):
        Step.parse("1s").steps_in(span)
    check_named(options.driver, options.model or "auto")
    return Rules(
        Step.parse(options.step) if options.step else None,
        options.late or 0,
        find_zone(options.timezone) if options.timezone else None,
    )


def drivers_of(options: LiveOptions, model: ForecastModel | None) -> list[str]:
    return list(model.drivers.named if model else options.driver)


def wanted_variables(options: LiveOptions, drivers: Sequence[str]) -> list[str]:
    """Return the names of the variables to read, which are none if all are."""
    return [*options.variables, *drivers] if options.variables else []


def are_drivers(readings: Readings, drivers: Sequence[str]) -> Mask:
    if not drivers:
        return np.zeros(len(readings), bool)
    codes, names = pd.factorize(readings.variables)
    return np.array([is_wanted(name, drivers) for name in names], bool)[codes]


class Follower:
    """Gathers readings into steps, and teaches each to the model. It does no input or output.

    Each method that takes readings yields after every step, while the model stands at that step.
    """

    def __init__(
        self,
        options: LiveOptions,
        rules: Rules,
        model: ForecastModel | None,
        report: Report,
        position: Position | None = None,
    ) -> None:
        """Go on from a model, if there is one, and from a `position` in the same input."""
        self.model = model
        self.conventions = model.conventions if model else Conventions()
        self.is_export = False
        """Whether the reader of files has already settled the readings' times and repeats."""
        position = position or Position(model.clock if model else None)
        self.gatherer = Gatherer(rules, position, model.step if model else None, report)
        self._options, self._rules, self._report = options, rules, report
        self._shift = _shift_to_state(model, options, rules.step) // pd.Timedelta(microseconds=1)
        self.has_new_drivers = False
        """It is set when the model changes by a driver's readings, which yields no step."""
        self._learner: StepLearner | None = None
        self._replayed = 0
        self.drivers = drivers_of(options, model)
        self._expected = Gathered(0)
        """The drivers' readings that the model has not been given yet."""

    @property
    def horizon(self) -> int:
        """The number of steps that are forecast. It is known once there is a model."""
        assert self.model
        given = self._options.horizon
        return horizon_steps(self.model.clock, given) if given else self.model.settings.horizon

    @property
    def rejection(self) -> Rejection | None:
        return self._learner.rejection if self._learner else None

    def add(self, readings: Readings, is_by_time: bool = False) -> Iterator[Learned]:
        """Take readings in the order of their lines or, with `is_by_time`, of their times."""
        self._keep_drivers(readings)
        if is_by_time or self._expected.size > MOST_READINGS_IN_STEP:
            self._expect()
        return self._learn(self.gatherer.add(self.to_gather(readings)), is_by_time)

    def copy(self) -> "Follower":
        """Return a follower that goes on from here by itself, and reports nothing."""
        model, position = deepcopy(self.model), self.gatherer.position
        copy = Follower(self._options, self._rules, model, lambda _: None, position)
        copy.conventions = self.conventions
        copy.hold(self.held())
        return copy

    def held(self) -> Readings:
        """Return the readings that the model has not had yet, as they were given."""
        held = Readings.joined([self.gatherer.held(), *self._expected.parts])
        return self._shifted(held, -1)

    def hold(self, readings: Readings) -> None:
        """Take back the readings that were in no complete step at this follower's position."""
        self._keep_drivers(readings)
        self.gatherer.hold(self.to_gather(readings))

    def pause(self) -> Iterator[Learned]:
        yield from self._learn(self.gatherer.pause())
        self._expect()

    def close(self, waits_for_late: bool = False) -> Iterator[Learned]:
        yield from self.pause()
        yield from self._learn(self.gatherer.close(waits_for_late))

    def finish(self) -> Iterator[Learned]:
        yield from self.pause()
        yield from self._learn(self.gatherer.finish(), has_all_drivers=True)
        self._report_replay()

    def forecast(self, places: Places | None, variables: list[str] | None = None) -> Estimates:
        """Forecast some variables, or all, at their stations and at other places."""
        assert self.model
        leads = Leads(self.horizon, places, variables=variables)
        return self.model.predict(leads).estimates(self.request())

    def request(self) -> Request:
        """Return what is asked of each forecast. A variable with no limit has one of NaN."""
        assert self.model
        above, names = self._options.above, [each.name for each in self.model.variables.values()]
        if not isinstance(above, Mapping):
            return Request.of(self._options.level, above, names)
        limits = {name: setting_for(name, above) for name in names}
        known = {name: np.nan if limit is None else limit for name, limit in limits.items()}
        return Request(self._options.level, known)

    def unmatched_limits(self) -> list[str]:
        """Return a note for each name in `above` that picks none of the variables so far."""
        above = self._options.above
        names = [each.name for each in self.model.variables.values()] if self.model else []
        return [
            f"`above` names '{given}', which has had no readings so far."
            for given in (above if isinstance(above, Mapping) else ())
            if not any(is_wanted(name, [given]) for name in names)
        ]

    def to_gather(self, readings: Readings) -> Readings:
        """Return the readings as the gatherer gets them.

        A driver's are not among them, nor are empty rows beside those, as they may be far ahead.
        """
        if self.drivers:
            readings = readings[~(are_drivers(readings, self.drivers) | np.isnan(readings.values))]
        return self._shifted(readings)

    def _shifted(self, readings: Readings, sign: int = 1) -> Readings:
        shift = 0 if self.is_export else sign * self._shift
        return replace(readings, ticks=readings.ticks + shift) if shift else readings

    def _keep_drivers(self, readings: Readings) -> None:
        if self.drivers and len(own := readings[are_drivers(readings, self.drivers)]):
            self._expected.join(self._shifted(own))

    def _expect(self, last_line: float = np.inf) -> None:
        """Give the model the drivers' readings up to a line. Without a clock, they must wait."""
        if not (self._expected.size and self.gatherer.clock):
            if self._expected.size > MOST_READINGS_IN_STEP:
                raise InputError("The input has only drivers so far. Check `driver`.")
            return
        learner = self._learner = self._learner or self._new_learner()
        readings, self._expected = self._expected.readings, Gathered(0)
        is_due = readings.lines <= last_line
        if not is_due.all():
            self._expected.join(readings[~is_due])
        is_unlike = np.isnan(readings.offsets) != (learner.model.clock.zone is None)
        self.gatherer.report_misfits(readings[is_due & is_unlike])
        learner.model.adopt(self.conventions)
        learner.expect(readings[is_due & ~is_unlike])
        self.has_new_drivers = True

    def _learn(self, steps: Iterator[Gathered], has_all_drivers: bool = False) -> Iterator[Learned]:
        for gathered in steps:
            learner = self._learner = self._learner or self._new_learner()
            # A step has the drivers that came before it was complete, however the batches fall.
            last_line = max(gathered.readings.lines[-1], self.gatherer.front_line)
            self._expect(np.inf if has_all_drivers else last_line)
            if (news := learner.unseen_part(gathered.step, gathered.readings)) is None:
                self._replayed += len(gathered.readings.row_starts())
                continue
            self._report_replay()
            learner.model.adopt(self.conventions)
            yield learner.learn(gathered.step, news, has_repeats=not self.is_export)

    def _new_learner(self) -> StepLearner:
        options, clock = self._options, self.gatherer.clock
        assert clock
        if not self.model:
            choice = Choice(options.model or "auto", options.seed)
            horizon = horizon_steps(clock, options.horizon or 1)
            start = model_class("forecast", choice.name).start
            self.model = start(
                clock,
                choice,
                as_bounds(options.bounds),
                horizon,
                options.needs_maps,
                kinds=options.kinds,
                drivers=self.drivers,
            )
        assert self.model
        rejection, rules = _rejection_on(clock, options), self._rules
        return StepLearner(self.model, rejection, self._report, rules.noun, not rules.needs_quorum)

    def _report_replay(self) -> None:
        if self._replayed:
            self._report(
                f"{counted(self._replayed, 'row')} of steps that the state has seen left out."
            )
        self._replayed = 0


def _rejection_on(clock: Clock, options: LiveOptions) -> Rejection:
    """Return the user's rules, with the excluded spells on the stream's clock."""
    no_rows = Rows(clock, np.zeros(0, int), np.zeros(0, object), np.zeros((0, 2)), {})
    return with_rejection(Record.of(no_rows), options, clock.is_binned).rejection


def _shift_to_state(
    model: ForecastModel | None, reading: LiveOptions, step: Step | None
) -> pd.Timedelta:
    """Return what brings a plain table's times to the state's convention."""
    if not reading.stamps:
        return pd.Timedelta(0)
    if model.clock.is_binned if model else step:
        # An end belongs to the step that it closes.
        return pd.Timedelta(microseconds=-1 if reading.stamps == "end" else 0)
    if not model or model.conventions.stamps not in {"start", "end"} - {reading.stamps}:
        return pd.Timedelta(0)
    return model.clock.step.duration * (-1 if reading.stamps == "end" else 1)
