"""Fill, forecast and map a sensor network's record, with honest intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fieldcast.data.errors import InputError

if TYPE_CHECKING:
    from fieldcast import kernels as kernels
    from fieldcast.api.backtest import backtest as backtest
    from fieldcast.api.check import check as check
    from fieldcast.api.example_network import example_network as example_network
    from fieldcast.api.explain import Explanation as Explanation
    from fieldcast.api.explain import explain as explain
    from fieldcast.api.fill import fill as fill
    from fieldcast.api.filler import Filler as Filler
    from fieldcast.api.forecast import forecast as forecast
    from fieldcast.api.forecaster import Forecaster as Forecaster
    from fieldcast.api.functional_dybm import FunctionalDyBM as FunctionalDyBM
    from fieldcast.api.imputer import Imputer as Imputer
    from fieldcast.api.in_parts import in_parts as in_parts
    from fieldcast.api.inspect import inspect as inspect
    from fieldcast.api.map import map as map
    from fieldcast.api.multitask_gp import MultiTaskGP as MultiTaskGP
    from fieldcast.api.plot import plot as plot
    from fieldcast.api.summarize import summarize as summarize

__version__ = "0.5.0"

# Each name is imported from its module of `api` on first use, so that `fieldcast --help` does not
# wait for pandas and SciPy, nor any verb for another's libraries.
_MODULES = {
    "inspect": "inspect",
    "check": "check",
    "fill": "fill",
    "forecast": "forecast",
    "map": "map",
    "summarize": "summarize",
    "backtest": "backtest",
    "explain": "explain",
    "in_parts": "in_parts",
    "plot": "plot",
    "example_network": "example_network",
    "Filler": "filler",
    "Forecaster": "forecaster",
    "FunctionalDyBM": "functional_dybm",
    "Imputer": "imputer",
    "MultiTaskGP": "multitask_gp",
    "Explanation": "explain",
}
__all__ = [*_MODULES, "InputError", "kernels"]


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return import_module("fieldcast.kernels")
    if name in _MODULES:
        return getattr(import_module(f"fieldcast.api.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'fieldcast' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
