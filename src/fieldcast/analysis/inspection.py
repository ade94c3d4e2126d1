"""Describe what was read."""

from typing import Any

import numpy as np

from fieldcast.data.gaps import runs
from fieldcast.data.readings import Readings
from fieldcast.data.sphere import known_positions
from fieldcast.screening.rules import find_spikes, unusable_stations


def describe(readings: Readings) -> dict[str, Any]:
    """Stations, step, span, gaps and oddities, in plain types."""
    return {
        "files": [
            dict(zip(("source", "format", "rows"), each, strict=True)) for each in readings.files
        ],
        "stamps": readings.conventions.stamps,
        "positions": known_positions(readings.stations, readings.positions),
        "stations": list(readings.stations),
        "stations_with_position": int(np.isfinite(readings.positions[:, 0]).sum()),
        "step": str(readings.step),
        "regular": readings.is_regular,
        "steps": len(readings.times),
        "first_time": str(readings.times[0]),
        "last_time": str(readings.times[-1]),
        "variables": {name: _describe_variable(readings, name) for name in readings.values},
        "notes": list(readings.notes),
    }


def _describe_variable(readings: Readings, name: str) -> dict[str, Any]:
    values = readings.values[name]
    missing = np.isnan(values)
    known = values[~missing]
    lengths = runs(missing[~missing.all(axis=1)])[2]
    return {
        "unit": readings.conventions.units.get(name, ""),
        "readings": known.size,
        "provisional": int(np.sum(readings.provisional.get(name, 0))),
        "missing": int(missing.sum()),
        "lowest": float(str(known.min())) if known.size else None,
        "highest": float(str(known.max())) if known.size else None,
        "gaps": len(lengths),
        "longest_gap_steps": int(lengths.max(initial=0)),
        "outage_steps": int(missing.all(axis=0).sum()),
        "unusable": {readings.stations[row]: why for row, why in unusable_stations(values).items()},
        "spikes": [
            {"station": readings.stations[row], "time": str(readings.times[step])}
            for row, step in np.argwhere(find_spikes(values))
        ],
    }
