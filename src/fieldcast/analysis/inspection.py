"""Summaries in plain types: of what was read, of a check, of a fill, and of a forecast or a map."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from fieldcast.data.arrays import Mask
from fieldcast.data.gaps import runs, within_span
from fieldcast.data.places import known_positions
from fieldcast.data.rejection import flagged_as
from fieldcast.models.fill.gap_model import Fills, GapModel
from fieldcast.models.fill.model import FillModel
from fieldcast.models.fill.target import Gaps
from fieldcast.screening.screen import ScreenedRecord
from fieldcast.screening.spells import Spell, count_flags, untested

ENOUGH_FILLS = 20_000


def describe_record(record: ScreenedRecord) -> dict[str, Any]:
    """Return the stations, the step, the span, the gaps and the oddities."""
    return {
        "files": [
            dict(zip(("source", "format", "rows"), each, strict=True)) for each in record.files
        ],
        "stamps": record.stamps,
        "positions": known_positions(record.stations, record.positions),
        "stations": list(record.stations),
        "stations_with_position": int(np.isfinite(record.positions[:, 0]).sum()),
        "step": str(record.step),
        "regular": record.is_regular,
        "steps": len(record.times),
        "first_time": str(record.times[0]),
        "last_time": str(record.times[-1]),
        "variables": {name: _describe_variable(record, name) for name in record.values},
        "notes": list(record.notes),
    }


def _describe_variable(record: ScreenedRecord, name: str) -> dict[str, Any]:
    values = record.values[name]
    missing = np.isnan(values)
    known = values[~missing]
    lengths = runs(missing[~missing.all(axis=1)])[2]
    return {
        "unit": record.variables[name].unit,
        "readings": known.size,
        "provisional": int(np.sum(record.provisional.get(name, 0))),
        "missing": int(missing.sum()),
        "lowest": float(str(known.min())) if known.size else None,
        "highest": float(str(known.max())) if known.size else None,
        "gaps": len(lengths),
        "longest_gap_steps": int(lengths.max(initial=0)),
        "outage_steps": int(missing.all(axis=0).sum()),
        "unusable": dict(record.unusable[name]),
        "spikes": [
            {"station": record.stations[row], "time": str(record.times[step])}
            for row, step in np.argwhere(flagged_as(record.flags[name], "spike"))
        ],
        "flagged": count_flags(record, name),
    }


def describe_check(record: ScreenedRecord, spells: Sequence[Spell]) -> dict[str, Any]:
    """Return how many spells and readings were flagged, and which tests could not be made."""
    counts = Counter(spell.variable for spell in spells)
    variables = {
        name: {
            "readings": int(np.isfinite(values).sum()),
            "spells": counts[name],
            "flagged": count_flags(record, name),
            "not_tested": untested(record, name),
        }
        for name, values in record.as_read.values.items()
    }
    return {"step": str(record.step), "variables": variables, "notes": list(record.notes)}


def describe_fills(model: FillModel, gaps: Gaps, name: str) -> dict[str, Any]:
    """Return how many of a variable's cells a model filled, and how. It has seen the record."""
    record, whole = gaps.record, model.screened
    observed, rows = np.isfinite(record.values[name]), model.grid.rows_of(record.stations)
    usable, in_span = (
        whole.usable(name)[rows, None],
        record.cells_of(record.steps_with(within_span(observed))),
    )
    served, filled = [], np.zeros(observed.shape, bool)
    for gap_model, fills, cells in model.wanted_fills(gaps, name):
        served.append((gap_model, fills))
        filled[cells] = True
    is_whole = np.isfinite(record.whole_steps.values[name])

    def count(cells: Mask) -> int:
        return int(np.sum(record.steps_with(cells) & ~is_whole))

    summary: dict[str, Any] = {
        "unit": record.variables[name].unit,
        "observed": int(is_whole.sum()),
        "filled": count(filled),
        "kept_from_earlier": sum(int(fills.are_kept.sum()) for _, fills in served),
        "filled_outside_span": count(filled & ~in_span),
        "outside_span": count(usable & ~in_span),
        "left_empty_in_long_gaps": count(usable & gaps.listed(name) & ~observed & ~filled),
        "not_filled": {
            station: why
            for station, why in whole.unusable[name].items()
            if station in record.stations
        },
        "flagged": count_flags(record, name),
        "model": None,
        "validation": None,
    }
    if served:
        main_model, _ = max(served, key=lambda each: len(each[1]))
        summary |= deepcopy(main_model.summary)
        if validation := summary["validation"]:
            validation["expected_mae"] = _expected_error(served)
        spikes = flagged_as(record.flags[name], "spike") & np.isfinite(record.values[name])
        summary["model"]["spikes_ignored"] = int(spikes.sum())
    return summary


def _expected_error(served: list[tuple[GapModel, Fills]]) -> float:
    """Return the mean absolute error that the calibration expects of the real gaps."""
    stride = sum(len(fills) for _, fills in served) // ENOUGH_FILLS + 1
    errors = [model.distribution(fills[::stride]).expected_errors() for model, fills in served]
    return float(np.concatenate(errors).mean())


def describe_run(record: ScreenedRecord, model: str, level: float) -> dict[str, Any]:
    """Return what the summaries of a forecast and of a map have in common."""
    rows = record.rows
    variables = {
        name: {
            "readings": int(np.isfinite(column).sum()),
            "unusable": dict(record.unusable[name]),
            "flagged": count_flags(record, name),
        }
        for name, column in rows.values.items()
    }
    return {
        "model": model,
        "level": level,
        "step": str(record.step),
        "origin": str(record.clock.times(rows.steps[-1:])[0]),
        "variables": variables,
        "notes": list(record.notes),
    }
