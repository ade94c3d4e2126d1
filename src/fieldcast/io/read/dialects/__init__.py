"""The export formats of agencies and loggers, and the one list that registers them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fieldcast.io.read.dialects import air, epa, loggers, water, weather
from fieldcast.io.read.raw_table import RawTable
from fieldcast.io.read.table import Table


class Dialect(NamedTuple):
    """The two functions that recognise and read one export format."""

    find: Callable[[RawTable], int | None]
    """Returns the header's row, or None if the cells are not in this format."""
    read: Callable[[RawTable, int], Iterator[Table]]
    """Given the header's row, yields a table for each site or block."""


DIALECTS = {
    "coops": Dialect(water.find_coops, water.read_coops),
    "cpcb": Dialect(air.find_cpcb, air.read_cpcb),
    "dwd": Dialect(weather.find_dwd, weather.read_dwd),
    "eccc": Dialect(weather.find_eccc, weather.read_eccc),
    "eea": Dialect(air.find_eea, air.read_eea),
    "epa_aqs": Dialect(epa.find_epa_aqs, epa.read_epa_aqs),
    "epa_daily": Dialect(epa.find_epa_daily, epa.read_epa_daily),
    "fluxnet": Dialect(loggers.find_fluxnet, loggers.read_fluxnet),
    "ghcn": Dialect(weather.find_ghcn, weather.read_ghcn),
    "hobo": Dialect(loggers.find_hobo, loggers.read_hobo),
    "influx": Dialect(loggers.find_influx, loggers.read_influx),
    "knmi": Dialect(weather.find_knmi, weather.read_knmi),
    "ndbc": Dialect(weather.find_ndbc, weather.read_ndbc),
    "open_meteo": Dialect(weather.find_open_meteo, weather.read_open_meteo),
    "openaq": Dialect(air.find_openaq, air.read_openaq),
    "prsa": Dialect(air.find_prsa, air.read_prsa),
    "purpleair": Dialect(air.find_purpleair, air.read_purpleair),
    "sensor_community": Dialect(air.find_sensor_community, air.read_sensor_community),
    "smhi": Dialect(weather.find_smhi, weather.read_smhi),
    "toa5": Dialect(loggers.find_toa5, loggers.read_toa5),
    "uci": Dialect(air.find_uci, air.read_uci),
    "ukair": Dialect(air.find_ukair, air.read_ukair),
    "usgs": Dialect(water.find_usgs, water.read_usgs),
    "usgs_api": Dialect(water.find_usgs_api, water.read_usgs_api),
}
"""They are tried in this order, and the first that finds its header reads the file."""


def is_export(raw: RawTable) -> bool:
    """Return whether the cells are in one of the known formats."""
    return any(dialect.find(raw) is not None for dialect in DIALECTS.values())


def first_data_row(raw: RawTable) -> int:
    """Return an export's first row under its header and any rows of units, counted from 0."""
    return min(int(table.frame.index[0]) for table in read_export(raw) or ()) - 1


def read_export(raw: RawTable) -> list[Table] | None:
    """Return the tables of an export, or None if the cells are in no known format."""
    for dialect in DIALECTS.values():
        if (header := dialect.find(raw)) is not None:
            return list(dialect.read(raw, header))
    return None
