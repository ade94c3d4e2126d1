"""Fit a `DrivenModel`, in steps that each cost more, and stop once the drivers fail to help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.drivers import is_part_of
from fieldcast.data.threads import in_parallel
from fieldcast.gp.network import NetworkGP
from fieldcast.models.fill.driven.choice import Selection, select_drivers
from fieldcast.models.fill.driven.inputs import at_rows, calendar, cycles_in, trusted_drivers
from fieldcast.models.fill.driven.model import (
    Blend,
    Drive,
    DrivenFills,
    DrivenModel,
    Responses,
    presence,
    subsets_read,
)
from fieldcast.models.fill.driven.regression import Sample, slow_part
from fieldcast.models.fill.driven.response import Response, fit_response
from fieldcast.models.fill.gap_model import Link, RawFills
from fieldcast.models.fill.holdout import Holdout
from fieldcast.models.fill.solvers import Solver
from fieldcast.screening.screen import ScreenedRecord

FEWEST_READINGS, MOST_READINGS = 100, 20_000
"""A station's response needs the first, and is fitted to no more than the second."""
PILOT_STATIONS, PILOT_READINGS = 3, 6_000
PROMISING_GAIN, LEAST_GAIN = 0.02, 0.02
"""The shares of the error that the pilot, and then the whole model, must take off."""
NEARLY_EQUAL = 0.005
PRIOR_GAPS = 15
"""The GPs' own spreads are trusted as much as the errors in this many gaps."""
OPTIMISM = 1.1
"""A response errs this many times more on new readings than on those that it was fitted to."""
FEW_GAPS = 1.5
"""Intervals widen by this over the number of gaps tested, as a gap's cells all err one way."""
SHARES = np.linspace(0, 1, 11)
ROUNDS = 3
REACHES = (0.3, 2.0, 10.0, 100.0)


@dataclass(frozen=True)
class Job:
    """A variable at some stations and steps of a record, and its fills of some hidden readings."""

    record: ScreenedRecord
    name: str
    block: tuple[Mask, slice]
    values: Array
    link: Link
    hide: Callable[[Sequence[Mask]], Holdout]
    """It gives the holdout, with the cells to hide of any series that were read at these cells."""
    trial: RawFills
    solver: Solver
    seed: int


@dataclass(frozen=True)
class Driven:
    """The outcome of a fit in which drivers helped."""

    model: DrivenModel
    drive: Drive
    """The drive at the job's own steps."""
    trial: DrivenFills
    gains: dict[str, float]
    """The share of the error on the hidden readings that each driver took off."""


def fit_driven(job: Job) -> Driven | None:
    """Return a model of the variable's drivers, if any make its hidden readings' fills better."""
    record = job.record
    has_others = len(record.variables) > 1 or record.driver_record or record.named_drivers
    if job.link.is_direction or not has_others or not len(job.trial.centre):
        return None
    fit = _Fit(job)
    return fit.with_drivers(selection) if (selection := fit.select()) else None


def driver_gains(record: ScreenedRecord, name: str, driven: Driven | None) -> dict[str, float]:
    """Return each driver's gain for the summary. A named one that is not used has gained 0."""
    gains = {
        each: round(max(gain, 0.0), 3) for each, gain in (driven.gains if driven else {}).items()
    }
    idle = [
        given
        for given in record.named_drivers
        if not any(is_part_of(each, given) for each in (name, *gains))
    ]
    return gains | dict.fromkeys(idle, 0.0)


class _Fit:
    """Drivers and responses span all of the record's steps, as their memory outlasts a block."""

    def __init__(self, job: Job) -> None:
        self._job, self._steps = job, job.block[1]
        self._latent = job.link.transform.forward(job.values)
        self._hidden = job.hide([]).hidden
        self._visible = np.where(self._hidden, np.nan, self._latent)
        read_steps = np.flatnonzero(np.isfinite(job.values).any(axis=0))
        self._cycles = cycles_in(job.record.times[self._steps][read_steps])
        self._waves = calendar(job.record.times, self._cycles)
        counts = np.isfinite(self._visible).sum(axis=1)
        tested = np.argsort(-self._hidden.sum(axis=1), kind="stable")
        self._pilots = tested[counts[tested] >= FEWEST_READINGS][:PILOT_STATIONS].tolist()
        self._gaps = float(np.sum(1 / job.trial.lengths))
        self._reach = float(np.clip(np.median(job.trial.lengths), 8, 500)) / 3

    def select(self) -> Selection | None:
        job, rows = self._job, np.flatnonzero(self._job.block[0])
        if not self._pilots:
            return None
        samples = {row: self._sample(self._visible[row], PILOT_READINGS) for row in self._pilots}
        gaps = np.zeros((len(rows), len(job.record.times)), bool)
        gaps[:, self._steps] = np.isnan(job.values)
        drivers = (at_rows(each, rows) for each in trusted_drivers(job.record, job.name))
        return select_drivers(drivers, samples, gaps, self._waves, job.values.shape[1] / 16)

    def with_drivers(self, selection: Selection) -> Driven | None:
        job, hidden, drivers = self._job, self._hidden, selection.drivers
        readings = np.array([each.values for each in drivers])
        # What a driver lacks in the real gaps, it must lack in their hidden copies.
        tested = readings.copy()
        withheld = job.hide(list(np.isfinite(readings[:, :, self._steps]))).withheld
        tested[:, :, self._steps][np.array(withheld)] = np.nan
        is_named = any(each.is_named for each in drivers)
        needs_pilot = not is_named and self._gaps > PRIOR_GAPS
        if needs_pilot and self._pilot_gain(selection, readings, tested) < PROMISING_GAIN:
            return None

        responses = self._responses(selection, readings, self._visible)
        drive = responses.drive(tested, self._waves)[self._steps]
        gp = self._fitted_gp(self._visible - drive.response)
        trial = DrivenFills.of(drive, gp.predict(), hidden)
        errors = self._errors(trial.centre, trial.lost)
        likely = self._likely_errors(trial, errors)
        # Hidden readings hold few of the events in which the two fills differ most, such as floods
        # and holidays, so among nearly equal shares the largest wins.
        best = np.flatnonzero(likely <= (1 + NEARLY_EQUAL) * likely.min())[-1]
        if not best or (not is_named and likely[best] > 1 - LEAST_GAIN):
            return None

        blend = self._blend(trial, float(SHARES[best]))
        responses = self._responses(selection, readings, self._latent)
        model = DrivenModel(responses, gp.parameters(), blend, job.seed + 1)
        credits = (1 - errors[best]) * selection.credits()
        gains = dict(zip(responses.names, credits.tolist(), strict=True))
        return Driven(model, responses.drive(readings, self._waves)[self._steps], trial, gains)

    def _blend(self, trial: DrivenFills, share: float) -> Blend:
        """Scale the driven spreads until a spread means the same with drivers as without them.

        One calibration then serves both the gaps that have drivers and those that lack them.
        """
        plain, truth = self._job.trial, self._latent[self._hidden]

        def mean_size(centre: Array, spread: Array, weights: Array) -> float:
            sizes = np.minimum(np.abs(truth - centre) / spread, 20)
            return float((sizes @ weights + 1) / (weights.sum() + 1))

        usual = mean_size(plain.centre, plain.spread, np.ones(len(truth)))
        blend = Blend(share, 1.0, 1 + FEW_GAPS / max(self._gaps, 3))
        for _ in range(3):
            size = mean_size(*blend(plain.centre, plain.spread, trial), 1 - trial.lost_in_gap)
            blend = replace(blend, factor=blend.factor * size / usual)
        return blend

    def _fitted_gp(self, rest: Array) -> NetworkGP:
        job, solver = self._job, self._job.solver
        grid = job.record.grid.part(np.flatnonzero(job.block[0]), self._steps)
        # With little or no coupling to learn, the quickest model bridges the rest as well as any.
        is_simple = grid.is_regular and (len(rest) == 1 or solver.name == "exact")
        solver = Solver("grid", "shared") if is_simple else solver
        gp = solver.builder(grid, may_delay=False)(rest, job.seed)
        for _ in range(1 if is_simple else ROUNDS):
            gp.learn()
        return gp

    def _pilot_gain(self, selection: Selection, readings: Array, tested: Array) -> float:
        """Try linear responses at a few stations, with a smoothed line in place of the GP."""
        responses = self._responses(selection, readings, self._visible, is_pilot=True)
        drive, gains = responses.drive(tested, self._waves)[self._steps], []
        is_scored = np.isin(np.nonzero(self._hidden)[0], self._pilots)
        for reach in REACHES:
            centre = drive.response.copy()
            for row in self._pilots:
                steps = np.flatnonzero(np.isfinite(self._visible[row]))
                rest = slow_part((self._visible[row] - centre[row])[steps], steps, reach)
                centre[row] += np.interp(np.arange(centre.shape[1]), steps, rest)
            errors = self._errors(centre[self._hidden], drive.lost[self._hidden], is_scored)
            gains.append(1 - errors.min())
        return max(gains)

    def _errors(self, centre: Array, lost: Array, is_scored: Mask | slice = slice(None)) -> Array:
        """Return the error at each of `SHARES` of some driven fills, against that without them."""
        job, truth = self._job, self._job.values[self._hidden][is_scored]
        change = presence(lost) * (centre - job.trial.centre)
        estimates = ((job.trial.centre + share * change)[is_scored] for share in SHARES)
        errors = np.array([job.link.mae(truth, job.link.restore(each)) for each in estimates])
        return (errors + 1e-300) / (errors[0] + 1e-300)

    def _likely_errors(self, trial: DrivenFills, errors: Array) -> Array:
        """Weigh the `errors` found in a few gaps with those that the two GPs' spreads foretell."""
        ratio = OPTIMISM * np.mean(trial.spread / self._job.trial.gp_spread)
        kept = 1 - SHARES * presence(trial.lost).mean()
        # What the better of two fills does not know, the other does not know either.
        foretold = np.sqrt(1 + (ratio**2 - 1) * (1 - kept**2 if ratio < 1 else (1 - kept) ** 2))
        return (self._gaps * errors + PRIOR_GAPS * foretold) / (self._gaps + PRIOR_GAPS)

    def _responses(
        self, selection: Selection, readings: Array, latent: Array, is_pilot: bool = False
    ) -> Responses:
        def fitted(row: int) -> Response | None:
            own = readings[:, row]
            is_known = selection.worth[subsets_read(own)][self._steps] > 0.5
            series = np.where(is_known, latent[row], np.nan)
            is_enough = np.isfinite(series).sum() >= FEWEST_READINGS
            if (
                not is_enough
                or np.isnan(own).all(axis=1).any()
                or (is_pilot and row not in self._pilots)
            ):
                return None
            sample = self._sample(series, PILOT_READINGS if is_pilot else MOST_READINGS)
            rng = None if is_pilot else np.random.default_rng(self._job.seed)
            return fit_response(selection.form, own, self._waves, sample, rng)

        jobs = [partial(fitted, row) for row in range(len(latent))]
        names = tuple(each.name for each in selection.drivers)
        stations = list(in_parallel(jobs, latent.size))
        return Responses(names, selection.form, self._cycles, selection.worth, stations)

    def _sample(self, series: Array, most: int) -> Sample:
        """Return up to so many of a station's readings, in runs that are spread over the record."""
        steps: Indices = np.flatnonzero(np.isfinite(series))
        runs = np.array_split(steps, 12)
        steps = np.concatenate([run[: most // len(runs)] for run in runs])
        readings = series[steps] - series[steps].mean()
        return Sample(steps + self._steps.start, readings, self._reach)
