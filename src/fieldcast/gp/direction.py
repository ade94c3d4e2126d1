"""Directions in degrees, as one GP for each component of the unit vector."""

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.network import Builder, Moments


class DirectionGP:
    """A `NetworkGP`."""

    def __init__(self, degrees: Array, seed: int, build: Builder) -> None:
        self._parts = [
            build(part, seed + number) for number, part in enumerate(_components(degrees))
        ]
        self._missing = np.isnan(degrees)
        self.periods = self._parts[0].periods or self._parts[1].periods
        self.delays = self._parts[0].delays

    def learn(self) -> None:
        for model in self._parts:
            model.learn()

    def update(self, degrees: Array) -> None:
        self._missing = np.isnan(degrees)
        for model, part in zip(self._parts, _components(degrees), strict=True):
            model.update(part)

    def rough_centre(self, cells: Mask) -> Array:
        north, east = (model.rough_centre(cells) for model in self._parts)
        return _degrees(north, east)

    def predict(self) -> Moments:
        north, east = (model.predict() for model in self._parts)
        by_north, by_east = _sensitivities(north.centre, east.centre)
        return Moments(
            centre=_degrees(north.centre, east.centre),
            spread=np.hypot(by_north * north.spread, by_east * east.spread),
            residuals=np.hypot(north.residuals, east.residuals) / np.sqrt(2),
        )

    def errors(self, count: int) -> Array:
        slopes = _sensitivities(*(model.rough_centre(self._missing) for model in self._parts))
        north, east = (
            slope[:, None] * model.errors(count)
            for slope, model in zip(slopes, self._parts, strict=True)
        )
        return north + east


def _components(degrees: Array) -> tuple[Array, Array]:
    return np.cos(np.radians(degrees)), np.sin(np.radians(degrees))


def _degrees(north: Array, east: Array) -> Array:
    return np.degrees(np.arctan2(east, north)) % 360


def _sensitivities(north: Array, east: Array) -> tuple[Array, Array]:
    """Degrees turned by a unit change in each component; bounded where the vector vanishes."""
    length = np.maximum(np.hypot(north, east), 0.3)
    angle = np.arctan2(east, north)
    return np.degrees(-np.sin(angle) / length), np.degrees(np.cos(angle) / length)
