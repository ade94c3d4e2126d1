"""What an online model needs of a record and a horizon, and how much of a record it needs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.record import MOST_STATIONS, Record, Rows
from fieldcast.data.variables import is_wanted
from fieldcast.data.wording import listed
from fieldcast.models.registry import PAPER_MODELS
from fieldcast.screening.screen import ScreenedRecord

LONGEST_HORIZON = 100_000
LOOK_BACK_STEPS = 10_000
LOOK_BACK_HORIZONS = 50
MOST_NAMES = 4 * MOST_STATIONS


def horizon_steps(clock: Clock, horizon: int | str) -> int:
    """Return a horizon, given in steps or as a duration, as a number of steps."""
    steps = clock.step.steps_in(horizon)
    if not 1 <= steps <= LONGEST_HORIZON:
        raise InputError(
            f"The horizon must be 1 to {LONGEST_HORIZON:,} steps of {clock.step}, not '{horizon}'."
        )
    if steps * clock.step.duration.days > 1000 * 365:
        raise InputError("The horizon must be under 1,000 years.")
    return steps


def check_learnable(record: ScreenedRecord, model: str) -> None:
    """Refuse a record that this online model could learn nothing from, or that is too wide."""
    record = record.forecastable
    if not len(record.rows):
        reasons = {why for each in record.unusable.values() for why in each.values()}
        cause = f" ({listed(sorted(reasons))})" if reasons else ""
        raise InputError(" ".join([f"There is nothing to learn from{cause}.", *record.notes]))
    if len(pd.unique(record.rows.stations)) > MOST_NAMES:
        raise InputError(
            f"There are over {MOST_NAMES:,} stations. Split the network, or drop the station "
            "column and give each row a position."
        )
    if model in PAPER_MODELS:
        require_positions(record, f"`model='{model}'`")


def without_drivers(record: ScreenedRecord) -> ScreenedRecord:
    """Return the record less the variables that `driver` names, which are not forecast."""
    if not (named := record.named_drivers):
        return record
    kept = {name: each for name, each in record.variables.items() if not is_wanted(name, named)}
    if not kept:
        raise InputError("Every variable is a `driver`, so there is nothing left to forecast.")
    source = replace(record.source, values={name: record.source.values[name] for name in kept})
    return replace(record, source=source, variables=kept)


def require_positions(record: Record, who: str) -> None:
    if np.isnan(record.rows.positions).all():
        raise InputError(
            f"{who} needs the stations' coordinates. Give them with `stations`, or as 'lat' and "
            "'lon' columns; for columns 'x' and 'y', name their system with `crs`."
        )


def first_needed_step(rows: Rows, step: int, horizon: int) -> int:
    """Return the step before which a model at `step` would have all but forgotten everything."""
    # It is counted from each variable's last reading, so that none is lost for stopping early.
    earlier = rows.steps <= step
    ends = [
        rows.steps[earlier & np.isfinite(each)].max(initial=-1) for each in rows.values.values()
    ]
    earliest_end = int(min([end for end in ends if end >= 0], default=0))
    return max(earliest_end + 1 - max(LOOK_BACK_STEPS, LOOK_BACK_HORIZONS * horizon), 0)
