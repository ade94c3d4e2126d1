"""The default forecaster's step: take the readings in, issue forecasts, and learn from old ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import FAR_OUTSIDE, OnlineCalibration, size_factor
from fieldcast.online.engine import UNNAMED, Batch, at_leads, ladder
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

LEVEL_STEPS, LEVEL_HOURS = 500, 480
"""A site's level is its mean over the longer of these."""
LONGEST_BLOCK, CELLS_IN_BLOCK = 64, 8000
ANCHORS_PER_READING, FEWEST_ANCHORS, MOST_ANCHORS = 24, 200, 20_000


@dataclass
class FieldModel:
    leads: Indices
    level_rate: float
    sites: Sites
    memory: Memory
    cycles: Cycles
    intake: Intake
    regression: Regression
    calibration: OnlineCalibration
    still_calibration: OnlineCalibration
    """For still sites, whose errors are mostly nothing and would distort the others' shape."""
    interpolator: Interpolator
    journal: Journal
    learns_maps: bool
    """Without it, only the stations will be asked for, and a third of the work is saved."""
    time: int = 0
    tolerance: float = FAR_OUTSIDE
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
        self.time += 1
        at = self._admit(batch)
        if not len(self.sites):
            return np.zeros(0, bool), np.zeros(0, bool)
        count = len(self.sites)
        heard = np.bincount(at, minlength=count)
        readings = np.bincount(at, batch.values, count) / np.where(heard, heard, np.nan)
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
        return verdict.far_outside[at], verdict.set_aside[at]

    def skip(self, steps: int) -> None:
        self.time += steps
        self.memory.silence += steps

    def quantiles(
        self, stations: Indices, points: Array, leads: Indices, probabilities: Array
    ) -> Array:
        result = np.full((len(probabilities), len(leads), len(stations)), np.nan)
        if not self.memory.readings.any():
            return result
        ahead = self._ahead(leads)
        at = self.sites.own_sites(stations, points)
        placed = np.isfinite(points[:, 0])
        if (settled := (at < 0) & placed & (stations != UNNAMED)).any():
            anchors = self.sites.anchors_near(points[settled], SAME_PLACE)
            at[settled] = np.where(self.memory.readings[anchors] >= 3, anchors, -1)
        own, still = (at >= 0) & (self.memory.readings[at] > 0), self.memory.is_still[at]
        for calibration, chosen in self._regimes(own, still):
            errors = calibration.quantiles(leads, probabilities)[..., None]
            size = self._size_ahead(calibration, leads)[:, at[chosen]]
            result[..., chosen] = ahead.centre[:, at[chosen]] + errors * size
        between = placed & ~own
        if between.any() and (
            stencils := self.interpolator.stencils(self.sites, self.memory, points[between])
        ):
            result[..., between] = self.interpolator.quantiles(
                stencils, ahead, leads, probabilities
            )
        return self.intake.bounded(result, ranges=0.5)

    def _admit(self, batch: Batch) -> Indices:
        """Each reading's site. A new site starts from the past of the nearest old one."""
        most = min(max(ANCHORS_PER_READING * self.most_roaming, FEWEST_ANCHORS), MOST_ANCHORS)
        if self.sites.anchor_count > most:
            self.sites, kept = self.sites.thinned(3 * most // 4, self.memory.silence)
            self._take(kept)
        old = self.sites
        self.sites, at = old.admit(batch)
        if self.sites is not old:
            self._take(np.r_[np.arange(len(old)), old.nearest_to(self.sites.points[len(old) :])])
            self.memory.begin(len(old), self.time)
        if self.sites.anchor_count:
            roaming = int(np.sum(self.sites.owners[at] == UNNAMED))
            self.most_roaming = max(self.most_roaming, roaming)
        return at

    def _take(self, sites: Indices) -> None:
        for part in (self.memory, self.cycles, self.journal):
            part.take(sites)

    def _issue(self, targets: Array) -> IssuedStep:
        memory = self.memory
        cycles = self.cycles.read(self._filters, self.time)
        inputs = memory.inputs(self.sites, cycles[:CHANGES], self.cycles.trust())
        memory.note_spread(inputs, targets == targets, self.level_rate)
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
        split = len(features)
        change = weights[:, :split] @ features + np.vecmat(weights[:, split:], cycles)
        return self.intake.bounded(self.memory.present + change)

    def _ahead(self, leads: Indices) -> Fields:
        page, ahead = self.journal.issued[-1], np.maximum(leads, 1)
        cycles = self.cycles.read(
            self.cycles.filters(ahead, LAGS, (*TRACE_RATES, self.level_rate)), self.time
        )[CHANGES:]
        weights = at_leads(self.regression.weights, self.leads, ahead)
        centre = self._centre(weights, page.features, cycles)
        centre[leads == 0] = self.memory.present
        level = np.broadcast_to(self.memory.level, centre.shape)
        return Fields(centre, level, self._size_ahead(self.calibration, ahead))

    def _size_ahead(self, calibration: OnlineCalibration, leads: Indices) -> Array:
        weights = at_leads(calibration.weights, self.leads, leads)
        guess = self.memory.first_guess_of_error(leads, self.intake.age)
        return guess * size_factor(weights, self.journal.issued[-1].risks)

    def _regimes(self, wanted: Mask, still: Mask) -> list[tuple[OnlineCalibration, Mask]]:
        both = (self.calibration, wanted & ~still), (self.still_calibration, wanted & still)
        return [(calibration, chosen) for calibration, chosen in both if chosen.any()]

    def _learn(self) -> None:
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

        self.regression.solve(_prior_weights(self.leads, self.memory, self.cycles), STIFFNESS)
        self.intake.refit()
        self.tolerance = self.calibration.far_outside()

    def _fields(self, issued: IssuedStep, row: int) -> Fields:
        size = issued.guess * size_factor(self.calibration.weights[row], issued.risks)
        return Fields(issued.centre, issued.state[:, 1], size)

    def _learn_lead(self, verification: Verification, sizes: Array) -> None:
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
        # Verifications from before a strong cycle was pinned down mislead, and must fade sooner.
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
    """The anomaly fades as a first-order process would, and the cycles go on."""
    novelty = np.clip(np.median(memory.errors[0] / memory.spread) ** 2, 0.002, 0.5)
    faded = 1 - (1 - novelty) ** (leads / 2)
    weights = np.zeros((len(leads), len(STIFFNESS)))
    weights[:, ANOMALY] = weights[:, CHANGES + ANOMALY] = -faded
    weights[:, -2 * GROUPS :] = cycles.trust()
    return weights
