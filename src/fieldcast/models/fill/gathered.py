"""Estimate longer steps from their parts: those that were read, and joint draws of the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import Block, Distribution, Evaluation, Prediction
from fieldcast.data.transforms import wrap_degrees
from fieldcast.models.fill.model import FillModel, Gaps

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
            if (unread := np.isnan(steps.values[name])).any():
                draws = np.array(
                    [each[unread] for each in gathered_draws(model, gaps, name, DRAWS)]
                )
                is_filled = np.isfinite(draws[0])
                rows, columns = (each[is_filled] for each in np.nonzero(unread))
                sample = Sample(draws[:, is_filled], record.variables[name].is_direction)
                yield Block(name, (rows, columns), sample)

    return replace(
        prediction, times=steps.times, blocks=blocks, readings=steps.values, rising=(), ordered=()
    )
