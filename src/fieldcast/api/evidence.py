"""What a record amounts to, and how far its estimates can be trusted."""

from collections.abc import Sequence
from typing import Unpack

from fieldcast.analysis.backtest.options import BacktestOptions, Task
from fieldcast.analysis.backtest.run import backtest_readings
from fieldcast.analysis.calendar import Daily, Period
from fieldcast.analysis.summarize import DRAWS, SummaryOptions, summarize_readings
from fieldcast.api.cluster import Cluster
from fieldcast.api.reporting import Call, ReportPath, survey_of
from fieldcast.api.results import Result, container_of, delivered_by_keys
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.gp.device import Device, takes_device
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import Reading, ReadOptions
from fieldcast.io.read.record import Data, read
from fieldcast.models.fill.solvers import Model
from fieldcast.tasks.fill_variable import FillOptions
from fieldcast.tasks.requests import Above, Bounds


@takes_device
def summarize(
    data: Data,
    *,
    period: Period = "year",
    daily: Daily = "mean",
    above: Above = None,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    level: float = 0.9,
    draws: int = DRAWS,
    step: str | None = None,
    bounds: Bounds | None = None,
    model: Model = "auto",
    seed: int = 0,
    device: Device = "cpu",
    report: ReportPath = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Each station's mean in each `period`, and its days `above` a limit.

    A day's value is its mean or, with `daily="max-8h"`, its highest 8-hour mean. The result has
    `time`, `station`, `variable`, `statistic`, `value`, `lower`, `upper` and `mean` over joint
    draws of the gaps, `observed_only`, `capture` and `in_record`.
    """
    call = Call.of("summarize", locals())
    fill = FillOptions(level, draws, bounds=bounds or {}, model=model, seed=seed)
    options = SummaryOptions(period, daily, above, fill)
    readings = read(
        data, stations=stations, variables=variables, step=step, options=ReadOptions.of(**reading)
    )
    done = summarize_readings(readings, options, progress)
    if report:
        test = BacktestOptions.brief("fill", level, fill.bounds, seed, model)
        notes = tuple(done.summary["notes"])
        survey = survey_of(
            readings, Question(level), test, fills=done.fills, statistics=done.table, notes=notes
        )
        call.write(survey, progress)
    keys = ["variable", "statistic", "station", "time"]
    return delivered_by_keys(done.table, container_of(data), keys, done.summary)


def backtest(
    data: Data,
    *,
    task: Task = "fill",
    model: str | Sequence[str] = (),
    folds: int | None = None,
    horizon: int | str | None = None,
    blocks: bool = False,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    level: float = 0.9,
    step: str | None = None,
    bounds: Bounds | None = None,
    seed: int = 0,
    device: Device = "cpu",
    workers: int | None = None,
    scheduler: str | None = None,
    report: ReportPath = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Scores of the default, of each `model` and of trivial baselines, on hidden readings.

    The result has a row for each `variable`, grouping (`by`), `group` and `method`, with `cases`,
    `mae`, `rmse`, `bias`, `crps` and `coverage`. Each score also has its `_difference` from the
    default's, with a `_difference_lower` and a `_difference_upper`.
    """
    call = Call.of("backtest", locals())
    models = (model,) if isinstance(model, str) else tuple(model)
    options = BacktestOptions(
        task, models, folds, horizon, blocks, level, bounds or {}, seed, device
    )
    cluster = Cluster(workers, scheduler)
    readings = read(
        data, stations=stations, variables=variables, step=step, options=ReadOptions.of(**reading)
    )
    done = backtest_readings(readings, options, progress, cluster.run if cluster else None)
    if report:
        notes = tuple(done.summary["notes"])
        call.write(
            survey_of(readings, Question(level), options, backtest=done, notes=notes), progress
        )
    return delivered_by_keys(done.table, container_of(data), [], done.summary)
