"""Gather readings into the steps that the user asked for, or into parts of those steps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.gathering import Gathering, usual_counts
from fieldcast.data.timegrid import DAY, Step, TimeAxis, refuse_strays
from fieldcast.data.variables import Variable, family_of
from fieldcast.data.wording import counted
from fieldcast.io.read.alignment import ROUND_STEPS, round_step, usual_spacing
from fieldcast.io.read.entries import Sheet

MOST_PARTS = 150_000
"""Parts are made longer until a variable has no more cells than this, as they are slow to fill."""
VALID_SHARE = 0.75
MOST_STEPS_BETWEEN_READINGS = 100
FEWEST_STEPS_TO_REFUSE = 50_000


def gathering_grid(stamps: pd.DatetimeIndex, step: Step, part: Step | None = None) -> TimeAxis:
    """Return a time axis whose steps each take in the times from their own to the next one's.

    With a `part`, the axis has steps of that length, and covers whole steps of `step`.
    """
    refuse_strays(stamps)
    clock = Clock.binning(stamps[0], step)
    steps = clock.steps_at(stamps)[0]
    first, stop = steps.min(), steps.max() + 1
    if stop - first > FEWEST_STEPS_TO_REFUSE:
        spacing = pd.Series(stamps).diff().median()
        if spacing > MOST_STEPS_BETWEEN_READINGS * step.duration:
            raise InputError(
                f"the readings are some {Step(spacing)} apart, so steps of {step} would be nearly "
                "all gaps. Give a longer `step`."
            )
    if part:
        ends, clock = clock.times(np.array([first, stop])), Clock.binning(stamps[0], part)
        steps, (first, stop) = clock.steps_at(stamps)[0], clock.steps_at(ends)[0]
    return TimeAxis(part or step, steps - first, lambda: clock.times(np.arange(first, stop)))


def gathering_of(parts: pd.DatetimeIndex, part: Step, step: Step) -> Gathering:
    """Say which step each part lies in. The first part starts a step."""
    clock = Clock.binning(parts[0], step)
    steps, firsts = np.unique(np.maximum.accumulate(clock.steps_at(parts)[0]), return_index=True)
    return Gathering(step, part, clock.times(steps), firsts)


def steady_spacing(sheets: Sequence[Sheet]) -> pd.Timedelta | None:
    """Return the time between readings that keep a rhythm, or None for events and samples."""
    largest = max(sheets, key=lambda sheet: len(sheet.times))
    quartile, median = (usual_spacing(largest, share) for share in (0.25, 0.5))
    return median if quartile and median and median < 1.2 * quartile else None


def choose_part(spacing: pd.Timedelta, step: Step, sheets: Sequence[Sheet]) -> Step | None:
    """Return the shortest round part of the step that holds a reading and is quick to fill."""
    stations = len({name for sheet in sheets for name in sheet.stations})
    ends = [
        each.tz_localize(None)
        for own in sheets
        for each in own.times.to_series().agg(["min", "max"])
    ]
    span = max(ends) - min(ends) + step.duration
    for part in (*map(Step, ROUND_STEPS), Step.parse("1month")):
        if part.months:
            divides = step.months > 1 and spacing < 32 * DAY
        else:
            whole = DAY if step.months else step.duration
            divides = not whole % part.duration and not part.duration % round_step(spacing)
        if divides and part != step and stations * (span / part.duration) <= MOST_PARTS:
            return part
    return None


def settle_gathered(
    means: Array, variable: Variable, readings: tuple[Indices, Indices], lengths: Array | None
) -> list[str]:
    """Turn the means of an amount into totals, empty the steps that are largely unread, and say so.

    `readings` are the cell and the stamp of each. `lengths` are those of the steps, and are None
    where the readings keep no rhythm, so that none can be said to be missing.
    """
    is_amount, notes = variable.judged_by(means).kind == "amount", []
    if is_amount:
        notes.append("summed over each step, as an amount; see `kinds`.")
    elif not (variable.has_given_kind or family_of(variable.name)):
        notes.append("averaged over each step. If it adds up, as rain does, see `kinds`.")
    if lengths is None and not is_amount:
        return notes
    cells, stamps = readings
    distinct = pd.unique(cells.astype(np.int64) * (stamps.max(initial=0) + 1) + stamps)
    counts = np.bincount(distinct // (stamps.max(initial=0) + 1), minlength=means.size)
    counts = counts.reshape(means.shape)
    usual = counts if lengths is None else usual_counts(counts, lengths)
    if is_amount:
        means *= np.maximum(counts, usual)
    # One reading more or less may be only a matter of where a step's edge falls.
    if (thin := (counts > 0) & (counts + 1 <= VALID_SHARE * usual)).any():
        means[thin] = np.nan
        notes.append(
            f"{counted(int(thin.sum()), 'step')} with under {VALID_SHARE:.0%} of the usual "
            "readings taken as missing."
        )
    return notes
