"""Match what is known of the places, such as their elevation, with the same of the stations."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.places import Places
from fieldcast.data.record import Record
from fieldcast.data.wording import listed

MOST_COVARIATES = 8
ELEVATION = re.compile(
    r"(?:elev(?:ation)?|alt(?:itude?)?|height|z|masl|h(?:ö|oe)he|hoogte|quota)"
    r"[\W_]*(?:(?P<feet>ft|feet)|m|metres|meters|m?asl)?\W*"
)
METRES_IN_FOOT = 0.3048


def with_matched_covariates(places: Places, record: Record) -> tuple[Places, list[str]]:
    """Return the places with their covariates under the stations' names, and notes on the rest."""
    matched, unmatched = dict[str, Array](), []
    for name, column in places.covariates.items():
        free = record.covariates.keys() - places.covariates.keys() - matched.keys()
        if name in record.covariates:
            matched[name] = column
        elif len(alike := alike_names(name, free)) == 1:
            matched[alike[0]] = column * metres_in_unit(name) / metres_in_unit(alike[0])
        else:
            unmatched.append(name)
    unused = sorted(record.covariates.keys() - matched.keys())
    if unmatched and unused and not matched:
        raise InputError(
            f"The places have the numbers {listed(unmatched)}, and the stations {listed(unused)}. "
            "Give a covariate one name in both tables, or drop these columns from the places."
        )
    notes = [
        f"Not a covariate, as the {other} lack it: {listed(names)}."
        for other, names in (("stations", unmatched), ("places", unused))
        if names
    ]
    return replace(places, covariates=matched), notes


def shared_covariates(record: Record, stations: Sequence[str], places: Places) -> dict[str, Array]:
    """Return the covariates that the places have too, and that most stations have and differ in."""
    shared = {}
    for name in sorted(record.covariates.keys() & places.covariates.keys()):
        column = np.array([record.covariates[name].get(each, np.nan) for each in stations])
        if np.isfinite(column).mean() > 0.5 and np.nanmax(column) > np.nanmin(column):
            # A grid's cell that lacks one, as out at sea, is left empty.
            if not places.raster and (lacking := np.isnan(places.covariates[name])).any():
                raise InputError(
                    f"The place '{places.names[lacking.argmax()]}' has no {name}. Fill it in, or "
                    "drop that column."
                )
            shared[name] = column
    if len(shared) > MOST_COVARIATES:
        raise InputError(
            f"The stations and the places share {len(shared)} columns of numbers; a map takes "
            f"up to {MOST_COVARIATES} as covariates. Drop some from the places."
        )
    return shared


def covariate_table(columns: Sequence[Array], rows: int) -> Array:
    """Put any number of covariates side by side, even none."""
    return np.reshape(columns, (len(columns), rows)).T


def alike_names(name: str, others: Collection[str]) -> list[str]:
    """Return the names that differ from this one only in punctuation, or that all mean height."""

    def key(text: str) -> str:
        return "elevation" if ELEVATION.fullmatch(text) else re.sub(r"[\W_]", "", text)

    return [other for other in others if key(other) == key(name)]


def metres_in_unit(name: str) -> float:
    """Return the length of the unit that a height's name states, or else 1."""
    return METRES_IN_FOOT if (parts := ELEVATION.fullmatch(name)) and parts["feet"] else 1.0
