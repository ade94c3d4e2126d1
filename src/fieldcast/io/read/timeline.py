"""The times of a record's tables, on one line."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import StampError, Step, TimeAxis, refuse_strays
from fieldcast.io.read.reconcile import ReconciledTables

Found = TypeVar("Found")


def examine_stamps(
    record: ReconciledTables, examine: Callable[[pd.DatetimeIndex], Found]
) -> tuple[Found, list[Indices]]:
    """What `examine` finds in the sorted, distinct times, and each row's place among them."""
    sheets, times = record.sheets, [sheet.times for sheet in record.sheets]
    zones = {str(each.tz) for each in times}
    if len(zones) > 1:
        if "None" in zones:
            raise InputError(
                f"{record.source}: only some files give a time zone. Name the others' with "
                "`timezone`."
            )
        times = [each.tz_convert("UTC") for each in times]
    codes, stamps = pd.factorize(times[0].append(times[1:]), sort=True)
    ends = np.cumsum([len(each) for each in times])
    try:
        found = examine(pd.DatetimeIndex(stamps))
    except StampError as error:
        row = int(np.argmax(codes == error.position))
        sheet = int(np.searchsorted(ends, row, side="right"))
        position = row - int(ends[sheet]) + len(times[sheet])
        raise sheets[sheet].table.error(f"{stamps[error.position]} {error}", position) from None
    except InputError as error:
        raise InputError(f"{record.source}: {error}") from None
    return found, np.split(codes, ends[:-1])


def gathering_grid(stamps: pd.DatetimeIndex, step: Step) -> TimeAxis:
    """Steps that each take in the times from their own to the next one's."""
    refuse_strays(stamps)
    clock = Clock.binning(stamps[0], step)
    steps = clock.steps_at(stamps)[0]
    first, last = steps.min(), steps.max()
    return TimeAxis(step, steps - first, lambda: clock.times(np.arange(first, last + 1)))
