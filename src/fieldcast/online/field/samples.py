"""The journal's forecasts that have just been verified, as samples to learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.compiled import compiled
from fieldcast.online.field.journal import PRESENT, TARGET, Journal, Verified
from fieldcast.online.field.lead_risks import Issued
from fieldcast.online.field.memory import CHANGES
from fieldcast.online.field.step import OWN_CHANGES

SITES_FOR_A_STRIDE, STEPS_FOR_A_STRIDE = 4, 50
TURNS = 10_007
"""Squares modulo this prime keep to no cycle."""


@dataclass(frozen=True)
class Samples:
    """Verified forecasts, each of one site at one lead, in the order of their leads."""

    journal: Journal
    rows: Indices
    """Each one's place in the ladder of leads."""
    origins: Indices
    targets: Indices
    """The journal's slots of the step that issued each, and of the step that verifies it."""
    sites: Indices
    truth: Array
    counts: Array
    """How many of its site's forecasts at its lead each stands for."""

    @classmethod
    def of(cls, journal: Journal, verified: Verified, born: Array, column: int = TARGET) -> Self:
        """List the forecasts whose truth is in that column. A site has none before it is `born`."""
        truth = journal.states[verified.targets, :, column]
        is_known = np.isfinite(truth) & (born <= journal.times[verified.origins, None])
        # Sites err together too, so a long record's longer leads take a few of them in turn.
        times = journal.times[verified.origins]
        leads = journal.times[verified.targets] - times
        most = np.minimum(is_known.sum(axis=1) // SITES_FOR_A_STRIDE, times // STEPS_FOR_A_STRIDE)
        strides = np.clip(np.minimum(leads, most), 1, None)
        turns = (times**2 % TURNS)[:, None] + np.arange(len(born))
        is_known &= turns % strides[:, None] == 0
        counts = is_known.sum(axis=1)
        sites = np.broadcast_to(np.arange(len(born)), truth.shape)[is_known]
        rows, origins, targets = (each.repeat(counts) for each in verified)
        stood_for = (strides * journal.counts[verified.origins, verified.rows]).repeat(counts)
        return cls(journal, rows, origins, targets, sites, truth[is_known], 1.0 * stood_for)

    def __getitem__(self, chosen: Mask) -> Self:
        columns = self.rows, self.origins, self.targets, self.sites, self.truth, self.counts
        return type(self)(self.journal, *(each[chosen] for each in columns))

    @cached_property
    def by_lead(self) -> list[tuple[int, slice, int]]:
        """Each lead's row, its samples, and how many steps they stand for."""
        forecasts = self.rows * len(self.journal.times) + self.origins
        firsts = np.flatnonzero(np.diff(forecasts, prepend=-1))
        steps = np.bincount(
            self.rows[firsts], self.journal.counts[self.origins[firsts], self.rows[firsts]]
        )
        edges = np.searchsorted(self.rows, np.arange(len(steps) + 1)).tolist()
        rows = np.flatnonzero(steps).tolist()
        return [(row, slice(edges[row], edges[row + 1]), int(steps[row])) for row in rows]

    @property
    def distinct_rows(self) -> Indices:
        return np.array([row for row, _, _ in self.by_lead], int)

    @cached_property
    def changes(self) -> Array:
        """The readings less the values at their origins."""
        return self.truth - self.states[:, PRESENT]

    @cached_property
    def states(self) -> Array:
        return self._at_origins(self.journal.states)

    @cached_property
    def errors(self) -> Array:
        return self.truth - self.centre

    @cached_property
    def centre(self) -> Array:
        return self._issued(self.journal.forecasts.centre)

    @cached_property
    def shared(self) -> Array:
        return self._issued(self.journal.forecasts.shared)

    @cached_property
    def guess(self) -> Array:
        return self._issued(self.journal.forecasts.guess)

    @cached_property
    def risks(self) -> Array:
        return self._at_origins(self.journal.risks)

    @cached_property
    def issued(self) -> Issued:
        times = self.journal.times[self.targets]
        return Issued(
            self.rows, self.sites, times, self.centre, self.guess, self.states, self.risks
        )

    @cached_property
    def own_changes(self) -> Array:
        return self._at_origins(own_changes(self.journal.features))

    def sizes(self, factors: Array) -> Array:
        """Return the errors' guesses times `factors`, each moved halfway to its lead's mean.

        A quiet or stuck site must not outweigh the others.
        """
        sizes = self.guess * factors
        means = np.bincount(self.rows, sizes) / np.maximum(np.bincount(self.rows), 1)
        return (sizes + means[self.rows]) / 2

    def design(self, chosen: slice, roots: Array) -> Array:
        """Return some samples' features, changes and target, times the `roots` of their weights."""
        journal, places = (
            self.journal,
            (self.rows[chosen], self.origins[chosen], self.sites[chosen]),
        )
        changes, targets = journal.forecasts.changes, self.changes[chosen]
        return _design(journal.features, changes, *places, targets, roots[chosen])

    def _at_origins(self, array: Array) -> Array:
        """Pick from slots by sites by columns."""
        cells = self.origins * array.shape[1] + self.sites
        return array.reshape(-1, array.shape[2]).take(cells, axis=0)

    def _issued(self, array: Array) -> Array:
        """Pick from slots by leads by sites."""
        return array.take((self.origins * array.shape[1] + self.rows) * array.shape[2] + self.sites)


def own_changes(features: Array) -> Array:
    """Return the changes that a site's own regression takes, along the last axis."""
    rows = np.array(OWN_CHANGES)
    return features[..., rows] + features[..., CHANGES + rows]


@compiled
def _design(
    features: Array,
    changes: Array,
    rows: Indices,
    origins: Indices,
    sites: Indices,
    targets: Array,
    roots: Array,
) -> Array:
    split, more = features.shape[2], changes.shape[3]
    design = np.empty((len(rows), split + more + 1))
    for at in range(len(rows)):
        for column in range(split):
            design[at, column] = roots[at] * features[origins[at], sites[at], column]
        for column in range(more):
            design[at, split + column] = (
                roots[at] * changes[origins[at], rows[at], sites[at], column]
            )
        design[at, split + more] = roots[at] * targets[at]
    return design
