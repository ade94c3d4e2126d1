"""Reject failed readings before they are gathered into longer steps, whose means hide them."""

from dataclasses import replace

import numpy as np

from fieldcast.data.variables import Variable
from fieldcast.data.wording import counted
from fieldcast.io.read.entries import Sheet
from fieldcast.io.read.numbers import missing_codes
from fieldcast.screening.rows import flag_rows


def without_failures(sheet: Sheet) -> Sheet:
    """Return the sheet with gaps for its codes, impossible values and frozen stretches."""
    entries, notes = [], list(sheet.notes)
    for each in sheet.entries:
        values = np.where(missing_codes([each.values], each.variable)[0], np.nan, each.values)
        order = np.argsort(sheet.times[each.rows], kind="stable")
        stations = np.broadcast_to(each.stations, values.shape)[order]
        variable, failed = Variable(each.variable, each.unit), np.zeros(len(values), bool)
        failed[order] = flag_rows(stations, values[order], variable, may_be_stuck=False) > 0
        entries.append(replace(each, values=np.where(failed, np.nan, each.values)))
        if failed.any():
            notes.append(
                f"{each.variable}: {counted(int(failed.sum()), 'reading')} rejected before "
                "gathering, as codes, impossible or frozen. A check without `step` lists them."
            )
    return replace(sheet, entries=entries, notes=notes)
