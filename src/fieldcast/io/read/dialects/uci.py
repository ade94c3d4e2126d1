"""The UCI repository's Air Quality data, from one multisensor device."""

from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, table_at
from fieldcast.io.read.table import Table

UNITS = {"CO(GT)": "mg/m3", "NMHC(GT)": "ug/m3", "C6H6(GT)": "ug/m3", "NOx(GT)": "ppb"}
UNITS |= {"NO2(GT)": "ug/m3", "T": "degC", "RH": "%"}


def find(page: Page) -> int | None:
    return (
        0 if page.head and page.head[0][:4] == ["Date", "Time", "CO(GT)", "PT08.S1(CO)"] else None
    )


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    names = table.frame.columns[2:]
    yield export(
        table,
        "UCI Air Quality",
        time=["Date", "Time"],
        station="station",
        readings={name: Column(UNITS.get(name, ""), missing=("-200",)) for name in names},
        date_order="day-first",
    )
