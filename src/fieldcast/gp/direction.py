"""Directions in degrees, as one GP for each component of the unit vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.network import Builder, ConditionedGP, FittedParameters, Moments


class ConditionedDirections:
    """A `ConditionedGP` made of one for the north component and one for the east."""

    def __init__(self, parts: Sequence[ConditionedGP], degrees: Array) -> None:
        self._parts, self._missing = parts, np.isnan(degrees)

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


@dataclass(frozen=True)
class DirectionParameters:
    """The `FittedParameters` of the two components."""

    parts: list[FittedParameters]

    def conditioned(self, values: Array, times: Array, seed: int, wanted: slice) -> ConditionedGP:
        pairs = enumerate(zip(self.parts, _components(values), strict=True))
        parts = [part.conditioned(own, times, seed + at, wanted) for at, (part, own) in pairs]
        return ConditionedDirections(parts, values)


class DirectionGP(ConditionedDirections):
    """A `NetworkGP` of directions."""

    def __init__(self, degrees: Array, seed: int, build: Builder) -> None:
        self._fits = [build(part, seed + at) for at, part in enumerate(_components(degrees))]
        super().__init__(self._fits, degrees)
        self.periods = self._fits[0].periods or self._fits[1].periods
        self.delays = self._fits[0].delays

    def learn(self) -> None:
        for fit in self._fits:
            fit.learn()

    def update(self, degrees: Array) -> None:
        self._missing = np.isnan(degrees)
        for fit, part in zip(self._fits, _components(degrees), strict=True):
            fit.update(part)

    def parameters(self) -> DirectionParameters:
        return DirectionParameters([fit.parameters() for fit in self._fits])


def _components(degrees: Array) -> tuple[Array, Array]:
    return np.cos(np.radians(degrees)), np.sin(np.radians(degrees))


def _degrees(north: Array, east: Array) -> Array:
    return np.degrees(np.arctan2(east, north)) % 360


def _sensitivities(north: Array, east: Array) -> tuple[Array, Array]:
    """Return the degrees turned by a unit change in each component, bounded near no vector."""
    length = np.maximum(np.hypot(north, east), 0.3)
    angle = np.arctan2(east, north)
    return np.degrees(-np.sin(angle) / length), np.degrees(np.cos(angle) / length)
