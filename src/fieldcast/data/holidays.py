"""Public holidays as a driver, named like `holidays:DE` or `holidays:AU-VIC`."""

from collections.abc import Iterable
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError

PREFIX = "holidays:"


def is_calendar(name: str) -> bool:
    return name.casefold().startswith(PREFIX)


def holiday_dates(name: str, years: Iterable[int] = ()) -> list[date]:
    """Return a calendar's holidays in these years. An unknown country or region is refused."""
    import holidays  # it is slow to import, and few runs need it

    country, _, region = name[len(PREFIX) :].strip().upper().partition("-")
    countries = holidays.list_supported_countries()
    if country not in countries:
        raise InputError(
            f"`driver` '{name}' has no known country. Give its ISO code, and any region's, like "
            "holidays:DE or holidays:AU-VIC."
        )
    regions = {each.upper(): each for each in countries[country]}
    if region and region not in regions:
        raise InputError(
            f"`driver` '{name}' has no known region. Those of {country} are: "
            f"{', '.join(regions.values()) or 'none'}."
        )
    return sorted(holidays.country_holidays(country, regions.get(region), list(years)))


def holiday_shares(name: str, edges: pd.DatetimeIndex) -> Array:
    """Return the share of holidays among the days of each step between these local times.

    A step shorter than a day has 1 if it starts on a holiday.
    """
    dates = _holidays_in(name, range(edges[0].year, edges[-1].year + 1))
    days = edges.to_numpy().astype("datetime64[D]")
    firsts, stops = days[:-1], np.maximum(days[1:], days[:-1] + 1)
    counts = np.searchsorted(dates, stops) - np.searchsorted(dates, firsts)
    return counts / (stops - firsts).astype(int)


@lru_cache(maxsize=32)  # a stream asks at every step
def _holidays_in(name: str, years: range) -> Array:
    return np.array(holiday_dates(name, years), "datetime64[D]")
