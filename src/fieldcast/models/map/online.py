"""Map with the online model, which sees each step only from the readings up to it."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Indices
from fieldcast.data.estimates import Block
from fieldcast.data.places import Places, unit_vectors
from fieldcast.data.progress import Progress
from fieldcast.data.record import Record, Rows
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.forecast.variable import WARM_UP_STEPS
from fieldcast.models.protocol import Choice
from fieldcast.online.engine import UNNAMED


@dataclass(frozen=True)
class OnlineMap:
    """The forecast models that some steps of a map need."""

    rehearsed: ForecastModel | None
    """A model at the record's start, to replay it for the steps before the last."""
    current: ForecastModel | None
    """A model that has seen the whole record, for its last step and those after it."""

    @classmethod
    def fit(cls, record: Record, choice: Choice, steps: Indices, progress: Progress | None) -> Self:
        """Prepare for these sorted steps. The record holds only what can be forecast."""
        rows, rehearsed, current = record.rows, None, None
        if steps[0] < rows.last_step:
            # The first steps come before any trial, so a rehearsal teaches how to map them.
            rehearsal = ForecastModel.start(record.clock, choice, record.given_bounds)
            for step in rehearsal.run(rows):
                if step >= rows.steps[0] + WARM_UP_STEPS:
                    break
            rehearsed = rehearsal.rewound()
        if steps[-1] >= rows.last_step:
            horizon = max(int(steps[-1]) - rows.last_step, 1)
            current = ForecastModel.start(record.clock, choice, record.given_bounds, horizon)
            for _ in current.run(rows, progress):
                pass
        return cls(rehearsed, current)

    def blocks(
        self,
        rows: Rows,
        places: Places,
        steps: Indices,
        first_columns: Mapping[str, int],
        progress: Progress | None,
    ) -> Iterator[Block]:
        """Yield each variable's distributions, from its first column of the sorted steps on."""
        points = unit_vectors(places.positions)
        numbers, place_rows = np.full(len(points), UNNAMED), np.arange(len(points))

        def from_model(model: ForecastModel, start: int, end: int) -> Iterator[Block]:
            for name, first in first_columns.items():
                columns = slice(max(start, first), end)
                if len(leads := steps[columns] - (model.step or 0)):
                    variable = model.variables[name.casefold()]
                    yield from variable.blocks(numbers, points, leads, place_rows, columns)

        past = int(np.searchsorted(steps, rows.last_step))
        column_of = {int(steps[at]): at for at in range(min(first_columns.values()), past)}
        if column_of and self.rehearsed:
            replay, final = deepcopy(self.rehearsed), max(column_of)
            for step in replay.run(rows, progress, list(column_of)):
                if step in column_of:
                    yield from from_model(replay, column_of[step], column_of[step] + 1)
                if step == final:
                    break
        if self.current:
            yield from from_model(self.current, past, len(steps))

    def transform_of(self, name: str) -> str | None:
        model = self.current or self.rehearsed
        return model.transform_of(name) if model else None
