"""The default forecaster's step: take the readings in, issue forecasts, and learn from old ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import FAR_OUTSIDE, OnlineCalibration, size_factor
from fieldcast.online.engine import EVERY_LEAD_UP_TO, UNNAMED, Batch, Targets, at_leads, ladder
from fieldcast.online.field.covariates import covariate_slopes
from fieldcast.online.field.cycles import GROUPS, Cycles
from fieldcast.online.field.intake import Intake
from fieldcast.online.field.interpolator import Fields, Interpolator, leave_out, note_oddness
from fieldcast.online.field.journal import IssuedStep, Journal, Verification
from fieldcast.online.field.memory import (
    ANOMALY,
    CHANGES,
    LAGS,
    RISK_WEIGHTS,
    STIFFNESS,
    TRACE_RATES,
    Memory,
)
from fieldcast.online.field.regression import Regression
from fieldcast.online.field.sites import SAME_PLACE, Sites

LEVEL_STEPS = 500
LEVEL_HOURS = 480
"""A site's level is its mean over the longer of `LEVEL_STEPS` steps and this many hours."""
LONGEST_BLOCK = 64
CELLS_IN_BLOCK = 8000
"""The model learns in blocks of up to `LONGEST_BLOCK` steps and this many sites times steps."""
ANCHORS_PER_READING = 24
FEWEST_ANCHORS = 200
MOST_ANCHORS = 20_000
CONFIRMING = (0.7, 0.93)
"""Between these probabilities, the quantiles move out to a reading that was set aside."""
DOUBT_HALF_LIFE = 24


@dataclass
class FieldModel:
    """The default `Engine`: one linear model for each lead, shared by all the sites."""

    leads: Indices
    level_rate: float
    sites: Sites
    memory: Memory
    cycles: Cycles
    intake: Intake
    regression: Regression
    calibration: OnlineCalibration
    still_calibration: OnlineCalibration
    """This serves still sites, whose mostly zero errors would distort the others' shape."""
    interpolator: Interpolator
    journal: Journal
    learns_maps: bool
    """If false, only the stations will be asked for, which saves a third of the work."""
    time: int = 0
    tolerance: float = FAR_OUTSIDE
    """A reading is far outside if its error is over this many times the predicted size."""
    most_roaming: int = 0
    """The most readings that anchors took in one step."""

    @classmethod
    def start(
        cls,
        horizon: int,
        step_hours: float,
        usual_range: tuple[float, float],
        learns_maps: bool = True,
    ) -> Self:
        """Make a model with no sites. `usual_range` is the readings' lowest and highest so far."""
        leads, memory, cycles = ladder(horizon), Memory.start(), Cycles.start(step_hours)
        risk_weights = np.array(RISK_WEIGHTS) / leads[:, None] ** 0.3
        return cls(
            leads,
            1 / max(LEVEL_STEPS, LEVEL_HOURS / step_hours),
            Sites(np.zeros((0, 3)), np.zeros(0, int)),
            memory,
            cycles,
            Intake(*usual_range),
            Regression.start(leads, _prior_weights(leads, memory, cycles)),
            OnlineCalibration.start(leads, risk_weights),
            OnlineCalibration.start(leads, risk_weights.copy()),
            Interpolator.start(leads),
            Journal(),
            learns_maps,
        )

    def update(self, batch: Batch) -> tuple[Mask, Mask]:
        """Take the next step. Return masks of the readings far outside and of those unused."""
        self.time += 1
        site_of = self._admit(batch)
        if not len(self.sites):
            return np.zeros(0, bool), np.zeros(0, bool)
        count = len(self.sites)
        heard = np.bincount(site_of, minlength=count)
        readings = np.bincount(site_of, batch.values, count) / np.where(heard, heard, np.nan)
        expected, size = np.zeros(count), np.ones(count)
        if self.journal.issued:
            last = self.journal.issued[-1]
            expected = last.centre[0]
            # A calm spell narrows the interval, but must not make an ordinary change look wild.
            size = last.guess[0] * size_factor(self.calibration.weights[0], last.risks).clip(0.7)
        verdict = self.intake.absorb(
            self.memory, self.sites, readings, expected, self.tolerance * size, self.level_rate
        )
        self.journal.add(self.time, self._issue(verdict.targets))
        # Early on, each step teaches much; later, learning in blocks saves time.
        if self.journal.unread >= min(self.time // 16, LONGEST_BLOCK, CELLS_IN_BLOCK // count):
            self._learn()
            self.journal.close(self.leads)
        return verdict.far_outside[site_of], verdict.set_aside[site_of]

    def skip(self, steps: int) -> None:
        """Move the clock over steps of a long silence, without running them."""
        self.time += steps
        self.memory.silence += steps

    def quantiles(self, targets: Targets, leads: Indices, probabilities: Array) -> Array:
        """Return probabilities by leads by targets, with NaN where nothing can be said.

        A target at a site that has been read gets that site's forecast. The others are
        interpolated.
        """
        stations, points = targets.stations, targets.points
        result = np.full((len(probabilities), len(leads), len(stations)), np.nan)
        if not self.memory.readings.any():
            return result
        ahead = self._ahead(leads)
        site_of = self.sites.own_sites(stations, points)
        placed = np.isfinite(points[:, 0])
        if (settled := (site_of < 0) & placed & (stations != UNNAMED)).any():
            anchors = self.sites.anchors_near(points[settled], SAME_PLACE)
            site_of[settled] = np.where(self.memory.readings[anchors] >= 3, anchors, -1)
        own, still = (
            (site_of >= 0) & (self.memory.readings[site_of] > 0),
            self.memory.is_still[site_of],
        )
        for calibration, chosen in self._regimes(own, still):
            errors = calibration.quantiles(leads, probabilities)[..., None]
            size = self._size_ahead(calibration, leads)[:, site_of[chosen]]
            found = ahead.centre[:, site_of[chosen]] + errors * size
            result[..., chosen] = self.intake.bounded(found, ranges=0.5)
        between = placed & ~own
        if between.any() and (
            stencils := self.interpolator.stencils(self.sites, self.memory, points[between])
        ):
            fields, effects = self._without_covariates(
                ahead, stencils.rest.usable, targets[between]
            )
            found = self.interpolator.quantiles(stencils, fields, leads, probabilities)
            result[..., between] = self.intake.bounded(found, ranges=0.5) + effects
        if self.memory.suspicion.any():
            result[..., own] += self._doubts(site_of[own], leads, probabilities)
        return result

    def unconfirmed(self) -> Indices:
        """Return the stations whose last reading was lately set aside, and so widens a forecast."""
        memory = self.memory
        is_open = (memory.suspicion != 0) & (memory.readings > 0)
        stations = self.sites.owners[is_open & (memory.silence <= DOUBT_HALF_LIFE)]
        return np.sort(stations[stations != UNNAMED])

    def disown(self, station: int, readings: int) -> None:
        """Take back a station's latest readings, so that it follows its neighbours again."""
        for site in np.flatnonzero(self.sites.owners == station):
            is_witness = (self.memory.silence == 0) & (np.arange(len(self.sites)) != site)
            weights = (np.arange(len(self.sites)) == site) @ self.sites.witnesses(is_witness)
            weights = weights if weights.any() else 1.0 * is_witness
            self.memory.disown(site, readings, weights / (weights.sum() or 1))

    def _doubts(self, sites: Indices, leads: Indices, probabilities: Array) -> Array:
        """Return how far each quantile moves for the chance that a reading set aside was real."""
        errors = self.memory.suspicion[sites]
        towards = np.where(errors > 0, probabilities[:, None], 1 - probabilities[:, None])
        ages = np.maximum(leads[:, None] + self.memory.silence[sites] - 2, 0)
        shares = np.interp(towards, CONFIRMING, (0, 1))
        return shares[:, None] * errors * 0.5 ** (ages / DOUBT_HALF_LIFE)

    def _without_covariates(
        self, fields: Fields, live: Indices, targets: Targets
    ) -> tuple[Fields, Array | float]:
        """Return the fields less the covariates' effects, and those effects at the targets."""
        if targets.covariates is None or targets.station_covariates is None:
            return fields, 0.0
        owners = self.sites.owners
        own = np.where(owners[:, None] == UNNAMED, np.nan, targets.station_covariates[owners])
        if not len(known := live[np.isfinite(own[live]).all(axis=1)]):
            return fields, 0.0
        rows = np.vstack([fields.level[:1], fields.centre])
        slopes = covariate_slopes(rows[:, known], self.sites.points[known], own[known])
        usual = own[known].mean(axis=0)
        rows -= slopes @ np.nan_to_num(own - usual).T
        level = np.broadcast_to(rows[0], fields.level.shape)
        return Fields(rows[1:], level, fields.size), slopes[1:] @ (targets.covariates - usual).T

    def _admit(self, batch: Batch) -> Indices:
        """Add the sites that the readings need, and return each reading's site.

        A new site starts from the past of the nearest old one.
        """
        most = min(max(ANCHORS_PER_READING * self.most_roaming, FEWEST_ANCHORS), MOST_ANCHORS)
        if self.sites.anchor_count > most:
            self.sites, kept = self.sites.thinned(3 * most // 4, self.memory.silence)
            self._take(kept)
        old = self.sites
        self.sites, site_of = old.admit(batch)
        if self.sites is not old:
            self._take(np.r_[np.arange(len(old)), old.nearest_to(self.sites.points[len(old) :])])
            self.memory.begin(len(old), self.time)
        if self.sites.anchor_count:
            roaming = int(np.sum(self.sites.owners[site_of] == UNNAMED))
            self.most_roaming = max(self.most_roaming, roaming)
        return site_of

    def _take(self, sites: Indices) -> None:
        for part in (self.memory, self.cycles, self.journal):
            part.take(sites)

    def _issue(self, targets: Array) -> IssuedStep:
        """Forecast every learned lead from the present, for the journal."""
        memory = self.memory
        cycles = self.cycles.read(self._filters, self.time)
        inputs = memory.inputs(self.sites, cycles[:CHANGES], self.cycles.trust())
        memory.note_spread(inputs, ~np.isnan(targets), self.level_rate)
        return IssuedStep(
            targets,
            np.array([memory.present, memory.level, memory.offset, memory.is_still]),
            inputs.features,
            inputs.risks,
            cycles[CHANGES:],
            self._centre(self.regression.weights, inputs.features, cycles[CHANGES:]),
            memory.first_guess_of_error(self.leads, self.intake.age),
        )

    def _centre(self, weights: Array, features: Array, cycles: Array) -> Array:
        """Return the point forecast, as leads by sites."""
        split = len(features)
        change = weights[:, :split] @ features + np.vecmat(weights[:, split:], cycles)
        return self.intake.bounded(self.memory.present + change)

    def _ahead(self, leads: Indices) -> Fields:
        """Return the forecast at the sites for any leads. Lead 0 is the present."""
        latest = self.journal.issued[-1]
        ahead = np.maximum(leads, 1)
        cycles = self.cycles.read(
            self.cycles.filters(ahead, LAGS, (*TRACE_RATES, self.level_rate)), self.time
        )[CHANGES:]
        weights = at_leads(self.regression.weights, self.leads, ahead)
        centre = self._centre(weights, latest.features, cycles)
        centre[leads == 0] = self.memory.present
        level = np.broadcast_to(self.memory.level, centre.shape)
        return Fields(centre, level, self._size_ahead(self.calibration, ahead))

    def _size_ahead(self, calibration: OnlineCalibration, leads: Indices) -> Array:
        """Return the predicted size of the error, as leads by sites."""
        weights = at_leads(calibration.weights, self.leads, leads)
        guess = self.memory.first_guess_of_error(leads, self.intake.age)
        return guess * size_factor(weights, self.journal.issued[-1].risks)

    def _regimes(self, wanted: Mask, still: Mask) -> list[tuple[OnlineCalibration, Mask]]:
        """Split the `wanted` cells into moving and still ones, each with its calibration."""
        both = (self.calibration, wanted & ~still), (self.still_calibration, wanted & still)
        return [(calibration, chosen) for calibration, chosen in both if chosen.any()]

    def _learn(self) -> None:
        """Update every part of the model from the journal's unread steps."""
        times, news = self.journal.news()
        heard = np.isfinite(news.targets)
        if not (busy := heard.sum(axis=1) > 0).any():
            return
        present, level, offset, _ = news.state.swapaxes(0, 1)
        self.cycles.learn(times[busy], (present - level)[busy], (present - offset)[busy])

        trial = None
        if self.learns_maps:
            trial = leave_out(self.sites, self.memory, heard.sum(axis=0) > 0, times[0])
        for verification in self.journal.verifications(self.leads):
            ahead = self._fields(verification.issued, verification.row)
            self._learn_lead(verification, ahead.size)
            if trial:
                self.interpolator.calibrate(
                    verification.row + 1, trial, ahead, verification.truth, verification.weight
                )
            if trial and verification.row == 0:
                self.interpolator.learn_mix(trial, ahead, verification.truth)
        if trial:
            now = replace(self._fields(news, 0), centre=present)
            self.interpolator.calibrate(0, trial, now, news.targets, 1)
            note_oddness(self.memory, trial)

        prior = _prior_weights(self.leads, self.memory, self.cycles)
        self.regression.solve(prior, STIFFNESS)
        if self.cycles.is_tidal:
            # A tide dwarfs its errors, which last for days, so far leads would learn only those.
            is_far = self.leads > EVERY_LEAD_UP_TO
            self.regression.weights[is_far] = prior[is_far]
        self.intake.refit()
        self.tolerance = self.calibration.far_outside()

    def _fields(self, issued: IssuedStep, row: int) -> Fields:
        """Return stacked issued steps as the interpolator takes them, at the lead in `row`."""
        size = issued.guess * size_factor(self.calibration.weights[row], issued.risks)
        return Fields(issued.centre, issued.state[:, 1], size)

    def _learn_lead(self, verification: Verification, sizes: Array) -> None:
        """Update one lead's regression and calibrations. `sizes` are the errors' expected ones."""
        # A site has no forecasts of its own from before its first reading.
        known = np.isfinite(verification.truth) & (
            self.memory.born <= verification.origins[:, None]
        )
        if not (steps := verification.weight * int(known.any(axis=1).sum())):
            return
        issued, truth = verification.issued, verification.truth[known]
        features = np.concatenate([issued.features, issued.cycles], axis=1).swapaxes(1, 2)[known].T
        changes, errors = truth - issued.state[:, 0][known], truth - issued.centre[known]
        # A quiet or stuck site must not outweigh the others.
        sizes = (sizes[known] + sizes[known].mean()) / 2
        # Errors from before a strong cycle was pinned down mislead, and must fade sooner.
        memory = self.intake.age * 2 / (1 + 7 * self.cycles.strengths.max() ** 4)
        self.regression.learn(verification.row, features, changes, errors, sizes, steps, memory)
        for calibration, chosen in self._regimes(known, issued.state[:, 3] > 0):
            relative = (verification.truth - issued.centre)[chosen] / issued.guess[chosen]
            # A rare regime must neither forget nor steer by whole steps on a reading or two.
            share = steps * len(relative) / len(truth)
            calibration.learn(
                verification.row, relative, issued.risks.swapaxes(1, 2)[chosen].T, share
            )

    @cached_property
    def _filters(self) -> Array:
        return self.cycles.filters(self.leads, LAGS, (*TRACE_RATES, self.level_rate))


def _prior_weights(leads: Indices, memory: Memory, cycles: Cycles) -> Array:
    """Return the weights (leads by features) that the regression is shrunk towards.

    Under them the anomaly fades as a first-order process would, and the cycles go on.
    """
    novelty = np.clip(np.median(memory.errors[0] / memory.spread) ** 2, 0.002, 0.5)
    faded = 1 - (1 - novelty) ** (leads / 2)
    weights = np.zeros((len(leads), len(STIFFNESS)))
    weights[:, ANOMALY] = weights[:, CHANGES + ANOMALY] = -faded
    weights[:, -2 * GROUPS :] = cycles.trust()
    return weights
