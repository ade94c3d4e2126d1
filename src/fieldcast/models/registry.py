"""Every model, by task and name. The options, the backtests and the contract tests read this.

Classes are named as text, so that the command can list its choices without importing NumPy.
"""

from importlib import import_module
from typing import Any

from fieldcast.data.errors import InputError
from fieldcast.data.wording import one_of

KERNELS = ("sm", "gcsm", "se-lmc", "matern-lmc", "sm-lmc", "csm", "mosm", "gcsm-c", "gcsm-cc")
PAPER_MODELS = ("fdybm", "far", "gdybm", "var")

MODELS = {
    "fill": dict.fromkeys(
        ("auto", "coupled", "shared", *KERNELS), "fieldcast.models.fill.model.FillModel"
    ),
    "forecast": dict.fromkeys(
        ("auto", *PAPER_MODELS), "fieldcast.models.forecast.model.ForecastModel"
    ),
    "map": dict.fromkeys(
        ("auto", *PAPER_MODELS, "gp", "online"), "fieldcast.models.map.model.MapModel"
    ),
}
TASKS = tuple(MODELS)


def model_names(task: str) -> tuple[str, ...]:
    return tuple(MODELS[task])


def check_model(task: str, name: str) -> None:
    if name not in MODELS[task]:
        raise InputError(f"'{name}' is not a model. `model` takes {one_of(model_names(task))}.")


def model_class(task: str, name: str) -> Any:
    """Return the class, a `Model`, that implements a registered model."""
    check_model(task, name)
    module, _, class_name = MODELS[task][name].rpartition(".")
    return getattr(import_module(module), class_name)
