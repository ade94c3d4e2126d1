"""Bring the times of several tables onto one step, and to one meaning.

A logger's clock may be a little off its step (jitter), and a time may mark either the start or the
end of its period.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import Step, find_grid
from fieldcast.data.variables import Stamps
from fieldcast.data.wording import counted
from fieldcast.io.read.entries import Sheet

ROUND_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 360, 600, 900, 1200, 1800)
ROUND_STEPS = [
    pd.Timedelta(seconds=each)
    for each in (*ROUND_SECONDS, *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24)))
]
JITTER_TOLERANCE = 0.05
"""A stamp within this share of a step from a step's time counts as near it."""
NEAR_SHARE = 0.95
"""This share of the stamps must be near a step's time for that step to be taken."""
LEAST_OCCUPANCY = 0.25
"""This share of the steps must hold a stamp for that step to be taken."""
MICROSECOND = pd.Timedelta(microseconds=1)


def usual_spacing(sheet: Sheet, share: float = 0.25) -> pd.Timedelta | None:
    """Return the usual time between a station's readings, or None if no station has two.

    `share` is the quantile of the spacings. The default is the lower quartile, as gaps only
    lengthen them.
    """
    spacings = []
    for each in sheet.entries[:20]:
        rows = pd.DataFrame(
            {"station": each.stations[:500_000], "time": sheet.times[each.rows][:500_000]}
        )
        spacings.append(
            rows.drop_duplicates().sort_values("time").groupby("station")["time"].diff().dropna()
        )
    return pd.concat(spacings).quantile(share, "lower") if any(map(len, spacings)) else None


def without_jitter(sheets: list[Sheet], notes: list[str]) -> list[Sheet]:
    """Return the sheets with their times moved onto a round step, and note each move.

    Each table is taken alone, as steps may differ, and then all together, as each clock may be a
    little off.
    """
    sheets = [_snap_to_step([sheet], notes)[0] for sheet in sheets]
    is_comparable = len({sheet.times.tz is None for sheet in sheets}) == 1
    return _snap_to_step(sheets, notes) if len(sheets) > 1 and is_comparable else sheets


def _snap_to_step(sheets: list[Sheet], notes: list[str]) -> list[Sheet]:
    """Move the sheets' times onto one round step, or return them unchanged if none fits."""
    zone = sheets[0].times.tz
    times = [sheet.times.tz_convert(zone) if zone else sheet.times for sheet in sheets]
    stamps = pd.DatetimeIndex(times[0].append(times[1:])).unique().sort_values()
    if len(stamps) < 3 or not (found := find_jitter(stamps)):
        return sheets
    step, past = found
    with suppress(InputError):  # days that start an hour late where the clocks change
        if find_grid(stamps).step.duration >= step:
            return sheets
    errors = [past[stamps.get_indexer(each)] for each in times]
    moved = [
        replace(sheet, times=sheet.times - pd.to_timedelta(error, "us"))
        for sheet, error in zip(sheets, errors, strict=True)
    ]
    # A burst of readings once an hour is no jitter.
    if sum(map(_count_cells, moved)) < 0.95 * sum(map(_count_cells, sheets)):
        return sheets
    notes += [
        f"{sheet.table.source}: {counted(np.sum(error != 0), 'row')} moved onto the step of "
        f"{Step(step)}, by up to {np.abs(error).max() / 1e6:g} s."
        for sheet, error in zip(sheets, errors, strict=True)
        if error.any()
    ]
    return moved


def _count_cells(sheet: Sheet) -> int:
    """Count the distinct pairs of station and time in the sheet's first entries."""
    if not sheet.entries:
        return 0
    first = sheet.entries[0]
    pairs = pd.DataFrame({"station": first.stations, "time": sheet.times[first.rows]})
    return len(pairs.drop_duplicates())


def one_convention(
    sheets: list[Sheet], target: Stamps | None, step: Step | None, notes: list[str]
) -> tuple[list[Sheet], Stamps | None]:
    """Return the sheets with times that all start, or all end, their periods, and say which.

    Without a `target`, a convention that all share is kept, and among several the start wins.
    Unstated ones are starts.

    A table of one time has no spacing of its own. Its period is then another's, or `step`, or else
    the least that takes an end into the step that it closes.
    """
    if target not in ("start", "end"):
        periods = {sheet.stamps for sheet in sheets} - {"instant"}
        target = "start" if len(periods) > 1 else next(iter(periods), "instant")
    moved = []
    for sheet in sheets:
        if {sheet.stamps, target} == {"start", "end"}:
            shift = 1 if target == "end" else -1
            period = _first_spacing([sheet, *sheets]) or (step.duration if step else MICROSECOND)
            sheet = replace(sheet, times=sheet.times + shift * period)
            notes.append(
                f"{sheet.table.source}: its times {sheet.stamps} their periods, and were moved by "
                f"{Step(period)} to the {target}."
            )
        moved.append(sheet)
    return moved, target


def _first_spacing(sheets: Sequence[Sheet]) -> pd.Timedelta | None:
    """Return the usual spacing of the first sheet that has one."""
    return next(filter(None, map(usual_spacing, sheets)), None)


def round_step(spacing: pd.Timedelta) -> pd.Timedelta:
    """Return the shortest round step that usually holds a reading, at this spacing."""
    whole_days = ROUND_STEPS[-1] * int(np.ceil(0.9 * spacing / ROUND_STEPS[-1]))
    return next((step for step in ROUND_STEPS if step >= 0.9 * spacing), whole_days)


def find_jitter(stamps: pd.DatetimeIndex) -> tuple[pd.Timedelta, Array] | None:
    """Find the longest round step that nearly all of the sorted stamps lie close to.

    Returns that step and how many microseconds each stamp is past it, or None if the stamps lie
    exactly on it or close to none.
    """
    ticks = stamps.tz_localize(None).as_unit("us").astype(np.int64).to_numpy()
    sample = ticks[:: len(ticks) // 5000 + 1]
    for step in reversed(ROUND_STEPS):
        length = step // MICROSECOND
        slots = np.ptp(ticks) // length + 1
        if slots < 3 or len(ticks) < LEAST_OCCUPANCY * slots:
            continue
        phase = _usual_phase(sample, length)
        is_near = np.abs(_past_nearest_step(sample - phase, length)) <= JITTER_TOLERANCE * length
        if np.mean(is_near) < NEAR_SHARE:
            continue
        past = _past_nearest_step(ticks - phase, length)
        if len(pd.unique((ticks - past) // length)) >= max(3, LEAST_OCCUPANCY * slots):
            past[np.abs(past) > JITTER_TOLERANCE * length] = 0  # a mistyped time is named later
            return (step, past) if past.any() else None
    return None


def _usual_phase(ticks: Array, length: int) -> int:
    """Return the offset into the step that most stamps share, or else a round one near their
    middle.
    """
    phases, counts = np.unique(ticks % length, return_counts=True)
    if counts.max() > len(ticks) / 2:
        return int(phases[counts.argmax()])
    turn = np.angle(np.mean(np.exp(2j * np.pi * (ticks % length) / length))) / (2 * np.pi)
    parts = next(
        (n for n in (1, 4, 12) if abs(turn - round(turn * n) / n) < JITTER_TOLERANCE / 2), 60
    )
    return round(turn * parts) * length // parts


def _past_nearest_step(ticks: Array, length: int) -> Array:
    """Return the signed distance of each tick from the nearest multiple of `length`."""
    return (ticks + length // 2) % length - length // 2
