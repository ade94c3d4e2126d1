"""Give a map's places and stations the covariates of GeoTIFFs, and match those of their tables."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.places import Places
from fieldcast.data.wording import counted
from fieldcast.models.map.covariates import alike_names, metres_in_unit
from fieldcast.options.shared import FilePath
from fieldcast.screening.screen import ScreenedRecord

MOST_MISMATCH = 0.25
"""The stations' own values serve if the raster is mostly within this share of their spread."""


def with_rasters(
    record: ScreenedRecord, places: Places, paths: Mapping[str, FilePath], crs: str | None
) -> tuple[ScreenedRecord, Places]:
    """Return both with each raster's values, wherever they lack a covariate of that name."""
    from fieldcast.io.read.rasters import sample_raster

    if record.moves:
        raise InputError("`covariates` needs stations that have names and stay in place.")
    stations = pd.DataFrame(record.rows.positions).groupby(record.rows.stations).first().dropna()
    of_stations, of_places, notes = dict(record.covariates), dict(places.covariates), []
    for name in paths:
        path = Path(paths[name])
        values = sample_raster(path, np.r_[stations.to_numpy(), places.positions], crs)
        sampled, at_places = (
            pd.Series(values[: len(stations)], stations.index),
            values[len(stations) :],
        )
        own = pd.Series(np.nan, stations.index)
        for alike in alike_names(name, of_stations)[:1]:
            own = pd.Series(of_stations.pop(alike), dtype=float).reindex(stations.index)
            own *= metres_in_unit(alike) / metres_in_unit(name)
        if (mismatch := (own - sampled).abs().dropna()).size and (
            mismatch.median() > MOST_MISMATCH * own.std()
        ):
            notes.append(
                f"{name}: {path.name} differs from the stations' own values, typically by "
                f"{mismatch.median():.3g}, so it was used in their place."
            )
            own[:] = np.nan
        known = own.fillna(sampled).dropna()
        for alike in alike_names(name, of_places)[:1]:
            listed = of_places.pop(alike) * metres_in_unit(alike) / metres_in_unit(name)
            # Once the stations' own values are distrusted, so are the places'.
            if own.notna().any() or not mismatch.size:
                at_places = np.where(np.isnan(listed), at_places, listed)
        if 2 * len(known) <= len(stations) or np.isnan(at_places).all():
            lacking = "any of the places" if np.isnan(at_places).all() else "most of the stations"
            raise InputError(
                f"{path}: it has no value at {lacking}. Use a raster that covers them."
            )
        if places.raster and (empty := int(np.isnan(at_places).sum())):
            notes.append(
                f"{name}: {counted(empty, 'cell')} with no value in {path.name} left empty."
            )
        of_stations[name], of_places[name] = dict(zip(known.index, known, strict=True)), at_places
    record = replace(record, covariates=of_stations, notes=(*record.notes, *notes))
    return record, replace(places, covariates=of_places)
