"""Turn a step's readings into the whole field: set wild ones aside, and fill the silent sites.

An innovation is a reading less its one-step forecast. A site's witnesses are the other sites near
it that were read in the same step.
"""

from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.compiled import inner, leaf
from fieldcast.online.field.memory import CHANGES, Memory, advance, note_error, shift
from fieldcast.online.field.neighbours import Witnesses
from fieldcast.screening.direct import SHORTEST_FREEZE

MEMORY_STEPS = 2000
PRIOR_SHARES = np.array([0.7, 0.5, 0.2, 0.8])
"""A silent site's shares of the innovation of near, middling and far witnesses, and of all."""
NEAR, MIDDLING = 2.0, 8.0
"""The outer edges of near and middling, in spacings of the sites."""
CENTRE_MARGIN = 0.25
"""A point forecast may leave the readings' range by this share of it."""
TINY = 1e-300


class Verdict(NamedTuple):
    """What became of each site's reading, as steps by sites."""

    far_outside: Mask
    set_aside: Mask


class Intake(NamedTuple):
    """What screens each step's readings, and how innovations spread to silent sites."""

    extremes: Array
    """The lowest and the highest reading that was accepted."""
    gram: Array
    moments: Array
    shares: Array
    age: Indices
    """Its one number says how many steps had readings."""

    @classmethod
    def start(cls, usual_range: tuple[float, float]) -> Self:
        prior, gram = PRIOR_SHARES, np.eye(len(PRIOR_SHARES))
        return cls(np.array(usual_range, float), gram, prior.copy(), prior.copy(), np.zeros(1, int))

    def limits(self, ranges: float) -> tuple[float, float]:
        """Return the readings' range, widened on each side by `ranges` times itself."""
        lowest, highest = self.extremes
        return lowest - ranges * (highest - lowest), highest + ranges * (highest - lowest)

    def refit(self) -> None:
        """Solve for the `shares` by ridge regression towards `PRIOR_SHARES`."""
        ridge = 1e-3 * self.gram.trace() + TINY
        fitted = np.linalg.solve(
            self.gram + ridge * np.eye(len(PRIOR_SHARES)), self.moments + ridge * PRIOR_SHARES
        )
        self.shares[:] = fitted.clip(0, 1)


@leaf
def bounded(intake: Intake, centre: float) -> float:
    """Keep a point forecast near the range of the readings."""
    lowest, highest = intake.extremes[0], intake.extremes[1]
    margin = CENTRE_MARGIN * (highest - lowest)
    return min(max(centre, lowest - margin), highest + margin)


@inner
def judge(
    intake: Intake,
    memory: Memory,
    witnesses: Witnesses,
    readings: Array,
    expected: Array,
    tolerance: Array,
    verdict: Verdict,
) -> Mask:
    """Write the `verdict` on one step's readings, and mark the sites that have jumped.

    The arrays have an entry for each site, and `readings` has NaN at the silent ones. An
    innovation beyond `tolerance` is far outside. If no neighbour bears it out, the reading is set
    aside, unless the last one erred the same way: then the site is taken to have jumped.
    """
    count = len(readings)
    lowest, highest = intake.extremes[0], intake.extremes[1]
    jumps, suspicion = np.zeros(count, np.bool_), np.zeros(count)
    for site in range(count):
        suspicion[site] = memory.suspicion[site]
    for site in range(count):
        if np.isnan(readings[site]):
            continue
        innovation, is_first = readings[site] - expected[site], memory.readings[site] == 0
        is_far = abs(innovation) > tolerance[site]
        if is_first:  # it has no interval, so the network's range judges it
            is_far = abs(readings[site] - (lowest + highest) / 2) > 2 * (highest - lowest)
        is_aside = _is_stuck(memory, suspicion, readings, site)
        if is_far and not is_aside:
            if not _is_corroborated(witnesses, readings, expected, tolerance, site):
                jumps[site] = innovation * suspicion[site] > 0
                is_aside = not jumps[site]
            if suspicion[site] != 0 and not is_first:
                # Far readings in a row may mean that the errors have grown.
                memory.errors[0, site] *= 2
                memory.errors[1, site] *= 2
        verdict.far_outside[site], verdict.set_aside[site] = is_far, is_aside
        memory.suspicion[site] = innovation if is_aside else 0.0
    for site in range(count):
        if verdict.set_aside[site]:
            memory.doubted[site] = readings[site]
    return jumps


@inner
def absorb(
    intake: Intake,
    memory: Memory,
    witnesses: Witnesses,
    accepted: Array,
    expected: Array,
    tolerance: Array,
    jumps: Mask,
    level_rate: float,
) -> None:
    """Advance `memory` by one step. `accepted` has the readings that were not set aside."""
    count = len(accepted)
    is_heard, clipped, anomalies = np.zeros(count), np.zeros(count), np.zeros(count)
    heard, total = 0, 0.0
    for site in range(count):
        memory.silence[site] += 1
        reading = accepted[site]
        if not np.isnan(reading):
            memory.silence[site], is_heard[site] = 0, 1
            intake.extremes[0] = min(intake.extremes[0], reading)
            intake.extremes[1] = max(intake.extremes[1], reading)
            # A first reading's innovation is mostly its site's level, and a lone jump's a fault.
            reach = (0.3 if memory.readings[site] == 0 or jumps[site] else 1) * tolerance[site]
            clipped[site] = min(max(reading - expected[site], -reach), reach)
            anomalies[site] = expected[site] + clipped[site] - memory.past[CHANGES, site]
            heard, total = heard + 1, total + clipped[site]
    if not heard:
        for site in range(count):
            advance(memory, site, expected[site], 0.0, intake.age[0] + 2.0, level_rate)
        return

    intake.age[0] += 1
    age, mean_anomaly = float(intake.age[0]), 0.0
    shared, others, support = _shared_innovations(
        intake, witnesses, is_heard, clipped, anomalies, total, heard
    )
    for site in range(count):
        if not is_heard[site]:
            continue
        innovation, is_first = accepted[site] - expected[site], memory.readings[site] == 0
        memory.readings[site] += 1
        restarts = is_first or (jumps[site] and memory.readings[site] < 4)
        youth = 1 / memory.readings[site] - max(level_rate, 1 / age)
        if restarts:
            shift(memory, site, innovation - (shared[site] if age > 1 else 0.0))
        elif jumps[site]:
            shift(memory, site, innovation - clipped[site])
        elif youth > 0:
            # A young site's level is a mean of few readings, and must move faster than the others'.
            own = accepted[site] - memory.past[CHANGES, site] - others[site]
            shift(memory, site, youth * own)
        anomaly = accepted[site] - memory.past[CHANGES, site]
        mean_anomaly += anomaly / heard
        advance(memory, site, accepted[site], anomaly, age, level_rate)
        if not restarts:
            note_error(memory, site, clipped[site])
    for site in range(count):
        if not is_heard[site]:
            anomaly = (others[site] if support[site] > 0 else mean_anomaly) if age > 1 else 0.0
            value = bounded(intake, expected[site] + shared[site])
            advance(memory, site, value, anomaly, age, level_rate)


@inner
def _shared_innovations(
    intake: Intake,
    witnesses: Witnesses,
    is_heard: Array,
    innovations: Array,
    anomalies: Array,
    total: float,
    heard: int,
) -> tuple[Array, Array, Array]:
    """Guess each site's innovation from the other sites', and update the sums for `refit`.

    Also return its witnesses' mean anomaly, and the sum of their weights.
    """
    count, size = len(is_heard), len(intake.shares)
    shared, others, supports = np.zeros(count), np.zeros(count), np.zeros(count)
    for row in range(size):
        intake.moments[row] *= 1 - 1 / MEMORY_STEPS
        for column in range(size):
            intake.gram[row, column] *= 1 - 1 / MEMORY_STEPS
    for site in range(count):
        support, innovation, anomaly = 0.0, 0.0, 0.0
        for at in range(witnesses.sites.shape[1]):
            other, weight = witnesses.sites[site, at], witnesses.weights[site, at]
            support += weight * is_heard[other]
            innovation += weight * innovations[other]
            anomaly += weight * anomalies[other]
        others[site], supports[site] = anomaly / (support + TINY), support
        network = (total - innovations[site]) / max(heard - is_heard[site], 1.0)
        local = (innovation - network * support) / (support + TINY)
        near, middling = support / (support + NEAR**-2), support / (support + MIDDLING**-2)
        guesses = near * local, (middling - near) * local, (1 - middling) * local, network
        for row in range(size):
            shared[site] += intake.shares[row] * guesses[row]
            intake.moments[row] += guesses[row] * innovations[site]
            for column in range(size):
                intake.gram[row, column] += is_heard[site] * guesses[row] * guesses[column]
    return shared, others, supports


@leaf
def _is_stuck(memory: Memory, suspicion: Array, readings: Array, site: int) -> bool:
    """Say whether a site repeats a reading that was set aside, and others read something else.

    A dead sensor sends the very same value again, so that confirms nothing. Once a freeze could be
    told, a repeat that still arrives has passed that test.
    """
    if not _repeats_doubt(memory, suspicion, readings, site):
        return False
    others = 0
    for other in range(len(readings)):
        if not (np.isnan(readings[other]) or _repeats_doubt(memory, suspicion, readings, other)):
            if readings[other] == readings[site]:
                return False
            others += 1
    return others > 1


@leaf
def _repeats_doubt(memory: Memory, suspicion: Array, readings: Array, site: int) -> bool:
    is_recent = suspicion[site] != 0 and memory.silence[site] < SHORTEST_FREEZE
    return is_recent and readings[site] == memory.doubted[site]


@leaf
def _is_corroborated(
    witnesses: Witnesses, readings: Array, expected: Array, tolerance: Array, site: int
) -> bool:
    """Say whether a good share of a site's witnesses erred the same way, and enough.

    If it has none, all other sites are asked.
    """
    own = readings[site] - expected[site]
    if abs(own) <= 0.25 * tolerance[site]:
        return False
    support, votes, size = 0.0, 0.0, 0.0
    for asks_all in (False, True):
        for at in range(len(readings) if asks_all else witnesses.sites.shape[1]):
            other = at if asks_all else witnesses.sites[site, at]
            weight = 1.0 if asks_all else witnesses.weights[site, at]
            if other != site and not np.isnan(readings[other]):
                innovation = (readings[other] - expected[other]) * np.sign(own)
                support, size = support + weight, size + weight * innovation
                votes += weight * np.sign(innovation) * (abs(innovation) > 0.25 * tolerance[other])
        if support > 0:
            break
    # One neighbour's ordinary error must not vouch for a reading dozens of times as far out.
    return votes > 0.3 * support and size > 0.03 * abs(own) * support
