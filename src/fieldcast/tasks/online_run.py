"""What forecast, map and stream share: check a request, and run a record through a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations
from fieldcast.data.progress import Progress
from fieldcast.data.question import COLUMNS
from fieldcast.data.readings import MOST_STATIONS
from fieldcast.data.wording import listed
from fieldcast.models.forecast.model import Network
from fieldcast.models.forecast.variable import Model, Settings
from fieldcast.tasks.requests import Bounds, bounded_quantities, check_bounds_names

Mapper = Literal["gp", "online"]

LONGEST_HORIZON = 100_000
LOOK_BACK_STEPS, LOOK_BACK_HORIZONS = 10_000, 50
MOST_ROWS = 20_000_000
MOST_NAMES = 4 * MOST_STATIONS


@dataclass(frozen=True)
class ModelOptions:
    model: Model = "auto"
    bounds: Bounds = field(default_factory=dict)
    seed: int = 0
    mapper: Mapper | None = None
    """Of a map's past steps; if None, validation decides."""

    @classmethod
    def for_map(cls, name: Any, bounds: Bounds, seed: int) -> Self:
        if name in get_args(Mapper):
            return cls("auto", bounds, seed, name)
        return cls(name, bounds, seed)

    @property
    def name(self) -> str:
        return self.mapper or self.model

    def __post_init__(self) -> None:
        if self.model not in get_args(Model):
            raise InputError(f"'{self.model}' is not a model. Use {listed(get_args(Model))}.")
        if self.seed < 0:
            raise InputError("The seed cannot be negative.")
        bounded_quantities(self.bounds)

    def start(self, clock: Clock, horizon: int, learns_maps: bool = True) -> Network:
        settings = Settings(self.model, horizon, clock.step.hours, self.seed, learns_maps)
        return Network(clock, settings, bounded_quantities(self.bounds))


def horizon_steps(clock: Clock, horizon: int | str) -> int:
    steps = clock.step.steps_in(horizon)
    if not 1 <= steps <= LONGEST_HORIZON:
        raise InputError(
            f"The horizon must be 1 to {LONGEST_HORIZON:,} steps of {clock.step}, not '{horizon}'."
        )
    if steps * clock.step.duration.days > 1000 * 365:
        raise InputError("The horizon must be under 1,000 years.")
    return steps


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"The result would have {rows:,} rows; the limit is {MOST_ROWS:,}. Ask for fewer "
            "times, places or variables."
        )


def check_record(observations: Observations, options: ModelOptions) -> None:
    rows = observations.rows
    if not any(np.isfinite(column).any() for column in rows.values.values()):
        reasons = {why for each in observations.unusable.values() for why in each.values()}
        cause = f" ({listed(sorted(reasons))})" if reasons else ""
        raise InputError(" ".join([f"There is nothing to learn from{cause}.", *observations.notes]))
    check_bounds_names(options.bounds, list(rows.values))
    if len(pd.unique(rows.stations)) > MOST_NAMES:
        raise InputError(
            f"There are over {MOST_NAMES:,} stations. Split the network, or drop the station "
            "column and give each row a position."
        )
    if options.model != "auto":
        require_positions(observations, f"--model {options.model}")


def require_positions(observations: Observations, user: str) -> None:
    if np.isnan(observations.rows.positions).all():
        raise InputError(
            f"{user} needs the stations' coordinates. Give them with --stations, or as 'lat' and "
            "'lon' columns."
        )


def recent(observations: Observations, step: int, horizon: int) -> Observations:
    """Without the steps so long before `step` that the model would have all but forgotten them."""
    length = max(LOOK_BACK_STEPS, LOOK_BACK_HORIZONS * horizon)
    # Counted from each variable's last reading, so that none is lost for having stopped early.
    earlier = observations.steps <= step
    ends = [
        observations.steps[earlier & np.isfinite(column)].max(initial=-1)
        for column in observations.rows.values.values()
    ]
    start = int(min([end for end in ends if end >= 0], default=0)) + 1 - length
    if start <= 0:
        return observations
    kept, first = observations.since(start), observations.clock.times(np.array([start]))[0]
    unusable = {}
    for name in observations.rows.values:
        ever, lately = (
            set(each.rows.stations[np.isfinite(each.rows.values[name])])
            for each in (observations, kept)
        )
        closed = dict.fromkeys(sorted(ever - lately - {""}), f"no readings since {first}")
        unusable[name] = closed | dict(observations.unusable.get(name, {}))
    note = f"The readings before {first} were not needed."
    return replace(kept, notes=(*kept.notes, note), unusable=unusable)


def feed(
    network: Network,
    observations: Observations,
    progress: Progress | None,
    stops: Sequence[int] = (),
) -> Iterator[int]:
    """Take the record's steps, stopping after each that has rows or is one of `stops`."""
    names = ", ".join(observations.rows.values)
    first = int(observations.steps[0])
    # The matrices are small, and threads would only get in each other's way.
    with threadpool_limits(1, "blas"):
        for step, rows in observations.by_step(stops):
            network.observe(step, rows)
            if progress:
                progress(names, max(step - first + 1, 0) / (observations.last_step - first + 1))
            yield step


def times_ahead(network: Network, leads: Indices) -> pd.DatetimeIndex:
    return network.clock.times((network.step or 0) + leads)


def rounded(estimates: Array) -> Array:
    """To five digits of the interval's width; more would be noise."""
    with np.errstate(divide="ignore", invalid="ignore"):
        digits = 4 - np.floor(np.log10(estimates[2] - estimates[1]))
    factor = 10.0 ** np.where(np.isfinite(digits), digits, 12).clip(0, 22)
    values, others = np.split(estimates, [len(COLUMNS)])
    return np.concatenate(
        [np.where(digits > 22, values, np.round(values * factor) / factor), others]
    )


def describe_run(network: Network, observations: Observations, level: float) -> dict[str, Any]:
    summary = describe_record(observations, network.settings.model, level)
    for name, variable in summary["variables"].items():
        scale = network.variables[name.casefold()].scale
        variable["transform"] = scale and scale.transform.name
    return summary


def describe_record(observations: Observations, model: str, level: float) -> dict[str, Any]:
    variables = {
        name: {
            "readings": int(np.isfinite(column).sum()),
            "transform": None,
            "unusable": dict(observations.unusable.get(name, {})),
        }
        for name, column in observations.rows.values.items()
    }
    return {
        "model": model,
        "level": level,
        "step": str(observations.clock.step),
        "origin": str(observations.clock.times(np.array([observations.last_step]))[0]),
        "variables": variables,
        "notes": list(observations.notes),
    }
