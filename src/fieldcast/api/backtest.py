"""`fieldcast.backtest`: errors on a record's own readings, beside trivial baselines."""

from functools import partial

from fieldcast.analysis.backtest.run import backtest_record
from fieldcast.api.cluster import run_jobs
from fieldcast.api.reporting import Call
from fieldcast.api.verb import Result, as_bounds, check_layout, container_of, deliver_table, verb
from fieldcast.data.estimates import Request
from fieldcast.io.read.record import Data, read
from fieldcast.io.write.files import TABLE_SUFFIXES
from fieldcast.options.verbs import BacktestOptions
from fieldcast.screening.screen import screen


@verb(BacktestOptions)
def backtest(data: Data, options: BacktestOptions) -> Result:
    """Score the default model, any other `model` and trivial baselines on hidden readings.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    table, in the container that the data came in
        A row for each `variable`, grouping (`by`), `group` and `method`, with `cases`, `mae`,
        `rmse`, `bias`, `crps` and `coverage`. Each score also has its `_difference` from the
        default's, with a `_difference_lower` and a `_difference_upper`. With `output`, only the
        summary is returned.

    Examples
    --------
    >>> import fieldcast
    >>> scores = fieldcast.backtest(fieldcast.example_network(), folds=1)
    >>> list(scores["method"].unique())[:3]
    ['fieldcast', 'linear interpolation', 'inverse distance']
    """
    check_layout(data, options.output, False, TABLE_SUFFIXES)
    record = screen(read(data, options).with_bounds(as_bounds(options.bounds)))
    spread = partial(run_jobs, options) if options.uses_dask else None
    done = backtest_record(record, options, spread)
    result = deliver_table(done.table, [], done.summary, container_of(data), options.output)
    if options.report:
        found = {"backtest": done, "notes": done.summary["notes"]}
        call = Call.of("backtest", data, options)
        call.write(options.report, record, Request(options.level), options, **found)
    return result
