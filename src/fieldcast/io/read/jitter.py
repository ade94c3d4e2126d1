"""Loggers whose clocks are a little off their step."""

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array

ROUND_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 360, 600, 900, 1200, 1800)
ROUND_STEPS = [
    pd.Timedelta(seconds=each)
    for each in (*ROUND_SECONDS, *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24)))
]
TOLERANCE = 0.05  # of the step
NEAR_SHARE, LEAST_OCCUPANCY = 0.95, 0.25
MICROSECOND = pd.Timedelta(microseconds=1)


def round_step(spacing: pd.Timedelta) -> pd.Timedelta:
    """The shortest round step that usually holds a reading, at this spacing."""
    whole_days = ROUND_STEPS[-1] * int(np.ceil(0.9 * spacing / ROUND_STEPS[-1]))
    return next((step for step in ROUND_STEPS if step >= 0.9 * spacing), whole_days)


def find_jitter(stamps: pd.DatetimeIndex) -> tuple[pd.Timedelta, Array] | None:
    """The longest round step that nearly all of the sorted stamps lie close to, and how many
    microseconds each is past it. None if they lie exactly on it, or close to none."""
    ticks = stamps.tz_localize(None).as_unit("us").astype(np.int64).to_numpy()
    sample = ticks[:: len(ticks) // 5000 + 1]
    for step in reversed(ROUND_STEPS):
        length = step // MICROSECOND
        slots = np.ptp(ticks) // length + 1
        if slots < 3 or len(ticks) < LEAST_OCCUPANCY * slots:
            continue
        phase = _usual_phase(sample, length)
        if np.mean(np.abs(_past(sample - phase, length)) <= TOLERANCE * length) < NEAR_SHARE:
            continue
        past = _past(ticks - phase, length)
        if len(pd.unique((ticks - past) // length)) >= max(3, LEAST_OCCUPANCY * slots):
            past[np.abs(past) > TOLERANCE * length] = 0  # a mistyped time is named later
            return (step, past) if past.any() else None
    return None


def _usual_phase(ticks: Array, length: int) -> int:
    """That of most stamps; or else a round one near their middle."""
    phases, counts = np.unique(ticks % length, return_counts=True)
    if counts.max() > len(ticks) / 2:
        return int(phases[counts.argmax()])
    turn = np.angle(np.mean(np.exp(2j * np.pi * (ticks % length) / length))) / (2 * np.pi)
    parts = next((n for n in (1, 4, 12) if abs(turn - round(turn * n) / n) < TOLERANCE / 2), 60)
    return round(turn * parts) * length // parts


def _past(ticks: Array, length: int) -> Array:
    return (ticks + length // 2) % length - length // 2
