"""The European Environment Agency's e-Reporting time series."""

from collections.abc import Iterator

from fieldcast.data.wording import counted
from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table

NEEDED = ("AirQualityStationEoICode", "AirPollutant", "Concentration", "DatetimeBegin", "Validity")


def find(page: Page) -> int | None:
    return find_header(page, *NEEDED, "UnitOfMeasurement", "Verification", "AveragingTime")


def read(page: Page, header: int) -> Iterator[Table]:
    table, notes = table_at(page, header), []
    periods = table.text("AveragingTime")
    usual = (
        periods.astype(str).groupby(table.text("AirPollutant")).transform(lambda own: own.mode()[0])
    )
    if others := int((periods != usual).sum()):
        notes.append(f"{counted(others, 'row')} of another averaging time left out.")
        table = table.rows(periods == usual)
    # Validity 1 to 4 is valid. Verification 1 is verified, 2 preliminary and 3 not verified.
    concentration = Column(
        table.text("UnitOfMeasurement"),
        invalid=table.text("Validity").str.startswith("-"),
        provisional=table.text("Verification") != "1",
    )
    yield export(
        table,
        "EEA e-Reporting",
        time=[table.column("DatetimeBegin")],
        station=table.text("AirQualityStationEoICode"),
        variable=table.text("AirPollutant"),
        readings={table.column("Concentration"): concentration},
        stamps="start",
        instruments=True,
        notes=tuple(notes),
    )
