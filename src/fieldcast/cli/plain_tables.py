"""Results that are not tables of cells, and may be printed in place of a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fieldcast.cli.messages import print_summary

if TYPE_CHECKING:
    import pandas as pd

TableOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file.")
]


def check_table_output(output: Path | None, data: list[Path], stations: Path | None) -> None:
    from fieldcast.io.write.files import check_output

    if output:
        check_output(output, filter(None, [*data, stations]))


def write_rows(table: "pd.DataFrame", output: Path | None) -> dict[str, Any]:
    """Returns the summary."""
    from fieldcast.io.write.files import write_table

    summary = table.attrs.pop("summary")
    if output:
        write_table(table, output)
    return dict(summary)


def print_table_summary(
    table: "pd.DataFrame",
    summary: dict[str, Any],
    as_json: bool,
    output: Path | None,
    lines: list[str],
) -> None:
    """With no file to hold them, the JSON has the table's rows too."""
    if as_json and not output:
        plain = table.astype({"time": str} if "time" in table else {}).astype(object)
        summary["rows"] = plain.where(table.notna(), None).to_dict("records")
    print_summary(summary if as_json else None, lines)
