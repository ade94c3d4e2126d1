"""Bring the tree of an older state file up to the present format, one version at a time.

Every name here describes files that users hold, and must stay as it is when the code is renamed.
"""

import math
from collections.abc import Callable
from typing import Any

from fieldcast.store.engine_migration import engine_in_3

VERSION = 3

KINDS_OF_FORMAT_2 = {
    "Network": "forecast_model",
    "Clock": "clock",
    "Conventions": "conventions",
    "Settings": "forecast_settings",
    "VariableForecaster": "variable_forecaster",
    "Batch": "batch",
    "Scale": "scale",
    "Quantity": "bounds",
    "Transform": "identity_transform",
    "Power": "power_transform",
    "FieldModel": "field_engine",
    "Sites": "sites",
    "Memory": "site_memory",
    "Cycles": "cycles",
    "Harmonics": "harmonics",
    "Intake": "intake",
    "Regression": "regression",
    "Interpolator": "interpolator",
    "Journal": "journal",
    "Page": "issued_step",
    "Calibration": "online_calibration",
    "PaperEngine": "paper_engine",
    "Dybm": "dybm",
    "Rbf": "rbf",
    "FittedGP": "multitask_gp",
    "Process": "process",
    "Kernel": "kernel",
    "Naming": "naming",
    "Points": "points",
}
"""Formats 1 and 2 named each object by its class of that time."""


def migrate(tree: Any, arrays: dict[str, Any], version: int) -> tuple[Any, dict[str, Any]]:
    """Return a tree of that version and its arrays, as the present version would have them."""
    for earlier in range(version, VERSION):
        tree = MIGRATIONS[earlier](tree)
    if version < 3 and tree["kind"] == "forecast_model":
        for variable in tree["fields"]["variables"]["dict"].values():
            if (engine := variable["fields"]["engine"]) and engine["kind"] == "field_engine":
                step_hours = variable["fields"]["settings"]["fields"]["step_hours"]
                engine["fields"] = engine_in_3(engine["fields"], arrays, step_hours)
    return tree, arrays


def _from_1_to_2(tree: Any) -> Any:
    """Format 1 kept no units or stamps, so its model takes those of the next readings."""
    name, fields = tree["object"]
    conventions = {"object": ["Conventions", {"units": {"dict": {}}, "stamps": None}]}
    return {"object": [name, fields | {"conventions": conventions}]}


def _from_2_to_3(node: Any) -> Any:
    """Name each object by its kind, and add its new fields.

    Bounds lose a flag that was false in every state.
    """
    match node:
        case {"object": [name, dict(fields)]}:
            kept = {key: _from_2_to_3(fields[key]) for key in fields if key != "is_direction"}
            kept = _regrouped_in_3(name, kept)
            return _object(KINDS_OF_FORMAT_2[name], **kept, **_new_in_3(name, kept))
        case {"dict": dict(items)}:
            return {"dict": {key: _from_2_to_3(value) for key, value in items.items()}}
        case {"tuple": list(items)}:
            return {"tuple": _from_2_to_3(items)}
        case list():
            return [_from_2_to_3(each) for each in node]
    return node


def _regrouped_in_3(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Move the fields of a paper's model into the objects that now hold them."""
    rest = dict(fields)
    if name == "Dybm":
        rule = {key: rest.pop(key) for key in ("rates", "weights", "mean_squares")}
        rest["rule"] = _object("rmsprop", **rule)
    if name == "PaperEngine":
        units = _object("dybm_units", origin=0.0, lengths=1.0, centre=0.0, spread=1.0)
        scaled = {key: rest.pop(key) for key in ("machine", "bound")}
        rest["scaled"] = _object("scaled_dybm", units=units, **scaled)
    return rest


def _new_in_3(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Return an object's new fields, as they are when nothing has been learned of them."""
    if name == "Network":
        for variable in fields["variables"]["dict"].values():
            variable["fields"]["step"] = fields["step"]  # all variables kept one clock
        drivers = _object("drivers", named=[], unnamed={"dict": {}}, values={"dict": {}})
        return {"kinds": {"dict": {}}, "ordered": [], "steps_taken": 0, "drivers": drivers}
    if name == "Points":
        return {"noise": None}
    if name == "Memory":
        return {"doubted": fields["suspicion"]}  # any array of this shape will do
    if name == "Cycles":
        tide, steps_in_hour = fields["tide"]["fields"], fields["tide"]["fields"]["least_steps"] / 48
        return {"recent_tide": _object("harmonics", **tide | {"memory": 150 * steps_in_hour})}
    if name != "VariableForecaster":
        return {}
    last = _object("last_readings", values=_no_rows(), points=_no_rows(3))
    line = dict.fromkeys(["slopes", "variances", "doubts", "risen"], _no_rows())
    counts = dict.fromkeys(["steps", "rises", "falls"], 0)
    # Such a state has learned the means of its gathered steps, and so goes on averaging.
    averaging = {"is_amount": False, "may_be_total": False, "held": 0, "rises": 0}
    no_range = {"tuple": [math.inf, -math.inf]}
    return {
        "drivers": [],
        "last": last,
        "trend": _object(
            "trend", sums=_no_rows(32, 3), block_steps=1, is_followed=False, **counts, **line
        ),
        "quiet_hours": _object("quiet_hours", highest=_no_rows(), day=0, ceilings=None),
        "aggregation": _object("aggregation", last=last, paces=_no_rows(8), **averaging),
        "monitor": _object(
            "monitor", values=_no_rows(), repeats=_no_rows(), usual=no_range, faults={"dict": {}}
        ),
    }


def _object(kind: str, /, **fields: Any) -> dict[str, Any]:
    return {"kind": kind, "fields": fields}


def _no_rows(*shape: int) -> dict[str, Any]:
    return {"array": ["float64", 0, [0, *shape]]}


MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _from_1_to_2, 2: _from_2_to_3}
"""By the version that each starts from."""
