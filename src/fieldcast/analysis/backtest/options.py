"""What to backtest, and how."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from fieldcast.data.errors import InputError
from fieldcast.data.wording import listed
from fieldcast.gp.device import Device
from fieldcast.tasks.fill_variable import FillOptions
from fieldcast.tasks.online_run import ModelOptions
from fieldcast.tasks.requests import Bounds, check_level

Task = Literal["fill", "forecast", "map"]

USUAL_FOLDS = {"fill": 3, "forecast": 300, "map": 5}
BRIEF_FOLDS = {"fill": 1, "forecast": 100, "map": 3}
MOST_FOLDS = {"fill": 100, "forecast": 100_000, "map": 5_000}


@dataclass(frozen=True)
class BacktestOptions:
    task: Task = "fill"
    models: tuple[Any, ...] = ()
    """Besides the default."""
    folds: int | None = None
    """Masks of a fill, origins of a forecast, or groups of stations on a map."""
    horizon: int | str | None = None
    blocks: bool = False
    level: float = 0.9
    bounds: Bounds = field(default_factory=dict)
    seed: int = 0
    device: Device = "cpu"

    def __post_init__(self) -> None:
        if self.task not in get_args(Task):
            raise InputError(f"'{self.task}' is not a task. Use {listed(get_args(Task))}.")
        if self.horizon is not None and self.task != "forecast":
            raise InputError("--horizon goes with --task forecast.")
        if self.blocks and self.task != "map":
            raise InputError("--blocks goes with --task map.")
        least, most = 1 + (self.task == "map"), MOST_FOLDS[self.task]
        if not least <= self.fold_count <= most:
            raise InputError(f"--folds must be {least} to {most:,} for --task {self.task}.")
        check_level(self.level)
        (self.fill_models if self.task == "fill" else self.online_models)()

    @classmethod
    def brief(
        cls,
        task: Task,
        level: float,
        bounds: Bounds,
        seed: int,
        model: str = "auto",
        horizon: int | None = None,
    ) -> Self:
        """The least that says something: a report adds this to another command's work."""
        return cls(task, (model,), BRIEF_FOLDS[task], horizon, False, level, bounds, seed)

    @property
    def fold_count(self) -> int:
        return USUAL_FOLDS[self.task] if self.folds is None else self.folds

    def fill_models(self) -> list[FillOptions]:
        return [
            FillOptions(self.level, bounds=self.bounds, model=model, seed=self.seed)
            for model in self._names()
        ]

    def online_models(self) -> list[ModelOptions]:
        build = ModelOptions.for_map if self.task == "map" else ModelOptions
        return [build(model, self.bounds, self.seed) for model in self._names()]

    def _names(self) -> list[Any]:
        return list(dict.fromkeys(["auto", *self.models]))
