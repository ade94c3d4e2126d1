"""`fieldcast.map`: estimates at places with no sensor, for past, present and future steps."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.inspection import describe_run
from fieldcast.api.map_covariates import with_rasters
from fieldcast.api.reporting import Call, own_backtest
from fieldcast.api.verb import (
    Result,
    as_bounds,
    check_layout,
    container_of,
    deliver_estimates,
    verb,
)
from fieldcast.data.arrays import Indices
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates, Request
from fieldcast.data.places import grid_places
from fieldcast.data.record import Record
from fieldcast.io.read.geojson import read_outlines
from fieldcast.io.read.record import Data, open_places
from fieldcast.io.read.snapshots import read_mappable
from fieldcast.io.read.stamps import read_time
from fieldcast.io.write.files import WRITERS, writer_of
from fieldcast.models.forecast.checks import (
    LONGEST_HORIZON,
    check_learnable,
    horizon_steps,
    require_positions,
)
from fieldcast.models.map.covariates import with_matched_covariates
from fieldcast.models.map.model import MapModel, MapTarget
from fieldcast.models.map.network import NEEDS
from fieldcast.models.protocol import Choice, check_result_rows
from fieldcast.models.registry import model_class
from fieldcast.options.reading import ReadOptions
from fieldcast.options.shared import FilePath
from fieldcast.options.verbs import MapOptions
from fieldcast.report.basemap import with_basemap
from fieldcast.screening.screen import TOO_FEW, ScreenedRecord, screen
from fieldcast.screening.structure import structure_notes

FEWEST_TO_CALIBRATE = 3
ONE_TIME = "The readings are all of one time, so no other can be mapped."


@verb(MapOptions)
def map(data: Data, options: MapOptions) -> Result:
    """Estimate at the places of the table `at`, or on the cells of a `grid`.

    The estimates are for each `time`, and for the steps up to `horizon`. With neither, listed
    places get every step of the record, and a grid gets the last.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    table, in the container that the data came in
        `time`, `station`, `variable`, `value` (the median), `lower`, `upper`, `mean`, `lat` and
        `lon`. `above` adds `probability_above` and `limit`. `attrs["summary"]` says which model
        mapped each variable. With `output`, only that summary is returned.

    Examples
    --------
    >>> import fieldcast
    >>> import pandas as pd
    >>> park = pd.DataFrame({"name": ["park"], "lat": [48.2], "lon": [11.3]})
    >>> ahead = fieldcast.map(fieldcast.example_network(), at=park, horizon=2)
    >>> list(ahead["station"])
    ['park', 'park']
    """
    check_layout(data, options.output, options.wide, list(WRITERS))
    _check_format(options)
    places = None if options.at is None else open_places(options.at, options)
    as_read = read_mappable(data, options, next(iter(options.time), None))
    check_learnable(whole := screen(as_read.with_bounds(as_bounds(options.bounds))), options.model)
    require_positions(whole.forecastable, "A map")
    places = places or grid_places(
        str(options.grid), whole.forecastable.rows.sensor_positions(), options.region
    )
    outlines = read_outlines(Path(options.outlines), places) if options.outlines else []
    if options.covariates:
        whole, places = with_rasters(whole, places, options.covariates, options.crs)
    record = whole.forecastable
    places, notes = with_matched_covariates(places, record)
    own_steps = {name: _choose_steps(record, name, options) for name in record.variables}
    steps = np.unique(np.concatenate(list(own_steps.values())))
    request = Request.of(options.level, options.above, record.variables)
    _check_size(options.output, len(steps) * len(record.variables), len(request.columns))
    check_result_rows(len(steps) * len(places.names) * len(record.variables))

    model: MapModel = model_class("map", options.model).fit(
        record, Choice(options.model, options.seed), options.progress, steps=steps, places=places
    )
    estimates = model.predict(MapTarget(record, places, steps), options.progress).estimates(request)
    if any(len(each) < len(steps) for each in own_steps.values()):
        shape = len(places.names), len(steps)
        cells = {
            name: np.broadcast_to(np.isin(steps, own), shape) for name, own in own_steps.items()
        }
        estimates = replace(estimates, listed_cells=cells)
    if options.is_drawn:
        estimates = with_basemap(estimates, record, outlines)
    summary = _summary(record, model, estimates, options)
    summary["notes"] += notes
    result = deliver_estimates(estimates, summary, container_of(data), options.output, options.wide)
    if options.report:
        test = own_backtest("map", options, options.model)
        found = {"map": estimates, "notes": summary["notes"]}
        Call.of("map", data, options).write(options.report, whole, request, test, **found)
    return result


def _choose_steps(record: Record, name: str, options: MapOptions) -> Indices:
    clock, last, steps = record.clock, record.rows.last_step, list[int]()
    if options.horizon is not None:
        heard = record.rows.steps[np.isfinite(record.rows.values[name])]
        origin = int(heard[-1]) if len(heard) else last
        steps += range(origin + 1, origin + 1 + horizon_steps(clock, options.horizon))
    in_record_zone = ReadOptions(timezone=clock.zone, date_order=options.date_order)
    for time in [read_time(each, in_record_zone, "`time`") for each in options.time]:
        step, fits = (each[0] for each in clock.steps_at(pd.DatetimeIndex([time])))
        if not fits and _is_single_time(record):
            raise InputError(f"{ONE_TIME} Drop `time`.")
        if not fits:
            near = clock.times(np.array([step]))[0]
            raise InputError(f"`time` {time} is off the step of {clock.step}. Try {near}.")
        if not 0 <= step <= last + LONGEST_HORIZON:
            first, end = clock.times(np.array([0, last]))
            raise InputError(
                f"`time` {time} is before the record ({first} to {end}), or over "
                f"{LONGEST_HORIZON:,} steps after it."
            )
        steps.append(int(step))
    if any(steps) and _is_single_time(record):
        raise InputError(f"{ONE_TIME} Drop `horizon` and `time`.")
    if steps:
        return np.unique(steps)
    return np.arange(record.step_count) if options.grid is None else np.array([last])


def _is_single_time(record: Record) -> bool:
    """Say whether the record has one time, and so no step of its own."""
    return record.step_count == 1 and not record.clock.is_binned


def _check_format(options: MapOptions) -> None:
    if not (output := options.output):
        return
    if writer_of(Path(output)).needs_raster and options.grid is None:
        raise InputError(f"{output}: a GeoTIFF holds a grid. Use `grid`, or another format.")
    if options.wide and options.grid is not None:
        raise InputError("`wide` is for a table of the places of `at`. Drop it.")


def _check_size(output: FilePath | None, maps: int, columns: int) -> None:
    """Refuse more maps, which are times by variables, than the output's format holds."""
    if not output:
        return
    writer = writer_of(Path(output))
    most = writer.most_bands // columns if writer.most_bands else writer.most_maps
    if most and maps > most:
        raise InputError(
            f"{output}: this format takes up to {most:,} maps, and the times and variables make "
            f"{maps:,}. Choose a `time` or `variables`, or write a .nc file."
        )


def _summary(
    record: ScreenedRecord,
    model: MapModel,
    estimates: Estimates,
    options: MapOptions,
) -> dict[str, Any]:
    summary = describe_run(record, options.model, options.level)
    notes = summary["notes"] + structure_notes(record, record.variables)
    for name, variable in summary["variables"].items():
        # Even one reading helps a map.
        unusable = {who: why for who, why in variable["unusable"].items() if why != TOO_FEW}
        variable |= {"unusable": unusable} | model.describe(name)
    first_step = min((each.first_step for each in model.online.values()), default=0)
    if first_step and not model.surfaces:
        first = record.clock.times(np.array([first_step]))[0]
        notes.append(f"The readings before {first} were not needed.")
    if len(estimates.sensors) < FEWEST_TO_CALIBRATE:
        notes.append("Too few places have readings to calibrate the intervals.")
    elif model.online and record.step_count == 1:
        notes.append(
            f"One time cannot calibrate the online model's intervals. Kriging needs {NEEDS}."
        )
    return summary | {"notes": notes, "step": None if _is_single_time(record) else summary["step"]}
