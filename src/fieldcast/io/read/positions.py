"""Read where the stations are, from a stations table or from the rows of the readings."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.places import strays_at_origin
from fieldcast.data.record import Covariates
from fieldcast.data.wording import listed
from fieldcast.io.read.columns import STATION, position_columns
from fieldcast.io.read.numbers import read_numbers
from fieldcast.io.read.projection import NAME_THE_CRS
from fieldcast.io.read.table import Table

SAME_PLACE_DEGREES = 0.01  # about a kilometre
NAME_COLUMNS = (*STATION, "id", "name")
"""A stations table may call its column of names any of these."""
DEGREE_RANGES = ((-90, 90), (-180, 360))
"""The least and the most that a latitude, and then a longitude, may be."""


def row_positions(table: Table, columns: tuple[str, str]) -> Array:
    """Return each row's latitude and longitude (from -180), or NaN where either is missing."""
    numbers = read_numbers(table, columns, are_words_refused=True).columns
    for name, (least, most) in zip(columns, DEGREE_RANGES, strict=True):
        if name not in numbers:
            raise table.error("positions must be numbers, in decimal degrees.", 0, name)
        if (outside := (numbers[name] < least) | (numbers[name] > most)).any():
            row = int(outside.argmax())
            problem = f"{numbers[name][row]:g} is outside {least} to {most} degrees. Correct it."
            if outside.mean() > 0.5:
                problem += f" Are these positions projected? {NAME_THE_CRS}"
            raise table.error(problem, row, name)
    lat, lon = (numbers[name].astype(float) for name in columns)
    positions = np.column_stack([lat, np.where(lon > 180, lon - 360, lon)])
    positions[np.isnan(positions).any(axis=1)] = np.nan
    return positions


def read_positions(table: Table, station: str, columns: tuple[str, str]) -> pd.DataFrame:
    """Return the table's distinct positions as a frame of `station`, `lat` and `lon`."""
    codes, names = table.distinct_text(station)
    lat, lon = row_positions(table, columns).T
    rows = pd.DataFrame({"station": codes, "lat": lat, "lon": lon})
    rows = rows.drop_duplicates().dropna()
    return rows.assign(station=names.to_numpy()[rows["station"]])


def read_covariates(table: Table) -> dict[str, Array]:
    """Return the columns of numbers beside the name and the position, by case-folded name."""
    known = {*(position_columns(table) or ()), *table.named((*NAME_COLUMNS, "place"))}
    covariates: dict[str, Array] = {}
    for column in (each for each in table.frame.columns if each not in known):
        with suppress(InputError):  # a column of remarks is no fault of the table
            numbers = read_numbers(table, [column]).columns
            covariates |= {name.casefold(): each.astype(float) for name, each in numbers.items()}
    return covariates


def row_names(table: Table, stations: Sequence[str]) -> "pd.Series[str]":
    """Return each row's station in a stations table, spelled as the readings have it."""
    written = table.text(table.named(NAME_COLUMNS)[0])
    return pd.Series(_respelled(list(written), stations), written.index)


def station_covariates(table: Table | None, stations: Sequence[str]) -> Covariates:
    """Return each covariate of a stations table, with its values by station."""
    if table is None:
        return {}
    names = row_names(table, stations).to_numpy()
    return {
        covariate: dict(zip(names[np.isfinite(column)], column[np.isfinite(column)], strict=True))
        for covariate, column in read_covariates(table).items()
    }


def read_places(table: Table) -> tuple[list[str], Array]:
    """Return names and positions in the table's order. Places with no name are numbered from 1."""
    if not (columns := position_columns(table)):
        raise table.error("a table of places needs the columns 'lat' and 'lon'.")
    positions = row_positions(table, columns)
    if (unknown := np.isnan(positions[:, 0])).any():
        raise table.error("the position is missing. Fill it in.", int(unknown.argmax()))
    names = [str(number) for number in range(1, len(positions) + 1)]
    for column in table.named((*NAME_COLUMNS, "place"))[:1]:
        codes, text = table.distinct_text(column)
        names = [name or number for name, number in zip(text.to_numpy()[codes], names, strict=True)]
    return names, positions


def listed_stations(table: Table) -> pd.DataFrame:
    """Return a stations table's positions as a frame of `station`, `lat` and `lon`."""
    columns, station = position_columns(table), table.named(NAME_COLUMNS)
    if not (columns and station):
        raise table.error("a stations table needs the columns 'station', 'lat' and 'lon'.")
    return read_positions(table, station[0], columns)


def loose_name(name: str) -> str:
    """Return a key for matching names: spreadsheets strip leading zeros, and people change case."""
    return name.casefold().lstrip("0")


def read_stations(table: Table, stations: Sequence[str]) -> pd.DataFrame:
    """Return a stations table's positions, with the names spelled as the readings have them."""
    rows = listed_stations(table)
    rows["station"] = _respelled(list(rows["station"]), stations)
    if not rows["station"].isin(stations).any():
        raise table.error(
            f"no station here is one of the readings' ({listed(stations)}). Check the names."
        )
    return rows


def _respelled(names: Sequence[str], stations: Sequence[str]) -> list[str]:
    """Return the names, each spelled as the one station that it loosely matches, if any."""
    loose = [loose_name(name) for name in stations]
    counts = Counter(loose)
    by_loose = {key: name for key, name in zip(loose, stations, strict=True) if counts[key] == 1}
    exact = set(stations)
    return [name if name in exact else by_loose.get(loose_name(name), name) for name in names]


def settle_positions(
    sources: Sequence[pd.DataFrame], stations: Sequence[str]
) -> tuple[Array, list[str]]:
    """Return each station's position from the first source that has it, and notes on the rest."""
    positions = np.full((len(stations), 2), np.nan)
    if not sources:
        return positions, []
    rows = pd.concat([source.assign(rank=rank) for rank, source in enumerate(sources)])
    rows = rows[rows["rank"] == rows.groupby("station")["rank"].transform("min")]
    places = rows.groupby("station")[["lat", "lon"]]
    names = np.array(stations, object)
    positions = places.median().reindex(names).to_numpy(float, copy=True)
    unplaced = np.isnan(positions[:, 0])
    spread = (places.max() - places.min()).reindex(names)
    moved = (spread > SAME_PLACE_DEGREES).any(axis=1).to_numpy()
    strays = strays_at_origin(positions)
    positions[moved | strays] = np.nan
    findings = {
        "No position is given for": names[unplaced],
        "Position not used, as it varies, for": names[moved],
        "Position not used, as it is 0,0, for": names[strays],
        "Listed with a position but not in the readings": sorted(
            set(rows["station"]) - set(stations)
        ),
    }
    return positions, [
        f"{finding}: {listed(list(who))}." for finding, who in findings.items() if len(who)
    ]
