"""The direct tests, for readings that no real signal gives: impossible, coded or frozen.

Each takes one variable's readings as stations by steps, with NaN in the gaps, and marks the cells
that fail. The array may be a whole record, or only the recent steps of a stream.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.quantile import quantile
from fieldcast.data.variables import Variable, family_of, is_amount

KINDS = ("code", "impossible", "frozen")
PHYSICAL_LIMITS = {
    r"ph": (0, 14),
    r"rh|relhum|(relative )?humidity": (-5, 110),
    r"wd|wdir|wind ?dir[a-z]*": (-360, 540),
    r"wspd|wspm|wind ?(speed|gust)": (-1, 450),
}
"""By a variable's whole name. They hold in every usual unit, and allow for a sensor's error."""
MOST_IMPOSSIBLE_SHARE = 0.25
"""With more of its distinct values out of range, a variable is not what its name suggests."""

FEWEST_DISTINCT_VALUES, FEWEST_REPEATS = 5, 3
SENTINEL = re.compile(r"9{3,}(\.9+)?|3276[78]|6553[56]|214748364[78]|429496729[56]|.*e\+[23]\d")
"""The sizes that loggers write for no reading. One of these is a code without being repeated."""
LEAP_RATIO = 10
"""A leap is this many times a sensor's large changes, but about as large as its range."""
HABITUAL_SHARE, HABITUAL_RUNS = 0.1, 5

FEWEST_STUCK_READINGS, SHORTEST_FREEZE = 10, 12
FREEZE_RATIO, COARSE_ALLOWANCE = 4, 4
"""How many times as long as the sensor's other long runs a freeze is. A coarse one needs more."""
COARSE_SHARE = 0.12
"""A sensor is coarse, or its signal slow, if more of its values than this are repeated at once."""
EXTREME_SHARE = 0.05
NEARBY_RUNS = 4


def find_failures(
    values: Array, variable: Variable, kinds: Sequence[str] = KINDS
) -> dict[str, Mask]:
    """Run the direct tests of these kinds, each on what the earlier ones left."""
    remaining, failures = values.astype(float), {}
    tests = {"code": find_codes, "impossible": find_impossible, "frozen": find_frozen}
    for kind in kinds:
        failures[kind] = tests[kind](remaining, variable)
        remaining[failures[kind]] = np.nan
    return failures


def find_impossible(values: Array, variable: Variable) -> Mask:
    """Mark the readings that the quantity cannot have. Noise a little below zero is possible."""
    lowest, highest = physical_limits(values, variable)
    outside = (values < lowest) | (values > highest)
    if outside.any():
        distinct = np.unique(values[np.isfinite(values)])
        is_misnamed = np.mean((distinct < lowest) | (distinct > highest)) > MOST_IMPOSSIBLE_SHARE
        if is_misnamed and outside.sum() > MOST_IMPOSSIBLE_SHARE * np.isfinite(values).sum():
            return np.zeros(values.shape, bool)
    return outside


def physical_limits(values: Array, variable: Variable) -> tuple[float, float]:
    """Return the range that a variable's name allows, widened to any bounds that the user gave."""
    name, limits = variable.key.replace("_", " "), (-np.inf, np.inf)
    if family_of(variable.name) == "non-negative" and (values < 0).any() and (values > 0).any():
        limits = (-float(np.quantile(values[values > 0], 0.99)), np.inf)
    for pattern, own in PHYSICAL_LIMITS.items():
        if re.fullmatch(pattern, name) and variable.unit.replace(" ", "") not in ("cm/s", "ft/min"):
            limits = own
    if variable.has_given_bounds:
        return min(limits[0], variable.bounds.lowest), max(limits[1], variable.bounds.highest)
    return limits


def find_codes(values: Array, variable: Variable) -> Mask:
    """Mark each repeated value that lies far from all the others, whatever its number."""
    codes = np.zeros(values.shape, bool)
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) <= FEWEST_DISTINCT_VALUES:
        return codes
    spacing = np.diff(distinct, prepend=-np.inf, append=np.inf)
    isolation = np.minimum(spacing[:-1], spacing[1:])
    is_apart = isolation > np.abs(distinct) / 3
    candidates = [
        (value, distance)
        for value, distance, count in zip(
            distinct[is_apart], isolation[is_apart], counts[is_apart], strict=True
        )
        if count >= FEWEST_REPEATS or SENTINEL.fullmatch(f"{abs(value):.7g}")
    ]
    network_spread = _spread(distinct)
    may_leap = (
        _adds_up(variable) or variable.is_direction or family_of(variable.name) == "direction"
    )
    for row, series in enumerate(values):
        known = np.isfinite(series)
        own = np.unique(series[known])
        spread = _spread(own) if len(own) > 2 * FEWEST_DISTINCT_VALUES else network_spread
        for value, distance in candidates:
            if distance > spread:
                codes[row] |= series == value
        if len(own) > 2 * FEWEST_DISTINCT_VALUES and not may_leap:
            codes[row, known] |= _leapt_to(Runs.of(series[known]), spread)
    # Nothing fell, or a pump is off: a zero can be a state of its own.
    zeros = values == 0
    if _adds_up(variable) or _is_habit(zeros, np.isfinite(values)):
        codes &= ~zeros
    return codes


def find_frozen(values: Array, variable: Variable) -> Mask:
    """Mark the runs of one value that are far longer than the sensor's ways can explain.

    A real signal rests too: at zero, at a floor or a ceiling, and between a coarse sensor's steps.
    """
    frozen, known = np.zeros(values.shape, bool), np.isfinite(values)
    stations = [Runs.of(series[own]) for series, own in zip(values, known, strict=True)]
    habits = _habitual_lengths(stations)
    longest = np.array([runs.lengths.max(initial=0) for runs in stations])
    for row, runs in enumerate(stations):
        if len(runs.levels) == 1 and runs.lengths[0] >= FEWEST_STUCK_READINGS:
            frozen[row] = known[row] & _is_stuck(values, row, runs.levels[0], variable)
            continue
        steps = np.flatnonzero(known[row])
        for run in runs.outstanding():
            level, length = runs.levels[run], runs.lengths[run]
            own = steps[runs.starts[run] :][:length]
            if level == 0 or runs.is_extreme(run):
                is_natural = (
                    length < FREEZE_RATIO * habits.get(level, 0)
                    or runs.is_eased_into(run)
                    or (level == 0 and not _others_carry_on(values[:, own], row, variable))
                )
                if is_natural:
                    continue
            others = np.delete(longest, row)
            elsewhere = np.median(others[others > 0]) if others.any() else 0
            # A coarse sensor repeats itself, but that explains no leap to a zero of its own.
            frozen[row, own] = level == 0 or runs.is_too_long(run, elsewhere)
    return frozen


@dataclass(frozen=True)
class Runs:
    """One station's readings, without their gaps, as runs of equal values."""

    starts: Indices
    lengths: Indices
    levels: Array

    @classmethod
    def of(cls, readings: Array) -> "Runs":
        starts = np.flatnonzero(np.diff(readings, prepend=np.nan) != 0)
        return cls(starts, np.diff(starts, append=len(readings)), readings[starts])

    @cached_property
    def large_change(self) -> float:
        return quantile(np.abs(np.diff(self.levels)), 0.98)

    def outstanding(self) -> Indices:
        """Return the long runs that are much longer than those around them."""
        long = np.flatnonzero(self.lengths >= SHORTEST_FREEZE)
        changes = np.diff(self.levels)
        is_counter = np.sum(changes < 0) < EXTREME_SHARE * len(changes)
        if is_counter or not len(long):
            return long[:0]
        padded = np.pad(self.lengths, NEARBY_RUNS, "reflect")
        offsets = np.r_[:NEARBY_RUNS, NEARBY_RUNS + 1 : 2 * NEARBY_RUNS + 1]
        around = padded[long[:, None] + offsets]
        adjacent = around[:, NEARBY_RUNS - 1 : NEARBY_RUNS + 1].min(axis=1)
        usual = np.maximum(np.median(around, axis=1), adjacent)
        return long[self.lengths[long] >= FREEZE_RATIO * usual]

    def is_extreme(self, run: int) -> bool:
        level = self.levels[run]
        return bool(min(np.mean(self.levels < level), np.mean(self.levels > level)) < EXTREME_SHARE)

    def is_eased_into(self, run: int) -> bool:
        """Say whether the readings came to a run by steps of their usual size, not by a leap."""
        approach = self.levels[max(run - NEARBY_RUNS, 0) : run + 1][::-1] if run else self.levels
        changes = np.abs(np.diff(approach[: NEARBY_RUNS + 1]))
        # However restless the signal, a fall to zero from amid its usual values is a leap.
        is_zero = len(changes) > 1 and self.levels[run] == 0
        if is_zero and np.mean(np.abs(self.levels) < changes[0]) > 2 * EXTREME_SHARE:
            return False
        return len(changes) < 2 or bool(changes[0] <= 3 * min(changes[1:].max(), self.large_change))

    def is_too_long(self, run: int, longest_elsewhere: float) -> bool:
        """Compare a run with the long ones at like levels, as a sensor may be slower at some."""
        distances = np.abs(self.levels - self.levels[run])
        alike = np.sort(self.lengths[distances <= np.quantile(distances, 1 / 3)])[::-1]
        rank = max(3, len(alike) // 100)
        usual = alike[rank] if rank < len(alike) else np.median(self.lengths)
        changes = np.abs(np.diff(self.levels))
        nearby = slice(max(run - NEARBY_RUNS, 0), run + NEARBY_RUNS + 1)
        is_coarse = (
            np.median(changes[nearby]) < 2.5 * np.quantile(changes, 0.05)
            or np.isclose(changes[nearby], np.median(changes[nearby]), 0.05, 0).sum() >= NEARBY_RUNS
            or np.sum(alike[1:] > 1) > COARSE_SHARE * len(alike)
            or np.sum(self.lengths[nearby] > 1) > NEARBY_RUNS
        )
        if is_coarse:
            usual = max(COARSE_ALLOWANCE * usual, longest_elsewhere)
        return bool(self.lengths[run] >= FREEZE_RATIO * usual)


def _spread(distinct: Array) -> float:
    """Return the width of the middle of some sorted values. A code counts once among them."""
    tail = max(len(distinct) // 10, 2)
    return float(distinct[-1 - tail] - distinct[tail])


def _leapt_to(runs: Runs, spread: float) -> Mask:
    """Mark the repeats that are reached and left in one leap, far from the readings around them."""
    changes = np.diff(runs.levels)
    leap = np.clip(LEAP_RATIO * runs.large_change, spread / 2, 1.5 * spread)
    is_leap, is_code = np.abs(changes) > leap, np.zeros(len(runs.levels), bool)
    is_code[1:-1] = is_leap[:-1] & is_leap[1:] & (changes[:-1] * changes[1:] < 0)
    is_code &= runs.lengths >= FEWEST_REPEATS
    for run in np.flatnonzero(is_code):  # the good readings between two codes are no code
        around = runs.levels[max(run - 3 * NEARBY_RUNS, 0) : run + 3 * NEARBY_RUNS]
        is_code[run] = abs(runs.levels[run] - np.median(around)) > leap
    return np.repeat(is_code, runs.lengths)


def _adds_up(variable: Variable) -> bool:
    if variable.has_given_kind:
        return variable.kind == "amount"
    return is_amount(variable.name, variable.unit)


def _is_habit(cells: Mask, known: Mask) -> bool:
    """Say whether the marked readings are many, and come again and again."""
    entries = np.sum(cells[:, 1:] & ~cells[:, :-1] & known[:, :-1], axis=1).max(initial=0)
    return bool(cells.sum() > HABITUAL_SHARE * known.sum() and entries >= HABITUAL_RUNS)


def _habitual_lengths(stations: list[Runs]) -> dict[float, int]:
    """Return each value's third longest run anywhere in the network."""
    lengths: dict[float, list[int]] = {}
    for runs in stations:
        long = runs.lengths >= SHORTEST_FREEZE // FREEZE_RATIO
        for level, length in zip(runs.levels[long], runs.lengths[long].tolist(), strict=True):
            lengths.setdefault(level, []).append(length)
    return {level: sorted(own)[-3] for level, own in lengths.items() if len(own) >= 3}


def _is_stuck(values: Array, row: int, level: float, variable: Variable) -> bool:
    """Judge a station that has only one value. Others may rest at that value too."""
    values = values[:, np.isfinite(values[row])]
    if level == 0:
        return _others_carry_on(values, row, variable)
    others = values[np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)]
    is_limit = not (others < level).any() or not (others > level).any()
    return not (is_limit and np.sum(others == level) > HABITUAL_SHARE * np.isfinite(others).sum())


def _others_carry_on(values: Array, row: int, variable: Variable) -> bool:
    """Say whether the other stations stay clear of zero while this one reads it."""
    others = np.delete(values, row, axis=0)
    readings = others[np.isfinite(others)]
    may_be_local = _adds_up(variable) or re.search("snow|rain|precip|flow|discharge", variable.key)
    if may_be_local or len(readings) < FEWEST_STUCK_READINGS:
        return False
    # Another dead sensor or two must not vouch for this one.
    return bool(np.mean(readings == 0) < 0.25)
