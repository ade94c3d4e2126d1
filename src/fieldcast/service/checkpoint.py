"""The service's state file: what was learned from the stored readings, up to one of them."""

from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Indices
from fieldcast.io.live.steps import Position
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.service.silence import Pace
from fieldcast.store.forecast_model import FORECAST_MODEL
from fieldcast.store.schema import Schema, kind

FILE_NAME = "state.npz"


@dataclass
class Checkpoint:
    basis: str
    """A digest of the database's identity and the options. With others, this state is of no use."""
    last_id: int = 0
    """The last reading that was taken."""
    held: Indices = field(default_factory=lambda: np.zeros(0, int))
    """The readings up to that one which are in no complete step yet."""
    position: Position = field(default_factory=Position)
    model: ForecastModel | None = None
    paces: dict[str, Pace] = field(default_factory=dict)
    left_out: int = 0


CHECKPOINT = Schema(
    Checkpoint,
    (
        kind("service", Checkpoint, "basis last_id held position model paces left_out"),
        kind("gatherer_position", Position, "clock front completed stations"),
        kind("pace", Pace, "heard gaps"),
        *FORECAST_MODEL.kinds,
    ),
)
