"""An explanation as a JSON document, and its components as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.explain.fit import Explained
from fieldcast.data.arrays import Array
from fieldcast.data.estimates import significant_decimals
from fieldcast.data.record import Record

LISTED_CROSS_TERMS = 10


def details(result: Explained, hours: float) -> dict[str, Any]:
    """Return what the summary leaves out. Large entries are arrays."""
    (kernel,), anatomy = result.process.kernel.parts, result.anatomy
    parts = kernel.components
    groups = {int(number): name for name, members in anatomy.groups.items() for number in members}
    components = [
        {
            "label": label,
            "group": groups[number],
            "strength": _short(anatomy.strengths[number, number]),
            "weight": _short(parts.weights[number]),
            "frequency": _short(parts.means[number, :, 0]),
            "width": _short(np.sqrt(parts.variances[number, :, 0])),
            "delay": _short(parts.delays[number, :, 0]),
            "phase": _short(parts.phases[number]),
            "coupling": _complex(kernel.coupling(number, number)),
        }
        for number, label in enumerate(anatomy.labels)
    ]
    cross_terms = [
        {
            "components": list(pair),
            "strength": _short(anatomy.strengths[pair]),
            "coupling": _complex(kernel.coupling(*pair)),
        }
        for pair in anatomy.strongest_pairs(LISTED_CROSS_TERMS)
    ]
    return {
        "components": components,
        "cross_terms": cross_terms,
        "noise": _short(result.process.noise),
        "shifts": _short(result.process.shifts[:, 0]),
        "spectrum": {
            "frequency": _short(result.frequencies),
            "period_hours": _short(hours / result.frequencies),
            **_complex(result.spectrum),
        },
        "series": _rounded_series(result),
    }


def components_table(record: Record, results: Mapping[str, Explained]) -> pd.DataFrame:
    """Return rows by variable, component, time and station."""
    tables = []
    for variable, result in results.items():
        keys = [record.times, result.summary["stations"]]
        cells = pd.MultiIndex.from_product(keys, names=["time", "station"]).to_frame(index=False)
        tables += [
            cells.assign(variable=variable, component=name, value=series.T.ravel())
            for name, series in _rounded_series(result).items()
        ]
    return pd.concat(tables, ignore_index=True)


def _rounded_series(result: Explained) -> dict[str, Array]:
    decimals = significant_decimals(result.values)
    return {name: series.round(decimals) for name, series in result.series.items()}


def _complex(values: Array) -> dict[str, Array]:
    return {"real": _short(values.real), "imaginary": _short(values.imag)}


def _short(values: Array) -> Array:
    """Round to six digits, as a spectrum spans too many decades for a fixed number of decimals."""
    return np.char.mod("%.6g", values).astype(float)
