"""The default forecaster: run the compiled step in blocks, learn after each, and forecast."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import size_factor
from fieldcast.online.engine import UNNAMED, Span, Targets, at_leads, ladder
from fieldcast.online.field.covariates import covariate_slopes
from fieldcast.online.field.cycles import Cycles
from fieldcast.online.field.drivers import SIGNALS, DriverModel
from fieldcast.online.field.inputs import RISK_WEIGHTS
from fieldcast.online.field.intake import CENTRE_MARGIN, Intake, Verdict
from fieldcast.online.field.interpolator import Fields, Interpolator
from fieldcast.online.field.intervals import Intervals
from fieldcast.online.field.journal import IS_STILL, Forecasts, Journal, origins_stood_for
from fieldcast.online.field.lead_risks import Issued, LeadRisks
from fieldcast.online.field.learning import CHANGES_TO_LEAD, FEATURES, learn, prior_weights
from fieldcast.online.field.memory import LAGS, TRACE_RATES, Memory
from fieldcast.online.field.neighbours import (
    ROAMING_WITNESSES,
    Neighbours,
    Witnesses,
    neighbours_of,
    witnesses_of,
)
from fieldcast.online.field.phases import Phases
from fieldcast.online.field.regression import Regression, SiteRegression
from fieldcast.online.field.sites import SAME_PLACE, Sites
from fieldcast.online.field.step import Field, Predictor, Rules, forecast_from, run_steps

LEVEL_STEPS = 500
LEVEL_HOURS = 480
"""A site's level is its mean over the longer of `LEVEL_STEPS` steps and this many hours."""
BLOCK_SHARE, CELLS_IN_BLOCK = 0.2, 8000
"""The model learns after a share of its age, but within so many sites times steps."""
USUAL_BLOCK, TIDAL_BLOCK, BLOCK_A_SITE = 128, 64, 6
"""The most steps in a block. A tide is refitted often, and many sites lose little by waiting."""
ANCHORS_PER_READING = 24
FEWEST_ANCHORS = 200
MOST_ANCHORS = 20_000
QUANTILE_MARGIN = 0.5
"""A quantile may leave the readings' range by this share of it."""
CONFIRMING = (0.7, 0.93)
"""Between these probabilities, the quantiles move out to a reading that was set aside."""
DOUBT_HALF_LIFE = 24


@dataclass
class FieldModel:
    """The default `Engine`: a linear model for each lead, which all sites share and each adapts."""

    leads: Indices
    level_rate: float
    sites: Sites
    memory: Memory
    phases: Phases
    cycles: Cycles
    intake: Intake
    regression: Regression
    site_regression: SiteRegression
    intervals: Intervals
    lead_risks: LeadRisks
    driver_model: DriverModel | None
    interpolator: Interpolator
    journal: Journal
    learns_maps: bool
    """If false, only the stations will be asked for, which saves much of the work."""
    time: int = 0
    learned_at: int = 0
    """The last step that was learned from."""
    unread: int = 0
    """How many steps were run since."""
    most_roaming: int = 0
    """The most readings that anchors took in one step."""
    _tables: tuple[Sites, Neighbours, Witnesses] | None = field(default=None, init=False)
    _settled: tuple[Predictor, Rules] | None = field(default=None, init=False)

    @classmethod
    def start(
        cls,
        horizon: int,
        step_hours: float,
        usual_range: tuple[float, float],
        learns_maps: bool = True,
        drivers: int = 0,
    ) -> Self:
        """Make a model with no sites. `usual_range` is the readings' lowest and highest so far."""
        leads, memory, cycles = ladder(horizon), Memory.start(), Cycles.start(step_hours)
        phases, signals = Phases.start(step_hours), drivers * SIGNALS
        return cls(
            leads,
            1 / max(LEVEL_STEPS, LEVEL_HOURS / step_hours),
            Sites(np.zeros((0, 3)), np.zeros(0, int)),
            memory,
            phases,
            cycles,
            Intake.start(usual_range),
            Regression.start(leads, prior_weights(leads, memory, cycles)),
            SiteRegression.start(len(leads)),
            Intervals.start(leads),
            LeadRisks.start(len(leads), phases.period),
            DriverModel.start(leads, drivers, step_hours) if drivers else None,
            Interpolator.start(leads),
            Journal.start(len(leads), FEATURES, len(RISK_WEIGHTS), signals, CHANGES_TO_LEAD),
            learns_maps,
        )

    def update(self, span: Span) -> tuple[Mask, Mask]:
        """Take the next steps. Return masks of the readings far outside and of those unused."""
        far, aside = np.zeros((2, len(span.readings.values)), bool)
        done = 0
        while done < len(span):
            part, site_of = self._admit(span.part(done, done + self._steps_to_learning()))
            if len(self.sites):
                verdict, own = (
                    self._run(part, site_of),
                    slice(*span.edges[[done, done + len(part)]]),
                )
                far[own], aside[own] = (each[part.steps, site_of] for each in verdict)
            self.time, done = self.time + len(part), done + len(part)
            if self.unread >= self._block_steps():
                learn(self)
                self.journal.close(self.leads)
                self.learned_at, self.unread, self._settled = self.time, 0, None
        return far, aside

    def skip(self, steps: int) -> None:
        """Move the clock over steps of a long silence, without running them."""
        self.time += steps
        self.memory.silence[:] += steps
        self.phases.kept[0] = 0

    def quantiles(self, targets: Targets, leads: Indices, probabilities: Array) -> Array:
        """Return probabilities by leads by targets, with NaN where nothing can be said.

        A target at a site that has been read gets that site's forecast. The others are
        interpolated.
        """
        stations, points = targets.stations, targets.points
        result = np.full((len(probabilities), len(leads), len(stations)), np.nan)
        if not self.memory.readings.any():
            return result
        site_of = self.sites.own_sites(stations, points)
        placed = np.isfinite(points[:, 0])
        if (settled := (site_of < 0) & placed & (stations != UNNAMED)).any():
            anchors = self.sites.anchors_near(points[settled], SAME_PLACE)
            site_of[settled] = np.where(self.memory.readings[anchors] >= 3, anchors, -1)
        own, limits = (
            (site_of >= 0) & (self.memory.readings[site_of] > 0),
            self.intake.limits(QUANTILE_MARGIN),
        )

        centre, guess, choices = self._ahead(leads, targets.drivers)
        sites, latest = site_of[own], self.journal.latest
        risks = self._risks(leads, sites, centre, guess)
        is_still = self.journal.states[latest, sites, IS_STILL] > 0
        errors = np.zeros((len(probabilities), len(leads), len(sites)))
        for intervals, is_chosen in choices:
            found = intervals.quantiles(leads, probabilities, risks, is_still)
            errors = np.where(is_chosen[:, sites], found, errors)
        result[..., own] = (centre[:, sites] + errors * guess[:, sites]).clip(*limits)
        if self.memory.suspicion.any():
            result[..., own] += self._doubts(sites, leads, probabilities)

        between = placed & ~own
        if between.any() and (
            stencils := self.interpolator.stencils(self.sites, self.memory, points[between])
        ):
            weights = at_leads(self.intervals.origin_weights(), self.leads, leads)
            size = guess * size_factor(weights, self.journal.risks[latest].T)
            ahead = Fields(centre, np.broadcast_to(self.memory.level, centre.shape), size)
            fields, effects = self._without_covariates(
                ahead, stencils.rest.usable, targets[between]
            )
            found = self.interpolator.quantiles(stencils, fields, leads, probabilities)
            result[..., between] = found.clip(*limits) + effects
        return result

    def unconfirmed(self) -> Indices:
        """Return the stations whose last reading was lately set aside, and so widens a forecast."""
        memory = self.memory
        is_open = (memory.suspicion != 0) & (memory.readings > 0)
        stations = self.sites.owners[is_open & (memory.silence <= DOUBT_HALF_LIFE)]
        return np.sort(stations[stations != UNNAMED])

    def disown(self, station: int, readings: int) -> None:
        """Take back a station's latest readings, so that it follows its neighbours again."""
        for site in np.flatnonzero(self.sites.owners == station).tolist():
            is_witness = (self.memory.silence == 0) & (np.arange(len(self.sites)) != site)
            others, weights = (each[site] for each in witnesses_of(self.sites, is_witness))
            if not weights.any():
                others, weights = np.flatnonzero(is_witness), np.ones(is_witness.sum())
            self.memory.disown(site, readings, others, weights / (weights.sum() or 1))

    def _risks(self, leads: Indices, sites: Indices, centre: Array, guess: Array) -> Array:
        """Return the risks of the present forecasts, as leads by these sites by risks."""
        at, own = np.repeat(np.arange(len(leads)), len(sites)), np.tile(sites, len(leads))
        rows = np.minimum(self.leads.searchsorted(leads), len(self.leads) - 1)[at]
        origin = (
            each[self.journal.latest, own] for each in (self.journal.states, self.journal.risks)
        )
        issued = Issued(rows, own, self.time + leads[at], centre[at, own], guess[at, own], *origin)
        risks = self.lead_risks.of(issued)
        return risks.reshape(len(leads), len(sites), risks.shape[1])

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

    def _block_steps(self) -> int:
        """Early on, each step teaches much; later, learning in blocks saves time."""
        count = max(len(self.sites), 1)
        longest = TIDAL_BLOCK if self.cycles.is_tidal else max(USUAL_BLOCK, BLOCK_A_SITE * count)
        by_size = min(longest, CELLS_IN_BLOCK // count)
        return max(min(int(BLOCK_SHARE * self.learned_at), by_size), 1)

    def _steps_to_learning(self) -> int:
        """Where sensors move, each step may change the sites, and is run on its own."""
        return 1 if self.sites.anchor_count else max(self._block_steps() - self.unread, 1)

    def _admit(self, span: Span) -> tuple[Span, Indices]:
        """Return the first steps that can be run on the same sites, and each reading's site.

        The sites that the first step needs are added. Each starts from the nearest old one's past.
        """
        site_of = self.sites.own_sites(span.readings.stations, span.readings.points)
        strangers = span.steps[site_of < 0]
        if (steps := int(strangers[0]) if len(strangers) else len(span)) > 0:
            return span.part(0, steps), site_of[: span.edges[steps]]
        most = min(max(ANCHORS_PER_READING * self.most_roaming, FEWEST_ANCHORS), MOST_ANCHORS)
        if self.sites.anchor_count > most:
            self.sites, kept = self.sites.thinned(3 * most // 4, self.memory.silence)
            self._take(kept)
        old, first = self.sites, span.part(0, 1)
        self.sites, site_of = old.admit(first.readings)
        if self.sites is not old:
            self._take(np.r_[np.arange(len(old)), old.nearest_to(self.sites.points[len(old) :])])
            self.memory.begin(len(old), self.time + 1)
        roaming = int(np.sum(self.sites.owners[site_of] == UNNAMED))
        self.most_roaming = max(self.most_roaming, roaming)
        return first, site_of

    def _take(self, sites: Indices) -> None:
        self.memory, self.phases = self.memory.taken(sites), self.phases.taken(sites)
        self.journal, self._settled = self.journal.taken(sites), None
        self.site_regression = self.site_regression.taken(sites)
        self.lead_risks = self.lead_risks.taken(sites)
        self.cycles.take(sites)

    def _run(self, span: Span, site_of: Indices) -> Verdict:
        """Run some steps on the present sites, and return the verdict on each step and site."""
        steps, count = len(span), len(self.sites)
        cells = span.steps * count + site_of
        heard = np.bincount(cells, minlength=steps * count)
        sums = np.bincount(cells, span.readings.values, steps * count)
        readings = (sums / np.where(heard, heard, np.nan)).reshape(steps, count)

        self.journal, slots = self.journal.with_room(steps)
        journal, last, times = self.journal, self.journal.latest, self.time + 1 + np.arange(steps)
        journal.times[slots] = times
        journal.counts[slots] = origins_stood_for(times, self.leads, count)
        predictor, rules = self._settled = self._settled or self._settle()
        if self.sites.anchor_count:
            rules = rules._replace(witnesses=witnesses_of(self.sites, heard > 0, ROAMING_WITNESSES))
        verdict = Verdict(*np.zeros((2, steps, count), bool))
        run_steps(self._field(), predictor, rules, journal, slots, last, readings, verdict)
        if self.driver_model and span.drivers is not None:
            self.driver_model.take(journal, slots, last, self._at_sites(span.drivers))
        self.unread += steps
        return verdict

    def _settle(self) -> tuple[Predictor, Rules]:
        """Gather what the steps need, which holds until the model learns or the sites change."""
        if not (self._tables and self._tables[0] is self.sites):
            among = np.full(len(self.sites), not self.sites.anchor_count)
            self._tables = self.sites, neighbours_of(self.sites), witnesses_of(self.sites, among)
        intervals, (_, neighbours, witnesses) = self.intervals, self._tables
        limits = intervals.origin_weights()[0], intervals.moving.far_outside(), self.level_rate
        rules = Rules(neighbours, witnesses, self.cycles.trust(), *limits)
        return self._predictor(self.leads), rules

    def _field(self) -> Field:
        return Field(self.memory, self.phases, self.intake)

    def _predictor(self, leads: Indices) -> Predictor:
        if self._settled and np.array_equal(leads, self.leads):
            return self._settled[0]
        shared = at_leads(self.regression.weights, self.leads, leads)
        own = at_leads(self.site_regression.weights, self.leads, leads)
        waves = self.cycles.waves(leads, LAGS, (*TRACE_RATES, self.level_rate))
        return Predictor(leads, shared, own, waves)

    def _at_sites(self, drivers: Array) -> Array:
        return drivers[:, np.minimum(self.sites.owners, drivers.shape[1] - 1)]

    def _ahead(
        self, leads: Indices, drivers: Array | None
    ) -> tuple[Array, Array, list[tuple[Intervals, Mask]]]:
        """Return the centres and the first guesses of their errors, as leads by sites.

        The list says where each of some intervals replaces those before it. Lead 0 is the present.
        """
        ahead, latest = np.maximum(leads, 1), self.journal.latest
        issued = Forecasts.blank((len(leads), len(self.sites)), CHANGES_TO_LEAD)
        features = self.journal.features[latest]
        forecast_from(self._field(), self._predictor(ahead), self.time, features, issued)
        centre, choices = issued.centre, [(self.intervals, np.ones(issued.centre.shape, bool))]
        if self.driver_model and drivers is not None:
            future, lasting = self._at_sites(drivers), self.memory.lasting
            centre, more = self.driver_model.corrected(self.journal, ahead, issued, future, lasting)
            centre, choices = centre.clip(*self.intake.limits(CENTRE_MARGIN)), choices + more
        centre[leads == 0] = self.memory.present
        return centre, issued.guess, choices
