"""The series that forecasts are scored on beside Chronos-2, and how they are scored."""

from typing import NamedTuple

import numpy as np
import pandas as pd

STEPS, STATIONS, ORIGINS = 4000, 8, 40
PROBABILITIES = np.arange(1, 10) / 10


class Series(NamedTuple):
    network: str
    variable: str
    step: str
    horizon: int
    season: int
    """The steps that the seasonal naive forecast looks back."""


SCORED = (
    Series("madrid_air", "no2", "1h", 24, 24),
    Series("madrid_air", "o3", "1h", 24, 24),
    Series("beijing12", "pm25", "1h", 24, 24),
    Series("nyc_weather", "temp", "1h", 24, 24),
    Series("melbourne_pedestrians", "count", "1h", 24, 168),
    Series("camels_fr", "discharge", "1D", 7, 365),
    Series("swiss_groundwater", "head", "1D", 30, 365),
    Series("tides", "tide_height", "1h", 24, 25),
    Series("irish_wind", "wind_speed", "1D", 3, 365),
    Series("stockholm_daily", "no2", "1D", 7, 7),
    Series("logan_river", "do", "1h", 24, 24),
    Series("la_traffic", "speed", "5min", 12, 288),
)


def whole_table(data, series):
    """Every reading that falls on the series' step, as times by stations."""
    long = pd.read_parquet(
        data / series.network / "readings.parquet", columns=["time", "station", series.variable]
    )
    wide = long.dropna().pivot_table(series.variable, "time", "station", observed=True)
    first = wide.index[0].ceil(series.step) if series.step == "1h" else wide.index[0]
    return wide.reindex(pd.date_range(first, wide.index[-1], freq=series.step, name="time"))


def scored_table(data, series):
    """The last steps, at the stations that have the most readings in them."""
    last = whole_table(data, series)[-STEPS:]
    return last[sorted(last.count().nlargest(STATIONS).index)].astype(float)


def origins_in(table, horizon):
    """Origins drawn at random from the second half."""
    candidates = np.arange(len(table) // 2, len(table) - horizon)
    return np.sort(np.random.default_rng(0).choice(candidates, ORIGINS, replace=False))


def crps(quantiles, truth):
    """Twice the mean pinball loss over `PROBABILITIES`, which make the first axis."""
    errors = truth - quantiles
    levels = PROBABILITIES.reshape(-1, *[1] * truth.ndim)
    return 2 * np.nanmean(np.maximum(levels * errors, (levels - 1) * errors))
