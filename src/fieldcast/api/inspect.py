"""`fieldcast.inspect`: say what was read."""

from typing import Any

from fieldcast.analysis.inspection import describe_record
from fieldcast.api.reporting import Call
from fieldcast.api.verb import verb
from fieldcast.data.estimates import Request
from fieldcast.io.read.record import Data, read
from fieldcast.options.verbs import BacktestOptions, InspectOptions
from fieldcast.screening.screen import screen


@verb(InspectOptions)
def inspect(data: Data, options: InspectOptions) -> dict[str, Any]:
    """Describe what was read: stations, variables, step, span, gaps and oddities.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    dict
        The description in plain types, with an entry under `variables` for each variable.

    Examples
    --------
    >>> import fieldcast
    >>> description = fieldcast.inspect(fieldcast.example_network())
    >>> description["step"], description["stations"]
    ('1 hour', ['sim1', 'sim2', 'sim3', 'sim4'])
    """
    record = screen(read(data, options))
    if options.report:
        reason = "The inspect command fits no model; explain does."
        skipped = dict.fromkeys(("fill", "map", "timing", "backtest"), reason)
        call = Call.of("inspect", data, options)
        call.write(options.report, record, Request(), BacktestOptions(), skipped=skipped)
    return describe_record(record)
