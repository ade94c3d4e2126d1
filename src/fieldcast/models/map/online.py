"""Map with the online model, which sees each step only from the readings up to it."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Indices
from fieldcast.data.estimates import Block
from fieldcast.data.places import Places, unit_vectors
from fieldcast.data.progress import Progress
from fieldcast.data.record import Record, Rows
from fieldcast.models.forecast.checks import LONGEST_HORIZON, first_needed_step
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.forecast.variable import WARM_UP_STEPS
from fieldcast.models.map.covariates import covariate_table, shared_covariates
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import PAPER_MODELS
from fieldcast.online.engine import UNNAMED, Targets


@dataclass(frozen=True)
class OnlineMap:
    """The forecast models that some steps of one variable's map need."""

    name: str
    first_step: int
    """The first step that the models learn from."""
    covariates: list[str]
    rehearsed: ForecastModel | None
    """A model at the record's start, to replay it for the steps before the last reading."""
    current: ForecastModel | None
    """A model that has seen all the readings, for the step of the last and those after it."""

    @classmethod
    def fit(
        cls,
        record: Record,
        name: str,
        choice: Choice,
        steps: Indices,
        places: Places | None,
        progress: Progress | None,
    ) -> Self:
        """Prepare for these sorted steps. The variable has readings, and can be forecast."""
        rows, rehearsed, current = _rows_of(record, name), None, None
        horizon = int(np.clip(steps[-1] - rows.last_step, 1, LONGEST_HORIZON))
        rows = rows.since(first_step := first_needed_step(rows, int(steps[0]), horizon))
        covariates = []
        if places and choice.name not in PAPER_MODELS:
            covariates = list(shared_covariates(record, sorted(set(rows.stations)), places))
        if steps[0] < rows.last_step:
            # The first steps come before any trial, so a rehearsal teaches how to map them.
            rehearsal = ForecastModel.for_record(record, choice)
            for step in rehearsal.run(rows):
                if step >= rows.steps[0] + WARM_UP_STEPS:
                    break
            rehearsed = rehearsal.rewound()
        if steps[-1] >= rows.last_step:
            current = ForecastModel.for_record(record, choice, horizon)
            for _ in current.run(rows, progress):
                pass
        return cls(name, first_step, covariates, rehearsed, current)

    def blocks(
        self, record: Record, places: Places, steps: Indices, progress: Progress | None
    ) -> Iterator[Block]:
        """Yield the distributions at the places, for the sorted steps."""
        rows = _rows_of(record, self.name).since(self.first_step)
        points, place_rows = unit_vectors(places.positions), np.arange(len(places.names))
        own = covariate_table([places.covariates[each] for each in self.covariates], len(points))

        def from_model(model: ForecastModel, columns: slice) -> Iterator[Block]:
            targets = Targets(np.full(len(points), UNNAMED), points)
            if self.covariates:
                known = [
                    np.array([record.covariates[each].get(who, np.nan) for who in model.names])
                    for each in self.covariates
                ]
                targets = Targets(targets.stations, points, own, np.transpose(known))
            variable = model.variables[self.name.casefold()]
            return variable.blocks(targets, steps[columns], place_rows, columns)

        past = int(np.searchsorted(steps, rows.last_step))
        column_of = {int(steps[at]): at for at in range(past)}
        if column_of and self.rehearsed:
            replay, final = deepcopy(self.rehearsed), max(column_of)
            for step in replay.run(rows, progress, list(column_of)):
                if step in column_of:
                    yield from from_model(replay, slice(column_of[step], column_of[step] + 1))
                if step == final:
                    break
        if self.current and past < len(steps):
            yield from from_model(self.current, slice(past, len(steps)))

    @property
    def transform(self) -> str | None:
        model = self.current or self.rehearsed
        return model.transform_of(self.name) if model else None


def _rows_of(record: Record, name: str) -> Rows:
    return record.rows.with_values({name: record.rows.values[name]})
