"""Units as agencies spell them, and the conversions between them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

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
    Unit(
        "degC", "temperature"
    ): "c oc degreecelsius degreescelsius celsius degreescentigrade degreec",
    Unit("degF", "temperature", 5 / 9, -160 / 9): "f degreesfahrenheit fahrenheit",
    Unit("K", "temperature", 1, -273.15): "kelvin",
    Unit("m s-1", "speed"): "m/s m/sec meters/second meterpersekund",
    Unit("km h-1", "speed", 1 / 3.6): "km/h kph",
    Unit("mile h-1", "speed", 0.44704): "mph miles/hour",
    Unit("knot", "speed", 1852 / 3600): "knots kt kts kn",
    Unit("hPa", "pressure"): "mbar mb millibar millibars hektopascal",
    Unit("Pa", "pressure", 0.01): "",
    Unit("kPa", "pressure", 10): "",
    Unit("inHg", "pressure", 33.86389): "",
    Unit("mmHg", "pressure", 1.333224): "",
    Unit("psi", "pressure", 68.94757): "",
    Unit("dbar", "pressure", 100): "",
    Unit("km", "length", 1000): "",
    Unit("m", "length"): "meter meters metre metres",
    Unit("cm", "length", 0.01): "",
    Unit("mm", "length", 0.001): "millimeter millimeters millimetre millimetres",
    Unit("inch", "length", 0.0254): "in inches",
    Unit("ft", "length", 0.3048): "feet",
    Unit("nautical_mile", "length", 1852): "nmi",
    Unit("m3 s-1", "flow"): "m3/s cubicmeterspersecond",
    Unit("ft3 s-1", "flow", 0.3048**3): "ft3/s cfs cubicfeetpersecond",
    Unit("L s-1", "flow", 0.001): "l/s",
    Unit("percent", "share"): "% procent percentrelativehumidity",
    Unit("degree", "angle"): "deg degt degrees grader degreescompass",
    Unit("s", "time"): "sec",
    Unit("hour", "time", 3600): "hours",
    Unit("V", "voltage"): "volts",
    Unit("mV", "voltage", 0.001): "",
    Unit("W m-2", "irradiance"): "w/m2",
    Unit("mg L-1", "solute"): "mg/l",
    Unit("ug L-1", "solute", 0.001): "ug/l",
    Unit("uS cm-1", "conductivity"): "us/cm",
    Unit("mS cm-1", "conductivity", 1000): "ms/cm",
    Unit("NTU", "turbidity"): "",
    Unit("lux", "illuminance"): "lx",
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


_SCALES = {r"0[.,]1|1/10|tenths? of(?: an?)?": 10, r"0[.,]01|1/100": 100, r"10'?s|tens of": 0.1}
"""The words that scale a unit, and how many of the scaled unit make one."""


@lru_cache(maxsize=1_000)
def find_unit(spelling: str) -> Unit | None:
    """Return the unit with this spelling, or None if it is not known."""
    return _UNITS.get(_plain_spelling(spelling))


def unit_key(spelling: str) -> str:
    """Return a key that is equal for two spellings of one unit."""
    return unit.symbol if (unit := find_unit(spelling)) else spelling.casefold()


@lru_cache(maxsize=10_000)
def split_unit(name: str) -> tuple[str, str]:
    """Split a name such as `NO2 (ppb)` from its unit.

    Without a known unit, the name comes back whole, with an empty unit.
    """
    parts = re.fullmatch(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]", name)
    is_known = parts and find_unit(_split_scale(parts[2])[0])
    return (parts[1], parts[2].strip()) if parts and is_known else (name, "")


def without_scale(name: str, unit: str) -> tuple[str, str, float]:
    """Return a name and a unit with no scale such as `0.1 mm`, and what to divide the values by."""
    plain, divisor = _split_scale(unit)
    return name.replace(unit, plain), plain, divisor


def _split_scale(unit: str) -> tuple[str, float]:
    for words, divisor in _SCALES.items():
        if scaled := re.fullmatch(rf"(?:in )?(?:{words}) ?(\D.*)", unit.strip(), re.I):
            return scaled[1], divisor
    return unit, 1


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
        stated = re.search(r"\((\d+) ?°?C\)", source + target)
        celsius = int(stated[1]) if stated else 20
        density = GRAMS_A_MOLE[species] / LITRES_A_MOLE * 293.15 / (273.15 + celsius)
        return old.size / new.size * (density if new.dimension == "mass" else 1 / density), 0.0
    raise InputError(
        f"'{variable}' comes in {source} and in {target}, and no rule converts between them. "
        "Convert it to one unit."
    )
