"""What a variable can be: bounded, signed, or an angle. Judged from its name and its values."""

import re
from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array

# The first kind with a match wins, so `no2_anomaly` is signed.
_KINDS = {
    "direction": r"(wd|wdir|mwd|winddir[a-z]*|dir|direction|bearing|heading)\d*",
    "signed": r"(anomaly|anom|change|diff|flux|temp|temperature|tmax|tmin|tavg|tmean|dew[a-z]*)\d*",
    "humidity": r"(rh|relhum|humidity)\d*",
    "amount": r"(pm\d{1,2}|so2|no[2x]?|co2?|o3|ozone|nh3|ch4|conc|concentration|aqi|rain|rainfall"
    r"|precip|precipitation|prcp|snow|speed|windspeed|gust|ws|wspd|wspm|gst|dioxide|oxides?|monoxide)",
    "other": r"(pressure|pres|level|height|discharge)\d*",
}


@dataclass(frozen=True)
class Quantity:
    """The range that estimates keep to. Readings are returned as they are."""

    lowest: float = -np.inf
    highest: float = np.inf
    is_direction: bool = field(default=False, init=False)


@dataclass(frozen=True)
class _Direction(Quantity):
    is_direction: bool = field(default=True, init=False)


def recognise(name: str) -> tuple[str, str] | None:
    """The kind of quantity that a name stands for, and the word that says so."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    for kind, pattern in _KINDS.items():
        for word in words:
            if found := re.fullmatch(pattern, word):
                return kind, found[1]
    return None


def kind_of(name: str) -> str | None:
    return found[0] if (found := recognise(name)) else None


def judge_quantity(name: str, values: Array) -> Quantity:
    readings = values[np.isfinite(values)]
    if not readings.size:
        return Quantity()
    kind = kind_of(name)
    least, low, median, high, most = np.quantile(readings, [0, 0.01, 0.5, 0.99, 1])
    could_be_degrees = least >= 0 and 2 * np.pi < most <= 360
    if could_be_degrees and (kind == "direction" or (kind is None and _wraps_round(values))):
        return _Direction()

    # An instrument's noise takes a concentration below zero, where its values pile up. The more
    # skewed the values, the further below zero they may go and still be one.
    above, below = high - median, median - low
    is_amount = (
        least >= -0.03 * high
        or (above > 2 * below and low > -0.03 * high)
        or (above > 3.5 * below and low > -0.1 * high)
        or (kind == "amount" and low > -0.5 * high)
    )
    if kind == "signed" or not is_amount:
        return Quantity()
    saturates = most == 100 and np.mean(readings == 100) > 0.01
    is_percentage = saturates or (kind == "humidity" and 20 < high <= 105)
    return Quantity(0.0, 100.0 if is_percentage else np.inf)


def _wraps_round(values: Array) -> bool:
    """Only an angle jumps by nearly 360 more often than by about 180."""
    jumps = np.abs(np.diff(values))
    return bool(np.sum(jumps > 330) > 5 + 2 * np.sum(np.abs(jumps - 180) < 15))
