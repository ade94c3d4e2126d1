"""Beyond the record: later times, and other places."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Unpack

import numpy as np
import pandas as pd

from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.api.reporting import Call, ReportPath, survey_of
from fieldcast.api.results import Result, check_layout, container_of, delivered
from fieldcast.data.errors import InputError
from fieldcast.data.places import Estimates, Region, grid_places
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.data.sphere import known_positions
from fieldcast.gp.device import Device, takes_device
from fieldcast.io.read.observations import read_observations
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import Reading, ReadOptions
from fieldcast.io.read.record import Data, open_places
from fieldcast.io.read.stamps import read_time
from fieldcast.models.forecast.variable import Model
from fieldcast.tasks.forecast import forecast_record
from fieldcast.tasks.map import Check, choose_steps, map_record
from fieldcast.tasks.online_run import Mapper, ModelOptions, check_record, require_positions
from fieldcast.tasks.requests import Above, Bounds, check_level, check_wide, limits_of
from fieldcast.tasks.tables import estimates_table, wide_estimates

Time = str | datetime


def forecast(
    data: Data,
    *,
    horizon: int | str = 1,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    level: float = 0.9,
    above: Above = None,
    step: str | None = None,
    wide: bool = False,
    bounds: Bounds | None = None,
    model: Model = "auto",
    seed: int = 0,
    report: ReportPath = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """The next steps of every station: `horizon` of them, or a duration such as `24h`.

    The result has `time`, `station`, `variable`, `value` (the median), `lower`, `upper`, `mean`
    and `origin`, the last time seen. Its `attrs["summary"]` names the stations left empty.
    `above` adds `probability_above` and `limit`.
    """
    call = Call.of("forecast", locals())
    check_level(level)
    check_layout(container := container_of(data), wide, above)
    options = ModelOptions(model, bounds or {}, seed)
    observations = read_observations(
        data, stations=stations, variables=variables, step=step, options=ReadOptions.of(**reading)
    )
    if wide:
        check_wide(list(pd.unique(observations.rows.stations)), ("time", "variable", "origin"))
    question = Question(level, limits_of(above, list(observations.rows.values)))
    estimates, origin, summary = forecast_record(observations, options, horizon, question, progress)
    if report:
        test = BacktestOptions.brief(
            "forecast", level, options.bounds, seed, model, summary["horizon"]
        )
        call.write(survey_of(observations, question, test, forecast=estimates), progress)
    table = (wide_estimates if wide else estimates_table)(estimates).assign(origin=origin)
    return delivered(table, container, summary=summary, positions=_positions(estimates))


@takes_device
def map(
    data: Data,
    *,
    at: Source | None = None,
    grid: str | None = None,
    region: Region | None = None,
    time: Time | Sequence[Time] = (),
    horizon: int | str | None = None,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    level: float = 0.9,
    above: Above = None,
    step: str | None = None,
    wide: bool = False,
    bounds: Bounds | None = None,
    model: Model | Mapper = "auto",
    seed: int = 0,
    device: Device = "cpu",
    report: ReportPath = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Estimates at the places of the table `at`, or on a `grid` of cells such as `1km`.

    They are for each `time`, and for the steps up to `horizon`. With neither, listed places get
    every step of the record and a grid gets the last. The result has `time`, `station`,
    `variable`, `value` (the median), `lower`, `upper`, `mean`, `lat` and `lon`. `above` adds
    `probability_above` and `limit`.
    """
    call = Call.of("map", locals())
    check_layout(container := container_of(data), wide, above)
    estimates, summary = map_estimates(
        data,
        at=at,
        grid=grid,
        region=region,
        time=time,
        horizon=horizon,
        stations=stations,
        variables=variables,
        level=level,
        above=above,
        step=step,
        options=ModelOptions.for_map(model, bounds or {}, seed),
        reading=ReadOptions.of(**reading),
        call=call,
        progress=progress,
    )
    if container == "xarray" and grid:
        from fieldcast.io.write.netcdf import estimates_dataset

        return estimates_dataset(estimates)
    table = wide_estimates(estimates) if wide else estimates_table(estimates, with_positions=True)
    return delivered(table, container, summary=summary, positions=_positions(estimates))


def _positions(estimates: Estimates) -> dict[str, list[float]]:
    places = estimates.places
    return {} if places.grid else known_positions(places.names, places.positions)


def map_estimates(
    data: Data,
    *,
    at: Source | None,
    grid: str | None,
    region: Region | None,
    time: Time | Sequence[Time],
    horizon: int | str | None,
    stations: Source | None,
    variables: str | Sequence[str],
    level: float,
    above: Above,
    step: str | None,
    options: ModelOptions,
    reading: ReadOptions,
    call: Call,
    progress: Progress | None,
    check: Check | None = None,
) -> tuple[Estimates, dict[str, Any]]:
    """`map`, as arrays. `check` may refuse the number of times and variables before the work."""
    check_level(level)
    if (at is None) == (grid is None) or (region is not None and grid is None):
        raise InputError("Give either --at places.csv, or --grid 1km with or without a --region.")
    places = None if at is None else open_places(at, reading)
    observations = read_observations(
        data, stations=stations, variables=variables, step=step, options=reading
    )
    check_record(observations, options)
    require_positions(observations, "A map")
    positions = observations.rows.positions
    places = places or grid_places(str(grid), positions[np.isfinite(positions[:, 0])], region)

    in_record_zone = ReadOptions(observations.clock.zone, reading.date_order)
    wanted = [time] if isinstance(time, str) or not np.iterable(time) else list(time)
    moments = [read_time(each, in_record_zone, "--time") for each in wanted]
    steps = choose_steps(observations, moments, horizon, on_grid=grid is not None)
    question = Question(level, limits_of(above, list(observations.rows.values)))
    if check:
        check(len(steps) * len(observations.rows.values), len(question.columns))
    estimates, summary = map_record(observations, options, places, steps, question, progress)
    if call.report:
        test = BacktestOptions.brief("map", level, options.bounds, options.seed, options.name)
        notes = tuple(summary["notes"])
        call.write(survey_of(observations, question, test, map=estimates, notes=notes), progress)
    return estimates, summary
