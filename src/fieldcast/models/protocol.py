"""What every model offers. `tests/models/test_contract.py` holds each registered one to it."""

from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Prediction
from fieldcast.data.progress import Progress
from fieldcast.screening.screen import ScreenedRecord

Target_contra = TypeVar("Target_contra", contravariant=True)

MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class Choice:
    """The model that the user chose, by its registered name, and its seed."""

    name: str = "auto"
    seed: int = 0


class Model(Protocol[Target_contra]):
    """A fitted model. Its state is its dataclass fields, which a schema in `store` lists."""

    @classmethod
    def fit(cls, record: ScreenedRecord, choice: Choice, progress: Progress | None = None) -> Self:
        """Learn from a record, which is left as it is."""

    def predict(self, target: Target_contra, progress: Progress | None = None) -> Prediction:
        """Return distributions for the target's cells. The model is left as it is."""


class OnlineModel(Model[Target_contra], Protocol[Target_contra]):
    """A model that goes on learning, one step at a time."""

    def update(self, record: ScreenedRecord, progress: Progress | None = None) -> None:
        """Learn from the steps of a record that come after those it has seen."""


def check_result_rows(rows: int) -> None:
    """Refuse a forecast or a map that is too large, before the work."""
    if rows > MOST_ROWS:
        raise InputError(
            f"The result would have {rows:,} rows; the limit is {MOST_ROWS:,}. Ask for fewer "
            "times, places or variables."
        )
