"""Fill, forecast and map a sensor network's record, with honest intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fieldcast.data.errors import InputError

if TYPE_CHECKING:
    from fieldcast.api.ahead import forecast, map
    from fieldcast.api.evidence import backtest, summarize
    from fieldcast.api.explanation import explain
    from fieldcast.api.forecaster import Forecaster
    from fieldcast.api.imputer import Imputer
    from fieldcast.api.multitask import MultiTaskGP
    from fieldcast.api.parts import in_parts
    from fieldcast.api.plotting import plot
    from fieldcast.api.record import fill, inspect

__version__ = "0.4.0"
__all__ = [
    "Forecaster",
    "Imputer",
    "InputError",
    "MultiTaskGP",
    "backtest",
    "explain",
    "fill",
    "forecast",
    "in_parts",
    "inspect",
    "map",
    "plot",
    "summarize",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `fieldcast --help` does not wait for pandas and SciPy, nor
    # anything else for scikit-learn.
    if name in __all__:
        return getattr(import_module("fieldcast.api" + ".imputer" * (name == "Imputer")), name)
    raise AttributeError(f"module 'fieldcast' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
