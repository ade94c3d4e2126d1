"""What a variable can be: bounded, signed, or an angle. Judged from its name, then its values."""

import re
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array

_KINDS = {
    "direction": r"wd|wdir|mwd|winddir\w*|dir|direction|bearing|heading",
    "signed": r"anomaly|anom|change|diff|flux|temp|temperature|tmax|tmin|tavg|tmean|dew\w*",
    "humidity": r"rh|relhum|humidity",
    "amount": r"pm|so|no|nox|co|o|ozone|nh|ch|bc|conc|concentration|aqi|rain\w*|precip\w*|prcp"
    r"|snow\w*|speed|windspeed|gust|ws|wspd",
    "other": r"pressure|pres|level|height|discharge",
}


@dataclass(frozen=True)
class Quantity:
    """The range that estimates keep to. Readings are returned as they are."""

    lowest: float = -np.inf
    highest: float = np.inf
    is_direction: bool = False


def kind_of(name: str) -> str | None:
    """The kind of quantity that a word of the name stands for: `PM2.5 (ug/m3)` is an amount."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    for kind, pattern in _KINDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return kind
    return None


def judge_quantity(name: str, values: Array) -> Quantity:
    readings = values[np.isfinite(values)]
    if not readings.size:
        return Quantity()
    kind = kind_of(name)
    least, low, median, high, most = np.quantile(readings, [0, 0.01, 0.5, 0.99, 1])
    if kind == "direction" and least >= 0 and 2 * np.pi < most <= 360:
        return Quantity(is_direction=True)
    # An instrument's noise takes a concentration a little below zero, where its values pile up.
    piles_at_zero = median >= 0 and high - median > 2 * (median - low) and -low < 0.1 * high
    if kind == "signed" or not (least >= 0 or piles_at_zero or (kind == "amount" and median >= 0)):
        return Quantity()
    saturates = most == 100 and np.mean(readings == 100) > 0.01
    is_percentage = saturates or (kind == "humidity" and high <= 105)
    return Quantity(0.0, 100.0 if is_percentage else np.inf)
