"""One variable's forecaster, in the variable's own unit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import Block, Distribution
from fieldcast.data.transforms import Power
from fieldcast.data.variables import Bounds, Variable, family_of
from fieldcast.data.wording import counted, listed
from fieldcast.models.forecast.aggregation import Aggregation
from fieldcast.models.forecast.distribution import Forecast, Limited
from fieldcast.models.forecast.monitor import Failure, Monitor
from fieldcast.models.forecast.quiet import QuietHours
from fieldcast.models.forecast.scale import Scale, choose_scale
from fieldcast.models.forecast.stations import LastReadings, as_grid, with_rows
from fieldcast.models.forecast.trend import Trend
from fieldcast.online.engine import NO_READINGS, UNNAMED, Batch, Span, Targets
from fieldcast.online.field.model import FieldModel
from fieldcast.online.paper.dybm import PaperModel
from fieldcast.online.paper.engine import PaperEngine

WARM_UP_STEPS = 512
WARM_UP_READINGS = 100_000
LONGEST_SILENCE = 2 * WARM_UP_STEPS
"""Of a longer silence of the whole network, only the start and the end are run."""
CELLS_IN_CHUNK = 100_000
MOST_IN_CHUNK = 5_000
SET_ASIDE, BORNE_OUT = "set aside", "borne out"
LEAST_UNIT = 0.05
"""Around a trend, a step's typical change is taken as at least this share of the drift."""


@dataclass(frozen=True)
class Settings:
    """What a state was started with, and keeps."""

    model: str
    horizon: int
    step_hours: float
    seed: int
    learns_maps: bool = True


@dataclass
class VariableForecaster:
    """Scales a variable's readings for an engine, and the engine's forecasts back.

    While it warms up, it chooses its scale afresh at steps 1, 2, 4... and reruns the steps so far.
    """

    name: str
    settings: Settings
    bounds: Bounds | None = None
    """The bounds that the user gave, if any."""
    latest: list[Batch] = field(default_factory=list)
    """The latest steps, which the scale is chosen from."""
    age: int = 0
    is_warm: bool = False
    scale: Scale | None = None
    engine: FieldModel | PaperEngine | None = None
    """It is not made until it is needed, which spares a file's forecast the reruns."""
    chosen_at: int = 0
    """The age at which the scale was chosen."""
    reviewed: tuple[float, float] = (0.0, 0.0)
    """The range of readings that the bounds were last checked against."""
    step: int = 0
    """The last step that was taken, which forecasts start from. It is valid once `age` is not 0."""
    last: LastReadings = field(default_factory=LastReadings)
    trend: Trend = field(default_factory=Trend)
    quiet_hours: QuietHours = field(default_factory=QuietHours)
    aggregation: Aggregation = field(default_factory=Aggregation)
    monitor: Monitor = field(default_factory=Monitor)
    drivers: list[str] = field(default_factory=list)
    """The keys of the drivers, among those that the network's model keeps."""
    read_drivers: Callable[[list[str], range], Array] | None = field(default=None, init=False)
    """The network's model sets this. It gives some drivers at some steps, as a `Span` has them."""

    def observe(
        self, step: int, batch: Batch, judge: bool = False, tested_as: Variable | None = None
    ) -> list[tuple[int, str, int]]:
        """Take a later step, less the readings that fail the direct tests for `tested_as`.

        Return each flagged reading's place in the batch, the kind of its flag, and how many earlier
        readings went with it. During the warm-up none is far outside, unless `judge` asks.
        """
        self.pass_to(step - 1)
        flags, kept = [], np.arange(len(batch.values))
        if tested_as:
            rejected, failures = self.monitor.screen(batch, self.latest, tested_as)
            for each in failures:
                self._take_back(each)
                at = int(np.argmax(batch.stations == each.station))
                flags.append((at, each.kind, len(each.steps_ago) - 1))
            batch, kept = batch.only(~rejected), kept[~rejected]
        far, aside = self.take(step, Span(batch, np.array([0, len(batch.values)])), judge)
        kinds = np.where(aside[far], SET_ASIDE, BORNE_OUT).tolist()
        return flags + [(at, kind, 0) for at, kind in zip(kept[far].tolist(), kinds, strict=True)]

    def take(self, first_step: int, span: Span, judge: bool = False) -> tuple[Mask, Mask]:
        """Take some later steps. Return masks of the readings far outside and of those unused."""
        self.pass_to(first_step - 1)
        self.step = first_step - 1
        if not self.scale and len(span.readings.values):  # any were lost in a long silence
            self.latest, self.age, self.chosen_at = [], 0, 0
        return self._take_all(span, judge)

    def pass_to(self, step: int) -> None:
        """Run the steps up to this one, which had no readings."""
        if not self.age or (steps := step - self.step) <= 0:
            return
        if (skipped := steps - LONGEST_SILENCE) > 0:
            self._take_all(Span.silent(LONGEST_SILENCE // 2))
            self.trend.skip(skipped)
            if self.scale:
                self._running(self.scale).skip(skipped)
            self.step += skipped
        self._take_all(Span.silent(step - self.step))

    def blocks(
        self,
        targets: Targets,
        steps: Indices,
        rows: Indices,
        columns: slice,
        highest: Array | None = None,
    ) -> Iterator[Block]:
        """Yield the forecasts for these steps, as those rows and columns of a prediction.

        `highest` may limit each target at each step.
        """
        if not (self.scale and self.age):
            return
        engine, leads = self._running(self.scale), steps - self.step
        if self.drivers:
            targets = replace(targets, drivers=self._drivers_at(self.step + 1, int(leads.max())))
        ceilings = self.quiet_hours.ahead(steps, self.settings.step_hours)
        size = min(max(CELLS_IN_CHUNK // len(leads), 1), MOST_IN_CHUNK)
        for start in range(0, len(rows), size):
            chunk = slice(start, start + size)
            own = targets[chunk]
            forecast: Distribution = Forecast(
                engine, self.scale, own, leads, self._line(own, leads)
            )
            if self.trend.is_counter:
                forecast = Limited(forecast, lowest=self._counted(own)[:, None])
            if ceilings is not None:
                lenders, weights = self.last.lenders(own.stations, own.points)
                quiet = np.median(with_rows(ceilings, len(self.last), np.inf)[lenders], axis=1)
                forecast = Limited(forecast, highest=np.where(weights[:, :1], quiet, np.inf))
            if highest is not None:
                forecast = Limited(forecast, highest=highest[chunk])
            yield Block(self.name, (rows[chunk], columns), forecast)

    def unconfirmed(self) -> dict[int, float]:
        """Return each last reading that was set aside and awaits the next, by its station."""
        engine = self._running(self.scale) if self.scale else None
        stations = engine.unconfirmed() if isinstance(engine, FieldModel) else np.zeros(0, int)
        readings = zip(stations.tolist(), self.last.of(stations).tolist(), strict=True)
        return {station: value for station, value in readings if np.isfinite(value)}

    def notes(self, stations: Sequence[str]) -> Iterator[str]:
        """Name each last reading that was set aside, and say if the drivers end early."""
        for station, value in self.unconfirmed().items():
            yield (
                f"{self.name}: the last reading at {stations[station]}, {value:g}, is far "
                "outside its interval and unconfirmed, so that forecast is widened towards it."
            )
        horizon = self.settings.horizon
        if self.drivers and (known := self.steps_with_drivers()) < horizon:
            yield (
                f"{self.name}: its drivers ({listed(self.drivers)}) are given for {known} of the "
                f"{counted(horizon, 'step')} ahead. Beyond that the forecast is less sure."
            )

    def driver_gains(self) -> dict[str, float]:
        """Return the share of the error that each driver has cut, as far ahead as all are known."""
        engine = self._running(self.scale) if self.scale and self.drivers else None
        if not (isinstance(engine, FieldModel) and engine.driver_model):
            return {}
        gains = engine.driver_model.gains(self.steps_with_drivers())
        return dict(zip(self.drivers, gains.tolist(), strict=True))

    def steps_with_drivers(self) -> int:
        """Return the furthest lead, within the horizon, at which all the drivers have values."""
        future = self._drivers_at(self.step + 1, self.settings.horizon)
        return int(np.flatnonzero(np.isfinite(future[:, -1]).all(axis=1)).max(initial=-1)) + 1

    def readings_at(self, steps: Indices, stations: int) -> Array:
        """Return what the first so many stations read at these steps, as far as that is kept."""
        latest = self.latest[-max(self.step + 1 - int(steps.min()), 1) :]
        kept, columns = as_grid([NO_READINGS, *latest], stations), steps - self.step + len(latest)
        return kept[:, np.where((columns > 0) & (steps <= self.step), columns, 0)]

    def rewound(self) -> Self:
        """Return a forecaster for the first step again, with the scale and the maps it learned."""
        aggregation = Aggregation(self.aggregation.is_amount)
        fresh = type(self)(self.name, self.settings, self.bounds, aggregation=aggregation)
        if self.scale and not self.trend.is_followed:
            fresh.scale, fresh.reviewed = self.scale, self.reviewed
            tuning = Span.of(self._as_of_choice())
            fresh.is_warm, fresh.engine = True, fresh._started(self.scale, tuning)
            learned = self._running(self.scale)
            if isinstance(learned, FieldModel) and isinstance(fresh.engine, FieldModel):
                fresh.engine.interpolator = learned.interpolator
            elif isinstance(learned, PaperEngine) and isinstance(fresh.engine, PaperEngine):
                fresh.engine.calibration = learned.calibration
        return fresh

    def _take_all(self, span: Span, judge: bool = False) -> tuple[Mask, Mask]:
        """Take the next steps in parts, each of which ends where something must be reviewed."""
        far, aside = np.zeros((2, len(span.readings.values)), bool)
        done = 0
        while done < len(span):
            part = span.part(done, done + self.trend.steps_to_review)
            part = part.part(0, self._steps_to_review(part))
            own = slice(span.edges[done], span.edges[done + len(part)])
            far[own], aside[own] = self._take(part, judge)
            done += len(part)
        return far, aside

    def _steps_to_review(self, span: Span) -> int:
        """Count the steps until the scale is chosen again, or a reading passes guessed bounds."""
        if not (self.is_warm and self.scale):
            return max(self._next_choice() - self.age, 1)
        passing = span.steps[self._passes_bounds(self.scale, span.readings.values)]
        return int(passing[0]) + 1 if len(passing) else len(span)

    def _next_choice(self) -> int:
        return min(2 * self.chosen_at, self.chosen_at + WARM_UP_STEPS // 2)

    def _take(self, span: Span, judge: bool) -> tuple[Mask, Mask]:
        verdict = (np.zeros(len(span.readings.values), bool),) * 2
        if not (self.age or len(span.readings.values)):
            self.step += len(span)
            return verdict
        # An engine that is made only now must rerun the steps before these.
        is_run = self.scale and (self.engine or self.is_warm or judge)
        engine = self._running(self.scale) if self.scale and is_run else None
        named = span.only(span.readings.stations != UNNAMED)
        self.trend.add(named, self.last.take(named.readings))
        self.quiet_hours.add(self.step + 1, self.settings.step_hours, named)
        self.step, self.age = self.step + len(span), self.age + len(span)
        if engine and self.scale:
            verdict = engine.update(self._for_engine(self.scale, span))
        self.latest += span.batches()
        if self.trend.review(self.age, self.settings.step_hours):
            self._choose()
        elif self.is_warm and self.scale:
            if len(span) > 1 or self.age % 16 == 0 or span.edges[-1] > WARM_UP_READINGS / 100:
                self._trim_latest()
            last = slice(span.edges[-2], None)
            self._review_bounds(self.scale, span.readings.values[last][~verdict[1][last]])
        elif self.age >= self._next_choice():
            self._choose()
        return verdict

    def _for_engine(self, scale: Scale, span: Span) -> Span:
        """Return steps that end at the present as the engine takes them."""
        span = scale.applied(self.trend.taken_out(span))
        if not self.drivers:
            return span
        return replace(span, drivers=self._drivers_at(self.step + 1 - len(span), len(span)))

    def _drivers_at(self, first_step: int, count: int) -> Array:
        assert self.read_drivers
        return self.read_drivers(self.drivers, range(first_step, first_step + count))

    def _take_back(self, failure: Failure) -> None:
        """Unlearn the earlier readings of a failure that shows in the step about to be taken."""
        earlier = failure.steps_ago[failure.steps_ago > 0]
        if not len(earlier):
            return
        for at in -earlier:
            self.latest[at] = self.latest[at].only(self.latest[at].stations != failure.station)
        if failure.station < len(self.last):
            self.last.values[failure.station] = np.nan
        if not self.is_warm:
            self.scale, self.engine = self._scale_for(self._as_of_choice()), None
        elif isinstance(self.engine, FieldModel):
            self.engine.disown(failure.station, len(earlier))

    def _line(self, targets: Targets, leads: Indices) -> tuple[Array, Array] | None:
        """Return the trend's height and its error, as targets by leads."""
        if not self.trend.is_followed:
            return None
        lenders, weights = self.last.lenders(targets.stations, targets.points)
        heights, errors = (np.vecmat(weights, each[lenders]) for each in self.trend.ahead(leads))
        return heights, errors

    def _counted(self, targets: Targets) -> Array:
        """Return what each counter has surely reached, which an unconfirmed reading is not."""
        is_doubted = np.isin(targets.stations, list(self.unconfirmed()))
        return np.where(is_doubted, np.nan, self.last.of(targets.stations))

    def _choose(self) -> None:
        self._trim_latest()
        self.scale, self.engine, self.chosen_at = self._scale_for(self.latest), None, self.age
        if self.scale:
            readings = sum(len(batch.values) for batch in self.latest)
            is_long = self.age >= WARM_UP_STEPS or 2 * readings > WARM_UP_READINGS
            self.is_warm = is_long and self.scale.is_informed
            if self.trend.is_followed:
                self._running(self.scale)  # the line will bend, so a later rerun would differ

    def _scale_for(self, steps: list[Batch]) -> Scale | None:
        """Choose a scale from the latest steps, or from the first of them."""
        if not any(len(batch.values) for batch in steps):
            return None
        scale = choose_scale(self.name, steps, self.bounds)
        if not self.trend.is_followed:
            return scale
        level = choose_scale(self.name, self._without_trend(steps).batches(), Bounds())
        unit = max(level.unit * level.is_informed, LEAST_UNIT * np.abs(self.trend.slopes).mean())
        if not level.is_informed or unit > level.unit:
            low, high = np.multiply(level.usual_range, level.unit / (unit or level.unit))
            level = replace(
                level, unit=unit or level.unit, usual_range=(min(low, -3), max(high, 3))
            )
        return replace(level, bounds=scale.bounds, is_informed=True)

    def _without_trend(self, steps: list[Batch]) -> Span:
        """Return the first of the latest steps, less the trend's line."""
        return self.trend.taken_out(Span.of(steps), len(self.latest) - len(steps))

    def _as_of_choice(self) -> list[Batch]:
        """Return those of the latest steps that the scale was chosen from."""
        since_choice = 0 if self.is_warm else self.age - self.chosen_at
        return self.latest[: len(self.latest) - since_choice]

    def _trim_latest(self) -> None:
        sizes = np.cumsum([len(batch.values) for batch in self.latest[: -WARM_UP_STEPS - 1 : -1]])
        del self.latest[: -max(int(np.sum(sizes <= WARM_UP_READINGS)), 2)]

    def _review_bounds(self, scale: Scale, accepted: Array) -> None:
        """Widen guessed bounds when readings pass them, as a summer's do at the first frost."""
        if not self._passes_bounds(scale, accepted).any():
            return
        old = scale.bounds
        self._trim_latest()
        self.reviewed = min(self.reviewed[0], accepted.min()), max(self.reviewed[1], accepted.max())
        new = choose_scale(self.name, self.latest, None).bounds
        if new.lowest < old.lowest and family_of(self.name) == "non-negative":
            return
        if new.lowest < old.lowest and isinstance(scale.transform, Power):
            self._choose()
        else:
            wider = Bounds(min(old.lowest, new.lowest), max(old.highest, new.highest))
            self.scale = replace(scale, bounds=wider)

    def _passes_bounds(self, scale: Scale, values: Array) -> Mask:
        lowest = min(scale.bounds.lowest, self.reviewed[0])
        highest = max(scale.bounds.highest, self.reviewed[1])
        return ((values < lowest) | (values > highest)) & (not self.bounds)

    def _running(self, scale: Scale) -> FieldModel | PaperEngine:
        if self.engine is None:
            self.engine = self._started(scale, self._without_trend(self._as_of_choice()))
            self.engine.update(self._for_engine(scale, Span.of(self.latest)))
        return self.engine

    def _started(self, scale: Scale, tuning: Span) -> FieldModel | PaperEngine:
        settings = self.settings
        if settings.model == "auto":
            shape = settings.horizon, settings.step_hours, scale.usual_range
            return FieldModel.start(*shape, settings.learns_maps, len(self.drivers))
        model, steps = cast(PaperModel, settings.model), scale.applied(tuning).batches()
        return PaperEngine.start(model, settings.horizon, steps, settings.seed)
