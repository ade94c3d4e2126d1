"""Carry the field from the sites to places that have no sensor.

A `Stencil` holds the weights of several methods of interpolation for some targets. The
`Interpolator` mixes those methods, with one mix for the sites' levels and one for the rest of the
field. It learns the mixes, and the size of its errors, from trials that leave each site out.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import OnlineCalibration, size_factor
from fieldcast.online.engine import UNNAMED, at_leads
from fieldcast.online.field.memory import Memory
from fieldcast.online.field.sites import Sites, nearest_others

NEIGHBOURS = 20
NUGGETS = (0.03, 0.7, 8.0)
"""Kriging uses these nuggets, on a variogram that rises by 1 over the sites' usual spacing."""
METHODS = len(NUGGETS) + 3
"""The methods are kriging at each nugget, inverse distance, the local mean and the network's."""
SMOOTHEST = len(NUGGETS) - 1
MOST_REMOTE = 30.0

MEMORY_STEPS = 2000
PRIOR_MIX = np.r_[np.full(METHODS - 1, 1 / (METHODS - 1)), 0]
SHRINKAGE = 0.2
RISK_WEIGHTS = (0.0, 0.3, 0.0)
RISK_LIMITS = ((-12, 0.15, -1), (12, 0.7, 1))
"""The least and greatest weights of the risks.

The second risk's keep the error growing with the kriging variance, whatever the trials say.
"""
PATIENCE = 12
"""A station silent for this many steps longer than the others lends a map only its level."""
AGEING = 2.0
"""An anchor that has been silent as long as the average one is this many spacings further off."""
MOST_TRIALS = 400


@dataclass(frozen=True)
class Stencil:
    """The weights by which each method carries a field from the sites to some targets."""

    sites: Indices
    """The sites around each target, as targets by neighbours."""
    weights: Array
    """The weights of all methods but the network's mean, as methods by targets by neighbours."""
    remoteness: Array
    """Each target's kriging variance, which grows away from the sites towards `MOST_REMOTE`."""
    usable: Indices
    """The sites that make the network's mean."""
    own: Indices | None
    """In a trial, the site that each target must do without."""

    def apply(self, field: Array) -> Array:
        """Interpolate `field` (rows by sites) by each method: methods by rows by targets."""
        local = np.vecdot(field[:, self.sites], self.weights[:, None])
        return np.concatenate([local, np.broadcast_to(self._mean(field), local.shape[1:])[None]])

    def blend(self, field: Array, shares: Array) -> Array:
        """Interpolate by the methods mixed in those `shares`, and return rows by targets."""
        weights = self.weights.transpose(1, 2, 0) @ shares[:-1]
        return np.vecdot(field[:, self.sites], weights) + shares[-1] * self._mean(field)

    def _mean(self, field: Array) -> Array:
        """Return each row's mean over the usable sites, without each target's own."""
        total = field[:, self.usable].sum(axis=1, keepdims=True)
        if self.own is None:
            return total / len(self.usable)
        counted = np.isin(self.own, self.usable)
        return (total - counted * field[:, self.own]) / (len(self.usable) - counted)


class Stencils(NamedTuple):
    """One stencil for the sites' levels, and one for the field less those levels."""

    level: Stencil
    rest: Stencil


class Trial(NamedTuple):
    """Some sites, to be predicted from the others."""

    sites: Indices
    stencils: Stencils
    """These treat each of the sites as if it had no sensor."""


@dataclass(frozen=True)
class Fields:
    """A forecast at the sites. Each array is rows (leads or steps) by sites."""

    centre: Array
    level: Array
    size: Array
    """The expected size of the error at the sites themselves."""


@dataclass
class Interpolator:
    """The learned mix of the methods, and the calibration of its errors."""

    calibration: OnlineCalibration
    gram: Array
    """The products of the methods' departures from the prior mix, and the prior mix's error.

    The rows are the methods on the level, the methods on the rest, and then the error.
    """
    mix: Array
    """The methods' shares: a row for the sites' levels, a row for the rest."""
    _last: tuple[Sites, list[Array], Stencils] | None = field(default=None, init=False)

    @classmethod
    def start(cls, leads: Indices) -> Self:
        leads = np.r_[0, leads]
        calibration = OnlineCalibration.start(leads, np.tile(RISK_WEIGHTS, (len(leads), 1)))
        size = 2 * METHODS + 1
        return cls(calibration, np.zeros((size, size)), np.tile(PRIOR_MIX, (2, 1)))

    def stencils(self, sites: Sites, memory: Memory, targets: Array) -> Stencils | None:
        """Return the stencils for `targets`, or None if no placed site has been read.

        The last ones are reused while nothing that they depend on has changed.
        """
        known, live = _sources(sites, memory)
        if not len(live):
            return None
        key = [known, live, targets, memory.oddness.copy(), _ages(sites, memory)]
        if not (
            self._last and self._last[0] is sites and all(map(np.array_equal, key, self._last[1]))
        ):
            self._last = sites, key, _make_stencils(sites, memory, known, live, targets, None)
        return self._last[2]

    def quantiles(
        self, stencils: Stencils, fields: Fields, leads: Indices, probabilities: Array
    ) -> Array:
        """Return the quantiles at the stencils' targets, as probabilities by leads by targets."""
        centre, guess, risks = self._interpolate(stencils, fields)
        weights = at_leads(self.calibration.weights, self.calibration.leads, leads)
        size = guess * size_factor(weights[:, None], risks.swapaxes(0, 1))[:, 0]
        return centre + self.calibration.quantiles(leads, probabilities)[..., None] * size

    def calibrate(self, row: int, trial: Trial, fields: Fields, truth: Array, weight: int) -> None:
        """Learn the errors of a trial at the lead in that `row` of the calibration.

        `truth` is steps by sites, with NaN where there was no reading. Each step stands for
        `weight` steps.
        """
        truth = truth[:, trial.sites]
        known = np.isfinite(truth)
        if known.any():
            centre, guess, risks = self._interpolate(trial.stencils, fields)
            errors, steps = (truth - centre) / guess, weight * int(known.any(axis=1).sum())
            self.calibration.learn(row, errors[known], risks[:, known], steps)
            self.calibration.weights[row] = self.calibration.weights[row].clip(*RISK_LIMITS)

    def learn_mix(self, trial: Trial, fields: Fields, truth: Array) -> None:
        """Refit the mix to a trial by least squares.

        The shares are positive and sum to 1, so no mix can run wild.
        """
        truth = truth[:, trial.sites]
        known = np.isfinite(truth)
        if not known.any():
            return
        level, rest = trial.stencils
        guesses = np.array([level.apply(fields.level), rest.apply(fields.centre - fields.level)])
        guesses = guesses[:, :, known]
        even = (PRIOR_MIX @ guesses)[:, None]
        rows = np.vstack([*(guesses - even), truth[known] - even.sum(axis=0)[0]])
        rows /= np.sqrt(np.maximum(1, np.abs(rows[-1]) / (4 * np.abs(rows[-1]).mean() + 1e-30)))
        self.gram = np.exp(-len(truth) / MEMORY_STEPS) * self.gram + rows @ rows.T
        # A level's error is one draw for each site, however many steps repeat it.
        ridge = self.gram[-1, -1] * SHRINKAGE / truth.shape[1] + 1e-9 * self.gram.trace() + 1e-30
        normal = self.gram[:-1, :-1] / ridge + np.eye(2 * METHODS)
        moments = self.gram[:-1, -1] / ridge + np.tile(PRIOR_MIX, 2)
        stiffness = 100 * normal.trace()
        factor = np.linalg.cholesky(
            normal + stiffness * np.kron(np.eye(2), np.ones((METHODS,) * 2))
        )
        shares = optimize.nnls(factor.T, np.linalg.solve(factor, moments + stiffness))[0]
        self.mix = shares.reshape(2, -1) / shares.reshape(2, -1).sum(axis=1, keepdims=True)

    def _interpolate(self, stencils: Stencils, fields: Fields) -> tuple[Array, Array, Array]:
        """Return the centre, a first guess of the error's size, and the risks that correct it."""
        level, rest = stencils
        near = fields.centre[:, rest.sites]
        centre = level.blend(fields.level, self.mix[0])
        centre += rest.blend(fields.centre - fields.level, self.mix[1])
        # Broad weights: right beside one site, the neighbours' disagreement must not vanish.
        broad = (rest.weights[-1] + np.abs(rest.weights[SMOOTHEST])) / 2
        scatter = np.vecdot(np.abs(near - centre[..., None]), broad)
        # Far from all sites, the nearest say no more of the field's spread than the rest do.
        overall = np.abs(fields.centre - fields.centre.mean(axis=1, keepdims=True)).mean(axis=1)
        scatter += (rest.remoteness / MOST_REMOTE) ** 3 * (overall[:, None] - scatter)
        guess = np.hypot(np.vecdot(fields.size[:, rest.sites], broad), scatter)
        risks = np.broadcast_arrays(1.0, np.log(rest.remoteness / 2), 2 * scatter / guess - 1)
        return centre, guess, np.array(risks)


def make_stencil(
    sites: Sites, usable: Indices, noise: Array, ages: Array, targets: Array, own: Indices | None
) -> Stencil:
    """Make the stencil for `targets` from the `usable` sites, less each target's `own`.

    `noise` multiplies a site's nugget. `ages` is a fourth coordinate, on which targets are at 0.
    """
    left_out = None
    if own is not None:
        left_out = np.where(np.isin(own, usable), np.searchsorted(usable, own), -1)
    found = usable[nearest_others(sites.points[usable], targets, left_out, NEIGHBOURS)[0]]
    near = np.dstack([(sites.points[found] - targets[:, None]) / sites.spacing, ages[found]])
    noise = noise[found]
    products = near @ near.swapaxes(1, 2)
    lengths = np.einsum("tii->ti", products)

    system = np.ones((len(targets), found.shape[1] + 1, found.shape[1] + 1))
    system[:, -1, -1] = 0
    squares = np.maximum(lengths[:, :, None] + lengths[:, None] - 2 * products, 0)
    system[:, :-1, :-1] = -np.sqrt(squares)
    right = np.column_stack([-np.sqrt(lengths), np.ones(len(targets))])
    solutions = []
    for nugget in NUGGETS:
        np.einsum("tii->ti", system)[:, :-1] = nugget * noise
        solutions.append(np.linalg.solve(system, right[..., None])[..., 0])
    variance = NUGGETS[1] - np.vecdot(solutions[1], right)

    weights = [solution[:, :-1] for solution in solutions]
    for each in (1 / (lengths + 1e-6) / noise, 1 / noise):
        weights.append(each / each.sum(axis=1, keepdims=True))
    return Stencil(found, np.array(weights), variance / (1 + variance / MOST_REMOTE), usable, own)


def leave_out(sites: Sites, memory: Memory, heard: Mask, since: int) -> Trial | None:
    """Set up a trial of some sites that were `heard` from step `since` on, if any can be tried.

    Only sites that existed before that step serve to predict them.
    """
    tried = np.flatnonzero(heard & sites.placed)
    known, live = (each[memory.born[each] < since] for each in _sources(sites, memory))
    if len(live) < 2 or not len(tried):
        return None
    stride = len(tried) // MOST_TRIALS + 1
    tried = tried[since % stride :: stride]
    return Trial(tried, _make_stencils(sites, memory, known, live, sites.points[tried], tried))


def note_oddness(memory: Memory, trial: Trial) -> None:
    """Record how unlike its neighbours' each tried site's level is.

    A site whose level they do not share, as on a summit, says little about them.
    """
    tried, stencil = trial.sites, trial.stencils.level
    around = np.vecdot(memory.level[stencil.sites], stencil.weights[SMOOTHEST])
    squares = (memory.level[tried] - around) ** 2 + 1e-30
    memory.oddness[tried] = 0.5 + 0.5 * squares / squares.mean()


def _sources(sites: Sites, memory: Memory) -> tuple[Indices, Indices]:
    """Return the sites whose level is known, and those of them whose present value is."""
    known = sites.placed & (memory.readings > 0)
    recent = memory.silence <= PATIENCE + memory.silence[known].min(initial=np.inf)
    return np.flatnonzero(known), np.flatnonzero(known & (recent | (sites.owners == UNNAMED)))


def _ages(sites: Sites, memory: Memory) -> Array:
    """Return each site's extra distance: an anchor last read long ago counts as further away."""
    silence = memory.silence * (sites.owners == UNNAMED)
    return AGEING * silence / (silence.mean() + 1)


def _make_stencils(
    sites: Sites, memory: Memory, known: Indices, live: Indices, targets: Array, own: Indices | None
) -> Stencils:
    """Make the level's stencil from the `known` sites, and the rest's from the `live` ones."""
    ages = _ages(sites, memory)
    return Stencils(
        make_stencil(sites, known, memory.oddness, ages, targets, own),
        make_stencil(sites, live, np.ones(len(sites)), ages, targets, own),
    )
