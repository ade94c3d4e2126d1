"""Exports of air quality. Each format has a pair of functions: see `Dialect`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from fieldcast.data.wording import counted
from fieldcast.io.read.dialects.describe import describe_export, find_any_header, position_in
from fieldcast.io.read.raw_table import RawTable, find_header, stacked_tables, table_at
from fieldcast.io.read.table import Column, Table, plain_name

CPCB_FILE = re.compile(r"Raw_data.*?_(site_\d+.*?)(_\d+(Hr|Min|Day))?", re.I)
"""The name of a file from the repository, which alone says whose readings it holds."""


def find_cpcb(raw: RawTable) -> int | None:
    if CPCB_FILE.fullmatch(raw.name):
        return find_header(raw, "Timestamp")
    if not any("CENTRAL POLLUTION CONTROL BOARD" in cell for row in raw.head[:3] for cell in row):
        return None
    return find_header(raw, "From Date", "To Date")


def read_cpcb(raw: RawTable, header: int) -> Iterator[Table]:
    """Read an export of India's Central Pollution Control Board.

    More parameters go on in further blocks.
    """
    facts = {row[0].strip(): row[1] for row in raw.head[:header] if len(row) > 1}
    named = CPCB_FILE.fullmatch(raw.name)
    for table in [table_at(raw, header)] if named else stacked_tables(raw, "From Date", 1):
        time, *others = (name for name in table.frame.columns if name != "To Date")
        # The preamble of a later block has dates in its second column too.
        table = table.rows(table.text(time).str.match(r"\d"))
        yield describe_export(
            table,
            "CPCB",
            time=[time],
            station=named[1] if named else facts.get("Station") or raw.name or "station",
            readings={
                name: Column(kind="amount" if plain_name(name) == "rf" else None) for name in others
            },
            zone="Asia/Kolkata",
            date_order="day-first",
            stamps="start",
        )


EEA_COLUMNS = ["AirQualityStationEoICode", "AirPollutant", "Concentration", "DatetimeBegin"]
EEA_COLUMNS += ["UnitOfMeasurement", "AveragingTime"]
EEA_PARQUET_COLUMNS = ("Samplingpoint", "Pollutant", "Value", "Start", "Unit", "AggType")
"""The download service's names for the same columns."""
EEA_POLLUTANTS = {"1": "SO2", "5": "PM10", "7": "O3", "8": "NO2", "9": "NOX as NO2", "10": "CO"}
EEA_POLLUTANTS |= {"20": "C6H6", "38": "NO", "6001": "PM2.5"}


def find_eea(raw: RawTable) -> int | None:
    return find_any_header(raw, ("Validity", "Verification"), EEA_COLUMNS, EEA_PARQUET_COLUMNS)


def read_eea(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the European Environment Agency's e-Reporting time series."""
    table = table_at(raw, header)
    if not table.named(("airpollutant",)):
        names = map(table.column, EEA_PARQUET_COLUMNS)
        table = table.renamed(dict(zip(names, EEA_COLUMNS, strict=True)))
    notes = []
    periods = table.text("AveragingTime")
    by_pollutant = periods.astype(str).groupby(table.text("AirPollutant"))
    usual = by_pollutant.transform(lambda own: own.mode()[0])
    if others := int((periods != usual).sum()):
        notes.append(f"{counted(others, 'row')} of another averaging time left out.")
        table = table.rows(periods == usual)
    # Validity 1 to 4 is valid. Verification 1 is verified, 2 preliminary and 3 not verified.
    concentration = Column(
        table.text("UnitOfMeasurement"),
        invalid=table.text("Validity").str.startswith("-"),
        provisional=table.text("Verification") != "1",
    )
    yield describe_export(
        table,
        "EEA e-Reporting",
        time=[table.column("DatetimeBegin")],
        station=table.text("AirQualityStationEoICode"),
        variable=table.text("AirPollutant").map(lambda code: EEA_POLLUTANTS.get(code, code)),
        zone="+01:00" if (usual == "hour").all() else None,
        readings={table.column("Concentration"): concentration},
        stamps="start",
        instruments=True,
        notes=tuple(notes),
    )


def find_openaq(raw: RawTable) -> int | None:
    explorer, older = ("unit", "location_id", "datetimeUtc"), ("unit", "location", "utc", "local")
    archive = ("units", "location_id", "location", "datetime")
    return find_any_header(raw, ("parameter", "value"), explorer, older, archive)


def read_openaq(raw: RawTable, header: int) -> Iterator[Table]:
    """Read OpenAQ's Explorer downloads, archive and older exports. A time ends its period."""
    table = table_at(raw, header)
    zones = [table.text(name) for name in table.named(("timezone",))]
    for name in table.named(("datetimelocal", "local", "datetime")):
        zones.append(table.text(name).str.extract(r"([+-]\d\d:\d\d)$")[0])
    unit = table.text(table.named(("unit", "units"))[0])
    yield describe_export(
        table,
        "OpenAQ",
        time=table.named(("datetimeutc", "utc", "datetime"))[:1],
        station=table.text(table.named(("locationid", "location"))[0]),
        variable=table.text("parameter"),
        position=position_in(table, "latitude", "longitude") or position_in(table, "lat", "lon"),
        readings={table.column("value"): Column(unit, missing=("-999", "-9999"))},
        zone="UTC",
        local_zone=next((zone for each in zones for zone in each.mode() if zone), None),
        stamps="end",
        instruments=True,
    )


PRSA_TIME = ["year", "month", "day", "hour"]
PRSA_UNITS = dict.fromkeys(("PM2.5", "PM10", "SO2", "NO2", "CO", "O3"), "ug/m3")
PRSA_UNITS |= {
    "TEMP": "degC",
    "PRES": "hPa",
    "DEWP": "degC",
    "RAIN": "mm",
    "wd": "degree",
    "WSPM": "m/s",
}
PRSA_COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
PRSA_DEGREES = {point: str(22.5 * number) for number, point in enumerate(PRSA_COMPASS.split())}


def find_prsa(raw: RawTable) -> int | None:
    return 0 if raw.head and raw.head[0] == ["No", *PRSA_TIME, *PRSA_UNITS, "station"] else None


def read_prsa(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the Beijing Multi-Site Air Quality data of the UCI repository, in local time."""
    table = table_at(raw, header)
    degrees = table.text("wd").astype(str).replace(PRSA_DEGREES)
    yield describe_export(
        replace(table, frame=table.frame.assign(wd=degrees)),
        "Beijing Multi-Site",
        time=PRSA_TIME,
        station=table.text("station"),
        readings={name: Column(unit) for name, unit in PRSA_UNITS.items()},
    )


PURPLEAIR_UNITS = {r"pm\d": "ug/m3", "temp": "degF", "humidity": "%", "pressure": "hPa"}
"""The units, by a pattern for the start of a column's name."""
PURPLEAIR_NOT_READINGS = ("id", "sensorindex", "entryid", "latitude", "longitude")


def find_purpleair(raw: RawTable) -> int | None:
    names = raw.head[0] if raw.head else []
    has_dust = any(re.match(r"pm[\d.]+_(alt|atm|cf_?1)", name.casefold()) for name in names)
    return 0 if has_dust and {"time_stamp", "created_at"} & set(names) else None


def read_purpleair(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the history from PurpleAir's API, and the older downloads from its map."""
    table = table_at(raw, header)
    time = table.named(("timestamp", "createdat"))[:1]
    ids = table.named(("sensorindex", "id"))
    # The map names a file like `Library (outside) (47.63 -122.52) Primary 60_minute_average`.
    named = re.match(r"(.+?) \(\w+\) \((-?[\d.]+) (-?[\d.]+)\)", raw.name)
    name = named[1] if named else raw.name or "station"
    yield describe_export(
        table,
        "PurpleAir",
        time=time,
        station=table.text(ids[0]) if ids else name,
        position=(named[2], named[3]) if named else position_in(table, "latitude", "longitude"),
        readings={
            column: Column(_purpleair_unit(column))
            for column in table.frame.columns
            if column not in time and plain_name(column) not in PURPLEAIR_NOT_READINGS
        },
        zone="UTC",
        stamps="start",
    )


def _purpleair_unit(column: str) -> str:
    for start, unit in PURPLEAIR_UNITS.items():
        if re.match(start, column, re.I):
            return unit
    return ""


SENSOR_COMMUNITY_KEYS = ("sensor_id", "sensor_type", "location", "lat", "lon", "timestamp")
SENSOR_COMMUNITY_UNITS = dict.fromkeys(("P0", "P1", "P2", "P4"), "ug/m3")
SENSOR_COMMUNITY_UNITS |= {
    "temperature": "degC",
    "humidity": "%",
    "pressure": "Pa",
    "pressure_sealevel": "Pa",
}


def find_sensor_community(raw: RawTable) -> int | None:
    return find_header(raw, *SENSOR_COMMUNITY_KEYS)


def read_sensor_community(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the daily archive of Sensor.Community. P1 is PM10, and P2 is PM2.5."""
    table = table_at(raw, header)
    keys = table.named((*map(plain_name, SENSOR_COMMUNITY_KEYS), "altitude"))
    yield describe_export(
        table,
        "Sensor.Community",
        time=[table.column("timestamp")],
        station=table.text("sensor_id"),
        position=position_in(table, "lat", "lon"),
        readings={
            name: Column(SENSOR_COMMUNITY_UNITS.get(name, ""), missing=("unavailable", "unknown"))
            for name in table.frame.columns
            if name not in keys and (table.text(name) != "").any()
        },
        zone="UTC",
        stamps="instant",
    )


UCI_UNITS = {"CO(GT)": "mg/m3", "NMHC(GT)": "ug/m3", "C6H6(GT)": "ug/m3", "NOx(GT)": "ppb"}
UCI_UNITS |= {"NO2(GT)": "ug/m3", "T": "degC", "RH": "%"}


def find_uci(raw: RawTable) -> int | None:
    first = raw.head[0][:4] if raw.head else []
    return 0 if first == ["Date", "Time", "CO(GT)", "PT08.S1(CO)"] else None


def read_uci(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the UCI repository's Air Quality data, from one multisensor device."""
    table = table_at(raw, header)
    names = table.frame.columns[2:]
    yield describe_export(
        table,
        "UCI Air Quality",
        time=["Date", "Time"],
        station="station",
        readings={name: Column(UCI_UNITS.get(name, ""), missing=("-200",)) for name in names},
        date_order="day-first",
    )


def find_ukair(raw: RawTable) -> int | None:
    header = find_header(raw, "Date", "Status")
    if header is None:
        return None
    is_named = any("uk-air" in cell.casefold() for cell in raw.head[0])
    cells = (cell for row in raw.head[header + 1 :] for cell in row)
    has_units = any(re.match(r"[VRPNS] [um]gm-3", cell) for cell in cells)
    return header if is_named or has_units else None


def read_ukair(raw: RawTable, header: int) -> Iterator[Table]:
    """Read UK-AIR's yearly files and its data selector's downloads, as a table for each site.

    Each pollutant has a `Status` beside it, such as `V ugm-3 (FIDAS)`, or a status and a unit.
    """
    table = table_at(raw, header)
    names = [re.sub("</?sub>", "", cell.strip()) for cell in raw.head[header]]
    time = table.named(("date", "time"))
    facts = {row[0].strip() or "Site Name": row for row in raw.head[:header] if any(row[1:])}
    columns = list(table.frame.columns)
    # Sites stand side by side, each named over its first column.
    starts = [at for at, cell in enumerate(facts.get("Site Name", [])) if at and cell.strip()]
    for start, end in pairwise([*(starts or [len(time)]), len(columns)]):
        own = {fact: row[start].strip() for fact, row in facts.items() if start < len(row)}
        readings, renamed = {}, {}
        for at in range(start, end - 1):
            if names[at + 1].casefold() == "status":
                status = table.text(columns[at + 1])
                unit = table.text(columns[at + 2]) if names[at + 2 : at + 3] == ["unit"] else status
                renamed[columns[at]] = names[at]
                readings[names[at]] = Column(
                    unit.str.replace(r"^\w( |$)| *\(.*", "", regex=True),
                    invalid=status.str.match("S"),  # suspect
                    provisional=status.str.match("[PN]"),  # provisionally, or not, verified
                )
        is_placed = "Latitude" in own and "Longitude" in own
        site = replace(table, frame=table.frame[[*time, *renamed]]).renamed(renamed)
        yield describe_export(
            site,
            "UK-AIR",
            time=time,
            station=own.get("Site Name") or raw.name or "station",
            position=(own["Latitude"], own["Longitude"]) if is_placed else None,
            readings=readings,
            zone="UTC" if len(time) > 1 else None,
            date_order="day-first",
            stamps="end" if len(time) > 1 else "start",
        )
