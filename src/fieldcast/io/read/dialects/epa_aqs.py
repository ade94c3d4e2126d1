"""The US EPA's pre-generated AQS files, daily and hourly."""

from collections.abc import Iterator

import pandas as pd

from fieldcast.data.wording import counted
from fieldcast.io.read.dialects.export import export, position_in
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table

SITE = {"State Code": 2, "County Code": 3, "Site Num": 4}


def find(page: Page) -> int | None:
    shared = (*SITE, "POC", "Parameter Name", "Units of Measure")
    daily = find_header(page, *shared, "Date Local", "Arithmetic Mean", "Sample Duration")
    hourly = find_header(page, *shared, "Date GMT", "Time GMT", "Sample Measurement")
    return hourly if daily is None else daily


def read(page: Page, header: int) -> Iterator[Table]:
    table, notes = table_at(page, header), []
    if is_daily := bool(table.named(("arithmeticmean",))):
        rows, table = len(table.frame), _one_summary_a_day(table)
        if others := rows - len(table.frame):
            notes.append(
                f"{counted(others, 'row')} left out that sum up the same day another way: by "
                "running means, for another standard, or without exceptional events."
            )
    # A spreadsheet strips the codes' leading zeros.
    state, county, site = (table.text(name).str.zfill(width) for name, width in SITE.items())
    value = table.column("Arithmetic Mean" if is_daily else "Sample Measurement")
    yield export(
        table,
        "US EPA AQS",
        time=list(map(table.column, ["Date Local"] if is_daily else ["Date GMT", "Time GMT"])),
        station=state + "-" + county + "-" + site,
        variable=table.text("Parameter Name"),
        position=position_in(table, "latitude", "longitude"),
        readings={value: Column(table.text("Units of Measure"))},
        zone=None if is_daily else "UTC",
        date_order="month-first",
        stamps="start",
        instruments=True,
        notes=tuple(notes),
    )


def _one_summary_a_day(table: Table) -> Table:
    """For each monitor: of the samples themselves, with all events included."""
    durations = table.text("Sample Duration")
    rank = durations.str.contains("AVG").astype(int)
    for events in table.named(("eventtype",)):
        rank += 2 * table.text(events).str.contains("Excluded")
    days = pd.concat(map(table.text, (*SITE, "POC", "Parameter Name", "Date Local")), axis=1)
    is_first = ~days.loc[rank.sort_values(kind="stable").index].duplicated().sort_index()
    # Running means belong to the day they end in, so they also give days with no samples.
    is_running, parameters = durations.str.contains("RUN AVG"), table.text("Parameter Name")
    return table.rows(is_first & (~is_running | is_running.groupby(parameters).transform("all")))
