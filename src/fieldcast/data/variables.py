"""What a variable is: its name in any spelling, its unit, its kind and its bounds."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, TypeVar, cast

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.units import split_unit
from fieldcast.data.wording import listed

Kind = Literal["level", "amount", "direction"]
"""A level holds at a moment, an amount builds up over a step, and a direction is in degrees."""

Stamps = Literal["start", "end", "instant"]
"""Which moment of its period a reading's time names."""

Setting = TypeVar("Setting")

FEWEST_RISES = 30

_SPECIES = {
    "nitrogendioxide": "no2",
    "nitrogendioxideno2": "no2",
    "nitricoxide": "no",
    "nitricoxideno": "no",
    "oxidesofnitrogennox": "nox",
    "nitrogenoxidesasnitrogendioxide": "nox",
    "noxasno2": "nox",
    "ozone": "o3",
    "sulphurdioxide": "so2",
    "sulfurdioxide": "so2",
    "carbonmonoxide": "co",
    "ammonia": "nh3",
    "pm25particulatematterhourlymeasured": "pm25",
    "pm25localconditions": "pm25",
    "dailymeanpm25concentration": "pm25",
    "pm10particulatematterhourlymeasured": "pm10",
    "dailymeanpm10concentration": "pm10",
}


# The first family with a match wins, so `no2_anomaly` is signed.
_FAMILIES = {
    "direction": r"(wd|wdir|mwd|winddir[a-z]*|dir|direction|bearing|heading)\d*",
    "signed": r"(anomaly|anom|change|diff|flux|temp|temperature|tmax|tmin|tavg|tmean|dew[a-z]*)\d*",
    "humidity": r"(rh|relhum|humidity)\d*",
    "non-negative": r"(pm\d{1,2}|so2|no[2x]?|co2?|o3|ozone|nh3|ch4|conc|concentration|aqi|rain"
    r"|rainfall|precip|precipitation|prcp|snow|speed|windspeed|gust|ws|wspd|wspm|gst|dioxide"
    r"|oxides?|monoxide)",
    "other": r"(pressure|pres|level|height|discharge)\d*",
}
_AMOUNT_WORDS = re.compile(
    r"rain(fall)?|precip[a-z]*|prcp|snow(fall)?|pluie|lluvia|pioggia|neerslag|niederschlag[a-zö]*"
    r"|nederbörd[a-zä]*|counts?|cases|pedestrians|vehicles|tips|visits|visitors"
)
_LEVEL_WORDS = re.compile(
    r"rate|intensity|depth|cover|probability|chance|cum[a-z]*|accum[a-z]*|ph|temp[a-z]*|particles?"
)
"""With one of these, a name is no amount after all, as in `rain_rate` and `snow depth`."""
_AMOUNT_UNITS = {"count", "counts", "vehicles", "wh", "kwh", "mwh", "mj/m2", "mj m-2", "j/cm2"}


@dataclass(frozen=True)
class Bounds:
    """The range that estimates keep to. Readings outside it are returned as they are."""

    lowest: float = -np.inf
    highest: float = np.inf

    def clip(self, values: Array) -> Array:
        return values.clip(self.lowest, self.highest)

    def contain(self, other: "Bounds") -> bool:
        return self.lowest <= other.lowest and other.highest <= self.highest


@dataclass(frozen=True)
class Variable:
    """One measured quantity. Screening settles its kind and its bounds, from its readings."""

    name: str
    unit: str = ""
    kind: Kind = "level"
    bounds: Bounds = Bounds()
    has_given_bounds: bool = False
    """Whether the user set the bounds, which are then never judged again."""
    has_given_kind: bool = False

    @property
    def key(self) -> str:
        """The name in a form that every spelling of it shares."""
        return variable_key(self.name)

    @property
    def is_direction(self) -> bool:
        return self.kind == "direction"

    def judged_by(self, values: Array) -> "Variable":
        """Return the variable with the kind and bounds that its name and these values suggest.

        Any order in time runs along the rows of `values`.
        """
        kind = self.kind if self.has_given_kind else self._judged_kind(values)
        if self.has_given_bounds:
            return replace(self, kind=kind)
        bounds = Bounds() if kind == "direction" else judge_bounds(self.name, values)
        if kind == "amount":  # a name such as RH is then no humidity
            bounds = replace(bounds, highest=np.inf)
        return replace(self, kind=kind, bounds=bounds)

    def _judged_kind(self, values: Array) -> Kind:
        if not self.has_given_bounds and _is_direction(self.name, values):
            return "direction"
        # A running total has an amount's name, but each of its readings holds all the earlier.
        return "amount" if is_amount(self.name, self.unit) and not never_falls(values) else "level"


@dataclass(frozen=True)
class Conventions:
    """What a record's numbers and times mean. Later readings are converted to them."""

    units: dict[str, str] = field(default_factory=dict)
    """Each variable's unit, which is empty where none is stated."""
    stamps: Stamps | None = None


def variable_key(name: str) -> str:
    """Return a form of the name that is equal for `NO2`, `no2 (ppb)` and `Nitrogen dioxide`."""
    stem = split_unit(name)[0].casefold()
    plain = re.sub(r"[\W_]", "", stem)
    if plain == "pm10" and re.search(r"1\D0", stem):  # PM1.0 is not PM10
        return stem
    return _SPECIES.get(plain, plain if plain in _SPECIES.values() else stem)


def is_wanted(name: str, wanted: Sequence[str]) -> bool:
    """Say whether any of the `wanted` names picks this variable. An empty list picks them all.

    This is the one rule by which options name variables: any spelling picks a variable, but a
    name with a unit picks only itself.
    """
    return not wanted or any(
        name.casefold() == each.casefold()
        or (variable_key(name) == variable_key(each) and not split_unit(each)[1])
        for each in wanted
    )


def setting_for(name: str, settings: Mapping[str, Setting]) -> Setting | None:
    """Return the setting whose name picks this variable. An exact name comes first."""
    picking = [each for each in settings if is_wanted(name, [each])]
    picking.sort(key=lambda each: each.casefold() != name.casefold())
    return settings[picking[0]] if picking else None


def by_variable(
    settings: Mapping[str, Setting], names: Collection[str], option: str
) -> dict[str, Setting]:
    """Return an option's settings under the variables' own names. Each must pick a variable."""
    for given in settings:
        if not any(is_wanted(name, [given]) for name in names):
            raise InputError(
                f"`{option}` names '{given}', but the variables are: {listed(list(names))}."
            )
    return {name: own for name in names if (own := setting_for(name, settings)) is not None}


def with_kinds(variables: Mapping[str, Variable], kinds: Mapping[str, str]) -> dict[str, Variable]:
    """Return the variables with the kinds that were given for them."""
    return dict(variables) | {
        name: replace(variables[name], kind=cast(Kind, kind), has_given_kind=True)
        for name, kind in by_variable(kinds, variables, "kinds").items()
    }


@lru_cache(maxsize=1_000)  # a stream asks at every step
def recognise(name: str) -> tuple[str, str] | None:
    """Return the family of quantities that a name belongs to, and the word that says so."""
    words = _words(name)
    for family, pattern in _FAMILIES.items():
        for word in words:
            if found := re.fullmatch(pattern, word):
                return family, found[1]
    return None


def family_of(name: str) -> str | None:
    """Return "direction", "signed", "humidity", "non-negative", "other" or None, for a name."""
    return found[0] if (found := recognise(name)) else None


@lru_cache(maxsize=1_000)
def is_amount(name: str, unit: str = "") -> bool:
    """Say whether a name or a unit is that of something which adds up, as rain and counts do."""
    words, unit = _words(name), (unit or split_unit(name)[1]).casefold()
    is_rate = re.search(
        r"/ ?(s|min|h|hr|d|day)\b|\b(s|h|d)-1\b|\bper\b|%", f"{name} {unit}".casefold()
    )
    if is_rate or any(map(_LEVEL_WORDS.fullmatch, words)):
        return False
    return unit in _AMOUNT_UNITS or any(map(_AMOUNT_WORDS.fullmatch, words))


def never_falls(values: Array) -> bool:
    """Say whether the rows rise often and never fall, as a counter's readings do."""
    highest_before = np.fmax.accumulate(values, axis=-1)[..., :-1]
    changes = values[..., 1:] - highest_before
    return bool(np.sum(changes > 0) >= FEWEST_RISES and not np.any(changes < 0))


def judge_bounds(name: str, values: Array) -> Bounds:
    """Return the bounds that a variable's name and readings suggest: none, 0 up, or 0 to 100."""
    readings, family = values[np.isfinite(values)], family_of(name)
    if not readings.size or family == "signed":
        return Bounds()
    least, low, median, high, most = np.quantile(readings, [0, 0.01, 0.5, 0.99, 1])
    # An instrument's noise takes a concentration below zero, where its values pile up. The more
    # skewed the values, the further below zero they may go and still be one.
    above, below = high - median, median - low
    is_non_negative = (
        least >= -0.03 * high
        or (above > 2 * below and low > -0.03 * high)
        or (above > 3.5 * below and low > -0.1 * high)
        or (family == "non-negative" and low > -0.5 * high)
    )
    if not is_non_negative:
        return Bounds()
    saturates = most == 100 and np.mean(readings == 100) > 0.01
    is_percentage = saturates or (family == "humidity" and 20 < high <= 105)
    return Bounds(0.0, 100.0 if is_percentage else np.inf)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _is_direction(name: str, values: Array) -> bool:
    family = family_of(name)
    if family not in ("direction", None) or np.isnan(values).all():
        return False
    if not (np.nanmin(values) >= 0 and 2 * np.pi < np.nanmax(values) <= 360):
        return False
    # Only an angle jumps by nearly 360 more often than by about 180.
    jumps = np.abs(np.diff(values))
    wraps_round = np.sum(jumps > 330) > 5 + 2 * np.sum(np.abs(jumps - 180) < 15)
    return family == "direction" or bool(wraps_round)
