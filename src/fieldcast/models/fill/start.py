"""Start a variable's GP, with the transform and the delays that best restore hidden readings."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.record import Grid
from fieldcast.data.threads import in_parallel
from fieldcast.data.transforms import fill_transforms
from fieldcast.data.variables import Bounds, Variable
from fieldcast.gp.direction import DirectionGP
from fieldcast.gp.network import Builder, NetworkGP
from fieldcast.models.fill.gap_model import Link
from fieldcast.models.fill.holdout import independence
from fieldcast.models.fill.solvers import Solver
from fieldcast.screening.screen import FEWEST_READINGS

PLAUSIBLE_RANGES = 2
"""How far an estimate may go beyond the readings, in multiples of their range."""
SAMPLED_CELLS, SAMPLED_STATIONS = 300_000, 200
"""A record of over twice as many cells tries its transforms on a part of this size."""


class _Entry(NamedTuple):
    error: float
    link: Link
    gp: NetworkGP


@dataclass(frozen=True)
class _Contest:
    """Readings on which GPs are fitted for one round, without the `hidden` ones, and compared."""

    grid: Grid
    values: Array
    hidden: Mask
    solver: Solver
    seed: int

    def started(self, link: Link, may_delay: bool) -> NetworkGP:
        build = self.solver.builder(self.grid, may_delay)
        latent = link.transform.forward(np.where(self.hidden, np.nan, self.values))
        start: Builder = partial(DirectionGP, build=build) if link.is_direction else build
        gp = start(latent, self.seed)
        gp.learn()
        return gp

    def winner(self, links: list[Link]) -> _Entry:
        jobs = [partial(self._entry, each, True, len(links) > 1) for each in links]
        best = min(in_parallel(jobs, self.values.size), key=attrgetter("error"))
        if best.gp.delays.any() and self.solver.name == "grid":
            # Delays must earn their place on the hidden readings too.
            best = min(self._entry(best.link, False, True), best, key=attrgetter("error"))
        return best

    def sample(self) -> "_Contest":
        """Return the contest on some of the stations, in the window that hides most readings."""
        counts = (np.isfinite(self.values) & ~self.hidden).sum(axis=1)
        rng, stations = np.random.default_rng(self.seed), min(len(counts), SAMPLED_STATIONS)
        rows = np.sort(rng.choice(len(counts), stations, replace=False, p=counts / counts.sum()))
        length = min(SAMPLED_CELLS // stations, self.values.shape[1])
        totals = np.r_[0, np.cumsum(self.hidden[rows].sum(axis=0))]
        first = int(np.argmax(totals[length:] - totals[:-length]))
        steps = slice(first, first + length)
        seen = np.isfinite(self.values[rows, steps]) & ~self.hidden[rows, steps]
        rows = rows[seen.sum(axis=1) >= FEWEST_READINGS]
        values, hidden = self.values[rows, steps], self.hidden[rows, steps]
        return replace(self, grid=self.grid.part(rows, steps), values=values, hidden=hidden)

    def _entry(self, link: Link, may_delay: bool, has_rival: bool) -> _Entry:
        gp = self.started(link, may_delay)
        if not self.hidden.any() or not (has_rival or gp.delays.any()):
            return _Entry(0.0, link, gp)
        estimates = link.restore(gp.rough_centre(self.hidden))
        errors = np.abs(link.difference(self.values[self.hidden], estimates))
        worth = independence(np.isfinite(self.values), self.hidden)[np.nonzero(self.hidden)[1]]
        return _Entry(float(errors @ worth), link, gp)


def start_gp(
    variable: Variable, grid: Grid, values: Array, hidden: Mask, solver: Solver, seed: int
) -> tuple[Link, NetworkGP]:
    """Return the best link, with its GP after one round on the readings that are not hidden."""
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    margin = PLAUSIBLE_RANGES * (most - least)
    plausible = Bounds(least - margin, most + margin)
    transforms = fill_transforms(values[~hidden], variable.bounds)[: None if hidden.any() else 1]
    links = [Link(each, variable.bounds, plausible, variable.is_direction) for each in transforms]
    whole = _Contest(grid, values, hidden, solver, seed)
    is_large = solver.name == "grid" and values.size > 2 * SAMPLED_CELLS
    if is_large and len(links) > 1 and (sample := whole.sample()).hidden.any():
        _, link, gp = sample.winner(links)
        return link, whole.started(link, may_delay=bool(gp.delays.any()))
    return whole.winner(links)[1:]
