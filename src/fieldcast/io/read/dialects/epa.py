"""Exports of the US EPA. Each format has a pair of functions: see `Dialect`."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from fieldcast.data.wording import counted
from fieldcast.io.read.dialects.describe import describe_export, find_any_header, position_in
from fieldcast.io.read.raw_table import RawTable, find_header, table_at
from fieldcast.io.read.table import Column, Table

AQS_SITE = {"State Code": 2, "County Code": 3, "Site Num": 4}
"""The columns that make up a site's id, and the digits of each."""


def find_epa_aqs(raw: RawTable) -> int | None:
    shared = (*AQS_SITE, "POC", "Parameter Name", "Units of Measure")
    daily = ("Date Local", "Arithmetic Mean", "Sample Duration")
    return find_any_header(raw, shared, daily, ("Date GMT", "Time GMT", "Sample Measurement"))


def read_epa_aqs(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the US EPA's pre-generated AQS files, daily and hourly."""
    table = table_at(raw, header)
    notes: list[str] = []
    invalid = None
    if is_daily := bool(table.named(("arithmeticmean",))):
        rows = len(table.frame)
        table = _aqs_one_summary_a_day(table)
        if others := rows - len(table.frame):
            notes.append(
                f"{counted(others, 'row')} left out that sum up the same day another way: by "
                "running means, for another standard, or without exceptional events."
            )
        table, invalid = _aqs_daily_values(table, notes)
    # A spreadsheet strips the codes' leading zeros.
    state, county, site = (table.text(name).str.zfill(width) for name, width in AQS_SITE.items())
    value = table.column("Arithmetic Mean" if is_daily else "Sample Measurement")
    yield describe_export(
        table,
        "US EPA AQS",
        time=list(map(table.column, ["Date Local"] if is_daily else ["Date GMT", "Time GMT"])),
        station=state + "-" + county + "-" + site,
        variable=table.text("Parameter Name"),
        position=position_in(table, "latitude", "longitude"),
        readings={value: Column(table.text("Units of Measure"), invalid)},
        zone=None if is_daily else "UTC",
        local_zone=None if is_daily else _aqs_standard_time(table),
        date_order="month-first",
        stamps="start",
        instruments=True,
        notes=tuple(notes),
    )


def _aqs_standard_time(table: Table) -> str | None:
    """Return the offset of most rows' local standard time, in which the standards count days."""
    if not table.named(("timelocal",)):
        return None
    local, gmt = (
        pd.to_numeric(table.text(name).str.extract(r"(\d+)")[0])
        for name in ("Time Local", "Time GMT")
    )
    return next((f"{hours:+03.0f}:00" for hours in ((local - gmt + 12) % 24 - 12).mode()), None)


def _aqs_daily_values(table: Table, notes: list[str]) -> "tuple[Table, pd.Series[bool] | None]":
    """Return the table with each day's value as the standards take it, and the days too short."""
    parameters, mean = table.text("Parameter Name"), table.column("Arithmetic Mean")
    is_highest = (parameters == "Ozone") & table.text("Sample Duration").str.startswith("8-HR")
    if is_highest.any() and table.named(("1stmaxvalue",)):
        values = (
            table.text(mean).astype(str).mask(is_highest, table.text("1st Max Value").astype(str))
        )
        table = replace(table, frame=table.frame.assign(**{mean: values}))
        notes.append("ozone is each day's highest 8-hour mean.")
    if not table.named(("observationpercent",)):
        return table, None
    share, means = (
        pd.to_numeric(table.text(name).astype(str), errors="coerce")
        for name in ("Observation Percent", mean)
    )
    # A short day counts if it is over the limit even with zero for its missing hours.
    is_over = parameters.str.startswith("PM2.5") & (means * share / 100 >= 35.5)
    return table, parameters.str.startswith("PM") & (share < 75) & ~is_over


def _aqs_one_summary_a_day(table: Table) -> Table:
    """Keep one row a day for each monitor: that of the samples themselves, with all events."""
    durations = table.text("Sample Duration")
    rank = durations.str.contains("AVG").astype(int)
    for events in table.named(("eventtype",)):
        rank += 2 * table.text(events).str.contains("Excluded")
    days = pd.concat(map(table.text, (*AQS_SITE, "POC", "Parameter Name", "Date Local")), axis=1)
    is_first = ~days.loc[rank.sort_values(kind="stable").index].duplicated().sort_index()
    # Running means belong to the day they end in, so they also give days with no samples.
    is_running = durations.str.contains("RUN AVG")
    parameters = table.text("Parameter Name")
    return table.rows(is_first & (~is_running | is_running.groupby(parameters).transform("all")))


def find_epa_daily(raw: RawTable) -> int | None:
    return find_header(raw, "Date", "Site ID", "POC", "Units", "Daily Obs Count")


def read_epa_daily(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the US EPA's "Download Daily Data", in its older and its newer spelling."""
    table = table_at(raw, header)
    # AirNow's readings are not yet validated; those from AQS are.
    sources = [table.text(name) == "AirNow" for name in table.named(("source",))]
    column = Column(table.text("Units"), provisional=next(iter(sources), None))
    yield describe_export(
        table,
        "US EPA daily download",
        time=[table.column("Date")],
        station=table.text("Site ID").str.zfill(9),
        position=position_in(table, "sitelatitude", "sitelongitude"),
        readings={name: column for name in table.frame.columns if name.endswith("Concentration")},
        date_order="month-first",
        stamps="start",
        instruments=True,
    )
