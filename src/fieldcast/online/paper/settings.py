"""A DyBM's settings, each of which is either given or chosen from the data."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.places import EARTH_RADIUS_KM, unit_vectors
from fieldcast.online.paper.dybm import Optimizer, PaperModel

WARM_UP = 256
GIVEN_KERNEL = "callable"
"""The name under which a user's own kernel function goes."""


@dataclass(frozen=True)
class Wishes:
    """What a user asked for. A setting that is None is left to be chosen."""

    model: PaperModel = "fdybm"
    optimizer: Optimizer = "rls"
    kernel: str | None = None
    length_scale: Array | None = None
    """One length, or one for each axis."""
    anchors: int | Array | None = None
    lags: int | None = None
    decays: tuple[float, ...] | None = None
    noise: float | None = None
    rate: float | None = None
    sphere: bool = False
    """Whether the points lie on a sphere, in three dimensions. Their axes then share a length."""
    standardize: bool = True
    warm_up: int = WARM_UP
    seed: int = 0

    def as_given(self, points: Array) -> Array:
        """Return the model's points as a user writes them: on the sphere, in degrees."""
        if not self.sphere:
            return points.copy()
        x, y, z = points.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


@dataclass(frozen=True)
class Settings:
    """One full choice of the settings."""

    kernel: str
    length_scale: tuple[float, ...]
    """One length for each axis."""
    anchors: int
    lags: int
    decays: tuple[float, ...]
    noise: float
    rate: float


def on_the_earth(positions: Array) -> Array:
    """Return rows of latitude and longitude as points in three dimensions, in kilometres."""
    return EARTH_RADIUS_KM * unit_vectors(positions)
