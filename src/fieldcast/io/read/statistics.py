"""Read the table that `summarize` writes as a record, with a variable for each statistic."""

from dataclasses import replace

from fieldcast.io.read.table import Table

KEYS = ("time", "station", "variable", "value")
KEPT = (*KEYS, "unit", "lat", "lon")


def by_statistic(table: Table) -> Table:
    """Return a summary with variables like `pm10` for the mean, and `pm10 days_above`.

    Any other table is returned as it is.
    """
    if not {*KEYS, "statistic", "observed_only"} <= {*table.frame.columns}:
        return table
    names, statistics = (table.text(each).astype(str) for each in ("variable", "statistic"))
    frame = table.frame[[name for name in KEPT if name in table.frame]]
    frame = frame.assign(variable=names.where(statistics == "mean", names + " " + statistics))
    return replace(table, frame=frame)
