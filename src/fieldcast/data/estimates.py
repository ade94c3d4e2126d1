"""From a model's predicted distributions to the columns of a result. It is done only here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.places import Places
from fieldcast.data.variables import Stamps, Variable, by_variable

COLUMNS = ("value", "lower", "upper", "mean")
"""The columns that every result has."""
PROBABILITY = "probability_above"

SCORED_PROBABILITIES = (np.arange(20) + 0.5) / 20
"""The probabilities of the quantiles whose mean pinball loss is half the CRPS."""
QUANTILES = tuple(f"quantile_{each:g}" for each in SCORED_PROBABILITIES)

SEARCHED_SCORES = np.linspace(-3.4, 3.4, 35)
"""Where a limit is looked for, in standard deviations. Further out, a chance rounds to 0 or 1."""

Above = float | Mapping[str, float] | None
"""One limit for all the variables, or a limit for each by name."""


class Evaluation(NamedTuple):
    """A distribution's numbers for some cells, in the variable's own unit."""

    median: Array
    mean: Array
    quantiles: Array
    """One row of cells for each probability that was asked for."""


class Distribution(ABC):
    """The distribution of a new reading at each of many cells."""

    @abstractmethod
    def quantiles(self, probabilities: Array) -> Array:
        """Return an array of probabilities by cells, in the variable's own unit."""

    def evaluate(self, probabilities: Array) -> Evaluation:
        """Return the median, the mean and these quantiles, from a single call of `quantiles`."""
        nodes, weights = _quadrature()
        found = self.quantiles(np.concatenate([[0.5], nodes, probabilities]))
        mean = np.einsum("n,n...->...", weights, found[1 : 1 + len(nodes)])
        return Evaluation(found[0], mean, found[1 + len(nodes) :])

    def rounded(self, values: Array, widths: Array) -> Array:
        """Round columns by cells to five digits of the intervals' widths. More would be noise."""
        with np.errstate(divide="ignore", invalid="ignore"):
            digits = 4 - np.floor(np.log10(widths))
        factor = 10.0 ** np.where(np.isfinite(digits), digits, 12).clip(0, 22)
        return np.where(digits > 22, values, np.round(values * factor) / factor)


@dataclass(frozen=True)
class NormalDistribution(Distribution):
    """A GP's own distribution, with no calibration. `restore` leads to the variable's unit."""

    centre: Array
    spread: Array
    restore: Callable[[Array], Array]

    def quantiles(self, probabilities: Array) -> Array:
        scores = special.ndtri(probabilities)
        return self.restore(self.centre + np.multiply.outer(scores, self.spread))

    def evaluate(self, probabilities: Array) -> Evaluation:
        mean = self.expectation(lambda values: values)
        return Evaluation(self.restore(self.centre), mean, self.quantiles(probabilities))

    def expectation(self, function: Callable[[Array], Array]) -> Array:
        scores, weights = special.roots_hermitenorm(41)
        possible = self.restore(self.centre + np.multiply.outer(scores, self.spread))
        return np.tensordot(weights / weights.sum(), function(possible), 1)

    def rounded(self, values: Array, widths: Array) -> Array:
        return values


@dataclass(frozen=True)
class Column:
    """One column of a result, and how to work it out."""

    name: str
    probabilities: Sequence[float] | Array
    """The quantiles that it needs."""
    of_estimate: Callable[[Evaluation, float], Array]
    """Gives the column from a distribution's numbers and the variable's limit."""
    of_reading: Callable[[Array, float], Array] = lambda readings, _limit: readings.copy()
    """Gives the column at the cells that have a reading, and NaN at the others."""
    has_unit: bool = True
    """Whether it is in the variable's unit, and is rounded as the variable is."""


@dataclass(frozen=True)
class Request:
    """What is asked of each distribution."""

    level: float = 0.9
    limits: Mapping[str, float] = field(default_factory=dict)
    """The limits whose chance of being exceeded is wanted, under the variables' own names."""
    is_scored: bool = False
    """Whether to add the `QUANTILES`, from which a backtest works out the CRPS."""

    @classmethod
    def of(cls, level: float, above: Above, variables: Collection[str]) -> Self:
        """Make the request that the options `level` and `above` describe."""
        if above is None:
            return cls(level)
        if isinstance(above, Mapping):
            return cls(level, by_variable(above, variables, "above"))
        return cls(level, dict.fromkeys(variables, above))

    def limit(self, variable: str) -> float:
        return float(self.limits.get(variable, np.nan))

    @cached_property
    def columns(self) -> list[Column]:
        """Every column of the result, in order. A new column is one more entry here."""
        tail = (1 - self.level) / 2
        columns = [
            Column("value", (), lambda found, _: found.median),
            Column("lower", [tail], lambda found, _: np.minimum(found.quantiles[0], found.median)),
            Column(
                "upper", [1 - tail], lambda found, _: np.maximum(found.quantiles[0], found.median)
            ),
            Column("mean", (), lambda found, _: found.mean),
        ]
        if self.limits:
            searched = special.ndtr(SEARCHED_SCORES)
            columns.append(Column(PROBABILITY, searched, _exceedance, _exceeds, has_unit=False))
        if self.is_scored:
            columns += [
                Column(name, [probability], lambda found, _: found.quantiles[0])
                for name, probability in zip(QUANTILES, SCORED_PROBABILITIES, strict=True)
            ]
        return columns

    @cached_property
    def _probabilities(self) -> Array:
        return np.concatenate([column.probabilities for column in self.columns])

    def answer(self, distribution: Distribution, variable: str) -> dict[str, Array]:
        """Return each column at the distribution's cells."""
        median, mean, quantiles = distribution.evaluate(self._probabilities)
        answers, used = {}, 0
        for column in self.columns:
            own = quantiles[used : used + len(column.probabilities)]
            used += len(own)
            found = Evaluation(median, mean, own)
            answers[column.name] = column.of_estimate(found, self.limit(variable))
        names = [column.name for column in self.columns if column.has_unit]
        values = np.array([answers[name] for name in names])
        rounded = distribution.rounded(values, answers["upper"] - answers["lower"])
        return answers | dict(zip(names, rounded, strict=True))


class Block(NamedTuple):
    """The distribution of one variable at some cells of a prediction."""

    variable: str
    cells: tuple[Any, Any]
    """An index into an array of places by times."""
    distribution: Distribution


@dataclass(frozen=True)
class Prediction:
    """What a model predicts: a distribution for each variable, place and time that it can."""

    times: pd.DatetimeIndex
    places: Places
    variables: Mapping[str, Variable]
    blocks: Callable[[], Iterable[Block]]
    """Yields the distributions piece by piece, to bound memory. Use each before the next."""
    readings: Mapping[str, Array] = field(default_factory=dict)
    """Places by times. A cell that has a reading is certain, and is in no block."""
    origins: Mapping[str, pd.Timestamp] = field(default_factory=dict)
    """In a forecast, the last time that was seen of each variable."""
    sensors: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """The positions of the readings behind a map."""
    listed_cells: Mapping[str, Mask] | None = None
    rising: Collection[str] = ()
    """The variables that never fall."""
    ordered: Sequence[tuple[str, str]] = ()
    """The pairs of variables whose first is never above its second."""

    def estimates(self, request: Request) -> "Estimates":
        """Work out the request's columns at every cell. Those with no prediction are NaN."""
        shape = len(self.places.names), len(self.times)
        columns = {
            name: {
                column.name: column.of_reading(self.readings[name], request.limit(name))
                if name in self.readings
                else np.full(shape, np.nan)
                for column in request.columns
            }
            for name in self.variables
        }
        for name, cells, distribution in self.blocks():
            for column, values in request.answer(distribution, name).items():
                columns[name][column][cells] = values
        for column in (each.name for each in request.columns if each.has_unit):
            for values in (columns[name][column] for name in self.rising):
                np.maximum(values, np.fmax.accumulate(values, axis=1), out=values)
            for under, over in self.ordered:
                values, limits = columns[under][column], columns[over][column]
                np.copyto(values, limits, where=values > limits)
        facts = self.origins, self.sensors, self.listed_cells
        return Estimates(self.times, self.places, self.variables, request, columns, *facts)


@dataclass(frozen=True)
class Estimates:
    """The result of a fill, a forecast or a map, which every table and file is made from."""

    times: pd.DatetimeIndex
    places: Places
    variables: Mapping[str, Variable]
    request: Request
    columns: Mapping[str, dict[str, Array]]
    """Each variable's columns as places by times: the request's, and any that the verb adds."""
    origins: Mapping[str, pd.Timestamp] = field(default_factory=dict)
    sensors: Array = field(default_factory=lambda: np.zeros((0, 2)))
    listed_cells: Mapping[str, Mask] | None = None
    """The cells of each variable that a long table has a row for, if not all."""
    stamps: Stamps | None = None
    stations: Mapping[str, Places] = field(default_factory=dict)
    """Each variable's named sensors, for a map that is to be drawn."""
    outlines: Sequence[Array] = ()
    """Lines to draw over such a map, each as rows of longitude and latitude."""


def significant_decimals(values: Array) -> int:
    """Return enough decimals for five digits of the quietest row's variation."""
    spreads = np.nanstd(values, axis=1)
    return 4 - int(np.floor(np.log10(spreads[spreads > 0].min()))) if spreads.any() else 12


def _exceedance(found: Evaluation, limit: float) -> Array:
    """Interpolate the limit's normal score between the two quantiles around it."""
    quantiles = found.quantiles
    under = np.sum(quantiles <= limit, axis=0)
    upper = np.clip(under, 1, len(quantiles) - 1)
    low, high = (np.take_along_axis(quantiles, at[None], 0)[0] for at in (upper - 1, upper))
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.where(under == upper, (limit - low) / (high - low), under > upper)
    score = SEARCHED_SCORES[upper - 1] + share * (SEARCHED_SCORES[1] - SEARCHED_SCORES[0])
    return np.where(np.isnan(low + limit), np.nan, special.ndtr(-score).round(3))


def _exceeds(readings: Array, limit: float) -> Array:
    return np.where(np.isnan(readings + limit), np.nan, readings > limit)


@cache
def _quadrature() -> tuple[Array, Array]:
    """Return probabilities, and the weights that turn their quantiles into a mean."""
    scores, weights = special.roots_hermitenorm(15)
    return special.ndtr(scores[2:-2]), weights[2:-2] / weights[2:-2].sum()
