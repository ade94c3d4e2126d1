"""Keep fills within what always holds in the readings, and above a ceiling that hid them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import runs
from fieldcast.data.regularities import quiet_ceiling
from fieldcast.data.variables import never_falls
from fieldcast.models.fill.features import Cells
from fieldcast.models.fill.gap_model import Fills, GapModel
from fieldcast.screening.screen import ScreenedRecord

NEAR_CEILING, FAIRLY_NEAR = 0.75, 0.45
"""Heights on the way from the median reading to the highest."""
MAXWELL_MEDIAN, MAXWELL_WIDTH = 1.538, 2.202
"""The median of Maxwell's distribution, and the width of its central 90%."""
CENSORED_COMMON = 0.9
"""No reading shows how far above a ceiling the values go, so that error never averages out."""
CENSORED_WIDENING = 1.5
"""Real episodes vary more than a random walk does."""
FEWEST_CENSORED_GAPS = 8
LEAST_CENSORING_RATIO = 8
"""Gaps must follow readings near the ceiling this many times as often as they follow others."""


def within_limits(
    record: ScreenedRecord,
    name: str,
    ordered: Sequence[tuple[str, str]],
    model: GapModel,
    fills: Fills,
) -> Fills:
    """Give each fill its floor and its ceiling. `ordered` pairs have the lower variable first."""
    if not len(fills) or model.link.is_direction:
        return fills
    values = record.trusted(name)
    cells = record.grid.rows_of(model.stations)[fills.rows], fills.columns
    floor, ceiling = fills.floor, fills.ceiling
    if record.is_regular and (quiet := quiet_ceiling(values, record.step)) is not None:
        ceiling = np.fmin(ceiling, quiet[cells])
    for under, over in ordered:
        if name == under:
            ceiling = np.fmin(ceiling, record.trusted(over)[cells])
        if name == over:
            floor = np.fmax(floor, record.trusted(under)[cells])
    if never_falls(values):
        floor = np.fmax(floor, np.fmax.accumulate(values, axis=1)[cells])
        ceiling = np.fmin(ceiling, np.fmin.accumulate(values[:, ::-1], axis=1)[:, ::-1][cells])
        return replace(fills, floor=floor, ceiling=ceiling)
    fills = replace(fills, floor=floor, ceiling=ceiling)
    return _above_ceiling(values, cells, model, fills) if record.is_regular else fills


def common_shares(record: ScreenedRecord, name: str, model: GapModel, fills: Fills) -> Array:
    """Return the share of each fill's variance that moves with all the others' in a draw."""
    is_floored = record.is_regular and np.isfinite(fills.floor).any()
    if not is_floored or (censored := censored_cells(record.trusted(name))) is None:
        return np.zeros(len(fills))
    return (
        CENSORED_COMMON * censored[record.grid.rows_of(model.stations)[fills.rows], fills.columns]
    )


def censored_cells(values: Array) -> Mask | None:
    """Mark the gaps that start and end near the highest reading, if that is where gaps gather.

    A sensor that writes nothing above its range leaves such gaps. One that fails in bad weather
    does not, as its readings thin out towards the highest, and do not stop short at it.
    """
    median, highest = np.nanmedian(values), np.nanmax(values)
    heights = (values - median) / (highest - median + 1e-300)
    is_near, precedes_gap = heights[:, :-1] > NEAR_CEILING, np.isnan(values[:, 1:])
    near, others = precedes_gap[is_near], precedes_gap[heights[:, :-1] < FAIRLY_NEAR]
    stops_short = np.sum(heights > 0.95) >= 0.08 * near.size
    if near.sum() < FEWEST_CENSORED_GAPS or not stops_short:
        return None
    if near.mean() < LEAST_CENSORING_RATIO * others.mean():
        return None
    rows, starts, lengths = runs(np.isnan(values))
    padded = np.pad(heights, ((0, 0), (1, 1)), constant_values=np.nan)
    ends = np.array([padded[rows, starts], padded[rows, starts + lengths + 1]])
    # An episode may end within one step, when the wind turns, so one end may lie far below.
    is_censored = (np.fmax(*ends) > NEAR_CEILING) | (ends.min(axis=0) > FAIRLY_NEAR)
    censored = np.isnan(values)
    censored[censored] = np.repeat(is_censored, lengths)
    return censored


def _above_ceiling(
    values: Array, cells: tuple[Indices, Indices], model: GapModel, fills: Fills
) -> Fills:
    """Fill each censored gap as a random walk that leaves the ceiling and only then comes back.

    Its height follows Maxwell's distribution, on a scale that is widest in the gap's middle.
    """
    if (censored := censored_cells(values)) is None or not (own := censored[cells]).any():
        return fills
    highest, transform = np.nanmax(values), model.link.transform
    latent = transform.forward(values)
    is_high = values[:, :-1] > (highest + np.nanmedian(values)) / 2
    usual_change = np.sqrt(np.pi / 2) * np.nanmean(np.abs(np.diff(latent))[is_high])
    since, until = Cells(np.isfinite(values), cells[0][own], cells[1][own]).distances
    # Weather comes back to its mean, so the walk grows no wider than the readings.
    variance = 1 / ((1 / since + 1 / until) / usual_change**2 + 1 / np.nanvar(latent))
    shape = model.calibration.shapes[0]
    width = CENSORED_WIDENING * MAXWELL_WIDTH / np.ptp(shape.quantile(np.array([0.05, 0.95])))
    changed = {name: getattr(fills, name).copy() for name in ("centre", "scale", "floor", "group")}
    changed["centre"][own] = transform.forward(highest) + MAXWELL_MEDIAN * np.sqrt(variance)
    changed["scale"][own] = width * np.sqrt(variance)
    changed["floor"][own], changed["group"][own] = highest, 0
    return replace(fills, **changed)
