"""Estimate longer steps from their parts: those that were read, and joint draws of the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.estimates import Block, Distribution, Evaluation, Prediction
from fieldcast.data.transforms import wrap_degrees
from fieldcast.models.fill.model import FillModel, StepDraws
from fieldcast.models.fill.target import Gaps
from fieldcast.screening.screen import ScreenedRecord

DRAWS = 200


@dataclass(frozen=True)
class Sample(Distribution):
    """A distribution that is known by its draws, which are draws by cells."""

    draws: Array
    is_direction: bool

    def quantiles(self, probabilities: Array) -> Array:
        if not self.is_direction:
            return np.quantile(self.draws, probabilities, axis=0, method="weibull")
        centre = np.angle(np.exp(1j * np.radians(self.draws)).sum(axis=0), deg=True)
        turns = Sample(wrap_degrees(self.draws - centre), is_direction=False)
        median = np.median(turns.draws, axis=0)
        return (centre + median) % 360 + turns.quantiles(probabilities) - median

    def evaluate(self, probabilities: Array) -> Evaluation:
        median, *quantiles = self.quantiles(np.r_[0.5, probabilities])
        mean = median if self.is_direction else self.draws.mean(axis=0)
        return Evaluation(median, mean, np.array(quantiles))


def gathered_draws(model: FillModel, gaps: Gaps, name: str, count: int) -> Iterator[Array]:
    """Yield the model's draws in the steps of the results."""
    record, draws = gaps.record, model.draws(gaps, name, count)
    if not (gathering := record.gathering):
        return draws
    return (gathering.gather(each, record.due[name], record.variables[name].kind) for each in draws)


def gathered_prediction(model: FillModel, gaps: Gaps) -> Prediction:
    """Return the model's prediction in the steps of the results."""
    record, prediction = gaps.record, model.predict(gaps)
    if not record.gathering:
        return prediction
    steps = record.whole_steps

    def blocks() -> Iterator[Block]:
        for name in gaps.names:
            cells, draws = _step_draws(model, gaps, name)
            if draws.size:
                yield Block(name, cells, Sample(draws, record.variables[name].is_direction))

    return replace(
        prediction, times=steps.times, blocks=blocks, readings=steps.values, rising=(), ordered=()
    )


def keep_step_draws(model: FillModel, record: ScreenedRecord) -> None:
    """Have the model draw every partly read step now, so that later records do not move them."""
    for name in record.variables if record.gathering else ():
        _step_draws(model, Gaps(record), name)


def _step_draws(model: FillModel, gaps: Gaps, name: str) -> tuple[tuple[Indices, Indices], Array]:
    """Return the steps that have filled parts, and their draws, which the model then keeps."""
    record = gaps.record
    assert record.gathering
    parts = record.values[name].astype(float)
    for _, fills, cells in model.wanted_fills(gaps, name):
        parts[cells] = fills.centre + fills.scale
    sums = record.gathering.gather(parts, record.due[name], "amount")
    rows, columns = np.nonzero(np.isnan(record.whole_steps.values[name]) & np.isfinite(sums))
    keys = np.column_stack([record.gathering.times[columns].as_unit("s").asi8, sums[rows, columns]])

    kept = model.step_draws.get(name, StepDraws(keys[:0], np.zeros((DRAWS, 0), np.float32)))
    if (is_new := kept.places(keys) < 0).any():
        new = rows[is_new], columns[is_new]
        draws = np.array([each[new] for each in gathered_draws(model, gaps, name, DRAWS)], "f4")
        kept = StepDraws(np.vstack([kept.keys, keys[is_new]]), np.hstack([kept.draws, draws]))
        model.step_draws = model.step_draws | {name: kept}
    return (rows, columns), kept.draws[:, kept.places(keys)].astype(float)
