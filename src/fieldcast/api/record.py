"""Within the record: fill its gaps, or describe it."""

from collections.abc import Sequence
from typing import Any, Unpack

from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.analysis.inspection import describe
from fieldcast.api.reporting import Call, ReportPath, survey_of
from fieldcast.api.results import Result, check_layout, container_of, delivered
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.data.sphere import known_positions
from fieldcast.gp.device import Device, takes_device
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import Reading, ReadOptions
from fieldcast.io.read.record import Data, read
from fieldcast.models.fill.solvers import Model
from fieldcast.report.contents import SECTIONS
from fieldcast.tasks.fill import fill_readings
from fieldcast.tasks.fill_variable import FillOptions
from fieldcast.tasks.requests import Bounds


@takes_device
def fill(
    data: Data,
    *,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    level: float = 0.9,
    draws: int = 0,
    max_gap: int | str | None = None,
    within_span: bool = False,
    step: str | None = None,
    wide: bool = False,
    bounds: Bounds | None = None,
    model: Model = "auto",
    seed: int = 0,
    device: Device = "cpu",
    report: ReportPath = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Every step of every station, with the gaps filled.

    `data` is a long or wide table, or a list of them; it is not changed. The result has `time`,
    `station`, `variable`, `value` (the median), `lower` and `upper` (the central interval at
    `level`), `mean`, `observed` and `gap_steps`. Its `attrs["summary"]` holds the validation
    error and the stations that could not be filled. Bad input raises `InputError`.
    """
    call = Call.of("fill", locals())
    options = FillOptions(level, draws, max_gap, within_span, wide, bounds or {}, model, seed)
    check_layout(container := container_of(data), wide)
    readings = read(
        data, stations=stations, variables=variables, step=step, options=ReadOptions.of(**reading)
    )
    filled = fill_readings(readings, options, progress)
    if report:
        test = BacktestOptions.brief("fill", level, options.bounds, seed, model)
        notes = tuple(filled.summary["notes"])
        call.write(
            survey_of(readings, Question(level), test, fills=filled.results, notes=notes), progress
        )
    positions = known_positions(readings.stations, readings.positions)
    return delivered(filled.table, container, summary=filled.summary, positions=positions)


def inspect(
    data: Data,
    *,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    step: str | None = None,
    report: ReportPath = None,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """What was read: stations, variables, step, span, gaps and oddities."""
    call = Call.of("inspect", locals())
    options = ReadOptions.of(**reading)
    readings = read(data, stations=stations, variables=variables, step=step, options=options)
    if report:
        skipped = dict.fromkeys(SECTIONS, "The inspect command fits no model; explain does.")
        call.write_as_is(survey_of(readings, Question(), BacktestOptions(), skipped=skipped))
    return describe(readings)
