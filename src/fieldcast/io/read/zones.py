"""Time zones by name or offset, and local times in them."""

import re
import zoneinfo
from datetime import timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.read.table import Table


def parse_offset(text: str) -> timedelta:
    digits = re.sub(r"\D", "", text).ljust(4, "0")
    size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return -size if text.startswith("-") else size


def find_zone(name: str) -> tzinfo:
    if re.fullmatch(r"(UTC)?[+-](0\d|1[0-4]):[0-5]\d", name):
        return timezone(parse_offset(name.removeprefix("UTC")))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"'{name}' is not a time zone. Use a name like Europe/Paris, or +05:30."
        ) from None


def localize(
    table: Table, clock: pd.DatetimeIndex, keys: list[str], zone: tzinfo
) -> pd.DatetimeIndex:
    """Of an hour that the clock repeats, the rows' order tells which came first."""
    stamps = pd.Series(clock)
    series = [np.zeros(len(clock)), *(table.distinct_text(key)[0] for key in keys)]
    ranks = stamps.groupby([*series, clock.values]).cumcount().to_numpy()
    changes = stamps.astype(np.int64).groupby(series).diff()
    forward, backward = (changes > 0).sum(), (changes < 0).sum()
    repeated = clock.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    if (ranks[repeated] > 0).any() and min(forward, backward) > 0.1 * max(forward, backward):
        raise table.error(
            "the clock repeats this time, and the rows are not in time order. Sort them, or add "
            "UTC offsets.",
            int(np.argmax(repeated & (ranks > 0))),
        )
    is_summer = (ranks == 0) == (forward >= backward)
    # A day whose midnight the clock skips still has a date.
    whole_days = bool((clock == clock.normalize()).all())
    times = clock.tz_localize(zone, is_summer, nonexistent="shift_forward" if whole_days else "NaT")
    if times.hasnans:
        row = int(times.isna().argmax())
        raise table.error(f"{clock[row]} does not exist in {zone}. Check `timezone`.", row)
    return times
