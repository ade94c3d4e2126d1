"""What is learned about one variable at some stations, and the fills that it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import Distribution, Evaluation
from fieldcast.data.gaps import linear_in_time, steps_to_reading
from fieldcast.data.threads import in_parallel
from fieldcast.data.transforms import Intermittent, Transform, wrap_degrees
from fieldcast.data.variables import Bounds, Variable
from fieldcast.gp.network import ConditionedGP, FittedParameters, Moments
from fieldcast.models.calibration import CalibratedCells, Calibration
from fieldcast.models.fill.blend import classify_gaps, snap
from fieldcast.models.fill.companions import Context
from fieldcast.models.fill.corrector import Corrector, companions_present
from fieldcast.models.fill.doubted import DoubtedSpell
from fieldcast.models.fill.driven.model import Blend, DrivenFills, DrivenModel
from fieldcast.models.fill.features import error_features
from fieldcast.models.fill.mixture import Mixture, Rivals, unseen_season
from fieldcast.models.fill.simple import simple_fills
from fieldcast.screening.spikes import gaps_in_events

OPEN_WIDENING = 1.2
"""Few hidden gaps are open at one end, and they miss the rare spells in which a station strays."""


@dataclass(frozen=True)
class Link:
    """The way between a variable's own unit and the scale that its GP works on."""

    transform: Transform
    bounds: Bounds
    plausible: Bounds
    """Errors calibrated where the GP was nearly sure can blow up where it is not."""
    is_direction: bool

    def restore(self, latent: Array) -> Array:
        if self.is_direction:
            return latent % 360
        return self.bounds.clip(self.plausible.clip(self.transform.inverse(latent)))

    def difference(self, left: Array, right: Array) -> Array:
        return wrap_degrees(left - right) if self.is_direction else left - right

    def mae(self, truth: Array, estimate: Array) -> float:
        return float(np.abs(self.difference(truth, estimate)).mean())


class RawFills:
    """The GP's corrected estimates of some missing cells, to be mixed and then calibrated."""

    def __init__(
        self,
        link: Link,
        corrector: Corrector | None,
        context: Context,
        moments: Moments,
        cells: Mask,
        withheld: Sequence[Mask] | None = None,
    ) -> None:
        """`withheld` marks the companions' readings that count as missing."""
        withheld = withheld or [np.isnan(each.values) for each in context.companions]
        self._link, values, times = link, context.values, context.times
        gaps, self.gp_spread = classify_gaps(values), moments.spread[cells]
        self.kinds, self.lengths = gaps.kind[cells], gaps.length[cells]
        self._level_ends = gaps.level_ends[cells]
        jobs: list[Callable[[], Any]] = [
            lambda: simple_fills(link.transform.forward(values), times, cells, link.is_direction),
            lambda: corrector(context, moments, cells, withheld) if corrector else 0,
            lambda: error_features(moments, gaps.level_ends, cells),
            lambda: gaps_in_events(values)[cells] & (not link.is_direction),
            lambda: linear_in_time(values, link.is_direction, times)[cells],
        ]
        simple, change, self.features, self._in_event, self.line = in_parallel(jobs, cells.size)
        self.centre, self.spread = moments.centre[cells] + change, self.gp_spread
        if corrector:
            present = companions_present(context, cells, withheld)
            self.spread = self.spread * np.take(corrector.narrowing, present[:1].any(axis=0))
            self.features = np.column_stack([self.features, present.T])
        distances = steps_to_reading(np.isfinite(values))[cells]
        self.rivals = Rivals(
            link.difference(
                np.array([self.centre, *(each.centre for each in simple)]), self.centre
            ),
            np.array([self.spread, *(each.error for each in simple)]),
            self.kinds == 0,
            distances,
            unseen_season(distances, np.isfinite(values).any(axis=0).sum(), context.step_days),
        )

    @property
    def group(self) -> Indices:
        """1 for the cells whose error is mostly zero, which have a shape of errors of their own."""
        is_intermittent = isinstance(self._link.transform, Intermittent)
        return (self.centre < 0 if is_intermittent else self._level_ends).astype(np.int8)

    def mix(self, mixture: Mixture) -> None:
        change, self.spread = mixture.mix(self.rivals)
        line = self._link.transform.forward(self.line)
        self.centre = np.where(self._in_event, line, self.centre + change)

    def follow(self, driven: DrivenFills, blend: Blend) -> None:
        """Move the mixed fills towards those that the drivers give."""
        departures = np.abs(driven.centre - self.centre)
        self.centre, self.spread = blend(self.centre, self.spread, driven)
        disagreement = np.log1p(departures / (self.spread + 1e-300))
        self.features = np.column_stack([self.features, driven.features, disagreement])

    @property
    def towards_line(self) -> Array:
        line = self._link.transform.forward(self.line)
        return np.nan_to_num(self._link.difference(line, self.centre))

    def blended(self, line_shares: Array) -> Array:
        return self.centre + line_shares[self.kinds] * self.towards_line

    def calibrated(self, line_shares: Array, calibration: Calibration) -> CalibratedCells:
        cells = calibration.apply(self.blended(line_shares), self.spread, self.features, self.group)
        if not isinstance(transform := self._link.transform, Intermittent):
            return cells
        # Doubt makes an error likelier as much as larger. The whole scale would stretch the rare
        # large errors, and so raise the mean.
        return replace(cells, scale=np.sqrt(cells.scale * transform.jump))


@dataclass(frozen=True)
class GapModel:
    """One variable's fitted GP at some stations, with its correction and its calibration."""

    stations: tuple[str, ...]
    steps: int
    """The length of the record that it was fitted to. It sees any other in windows of this."""
    link: Link
    gp: FittedParameters
    corrector: Corrector | None
    companions: list[str]
    """The variables that the corrector reads."""
    mixture: Mixture
    driven: DrivenModel | None
    line_shares: Array
    """How far a fill leans towards the straight line, in each kind of gap."""
    calibration: Calibration
    sensor_values: Array
    """The values that a coarse sensor reports, to which a median is moved. Empty if it is not."""
    decimals: int
    summary: dict[str, Any]
    """The `model` and the `validation` of a fill's summary."""

    def suits(self, variable: Variable, values: Array) -> bool:
        """Say whether it can serve these readings, as a model from summer cannot serve a frost."""
        if variable.is_direction != self.link.is_direction:
            return False
        plausible = self.link.plausible
        is_beyond = (values < plausible.lowest) | (values > plausible.highest)
        return self.link.bounds.contain(variable.bounds) and not is_beyond.any()

    def condition(self, context: Context, cells: Mask, seed: int) -> ConditionedGP:
        """Condition the GP on a window of a record, in order to estimate some of its cells."""
        steps = np.flatnonzero(cells.any(axis=0))
        latent = self.link.transform.forward(context.values)
        return self.gp.conditioned(latent, context.times, seed, slice(steps[0], steps[-1] + 1))

    def condition_driven(self, context: Context, cells: Mask) -> ConditionedGP:
        """Do the same for the GP of what the drivers leave."""
        assert self.driven
        assert context.drive
        latent = self.link.transform.forward(context.values)
        return self.driven.condition(latent, context.times, context.drive, cells)

    def fills(self, context: Context, moments: Moments, cells: Mask) -> "Fills":
        raw = RawFills(self.link, self.corrector, context, moments, cells)
        raw.mix(self.mixture)
        if self.driven and context.drive:
            rest = self.condition_driven(context, cells).predict()
            raw.follow(DrivenFills.of(context.drive, rest, cells), self.driven.blend)
        calibrated = raw.calibrated(self.line_shares, self.calibration)
        rows, columns = (each.astype(np.int32) for each in np.nonzero(cells))
        limits = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
        scale = calibrated.scale * np.where(raw.rivals.is_open, OPEN_WIDENING, 1)
        scale *= self.driven.blend.widening if self.driven else 1
        fills = Fills(rows, columns, calibrated.centre, scale, raw.group, raw.gp_spread, *limits)
        for spell in context.doubted:
            self._follow(spell, moments.centre[spell.row, spell.steps], context.times, fills)
        return fills

    def _follow(self, spell: DoubtedSpell, expected: Array, times: Array, fills: "Fills") -> None:
        """Change the fills that lie within a doubted spell, so that they agree with it."""
        own = np.arange(*fills.rows.searchsorted([spell.row, spell.row + 1]))
        own = own[slice(*fills.columns[own].searchsorted([spell.steps.start, spell.steps.stop]))]
        latent, wanted = self.link.transform.forward(spell.readings), fills.columns[own]
        centre, error = spell.fill(latent, expected, times[spell.steps], wanted - spell.steps.start)
        is_known, shape = np.isfinite(error), self.calibration.shapes[0]
        own, scale = own[is_known], error[is_known] / np.abs(shape.sorted_errors).mean()
        fills.centre[own] = centre[is_known] - scale * shape.median
        fills.scale[own], fills.group[own] = scale, 0

    def distribution(self, fills: "Fills") -> "GapDistribution":
        cells = CalibratedCells(fills.centre, fills.scale, fills.group, self.calibration.shapes)
        return GapDistribution(self, cells, fills.floor, fills.ceiling)


@dataclass(frozen=True)
class Fills:
    """The calibrated distributions of some missing cells, on the GP's scale."""

    rows: Indices
    """Each cell's place among its model's stations."""
    columns: Indices
    centre: Array
    scale: Array
    group: Indices
    gp_spread: Array
    """The GP's own standard deviations, or NaN once the record around them has changed."""
    floor: Array
    ceiling: Array
    """Each cell's own limits, in the variable's unit."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Array) -> "Fills":
        return Fills(*(array[chosen] for array in vars(self).values()))

    @property
    def are_kept(self) -> Mask:
        """Which of the fills were made for an earlier record."""
        return np.isnan(self.gp_spread)

    @classmethod
    def none(cls) -> "Fills":
        places, numbers = np.zeros(0, np.int32), np.zeros(0)
        return cls(places, places, numbers, numbers, np.zeros(0, np.int8), *[numbers] * 3)

    def joined(self, other: "Fills") -> "Fills":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Fills(*map(np.concatenate, pairs))


@dataclass(frozen=True)
class GapDistribution(Distribution):
    """Some fills in the variable's own unit."""

    model: GapModel
    cells: CalibratedCells
    floor: Array
    ceiling: Array

    def _restore(self, latent: Array) -> Array:
        return self.model.link.restore(latent).clip(self.floor, self.ceiling)

    def quantiles(self, probabilities: Array) -> Array:
        link, latent = self.model.link, np.array([self.cells.quantile(p) for p in probabilities])
        if not link.is_direction:
            return self._restore(latent)
        # Quantiles stay on either side of the median, so they may pass 0 or 360.
        median = self.cells.median()
        return link.restore(median) + np.clip(latent - median, -180, 180)

    def evaluate(self, probabilities: Array) -> Evaluation:
        """The errors' tails are heavy, so the mean is taken over them and not over quantiles."""
        link = self.model.link
        median = self._restore(self.cells.median())
        mean = median if link.is_direction else self.cells.expectation(self._restore)
        median = snap(median, self.model.sensor_values)
        return Evaluation(median, mean, self.quantiles(probabilities))

    def expected_errors(self) -> Array:
        """Return the mean absolute error that each cell's median should have."""
        link, median = self.model.link, self._restore(self.cells.median())
        return self.cells.expectation(lambda at: np.abs(link.difference(self._restore(at), median)))

    def rounded(self, values: Array, widths: Array | None = None) -> Array:
        rounded = values.round(self.model.decimals).clip(self.floor, self.ceiling)
        return self.model.link.bounds.clip(rounded)

    def draw(self, scores: Array) -> Array:
        """Return the values at these normal scores, one for each cell."""
        return self.rounded(self.model.link.restore(self.cells.at_scores(scores)))
