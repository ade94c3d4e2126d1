"""Units as agencies spell them, and the conversions between them."""

import re
import unicodedata
from dataclasses import dataclass

from fieldcast.data.errors import InputError

LITRES_A_MOLE = 24.0551
"""The molar volume of air at 20 °C and 1013.25 hPa, the European Union's reference for gases."""
GRAMS_A_MOLE = {
    "no": 30.006,
    "no2": 46.006,
    "nox": 46.006,
    "o3": 47.998,
    "so2": 64.066,
    "co": 28.01,
    "nh3": 17.031,
}


@dataclass(frozen=True)
class Unit:
    """A unit of measure. A value in it is `size` * value + `zero` in its dimension's base unit."""

    symbol: str
    """The unit as UDUNITS, and so CF NetCDF, writes it."""
    dimension: str
    size: float = 1.0
    zero: float = 0.0


_SPELLINGS = {
    Unit("ug m-3", "mass"): "ug/m3 ugm3 ug/m3lc ug/m3sc micrograms/cubicmeter",
    Unit("mg m-3", "mass", 1e3): "mg/m3 mgm3",
    Unit("ng m-3", "mass", 1e-3): "ng/m3",
    Unit("ppb", "fraction"): "ppbv partsperbillion",
    Unit("ppm", "fraction", 1e3): "ppmv partspermillion",
    Unit("degC", "temperature"): "c degreecelsius degreescelsius celsius degreescentigrade degreec",
    Unit("degF", "temperature", 5 / 9, -160 / 9): "f degreesfahrenheit fahrenheit",
    Unit("K", "temperature", 1, -273.15): "kelvin",
    Unit("m s-1", "speed"): "m/s meters/second meterpersekund",
    Unit("km h-1", "speed", 1 / 3.6): "km/h kph",
    Unit("mile h-1", "speed", 0.44704): "mph miles/hour",
    Unit("knot", "speed", 1852 / 3600): "knots kt kts kn",
    Unit("hPa", "pressure"): "mbar mb millibar millibars hektopascal",
    Unit("Pa", "pressure", 0.01): "",
    Unit("kPa", "pressure", 10): "",
    Unit("inHg", "pressure", 33.86389): "",
    Unit("m", "length"): "meter meters metre metres",
    Unit("cm", "length", 0.01): "",
    Unit("mm", "length", 0.001): "millimeter",
    Unit("inch", "length", 0.0254): "in inches",
    Unit("ft", "length", 0.3048): "feet",
    Unit("nautical_mile", "length", 1852): "nmi",
    Unit("m3 s-1", "flow"): "m3/s cubicmeterspersecond",
    Unit("ft3 s-1", "flow", 0.3048**3): "ft3/s cfs cubicfeetpersecond",
    Unit("L s-1", "flow", 0.001): "l/s",
    Unit("percent", "share"): "% procent percentrelativehumidity",
    Unit("degree", "angle"): "deg degt degrees grader degreescompass",
    Unit("s", "time"): "sec",
    Unit("V", "voltage"): "volts",
}


def _plain_spelling(spelling: str) -> str:
    """Return a spelling without its case, spaces, punctuation or bracketed remarks."""
    text = (
        unicodedata.normalize("NFKC", spelling).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    )
    return re.sub(r"\(.*\)|[\s^*._°]", "", text)


_UNITS = {
    spelling: unit
    for unit, others in _SPELLINGS.items()
    for spelling in (_plain_spelling(unit.symbol), *others.split())
}


def find_unit(spelling: str) -> Unit | None:
    """Return the unit with this spelling, or None if it is not known."""
    return _UNITS.get(_plain_spelling(spelling))


def unit_key(spelling: str) -> str:
    """Return a key that is equal for two spellings of one unit."""
    return unit.symbol if (unit := find_unit(spelling)) else spelling.casefold()


def split_unit(name: str) -> tuple[str, str]:
    """Split a name such as `NO2 (ppb)` from its unit.

    Without a known unit, the name comes back whole, with an empty unit.
    """
    parts = re.fullmatch(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]", name)
    return (parts[1], parts[2].strip()) if parts and find_unit(parts[2]) else (name, "")


def conversion(variable: str, species: str, source: str, target: str) -> tuple[float, float]:
    """Return the factor and the offset that take values of `variable` from one unit to another.

    `species` is the variable's key, by which a gas converts between mass and volume fraction.
    """
    if unit_key(source) == unit_key(target):
        return 1.0, 0.0
    old, new = find_unit(source), find_unit(target)
    if old and new and old.dimension == new.dimension:
        return old.size / new.size, (old.zero - new.zero) / new.size
    if (
        old
        and new
        and {old.dimension, new.dimension} == {"mass", "fraction"}
        and species in GRAMS_A_MOLE
    ):
        density = GRAMS_A_MOLE[species] / LITRES_A_MOLE
        return old.size / new.size * (density if new.dimension == "mass" else 1 / density), 0.0
    raise InputError(
        f"'{variable}' comes in {source} and in {target}, and no rule converts between them. "
        "Convert it to one unit."
    )
