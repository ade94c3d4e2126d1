"""Ways to carry a field from the sites to other points, for the interpolator to mix."""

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
"""Of a variogram that rises by 1 over the usual spacing of the sites."""
METHODS = len(NUGGETS) + 3
"""Kriging at each nugget, inverse distance, the neighbours' mean, and the network's."""
SMOOTHEST = len(NUGGETS) - 1
MOST_REMOTE = 30.0


@dataclass(frozen=True)
class Stencil:
    sites: Indices
    """Targets by neighbours."""
    weights: Array
    """The local methods by targets by neighbours."""
    remoteness: Array
    """Each target's kriging variance, which grows away from the sites towards `MOST_REMOTE`."""
    usable: Indices
    own: Indices | None

    def apply(self, field: Array) -> Array:
        """From rows by sites to methods by rows by targets."""
        local = np.vecdot(field[:, self.sites], self.weights[:, None])
        return np.concatenate([local, np.broadcast_to(self._mean(field), local.shape[1:])[None]])

    def blend(self, field: Array, shares: Array) -> Array:
        """The methods in those shares: rows by targets."""
        weights = self.weights.transpose(1, 2, 0) @ shares[:-1]
        return np.vecdot(field[:, self.sites], weights) + shares[-1] * self._mean(field)

    def _mean(self, field: Array) -> Array:
        total = field[:, self.usable].sum(axis=1, keepdims=True)
        if self.own is None:
            return total / len(self.usable)
        counted = np.isin(self.own, self.usable)
        return (total - counted * field[:, self.own]) / (len(self.usable) - counted)


def make_stencil(
    sites: Sites, usable: Indices, noise: Array, ages: Array, targets: Array, own: Indices | None
) -> Stencil:
    """From the `usable` sites, less each target's `own`.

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


MEMORY_STEPS = 2000
PRIOR_MIX = np.r_[np.full(METHODS - 1, 1 / (METHODS - 1)), 0]
SHRINKAGE = 0.2
RISK_WEIGHTS = (0.0, 0.3, 0.0)
RISK_LIMITS = ((-12, 0.15, -1), (12, 0.7, 1))
"""The second keeps the error growing with the kriging variance, whatever the trials say."""
PATIENCE = 12
"""A station silent for this many steps longer than the others lends a map only its level."""
AGEING = 2.0
"""In spacings, for an anchor that has been silent as long as the average one."""
MOST_TRIALS = 400


@dataclass(frozen=True)
class Fields:
    """Rows by sites."""

    centre: Array
    level: Array
    size: Array
    """Of the error at the sites themselves."""


class Stencils(NamedTuple):
    level: Stencil
    rest: Stencil


class Trial(NamedTuple):
    sites: Indices
    stencils: Stencils
    """Each as if its site had no sensor."""


@dataclass
class Interpolator:
    calibration: OnlineCalibration
    gram: Array
    """Of the methods' departures from the prior mix, on the level and the rest, and the error."""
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
        centre, guess, risks = self._interpolate(stencils, fields)
        weights = at_leads(self.calibration.weights, self.calibration.leads, leads)
        size = guess * size_factor(weights[:, None], risks.swapaxes(0, 1))[:, 0]
        return centre + self.calibration.quantiles(leads, probabilities)[..., None] * size

    def calibrate(self, row: int, trial: Trial, fields: Fields, truth: Array, weight: int) -> None:
        """`truth` is steps by sites, with NaN where there was no reading."""
        truth = truth[:, trial.sites]
        known = np.isfinite(truth)
        if known.any():
            centre, guess, risks = self._interpolate(trial.stencils, fields)
            errors, steps = (truth - centre) / guess, weight * int(known.any(axis=1).sum())
            self.calibration.learn(row, errors[known], risks[:, known], steps)
            self.calibration.weights[row] = self.calibration.weights[row].clip(*RISK_LIMITS)

    def learn_mix(self, trial: Trial, fields: Fields, truth: Array) -> None:
        """Least squares over shares that are positive and sum to 1, so no mix can run wild."""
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
        """The centre, a first guess of the error's size, and the risks that correct it."""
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


def leave_out(sites: Sites, memory: Memory, heard: Mask, since: int) -> Trial | None:
    """Some of the sites `heard` from step `since`, as the other sites of before it saw them."""
    tried = np.flatnonzero(heard & sites.placed)
    known, live = (each[memory.born[each] < since] for each in _sources(sites, memory))
    if len(live) < 2 or not len(tried):
        return None
    stride = len(tried) // MOST_TRIALS + 1
    tried = tried[since % stride :: stride]
    return Trial(tried, _make_stencils(sites, memory, known, live, sites.points[tried], tried))


def note_oddness(memory: Memory, trial: Trial) -> None:
    """A site whose level its neighbours do not share, as on a summit, says little about them."""
    tried, stencil = trial.sites, trial.stencils.level
    around = np.vecdot(memory.level[stencil.sites], stencil.weights[SMOOTHEST])
    squares = (memory.level[tried] - around) ** 2 + 1e-30
    memory.oddness[tried] = 0.5 + 0.5 * squares / squares.mean()


def _sources(sites: Sites, memory: Memory) -> tuple[Indices, Indices]:
    """The sites whose level is known, and those of them whose present is."""
    known = sites.placed & (memory.readings > 0)
    recent = memory.silence <= PATIENCE + memory.silence[known].min(initial=np.inf)
    return np.flatnonzero(known), np.flatnonzero(known & (recent | (sites.owners == UNNAMED)))


def _ages(sites: Sites, memory: Memory) -> Array:
    """An anchor that was last read long ago counts as further away."""
    silence = memory.silence * (sites.owners == UNNAMED)
    return AGEING * silence / (silence.mean() + 1)


def _make_stencils(
    sites: Sites, memory: Memory, known: Indices, live: Indices, targets: Array, own: Indices | None
) -> Stencils:
    ages = _ages(sites, memory)
    return Stencils(
        make_stencil(sites, known, memory.oddness, ages, targets, own),
        make_stencil(sites, live, np.ones(len(sites)), ages, targets, own),
    )
