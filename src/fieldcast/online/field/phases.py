"""Traces by phase: what each site read at this time of day, on the days before.

Harmonics cannot follow a sharp profile, such as a rush hour, and these can. Each trace is a
weighted mean over earlier days. With steps of a day the period is a week, and with longer steps a
year; this module says "day" for all three.
"""

from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.compiled import inner, leaf
from fieldcast.online.field.cycles import DAY, WEEK, YEAR

MOST_DAYS = 56
MOST_STEPS = 8192
TRACES = 3
"""They weigh the days by recency; by likeness to today; and by likeness, on today's weekday."""
RECENCY, LIKENESS_RECENCY = 0.87, 0.97
WEEKDAY_BONUS, OTHER_WEEKDAYS = 2.7, 0.02
COMPARED_SHARE = 0.5
"""Days are compared over about this share of a day."""
LEVEL_FORGIVEN = 0.7
"""This share of a steady difference between two days does not make them unlike."""


class Phases(NamedTuple):
    """The sites' values over the last days, and how like the present each of those days was."""

    offsets: Indices
    """How many steps ago each day was at the present phase."""
    priors: Array
    """Each trace's weights before likeness counts, as traces by days."""
    kept: Indices
    """Its one number says how many steps were kept since the start, or since a long silence."""
    values: Array
    """Sites by steps. It is a ring, in which the present is at `kept` less 1."""
    differences: Array
    """Sites by days: how far the site has lately been above that day's values."""
    distances: Array
    """Sites by days: how unlike them it has been."""
    weights: Array
    """The weights at the present step, as sites by traces by days."""

    @classmethod
    def start(cls, step_hours: float) -> Self:
        """Make one blank site. Where steps are too short or too long, there are no days."""
        hours = next((each for each in (DAY, WEEK, YEAR) if each >= 2 * step_hours), np.inf)
        days = np.arange(1, min(MOST_DAYS, int(MOST_STEPS * step_hours / hours)) + 1)
        offsets = np.round(days * hours / step_hours).astype(int)
        is_weekday, fading = (days % 7 == 0) & (hours == DAY), LIKENESS_RECENCY**days
        priors = np.array(
            [
                RECENCY**days,
                fading * np.where(is_weekday, WEEKDAY_BONUS, 1),
                fading * np.where(is_weekday, 1, OTHER_WEEKDAYS),
            ]
        )
        values = np.zeros((1, offsets.max(initial=0) + 1), np.float32)
        differences, distances = np.zeros((2, 1, len(days)))
        weights = np.zeros((1, TRACES, len(days)))
        return cls(offsets, priors, np.zeros(1, int), values, differences, distances, weights)

    @property
    def period(self) -> float:
        """The steps in a day, or 1 if there are no days."""
        return float(self.offsets[-1] / len(self.offsets)) if len(self.offsets) else 1.0

    def taken(self, sites: Indices) -> Self:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        return type(self)(*self[:3], *(each[sites] for each in self[3:]))


def weekday_effects(features: Array, changes: Array) -> Array:
    """Return how far this weekday's trace lies above that of all days: at the lead, and at present.

    The arrays end in the columns that `compare_days` and `phase_changes` write.
    """
    present = features[:, -2 * TRACES] - features[:, -2]
    return np.column_stack([present + changes[:, -1] - changes[:, -TRACES], present])


@inner
def compare_days(phases: Phases, present: Array, offset: Array, features: Array) -> Array:
    """Keep the `present` values, less their `offset`, and weigh the earlier days afresh.

    Each site's last `features` become how far it is, and has lately been, above each trace. The
    result is its distance from the likest days.
    """
    count, size = phases.values.shape
    now, days = phases.kept[0] % size, _days_within(phases.offsets, phases.kept[0])
    least_rate = min(1 / (COMPARED_SHARE * phases.offsets[0]), 0.3) if days else 0.0
    columns, rates = np.empty(days, np.int64), np.empty(days)
    for day in range(days):
        columns[day] = (now - phases.offsets[day]) % size
        rates[day] = max(least_rate, 1 / (phases.kept[0] - phases.offsets[day] + 1))
    phases.kept[0] += 1

    above, network = np.empty((count, days)), np.zeros(days)
    for site in range(count):
        phases.values[site, now] = present[site] - offset[site]
        for day in range(days):
            above[site, day] = phases.values[site, now] - phases.values[site, columns[day]]
        differences, distances = phases.differences[site], phases.distances[site]
        for day in range(days):
            differences[day] += rates[day] * (above[site, day] - differences[day])
            distance = abs(above[site, day] - LEVEL_FORGIVEN * differences[day])
            distances[day] += rates[day] * (distance - distances[day])
            network[day] += distances[day] / count

    first, unlikeness = features.shape[1] - 2 * TRACES, np.zeros(count)
    for site in range(count):
        weights = phases.weights[site]
        for day in range(days):
            likeness = 1 / (phases.distances[site, day] + network[day] + 2e-3) ** 3
            weights[0, day] = phases.priors[0, day]
            weights[1, day] = phases.priors[1, day] * likeness * likeness
            weights[2, day] = phases.priors[2, day] * likeness
        for trace in range(TRACES):
            total, at_present, lately, distance = 1e-300, 0.0, 0.0, 0.0
            for day in range(days):
                total += weights[trace, day]
                at_present += weights[trace, day] * above[site, day]
                lately += weights[trace, day] * phases.differences[site, day]
                distance += weights[trace, day] * phases.distances[site, day]
            if trace == 1:
                unlikeness[site] = distance / total
            features[site, first + 2 * trace] = at_present / total
            features[site, first + 2 * trace + 1] = lately / total
    return unlikeness


@inner
def phase_changes(phases: Phases, lead: int, changes: Array) -> None:
    """Write each trace's change from the present phase to the lead's, as each site's last columns.

    A day counts only if it lies at least the lead in the past.
    """
    size, now = phases.values.shape[1], phases.kept[0] - 1
    first, last = _days_within(phases.offsets, lead - 1), _days_within(phases.offsets, now)
    days = max(last - first, 0)
    # Unsigned places need no test for a negative one.
    starts, ends = np.empty(days, np.uint64), np.empty(days, np.uint64)
    for day in range(days):
        starts[day] = (now - phases.offsets[first + day]) % size
        ends[day] = (now - phases.offsets[first + day] + lead) % size
    _weigh_rises(phases, first, starts, ends, np.empty(days, np.float32), changes)


@leaf
def _weigh_rises(
    phases: Phases, first: int, starts: Indices, ends: Indices, rises: Array, changes: Array
) -> None:
    for site in range(len(changes)):
        values = phases.values[site]
        for day in range(len(rises)):
            rises[day] = values[ends[day]] - values[starts[day]]
        for trace in range(TRACES):
            weights, total, rise = phases.weights[site, trace, first:], 1e-300, 0.0
            for day in range(len(rises)):
                total += weights[day]
                rise += weights[day] * rises[day]
            changes[site, changes.shape[1] - TRACES + trace] = rise / total


@leaf
def _days_within(offsets: Indices, steps: int) -> int:
    days = 0
    while days < len(offsets) and offsets[days] <= steps:
        days += 1
    return days
