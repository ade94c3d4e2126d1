"""`fieldcast.summarize`: means and days above a limit, with the uncertainty of the gaps."""

import numpy as np

from fieldcast.analysis.summarize import summarize_record
from fieldcast.api.reporting import Call, own_backtest
from fieldcast.api.verb import Result, as_bounds, check_layout, container_of, deliver_table, verb
from fieldcast.data.estimates import Request
from fieldcast.io.read.record import Data, read
from fieldcast.io.write.files import TABLE_SUFFIXES
from fieldcast.options.verbs import SummarizeOptions
from fieldcast.screening.screen import screen


@verb(SummarizeOptions)
def summarize(data: Data, options: SummarizeOptions) -> Result:
    """Give each station's mean in each `period`, its days `above` a limit, and more.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    table, in the container that the data came in
        `time`, `station`, `variable` and `statistic`; `value`, `lower`, `upper` and `mean` over
        joint draws of the gaps; and `observed_only`, `capture` and `in_record`. With `output`,
        only the summary is returned.

    Examples
    --------
    >>> import fieldcast
    >>> table = fieldcast.summarize(fieldcast.example_network(), period="month", above=25)
    >>> list(table["statistic"].unique())
    ['mean', 'days_above']
    """
    check_layout(data, options.output, False, TABLE_SUFFIXES)
    record = screen(read(data, options, part="choose").with_bounds(as_bounds(options.bounds)))
    done = summarize_record(record, options)
    table = done.table
    if np.isfinite(record.positions).any():  # so that the table can be mapped as it is
        lat, lon = record.positions[record.grid.rows_of(list(table["station"]))].T
        table = table.assign(lat=lat, lon=lon)
    keys = ["variable", "statistic", "station", "time"]
    result = deliver_table(table, keys, done.summary, container_of(data), options.output)
    if options.report:
        test, request = own_backtest("fill", options, options.model), Request(options.level)
        found = {"fills": done.fills, "statistics": done.table, "notes": done.summary["notes"]}
        found["described"] = done.summary["variables"]
        Call.of("summarize", data, options).write(options.report, record, request, test, **found)
    return result
