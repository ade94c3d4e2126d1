"""A stream's clock: how its first times set it, and which later leaps to believe."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices, Mask
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import DAY, StampError, Step, find_grid
from fieldcast.io.live.columns import Readings

LONGEST_TRUSTED_JUMP = 10
"""A step further ahead than this may be a mistyped date, so it waits for a later step."""
LONGEST_UNCONFIRMED_JUMP = 1000
"""If no later step comes, a waiting one is still taken up to this many steps ahead."""
STEPS_TO_CONFIRM_THE_FUTURE = 10
IRREGULAR = "The first times are irregular. Gather them with `step`, such as `step='1h'`."


def steps_of(clock: Clock, readings: Readings) -> tuple[Indices, Mask]:
    """Return each reading's step, and whether it belongs there."""
    times = pd.DatetimeIndex(readings.ticks.astype("datetime64[us]"))
    steps, fits = clock.steps_at(times.tz_localize("UTC") if clock.zone else times)
    return steps, fits & (np.isnan(readings.offsets) == (clock.zone is None))


def present_step(clock: Clock) -> int:
    return int(clock.steps_at(pd.DatetimeIndex([pd.Timestamp.now(clock.zone)]))[0][0])


def is_credible(clock: Clock, latest: int, step: int, steps: int) -> bool:
    """Say whether to believe a jump from the `latest` step, with so many `steps` from its end on.

    A wrong clock leaps into the future, and a logger that comes back to life into the present.
    """
    if step - latest <= LONGEST_TRUSTED_JUMP:
        return True
    now = pd.Timestamp.now(clock.zone)
    yesterday, tomorrow = clock.steps_at(pd.DatetimeIndex([now - DAY, now + DAY]))[0]
    if latest <= tomorrow < step:
        return steps >= STEPS_TO_CONFIRM_THE_FUTURE
    return steps > 1 or step - latest <= LONGEST_UNCONFIRMED_JUMP or yesterday <= step <= tomorrow


def first_clock(readings: Readings, times: Mapping[pd.Timestamp, int], step: Step | None) -> Clock:
    """Return the clock of the first readings, whose distinct `times` come with their ticks."""
    counts = {time: int(np.sum(readings.ticks == tick)) for time, tick in times.items()}
    clock = _find_clock(counts, step)
    if not clock.is_binned and _is_staggered(clock, readings):
        raise InputError(IRREGULAR)
    return clock


def _find_clock(counts: Mapping[pd.Timestamp, int], step: Step | None) -> Clock:
    """Return the clock of the first times, given the readings of each. A few may be mistyped."""
    is_zoned = Counter(time.tzinfo is not None for time in counts).most_common(1)[0][0]
    times = [time for time in counts if (time.tzinfo is not None) == is_zoned]
    stamps = pd.DatetimeIndex(sorted(t.tz_convert(times[0].tz) if is_zoned else t for t in times))
    if len(stamps) > 2:
        in_order = stamps.repeat([counts[time] for time in sorted(times)])
        days = np.array((stamps - in_order[len(in_order) // 2]) / DAY)
        reach = max(100 * np.quantile(np.diff(days), 0.5, method="lower"), 2)
        stamps = stamps[np.abs(days) <= reach]
    if step:
        return Clock.binning(stamps[0], step)
    if len(stamps) < 2:
        raise InputError("The input has only one time, so its step is unknown. Give `step`.")
    # Days may be an hour out, where the offset from UTC changes.
    spacings = np.diff(stamps.tz_localize(None)) / DAY.to_timedelta64()
    if (
        is_zoned
        and spacings.min() < 1.1
        and np.all(np.abs(spacings - spacings.round().clip(1)) < 0.05)
    ):
        return Clock.through(stamps, Step(DAY))
    for _ in range(1 + len(stamps) // 4):
        try:
            return Clock.through(stamps, find_grid(stamps).step)
        except StampError as error:
            stamps = stamps.delete(error.position)
    raise InputError(IRREGULAR)


def _is_staggered(clock: Clock, readings: Readings) -> bool:
    """Say whether a step of seconds only parts different devices, as none reports that often."""
    if clock.step.duration >= pd.Timedelta(minutes=1):
        return False
    steps = pd.Series(steps_of(clock, readings)[0])
    spacings = steps.groupby(readings.stations).diff().abs()
    return not spacings.between(1, LONGEST_TRUSTED_JUMP).any()
