"""One variable's forecaster, in the variable's own unit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import Block, Distribution
from fieldcast.data.transforms import Power
from fieldcast.data.variables import Bounds, family_of
from fieldcast.models.forecast.scale import Scale, choose_scale
from fieldcast.online.engine import NO_READINGS, Batch, Engine
from fieldcast.online.field.model import FieldModel
from fieldcast.online.paper.dybm import PaperModel
from fieldcast.online.paper.engine import PaperEngine

WARM_UP_STEPS = 512
WARM_UP_READINGS = 100_000
LONGEST_SILENCE = 2 * WARM_UP_STEPS
"""Of a longer silence of the whole network, only the start and the end are run."""
CELLS_IN_CHUNK = 100_000
MOST_IN_CHUNK = 5_000


@dataclass(frozen=True)
class Settings:
    """What a state was started with, and keeps."""

    model: str
    horizon: int
    step_hours: float
    seed: int
    learns_maps: bool = True


@dataclass(frozen=True)
class _Forecast(Distribution):
    """An engine's present forecast, whose cells are targets by leads."""

    engine: Engine
    scale: Scale
    stations: Indices
    points: Array
    leads: Indices

    def quantiles(self, probabilities: Array) -> Array:
        latent = self.engine.quantiles(self.stations, self.points, self.leads, probabilities)
        return self.scale.inverse(latent).swapaxes(1, 2)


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

    def observe(self, batch: Batch, judge: bool = False) -> tuple[Mask, Mask]:
        """Take the next step, and return the readings far outside their interval and those unused.

        During the warm-up no reading is marked, unless `judge` asks for it.
        """
        verdict = (np.zeros(len(batch.values), bool),) * 2
        if not (self.age or len(batch.values)):
            return verdict
        if self.scale and (self.engine or self.is_warm or judge):
            verdict = self._running(self.scale).update(self.scale.applied(batch))
        self.age += 1
        self.latest.append(batch)
        if self.is_warm and self.scale:
            if self.age % 16 == 0 or len(batch.values) > WARM_UP_READINGS / 100:
                self._trim_latest()
            self._review_bounds(self.scale, batch.values[~verdict[1]])
        elif self.age >= min(2 * self.chosen_at, self.chosen_at + WARM_UP_STEPS // 2):
            self._choose()
        return verdict

    def skip(self, steps: int) -> None:
        """Pass so many steps that had no readings."""
        for _ in range(min(steps, LONGEST_SILENCE // 2)):
            self.observe(NO_READINGS)
        if steps > LONGEST_SILENCE and self.scale:
            self._running(self.scale).skip(steps - LONGEST_SILENCE)
        for _ in range(LONGEST_SILENCE // 2, min(steps, LONGEST_SILENCE)):
            self.observe(NO_READINGS)

    def blocks(
        self,
        stations: Indices,
        points: Array,
        leads: Indices,
        rows: Indices,
        columns: slice = slice(None),
    ) -> Iterator[Block]:
        """Yield the forecasts at these stations or points, as those rows of a prediction."""
        if not (self.scale and self.age):
            return
        engine = self._running(self.scale)
        size = min(max(CELLS_IN_CHUNK // len(leads), 1), MOST_IN_CHUNK)
        for start in range(0, len(stations), size):
            chunk = slice(start, start + size)
            forecast = _Forecast(engine, self.scale, stations[chunk], points[chunk], leads)
            yield Block(self.name, (rows[chunk], columns), forecast)

    def rewound(self) -> Self:
        """Return a forecaster for the first step again, with the scale and the maps it learned."""
        fresh = replace(self, latest=[], age=0, chosen_at=0, engine=None)
        if self.scale:
            fresh.is_warm, fresh.engine = True, self._started(self.scale)
            learned = self._running(self.scale)
            if isinstance(learned, FieldModel) and isinstance(fresh.engine, FieldModel):
                fresh.engine.interpolator = learned.interpolator
            else:
                fresh.engine.calibration = learned.calibration
        return fresh

    def _choose(self) -> None:
        self._trim_latest()
        self.scale, self.engine, self.chosen_at = None, None, self.age
        if readings := sum(len(batch.values) for batch in self.latest):
            self.scale = choose_scale(self.name, self.latest, self.bounds)
            is_long = self.age >= WARM_UP_STEPS or 2 * readings > WARM_UP_READINGS
            self.is_warm = is_long and self.scale.is_informed

    def _trim_latest(self) -> None:
        sizes = np.cumsum([len(batch.values) for batch in self.latest[: -WARM_UP_STEPS - 1 : -1]])
        del self.latest[: -max(int(np.sum(sizes <= WARM_UP_READINGS)), 2)]

    def _review_bounds(self, scale: Scale, accepted: Array) -> None:
        """Widen guessed bounds when readings pass them, as a summer's do at the first frost."""
        old = scale.bounds
        lowest, highest = min(old.lowest, self.reviewed[0]), max(old.highest, self.reviewed[1])
        if self.bounds or not ((accepted < lowest) | (accepted > highest)).any():
            return
        self.reviewed = min(self.reviewed[0], accepted.min()), max(self.reviewed[1], accepted.max())
        new = choose_scale(self.name, self.latest, None).bounds
        if new.lowest < old.lowest and family_of(self.name) == "non-negative":
            return
        if new.lowest < old.lowest and isinstance(scale.transform, Power):
            self._choose()
        else:
            wider = Bounds(min(old.lowest, new.lowest), max(old.highest, new.highest))
            self.scale = replace(scale, bounds=wider)

    def _running(self, scale: Scale) -> FieldModel | PaperEngine:
        if self.engine is None:
            self.engine = self._started(scale)
            for batch in self.latest:
                self.engine.update(scale.applied(batch))
        return self.engine

    def _started(self, scale: Scale) -> FieldModel | PaperEngine:
        settings = self.settings
        if settings.model == "auto":
            return FieldModel.start(
                settings.horizon, settings.step_hours, scale.usual_range, settings.learns_maps
            )
        since_choice = 0 if self.is_warm else self.age - self.chosen_at
        record = [scale.applied(batch) for batch in self.latest[: len(self.latest) - since_choice]]
        return PaperEngine.start(
            cast(PaperModel, settings.model), settings.horizon, record, settings.seed
        )
