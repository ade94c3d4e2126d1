"""Decide whether a table's columns of readings are stations, or one station's variables."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.units import find_unit, split_unit, unit_key
from fieldcast.data.variables import is_amount, is_wanted, recognise
from fieldcast.io.read.table import Roles, Table, plain_name, words_of
from fieldcast.options.reading import ReadOptions

BY_DEFAULT = "as nothing shows them to be different quantities"
MOST_COMPARED = 40
"""More columns than this, with nothing else to go by, are a network's."""
MOST_LOGGED = 25
"""Past this many columns a network is likelier than one logger, and fewer need be alike."""
FEWEST_COMPARED_ROWS = 10
FEWEST_PLACES = 12
"""Among this many names, a logger in any language would have one that is known."""

_QUANTITY = re.compile(
    r"t|p|q|ph|do|ec|orp|tds|tss|sal|salinity|(sp)?cond(uct\w+)?|turb(idity)?|oxygen|chl\w*"
    r"|nitrate|head|stage|flow|depth|elevation|moist(ure)?|vwc|swc|swe|evap\w*|et|pet|prec"
    r"|sealevel|gwl|wind|ws|wd|rh|spd|[bdg][hn]i|par|rad(iation)?|irradiance|solar|sun(shine)?|light|lux|uv|cloud"
    r"|vis(ibility)?|hum(id)?|press|baro?|slp|vpd|nee|le|gpp|rg|t(air|soil|a|s)|t?voc|noise"
    r"|batt\w*|volt\w*|current|power|energy|rssi|temperat\w+|\w*feucht\w*|\w*druck|\w*stand"
    r"|abfluss|humedad|humidité|press?i[oó]n|waterhoogte"
)
_STATISTIC = r"min(?:imum)?|max(?:imum)?|peak|mean|avg|average|median|std|sd|sum|total"
_QUALIFIER = re.compile(_STATISTIC + r"|raw|adj(usted)?|corr(ected)?|air|water|soil")
"""With one of these, two columns of one quantity are still two variables."""
_PLACE = re.compile(r"[^\W\da-z_][^\W\dA-Z_][^\d_]*$")
_CHANNEL = re.compile(r"(field|ch|chan|channel|var|col|input|value)\d+")


@dataclass(frozen=True)
class Known:
    """Names that are known apart from a table: from the options, or from what was read before."""

    stations: Collection[str] = ()
    variables: Collection[str] = ()


def choose_layout(
    table: Table,
    roles: Roles,
    numbers: Mapping[str, Array],
    options: ReadOptions,
    known: Known,
) -> tuple[bool, str]:
    """Return whether the columns of `numbers` are stations, and a note that says why.

    The surest evidence comes first. A stream has one row, which leaves only the names.
    """
    names = list(numbers)
    units = {name: _unit_of(table, name) for name in names}
    stated = [unit_key(unit) for unit in units.values() if unit]
    # One capital in brackets may only tell Gauge (C) from Gauge (B).
    surely_stated = [name for name in names if units[name] and not re.search(r"\([A-Z]\)", name)]
    quantities = [found for name in names if (found := quantity_of(name))]
    listed = {name.casefold().lstrip("0") for name in known.stations}
    variables = [name for name in known.variables if name != "value"]
    statistics = {
        "".join(re.findall(rf"\b(?:{_STATISTIC})\b|%", split_unit(name)[0].casefold()))
        for name in names
    }
    shapes = {re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", split_unit(each)[0])) for each in names}
    if options.layout:
        is_wide, why = options.layout == "stations", "as asked"
    elif roles.variable:
        is_wide, why = True, f"as '{roles.variable}' names the variables"
    elif 2 * sum(name.casefold().lstrip("0") in listed for name in names) >= len(names):
        is_wide, why = True, "as they are known as such"
    elif variables and any(is_wanted(name, variables) for name in names[:MOST_COMPARED]):
        is_wide, why = False, "as they are known as such"
    elif len(set(stated)) > 1:
        is_wide, why = False, "as their units differ"
    elif 3 * len(quantities) > len(names) and (len(set(quantities)) > 1 or len(names) == 1):
        is_wide, why = False, "as they are named for quantities"
    elif len(quantities) < len(names) <= 4 * sum(map(_is_only_a_quantity, names)) or (
        len(set(quantities)) > 3 and 5 * len(quantities) > len(names)
    ):
        is_wide, why = False, "as some are named for quantities"
    elif len(statistics - {""}) > 1 and len(names) <= MOST_LOGGED:
        is_wide, why = False, "as they are named for different statistics"
    elif roles.position:
        is_wide, why = False, "as each row has one position"
    elif len(stated) < len(names) <= 4 * len(surely_stated):
        is_wide, why = False, "as only some have a unit"
    elif len(names) == 1:
        is_wide, why = "station" not in table.hints.facts, "for want of other evidence"
    elif len(quantities) == len(names):
        is_wide, why = True, "as all are named for one quantity"
    elif len(shapes) == 1 and "0" in min(shapes) and not _CHANNEL.fullmatch(plain_name(names[0])):
        is_wide, why = True, "as their names follow one pattern"
    elif len(table.frame) > 2 and (label := station_label(table, roles, names)) is not None:
        is_wide, why = False, f"as '{label}' names the station"
    elif len(names) >= FEWEST_PLACES and not quantities and all(map(_PLACE.match, names)):
        is_wide, why = True, "as they are named like places"
    elif "value" not in known.variables and _are_unalike(numbers):
        is_wide, why = False, "as they differ in scale and do not move together"
    else:
        is_wide, why = True, BY_DEFAULT
    taken, other = ("stations", "variables") if is_wide else ("one station's variables", "stations")
    return is_wide, f"The columns were read as {taken}, {why}; `layout='{other}'` changes that."


def station_label(table: Table, roles: Roles, readings: Collection[str]) -> str | None:
    """Return a column that stands before the readings and has one name in every row, if any."""
    # Beside a column of variables, every other column of words is among the unused.
    candidates = {*roles.values, *(roles.unused if roles.variable else ())}
    for name in takewhile(lambda name: name not in readings, table.frame.columns):
        first, *others = table.distinct_text(name)[1] if name in candidates else [""]
        is_name = re.search(r"[^\W\d]", first) and not (
            find_unit(first) or _is_only_a_quantity(first)
        )
        if is_name and not others and not re.search("flag|status|quality", name.casefold()):
            return str(name)
    return None


@lru_cache(maxsize=10_000)
def quantity_of(name: str) -> str:
    """Return the words that make a name that of a quantity, or nothing if it is not one."""
    stem = split_unit(name)[0]
    words = words_of(stem)
    # Short words such as T and EC also start stations' codes, as in T0129.
    is_code = re.fullmatch(r"[A-Za-z]{1,3}[-_ ]?\d+", stem)
    found = [word for word in words if _QUANTITY.fullmatch(word) and not is_code]
    if known := recognise(stem):
        found.append(known[1])
    elif is_amount(stem):
        found.append("amount")
    return " ".join(sorted({*found, *filter(_QUALIFIER.fullmatch, words)})) if found else ""


def _is_only_a_quantity(name: str) -> bool:
    """Tell `air temp` from `Snow Creek`, and from a code such as `PH`."""
    words = [word for word in words_of(name) if word.isalpha() and not _QUALIFIER.fullmatch(word)]
    return len("".join(words)) > 3 and all(map(quantity_of, words))


def _unit_of(table: Table, name: str) -> str:
    """Return a column's unit, or what is spelled as one in brackets or at the name's end."""
    stated = table.hints.columns.get(name)
    if stated and isinstance(stated.unit, str) and stated.unit:
        return stated.unit
    for bracket, text in re.findall(r"([(\[])([^()\[\]]+)[)\]]", name):
        if re.fullmatch("[A-Z]{2}", text):  # a state or a country, as in Erie (PA)
            continue
        has_unit = any(map(find_unit, [text, *re.findall(r"\S{3,}", text)]))
        if bracket == "[" or has_unit or re.search(r"\w/\w", text):
            return str(text)
    ending = re.search(r"(?:[:,] ?|[_ .](?=[^_ .]{3}))([^_ :,.]+)\.?$", name)
    return ending[1] if ending and find_unit(ending[1]) else ""


def _are_unalike(numbers: Mapping[str, Array]) -> bool:
    """Say whether most pairs of columns share neither their range nor their movement."""
    if len(numbers) > MOST_COMPARED:
        return False
    frame = pd.DataFrame({name: each[:: len(each) // 5_000 + 1] for name, each in numbers.items()})
    frame = frame.loc[:, (frame.count() >= FEWEST_COMPARED_ROWS) & (frame.nunique() > 1)]
    if frame.shape[1] < 2:
        return False
    low, high = frame.quantile([0.05, 0.95]).to_numpy()
    spread = np.where(high > low, high - low, frame.std())
    ratio = np.maximum(spread / spread[:, None], spread[:, None] / spread)
    overlap = np.minimum(high, high[:, None]) >= np.maximum(low, low[:, None])
    together = frame.rank().corr().to_numpy()
    alike = (overlap & (ratio < 1.5)) | ((together > 0.25) & (ratio < 5)) | (together > 0.8)
    share = alike[np.triu_indices(len(alike), 1)].mean()
    return bool(share < (0.5 if len(alike) <= MOST_LOGGED else 0.25))
