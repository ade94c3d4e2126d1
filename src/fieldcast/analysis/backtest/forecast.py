"""Roll the origin through the record, and forecast from each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fieldcast.analysis.backtest.scores import Trials, judge_distribution, judge_point, method_name
from fieldcast.analysis.baselines import last_readings, means_so_far
from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import Request
from fieldcast.data.places import Places
from fieldcast.data.progress import Share, ignore_progress, split_progress, without_name
from fieldcast.data.record import Record
from fieldcast.data.timegrid import DAY, Step
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class

TESTED_SHARE, MOST_TESTED_STEPS = 0.4, 4000


def choose_origins(values: Array, count: int, rng: np.random.Generator) -> Indices:
    """Choose origins at random, as a fixed stride could keep to one hour of the day."""
    heard = np.flatnonzero(np.isfinite(values).any(axis=0))
    tested = min(TESTED_SHARE * (heard[-1] - heard[0] + 1), MOST_TESTED_STEPS)
    candidates = heard[:-1][heard[:-1] >= heard[-1] - tested]
    return np.sort(rng.permutation(candidates)[:count])


def replay(
    record: Record,
    name: str,
    origins: Indices,
    horizon: int,
    request: Request,
    choice: Choice,
    *,
    unseen: Mask | None = None,
    drivers: Record | None = None,
    progress: Share = ignore_progress,
) -> Iterator[Array]:
    """Yield what is forecast at each origin, as the request's columns by leads by stations.

    `unseen` stations are kept from the model, and forecast from their positions. If there is
    a record of `drivers`, they are known ahead as they were observed.
    """
    unseen = np.zeros(len(record.stations), bool) if unseen is None else unseen
    rows = record.with_values({name: np.where(unseen[:, None], np.nan, record.values[name])}).rows
    drivers = drivers if drivers and choice.name == "auto" else replace(record, named_drivers=())
    model: ForecastModel = model_class("forecast", choice.name).for_record(
        drivers, choice, horizon, learns_maps=bool(unseen.any())
    )
    model.find_drivers(drivers)
    model.expect_from(drivers)
    places = Places(tuple(np.array(record.stations)[unseen].tolist()), record.positions[unseen])
    target, stops = Leads(horizon, places if unseen.any() else None), set(origins.tolist())
    for step in model.run(rows, without_name(progress), list(stops)):
        if step in stops:
            estimates = model.predict(target).estimates(request)
            issued = np.full((len(request.columns), len(record.stations), horizon), np.nan)
            issued[:, record.grid.rows_of(estimates.places.names)] = [
                *estimates.columns[name].values()
            ]
            yield issued.swapaxes(1, 2)
        if step == origins[-1]:
            return


def forecast_trials(
    record: Record,
    name: str,
    origins: Indices,
    horizon: int,
    level: float,
    choices: Sequence[Choice],
    progress: Share = ignore_progress,
    drivers: Record | None = None,
) -> Trials:
    """Judge each model's forecasts from the origins, and the trivial forecasts."""
    values, leads = record.values[name].astype(float), np.arange(1, horizon + 1)
    padded = np.pad(values.T, ((0, horizon), (0, 0)), constant_values=np.nan)
    truth = padded[origins[:, None] + leads]
    cells, request = np.isfinite(truth), Request(level, is_scored=True)
    outcomes = {}
    for choice, report in split_progress(choices, progress):
        forecasts = replay(
            record, name, origins, horizon, request, choice, drivers=drivers, progress=report
        )
        outcomes[method_name(choice.name)] = np.hstack(
            [
                judge_distribution(issued[:, own], known[own])
                for issued, known, own in zip(forecasts, truth, cells, strict=True)
            ]
        )
    for method, forecast in trivial_forecasts(values, record.step, origins, leads).items():
        outcomes[method] = judge_point(np.broadcast_to(forecast, truth.shape)[cells], truth[cells])
    origin, lead, station = np.nonzero(cells)
    return Trials(station, origins[origin], leads[lead], outcomes, leads[lead])


def trivial_forecasts(
    values: Array, step: Step, origins: Indices, leads: Indices
) -> dict[str, Array]:
    """Return each baseline as origins by leads by stations, with one lead if all are the same."""
    latest = last_readings(values).T
    forecasts = {"persistence": latest[origins, None]}
    name, season = (
        ("last year", 12 / step.months) if step.months else ("yesterday", DAY / step.duration)
    )
    if season == int(season) and 1 < season <= origins[0]:
        behind = -leads % int(season)
        forecasts[name] = latest[origins[:, None] - behind]
    return forecasts | {"station mean": means_so_far(values).T[origins, None]}
