"""Bring the default engine of formats 1 and 2 up to format 3, which lays its arrays out anew.

The inputs that are new get weights of 0, and each site takes the shared forecast as it is. So the
engine predicts what it did, and learns the rest from the steps that follow. The numbers here
describe the two formats, and must stay as they are when the model changes.
"""

import math
from typing import Any

import numpy as np

from fieldcast.data.arrays import Array

OLD_FEATURES, NEW_FEATURES, NEW_CHANGES, NEW_RISKS = 79, 6, 3, 6
"""The new features follow the old ones, and the new changes to a lead and risks come last."""


class _Arrays:
    """Reads the arrays that a tree points to, and adds new ones."""

    def __init__(self, members: dict[str, Array]) -> None:
        self._members = members

    def read(self, node: Any) -> Array:
        member, start, shape = node["array"]
        return self._members[member][start : start + math.prod(shape)].reshape(shape)

    def added(self, array: Array) -> Any:
        member = f"migrated {len(self._members)}"
        self._members[member] = array.ravel()
        return {"array": [member, 0, list(array.shape)]}

    def object(self, kind: str, /, **fields: Any) -> Any:
        nodes = {k: self.added(v) if isinstance(v, np.ndarray) else v for k, v in fields.items()}
        return {"kind": kind, "fields": nodes}


def engine_in_3(old: dict[str, Any], members: dict[str, Array], step_hours: float) -> Any:
    """Return an engine's fields in format 3. Their new arrays are added to the `members`."""
    arrays, new = _Arrays(members), dict(old)
    leads, sites = arrays.read(old["leads"]), len(arrays.read(old["sites"]["fields"]["owners"]))
    del new["tolerance"]  # it follows from the calibration
    moving, still = (
        _with_risks(arrays, new.pop(key)) for key in ("calibration", "still_calibration")
    )
    new["intervals"] = arrays.object("intervals", moving=moving, still=still)

    intake = dict(old["intake"]["fields"])
    intake["extremes"] = np.array([intake.pop("lowest"), intake.pop("highest")], float)
    new["intake"] = arrays.object("intake", **intake | {"age": np.array([intake["age"]])})

    sums = dict(old["regression"]["fields"])
    gram = sums["gram"] = _widened(_widened(arrays.read(sums["gram"]), 1), 2)
    # The new inputs keep their weights of 0 until as much has been seen of them as of the others.
    added = np.r_[OLD_FEATURES : OLD_FEATURES + NEW_FEATURES, -NEW_CHANGES:0]
    gram[:, added, added] = np.einsum("lii->li", gram).mean(axis=1, keepdims=True)
    sums |= {key: _widened(arrays.read(sums[key]), 1) for key in ("moments", "weights")}
    new["regression"] = arrays.object("regression", **sums)
    new["site_regression"] = arrays.object(
        "site_regression",
        sums=np.zeros((len(leads), max(sites, 1), 6, 6)),
        counts=np.zeros((len(leads), max(sites, 1))),
        weights=np.tile([1.0, 0, 0, 0], (len(leads), max(sites, 1), 1)),
    )

    journal = old["journal"]["fields"]
    unread, times = journal["unread"], journal["times"]
    return new | {
        "journal": _journal(arrays, journal, leads, max(sites, 1)),
        **_blank_parts(arrays, step_hours, len(leads), max(sites, 1)),
        "driver_model": None,
        "unread": unread,
        "learned_at": times[-unread] - 1 if unread else old["time"],
    }


def _with_risks(arrays: _Arrays, calibration: Any) -> Any:
    old, more = calibration["fields"], (0, NEW_RISKS)
    weights = np.pad(arrays.read(old["weights"]), [(0, 0), more])
    curvature = np.pad(arrays.read(old["curvature"]), [(0, 0), more, more])
    return arrays.object("online_calibration", **old | {"weights": weights, "curvature": curvature})


def _widened(array: Array, axis: int) -> Array:
    places = [OLD_FEATURES] * NEW_FEATURES + [array.shape[axis]] * NEW_CHANGES
    return np.insert(array, places, 0, axis)


def _journal(arrays: _Arrays, old: dict[str, Any], leads: Array, sites: int) -> Any:
    """Stack the pages, whose arrays each ended in an axis of sites."""
    times = np.array(old["times"], int)

    def stacked(name: str, *shape: int) -> Array:
        pages = [arrays.read(page["fields"][name]) for page in old["pages"]]
        return np.reshape(pages, (len(times), *shape, sites))

    def by_site(array: Array, more: int = 0) -> Array:
        array = array.swapaxes(-1, -2)
        return np.concatenate([array, np.zeros((*array.shape[:-1], more))], -1).astype(np.float32)

    readings = stacked("targets", 1)
    states = np.concatenate(
        [stacked("state", 4), np.zeros(readings.shape), readings, readings], axis=1
    ).swapaxes(1, 2)
    centre = stacked("centre", len(leads))
    strides = 5 ** np.maximum(np.ceil(np.log(leads / 48) / np.log(5)), 0).astype(int)
    forecasts = arrays.object(
        "issued_forecasts",
        changes=by_site(stacked("cycles", len(leads), 6), NEW_CHANGES),
        shared=(centre - states[:, None, :, 0]).astype(np.float32),
        centre=centre,
        guess=stacked("guess", len(leads)).astype(np.float32),
    )
    return arrays.object(
        "journal",
        times=times,
        counts=1 * (times[:, None] % strides == 0),
        states=states,
        features=by_site(stacked("features", OLD_FEATURES), NEW_FEATURES),
        risks=by_site(stacked("risks", 8)),
        signals=np.zeros((len(times), sites, 0)),
        forecasts=forecasts,
    )


def _blank_parts(arrays: _Arrays, step_hours: float, leads: int, sites: int) -> dict[str, Any]:
    """Start the phase traces and the lead risks, of which nothing was kept."""
    # Imported here, as they bring in the compiler, which only a forecaster's state needs.
    from fieldcast.online.field.lead_risks import LeadRisks
    from fieldcast.online.field.phases import Phases

    phases = Phases.start(step_hours).taken(np.zeros(sites, int))
    risks = LeadRisks.start(leads, phases.period).taken(np.zeros(sites, int))
    return {
        "phases": arrays.object("phases", **phases._asdict()),
        "lead_risks": arrays.object("lead_risks", **vars(risks)),
    }
