"""Score a fill against known values, beside the trivial baselines."""

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.places import distances_km
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.transforms import wrap_degrees
from fieldcast.tasks.baselines import inverse_distance, linear_in_time
from fieldcast.tasks.tables import column_as_grid


def score_fill(
    table: pd.DataFrame, readings: Readings, variable: str, truth: Array
) -> dict[str, float]:
    """Scores on the cells that `truth` has and `readings` lacks.

    Cells of stations that were not filled are counted apart, and left out for every method.
    """
    seen = readings.values[variable].astype(float)
    rows = table[table["variable"] == variable]
    value, lower, upper = (column_as_grid(rows, name) for name in ("value", "lower", "upper"))
    hidden = np.isnan(seen) & np.isfinite(truth)
    cells = hidden & np.isfinite(value)
    is_direction = judge_quantity(variable, seen).is_direction
    distances = distances_km(readings.positions)
    if is_direction:
        truth = value + wrap_degrees(truth - value)
        north, east = (
            inverse_distance(part(np.radians(seen)), distances) for part in (np.cos, np.sin)
        )
        weighted = np.degrees(np.arctan2(east, north))
    else:
        weighted = inverse_distance(seen, distances)

    def mae(estimate: Array) -> float:
        errors = (estimate - truth)[cells]
        return float(np.abs(wrap_degrees(errors) if is_direction else errors).mean())

    return {
        "cells": int(cells.sum()),
        "not_filled": int((hidden & ~cells).sum()),
        "mae": mae(value),
        "linear_mae": mae(linear_in_time(seen, is_direction)),
        "inverse_distance_mae": mae(weighted),
        "coverage": float(((lower <= truth) & (truth <= upper))[cells].mean()),
    }
