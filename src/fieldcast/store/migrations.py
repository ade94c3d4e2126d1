"""Bring the tree of an older state file up to the present format, one version at a time.

Every name here describes files that users hold, and must stay as it is when the code is renamed.
"""

from collections.abc import Callable
from typing import Any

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


def migrate(tree: Any, version: int) -> Any:
    """Return a tree of that version as the present version would have written it."""
    for earlier in range(version, VERSION):
        tree = MIGRATIONS[earlier](tree)
    return tree


def _from_1_to_2(tree: Any) -> Any:
    """Format 1 kept no units or stamps, so its model takes those of the next readings."""
    name, fields = tree["object"]
    conventions = {"object": ["Conventions", {"units": {"dict": {}}, "stamps": None}]}
    return {"object": [name, fields | {"conventions": conventions}]}


def _from_2_to_3(node: Any) -> Any:
    """Name each object by its kind. Bounds lose a flag that was false in every state."""
    match node:
        case {"object": [name, dict(fields)]}:
            kept = {key: _from_2_to_3(fields[key]) for key in fields if key != "is_direction"}
            return {"kind": KINDS_OF_FORMAT_2[name], "fields": kept}
        case {"dict": dict(items)}:
            return {"dict": {key: _from_2_to_3(value) for key, value in items.items()}}
        case {"tuple": list(items)}:
            return {"tuple": _from_2_to_3(items)}
        case list():
            return [_from_2_to_3(each) for each in node]
    return node


MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _from_1_to_2, 2: _from_2_to_3}
"""By the version that each starts from."""
