"""The risks that differ from lead to lead. They follow the risks of `inputs`, which do not."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.field.journal import LEVEL, PRESENT, UNLIKENESS

LEAD_RISKS = 6
MOST_SLOTS = 24
"""A day is divided into up to this many slots."""
LEAD_MEMORY_STEPS, PHASE_MEMORY_DAYS = 400, 30
PRIOR_STEPS, PRIOR_DAYS = 20.0, 2.0
"""A mean starts at 1, as if from so many steps or days."""
LARGEST_RATIO = 6.0


class Issued(NamedTuple):
    """Some forecasts, each of one site at one lead."""

    rows: Indices
    sites: Indices
    times: Indices
    """The steps that are forecast."""
    centre: Array
    guess: Array
    states: Array
    risks: Array
    """These two have the journal's columns at the origin."""


@dataclass
class LeadRisks:
    """How large each site's errors have been against their first guess, by lead and by hour.

    Each table ends in an axis of a sum and its weight.
    """

    by_lead: Array
    """Leads by sites."""
    by_phase: Array
    """Slots of the day by sites. The errors here are relative to their means by lead."""
    period: float
    """The steps in a day, or in what the phase traces take for one."""

    @classmethod
    def start(cls, leads: int, period: float) -> Self:
        slots = min(round(period), MOST_SLOTS)
        return cls(np.zeros((leads, 1, 2)), np.zeros((slots, 1, 2)), period)

    def taken(self, sites: Indices) -> Self:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        by_lead, by_phase = (each.take(sites, axis=1) for each in (self.by_lead, self.by_phase))
        return replace(self, by_lead=by_lead, by_phase=by_phase)

    def of(self, issued: Issued) -> Array:
        """Return all the risks of some forecasts, with a row for each."""
        by_lead, by_phase = self._cells(issued)
        sites = self.by_phase.shape[1]
        network = np.ones(sites) @ self.by_phase / sites
        present, level, unlikeness = (issued.states[:, at] for at in (PRESENT, LEVEL, UNLIKENESS))
        columns = (
            np.log(_means(self.by_lead, by_lead, PRIOR_STEPS)),
            np.log(_means(self.by_phase, by_phase, PRIOR_DAYS)),
            np.log(_means(network, by_phase // sites, PRIOR_DAYS)),
            np.tanh(np.abs(issued.centre - present) / (2 * issued.guess)),
            np.tanh((issued.centre - level) / (3 * issued.guess)),
            np.where(unlikeness > 0, np.log(0.1 + unlikeness / issued.guess), 0),
        )
        risks = np.empty((len(by_lead), issued.risks.shape[1] + LEAD_RISKS))
        risks[:, :-LEAD_RISKS], risks[:, -LEAD_RISKS:] = issued.risks, np.array(columns).T
        return risks

    def learn(self, issued: Issued, errors: Array, counts: Array, steps: int) -> None:
        """Add the errors of so many steps. Each stands for its `counts` of origins."""
        by_lead, by_phase = self._cells(issued)
        usual = _means(self.by_lead, by_lead, PRIOR_STEPS)
        ratios = np.minimum(np.abs(errors) / (issued.guess * usual), LARGEST_RATIO)
        _add(self.by_lead, by_lead, ratios * usual, counts, steps / LEAD_MEMORY_STEPS)
        in_a_slot = len(self.by_lead) * self.period / len(self.by_phase)
        days = steps / self.period
        _add(self.by_phase, by_phase, ratios, counts / in_a_slot, days / PHASE_MEMORY_DAYS)

    def _cells(self, issued: Issued) -> tuple[Indices, Indices]:
        slots, sites = self.by_phase.shape[:2]
        slot = (issued.times * (slots / self.period) + 1e-6).astype(int) % slots
        return issued.rows * sites + issued.sites, slot * sites + issued.sites


def _means(table: Array, cells: Indices, prior: float) -> Array:
    return (table.take(2 * cells) + prior) / (table.take(2 * cells + 1) + prior)


def _add(table: Array, cells: Indices, values: Array, weights: Array, fading: float) -> None:
    table *= np.exp(-fading)
    for column, each in enumerate((values * weights, weights)):
        table[..., column] += np.bincount(cells, each, table.size // 2).reshape(table.shape[:2])
