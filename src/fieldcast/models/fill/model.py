"""The fill model of a whole network. It keeps its fills, so a longer record does not move them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.drivers import is_part_of
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Block, Prediction
from fieldcast.data.places import Places
from fieldcast.data.progress import Progress, Share, side_by_side, split_progress
from fieldcast.data.record import Grid, Record
from fieldcast.data.regularities import ordered_pairs
from fieldcast.data.rejection import Rejection
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import Bounds, Conventions, never_falls
from fieldcast.data.wording import listed
from fieldcast.models.fill.campaigns import between_campaigns, campaigns
from fieldcast.models.fill.companions import Companion, Context
from fieldcast.models.fill.doubted import doubted_spells
from fieldcast.models.fill.draws import Sampler
from fieldcast.models.fill.driven.held import HeldDrivers
from fieldcast.models.fill.gap_model import Fills, GapModel
from fieldcast.models.fill.groups import groups, with_neighbours
from fieldcast.models.fill.history import Overlay, columns_in, overlay
from fieldcast.models.fill.limits import common_shares, within_limits
from fieldcast.models.fill.solvers import choose_solver
from fieldcast.models.fill.target import Gaps
from fieldcast.models.fill.training import fit_gap_model
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class
from fieldcast.screening.screen import FEWEST_READINGS, ScreenedRecord, screen

MOST_CELLS_IN_VARIABLE = 20_000_000
CELLS_AT_ONCE = 200_000
DRAWN_AT_ONCE = 20_000_000
OUTGROWN = 3


@dataclass(frozen=True)
class Part:
    """One variable's model of some stations, and the fills that it has made."""

    model: GapModel
    fills: Fills


@dataclass(frozen=True)
class StepDraws:
    """Draws of the gathered steps that had gaps. They are kept, as no two sets would be alike."""

    keys: Array
    """Each step's time, and a sum over its parts that changes with any reading or fill."""
    draws: Array
    """Draws by steps."""

    def places(self, keys: Array) -> Indices:
        """Return the place of each of these keys among its own, or -1."""
        own = {key: at for at, key in enumerate(map(tuple, self.keys.tolist()))}
        return np.array([own.get(key, -1) for key in map(tuple, keys.tolist())], int)


@dataclass
class FillModel:
    """A `Model` that holds its readings, what it learned from them, and its fills.

    Given another record, it lays that over its own, and estimates only the gaps that are new. It
    fits again only for a variable or a station that it has no suitable model of.
    """

    choice: Choice
    may_correct: bool
    grid: Grid
    conventions: Conventions
    bounds: dict[str, Bounds]
    """The user's bounds."""
    parts: dict[str, list[Part]]
    """Each variable's parts, in the order in which they were fitted."""
    gathering_step: str | None = None
    """The `step` that the readings were gathered into, which later ones must be too."""
    kinds: dict[str, str] = field(default_factory=dict)
    """The kinds that the user or the format gave."""
    rejection: Rejection = field(default_factory=Rejection)
    """Which readings of `grid` count as gaps. The grid holds them as they were read."""
    step_draws: dict[str, StepDraws] = field(default_factory=dict)
    drivers: HeldDrivers = field(default_factory=HeldDrivers)
    notes: list[str] = field(default_factory=list, init=False)
    """What the last update had to fit afresh."""
    _given: ScreenedRecord | None = field(default=None, init=False)
    """The record of the last update."""

    @classmethod
    def fit(
        cls,
        record: ScreenedRecord,
        choice: Choice,
        progress: Progress | None = None,
        *,
        only_for: Gaps | None = None,
        may_correct: bool = True,
    ) -> Self:
        """Fit every variable or, to save time, just those that have gaps to fill in `only_for`."""
        grid = record.as_read.grid
        model = cls(choice, may_correct, grid, record.conventions, record.given_bounds, {})
        model.screened, model.kinds, model.rejection = record, record.given_kinds, record.rejection
        model.drivers = model.drivers.holding(record)
        model._estimate_new_gaps(record, only_for, progress)
        model.notes.clear()
        return model

    def updated(
        self, record: ScreenedRecord, progress: Progress | None = None, only_for: Gaps | None = None
    ) -> "FillModel":
        """Return a model that also holds this record, and fills for its gaps."""
        if record is self._given:
            return self
        model = self.holding(record.as_read)
        if record.among:  # which `holding` has given already, and is slow to make again
            model.screened = record.among
        model._estimate_new_gaps(record, only_for, progress)
        return model

    def holding(self, record: Record) -> "FillModel":
        """Return a model that also holds this record's readings, but has no new fills yet."""
        joined = overlay(self.grid, record.grid)
        units = record.conventions.units | self.conventions.units
        parts = {
            name: [_moved(part, name, joined) for part in own] for name, own in self.parts.items()
        }
        conventions = Conventions(units, self.conventions.stamps or record.stamps)
        model = replace(self, grid=joined.grid, conventions=conventions, parts=parts)
        model.kinds = record.given_kinds | self.kinds
        model.rejection = self.rejection.continued_by(record.rejection)
        model.drivers = self.drivers.holding(record)
        return model

    def predict(self, target: Gaps, progress: Progress | None = None) -> Prediction:
        record, model = target.record, self.updated(target.record, progress, target)

        def blocks() -> Iterator[Block]:
            for name in target.names:
                for gap_model, fills, (rows, columns) in model.wanted_fills(target, name):
                    for start in range(0, len(fills), CELLS_AT_ONCE):
                        some = slice(start, start + CELLS_AT_ONCE)
                        cells = rows[some], columns[some]
                        yield Block(name, cells, gap_model.distribution(fills[some]))

        variables = {name: record.variables[name] for name in target.names}
        places = Places(record.stations, record.positions, are_sensors=True)
        return Prediction(
            record.times,
            places,
            variables,
            blocks,
            record.values,
            rising=[name for name in variables if never_falls(record.values[name])],
            ordered=[pair for pair in model._ordered if set(pair) <= set(variables)],
        )

    def draws(self, target: Gaps, name: str, count: int) -> Iterator[Array]:
        """Yield so many copies of a variable's readings, each with one joint draw in its gaps."""
        if not count:
            return
        model, samplers = self.updated(target.record, only_for=target), []
        for gap_model, fills, (rows, columns) in model.wanted_fills(target, name):
            for window, chosen in _windows(gap_model.steps, len(model.grid.times), fills.columns):
                sample = model._sampler(gap_model, name, fills[chosen], window)
                samplers.append((sample, (rows[chosen], columns[chosen])))
        values = target.record.values[name]
        is_rising = never_falls(values)
        at_once = max(DRAWN_AT_ONCE // max(int(np.isnan(values).sum()), 1), 8)
        for done in range(0, count, at_once):
            size = min(at_once, count - done)
            batches = [(sample(size), cells) for sample, cells in samplers]
            for _ in range(size):
                whole = values.copy()
                for batch, cells in batches:
                    whole[cells] = next(batch)
                yield np.maximum(whole, np.fmax.accumulate(whole, axis=1)) if is_rising else whole

    @property
    def step(self) -> Step:
        """The step of its results."""
        return Step.parse(self.gathering_step) if self.gathering_step else self.grid.step

    @property
    def part(self) -> Step | None:
        """The step of its grid, if that is only a part of the step of its results."""
        return None if self.grid.step == self.step else self.grid.step

    @property
    def driving(self) -> list[str]:
        """Those of its own variables that drive others."""
        models = [part.model.driven for own in self.parts.values() for part in own]
        drivers = {name for each in models if each for name in each.responses.names}
        return [name for name in self.grid.values if any(is_part_of(own, name) for own in drivers)]

    @cached_property
    def screened(self) -> ScreenedRecord:
        """All the readings that the model holds, screened as one record."""
        record = Record.of(self.grid, self.conventions, rejection=self.rejection)
        return screen(self.drivers.given_to(record.with_bounds(self.bounds).with_kinds(self.kinds)))

    def _estimate_new_gaps(
        self, record: ScreenedRecord, only_for: Gaps | None, progress: Progress | None
    ) -> None:
        self._given, names = record, only_for.names if only_for else list(record.variables)
        rows = self.grid.rows_of(record.stations)
        in_record = np.zeros((len(self.grid.stations), len(self.grid.times)), bool)
        columns = columns_in(self.grid, record.grid)
        in_record[np.ix_(rows, columns[~between_campaigns(record.grid)])] = True
        usable = {name: self.screened.usable(name) for name in names}
        if only_for:
            names = [name for name in names if only_for.wanted(name)[usable[name][rows]].any()]
        self.parts |= {name: self.parts.get(name, []) for name in names}

        def estimate(name: str, report: Share) -> None:
            cells = in_record & usable[name][:, None] & np.isnan(self.screened.values[name])
            self._estimate(name, cells, only_for is None, report)
            self.parts[name] = [self._within_limits(name, part) for part in self.parts[name]]

        # The solves run side by side, and BLAS threads would only get in their way.
        with threadpool_limits(1, "blas"):
            side_by_side(estimate, names, in_record.size, progress)
        self.notes.sort(key=lambda note: note.partition(": ")[0])  # whichever finished first

    @cached_property
    def _ordered(self) -> list[tuple[str, str]]:
        record = self.screened
        names = [name for name, each in record.variables.items() if not each.is_direction]
        return ordered_pairs({name: record.values[name] for name in names})

    def _within_limits(self, name: str, part: Part) -> Part:
        kept, new = part.fills[part.fills.are_kept], part.fills[~part.fills.are_kept]
        new = within_limits(self.screened, name, self._ordered, part.model, new)
        return Part(part.model, kept.joined(new))

    def _estimate(self, name: str, cells: Mask, must_fit: bool, progress: Share) -> None:
        """Give each of the cells a fill, from the first model of its station that still suits."""
        parts, record = self.parts[name], self.screened
        for part in parts:
            cells[self.grid.rows_of(part.model.stations)[part.fills.rows], part.fills.columns] = (
                False
            )
        lacking = record.usable(name)
        for at, part in enumerate(parts):
            rows = self.grid.rows_of(part.model.stations)
            if part.model.suits(record.variables[name], record.trusted(name)[rows]):
                new = self._new_fills(part.model, name, cells[rows] & lacking[rows, None])
                parts[at], lacking[rows] = Part(part.model, part.fills.joined(new)), False
        cells &= lacking[:, None]
        if cells.any() or (must_fit and lacking.any()):
            network = with_neighbours(record, name, lacking)
            is_whole = np.array_equal(lacking, record.usable(name))
            may_correct = self.may_correct and is_whole
            fitted = list(self._fit_campaigns(name, network, cells, may_correct, progress))
            stations = listed([self.grid.stations[row] for row in np.flatnonzero(lacking)])
            if not is_whole:
                self.notes.append(f"{name}: fitted for the new stations {stations}.")
            elif parts:
                self.notes.append(f"{name}: fitted afresh, as the readings are unlike the model's.")
            else:
                self.notes.append(f"{name}: fitted, as the model did not have it.")
            parts += fitted

    def _fit_campaigns(
        self, name: str, network: Mask, cells: Mask, may_correct: bool, progress: Share
    ) -> Iterator[Part]:
        """Fit each campaign as if it were the whole record, at the stations that took part."""
        is_read = np.isfinite(self.screened.trusted(name))
        jobs = list(product(campaigns(self.grid), groups(self.screened, name, network)))
        for (steps, (filled, seen)), report in split_progress(jobs, progress):
            fewest = np.minimum(is_read.sum(axis=1), FEWEST_READINGS)
            rows = seen & (is_read[:, steps].sum(axis=1) >= fewest)
            if rows.any():
                own, choice = (cells & filled[:, None])[rows, steps], self.choice
                model, fills = fit_gap_model(
                    self.screened, name, (rows, steps), own, choice, may_correct, report
                )
                yield Part(model, replace(fills, columns=fills.columns + np.int32(steps.start)))

    def _new_fills(self, model: GapModel, name: str, cells: Mask) -> Fills:
        fills, columns = Fills.none(), np.flatnonzero(cells.any(axis=0))
        if len(columns) and len(self.grid.times) > OUTGROWN * model.steps:
            self.notes.append(
                f"{name}: the record is now over {OUTGROWN} times as long as the one that the "
                "model was fitted to. A new fit may do better."
            )
        for window, chosen in _windows(model.steps, len(self.grid.times), columns):
            own = np.zeros((len(cells), model.steps), bool)
            own[:, columns[chosen] - window.start] = cells[:, columns[chosen]]
            context = self._context(model, name, window)
            moments = model.condition(context, own, self.choice.seed).predict()
            new = model.fills(context, moments, own)
            fills = fills.joined(replace(new, columns=new.columns + np.int32(window.start)))
        return fills

    def _context(self, model: GapModel, name: str, window: slice) -> Context:
        record, rows = self.screened, self.grid.rows_of(model.stations)
        companions = [
            Companion.of(record.trusted(each)[rows, window], record.variables[each])
            for each in model.companions
        ]
        context = Context.of(self.grid, record.trusted(name)[rows, window], window, companions)
        context = replace(context, doubted=doubted_spells(record, name, rows, window))
        if not model.driven:
            return context
        return replace(context, drive=model.driven.responses.drive_in(record, name, rows)[window])

    def wanted_fills(
        self, target: Gaps, name: str
    ) -> Iterator[tuple[GapModel, Fills, tuple[Indices, Indices]]]:
        """Yield each part's fills that the target wants, with their cells in its record."""
        record, wanted = target.record, target.wanted(name)
        wanted &= self.screened.usable(name)[self.grid.rows_of(record.stations), None]
        column_of = np.full(len(self.grid.times), -1)
        column_of[columns_in(self.grid, record.grid)] = np.arange(len(record.times))
        for part in self.parts.get(name, ()):
            rows = record.grid.rows_of(part.model.stations)[part.fills.rows]
            columns = column_of[part.fills.columns]
            kept = (rows >= 0) & (columns >= 0) & wanted[rows, columns]
            if kept.any():
                yield part.model, part.fills[kept], (rows[kept], columns[kept])

    def _sampler(self, model: GapModel, name: str, fills: Fills, window: slice) -> Sampler:
        """Return a sampler of fills that lie in one window."""
        common = common_shares(self.screened, name, model, fills)
        fills = replace(fills, columns=fills.columns - np.int32(window.start))
        return Sampler(model, self._context(model, name, window), fills, common, self.choice.seed)


def fit_for(gaps: Gaps, choice: Choice, progress: Progress | None = None) -> FillModel:
    """Fit the chosen model, as far as it is needed to fill these gaps."""
    return model_class("fill", choice.name).fit(gaps.record, choice, progress, only_for=gaps)


def check_fillable(record: ScreenedRecord, model: str) -> None:
    """Refuse a record that is too large for the model, or has nothing to learn from."""
    if len(record.stations) * len(record.times) > MOST_CELLS_IN_VARIABLE:
        raise InputError(
            f"Stations times steps is over the limit of {MOST_CELLS_IN_VARIABLE:,}. Split the "
            "record."
        )
    for values in record.values.values():  # a refusal must not wait for the other variables
        choose_solver(model, record.grid, values)
    if not any(record.usable(name).any() for name in record.variables):
        reasons = {why for own in record.unusable.values() for why in own.values()}
        raise InputError(
            f"No station can be filled ({listed(sorted(reasons))}). A longer record is needed."
        )


def _moved(part: Part, name: str, joined: Overlay) -> Part:
    """Carry a part's fills over to the joined grid, less those that no longer hold."""
    fills = replace(
        part.fills,
        columns=joined.earlier_columns[part.fills.columns].astype(np.int32),
        gp_spread=np.full(len(part.fills), np.nan),
    )
    rows = joined.grid.rows_of(part.model.stations)[fills.rows]
    return Part(part.model, fills[~joined.outdated[name][rows, fills.columns]])


def _windows(length: int, total: int, columns: Indices) -> Iterator[tuple[slice, Mask]]:
    """Cover the columns with windows of one length, and say which each serves.

    A window serves no column near its ends, unless they are the record's.
    """
    remaining = np.ones(len(columns), bool)
    while remaining.any():
        end = min(max(int(columns[remaining].max()) + 1 + length // 8, length), total)
        start = end - length
        chosen = remaining & (columns >= (start + length // 4 if start else 0))
        yield slice(start, end), chosen
        remaining = remaining & ~chosen
