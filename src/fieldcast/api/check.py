"""`fieldcast.check`: the spells in which a sensor looks faulty."""

from pathlib import Path

import pandas as pd

from fieldcast.analysis.inspection import describe_check
from fieldcast.api.verb import Result, check_layout, container_of, deliver_table, verb
from fieldcast.data.timegrid import DAY
from fieldcast.io.read.record import Data, read
from fieldcast.io.write.files import TABLE_SUFFIXES
from fieldcast.options.check import CheckOptions
from fieldcast.screening.screen import screen
from fieldcast.screening.spells import Spell, find_spells

TEXT_SUFFIXES = (".csv", ".tsv", ".xlsx")


@verb(CheckOptions)
def check(data: Data, options: CheckOptions) -> Result:
    """Find codes, impossible values, spikes, frozen stretches, offsets, gains, drifts and clocks.

    Every other verb makes these same tests before its work.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    table, in the container that the data came in
        A row for each spell: `station`, `variable`, `start` and `end` (its first and last steps),
        `kind`, `verdict` (fail or suspect), `size` and `evidence`. It can be edited, and given to
        any verb as `exclude`. `attrs["summary"]` counts the flagged readings, and says what could
        not be tested. With `output`, only that summary is returned.

    Examples
    --------
    >>> import fieldcast
    >>> readings = fieldcast.example_network()
    >>> readings.loc[(readings["station"] == "sim2") & (readings.index < 120), "pm25"] = 17.3
    >>> fieldcast.check(readings)[["station", "kind", "verdict", "size"]].values.tolist()
    [['sim2', 'frozen', 'fail', 17.3]]
    """
    check_layout(data, options.output, False, TABLE_SUFFIXES)
    record = screen(read(data, options))
    spells = [spell for name in record.variables for spell in find_spells(record, name)]
    types = dict.fromkeys(("start", "end"), record.times.dtype) | {"size": float}
    table = pd.DataFrame(spells, columns=Spell._fields)
    table = table.astype(dict.fromkeys(Spell._fields, "str") | types)
    is_text = options.output and Path(options.output).suffix.lower() in TEXT_SUFFIXES
    if is_text and (record.step.duration < DAY or not record.is_regular):
        # Midnight must keep its time, as `exclude` takes a bare date for the whole day.
        table = table.assign(start=table["start"].map(str), end=table["end"].map(str))
    summary = describe_check(record, spells)
    return deliver_table(table, [], summary, container_of(data), options.output)
