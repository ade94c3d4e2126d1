"""Scales on which a variable's errors are closer to Gaussian."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.variables import Bounds

LEAST_ZEROS = 0.25
JUMP = 0.3
"""In units of the median of the values above zero, on the transformed scale."""


@dataclass(frozen=True)
class Transform:
    """A change of scale. This base class is the identity, which keeps the variable's own scale."""

    name: str

    def forward(self, values: Array) -> Array:
        """Return the values on the transformed scale."""
        return values

    def inverse(self, latent: Array) -> Array:
        """Return transformed values on the variable's own scale."""
        return latent

    def slope(self, values: Array) -> Array:
        """Return the derivative of `forward` at the values."""
        return np.ones(np.shape(values))


@dataclass(frozen=True)
class Power(Transform):
    """Box-Cox on 1 + |y| / knee, with y's sign, so zeros and small negatives are ordinary values.

    Past `top` it goes on as a straight line: a wide interval must not explode on the way back.
    """

    exponent: float
    knee: float
    top: float

    def forward(self, values: Array) -> Array:
        size = np.abs(values)
        curved = self._curved(np.minimum(size, self.top))
        return np.sign(values) * (curved + np.maximum(size - self.top, 0) * self._slope_at_top)

    def inverse(self, latent: Array) -> Array:
        size = np.abs(latent)
        top, power = self._curved(np.array(self.top)), self.exponent
        within = np.minimum(size, top)
        ratio = (1 + power * within) ** (1 / power) if power else np.exp(within)
        curved = self.knee * (ratio - 1)
        return np.sign(latent) * (curved + np.maximum(size - top, 0) / self._slope_at_top)

    def slope(self, values: Array) -> Array:
        size = np.minimum(np.abs(values), self.top)
        return (1 + size / self.knee) ** (self.exponent - 1) / self.knee

    def _curved(self, size: Array) -> Array:
        """Return SciPy's `boxcox1p`, in terms that NumPy works out several times as fast."""
        ratio = 1 + size / self.knee
        return (ratio**self.exponent - 1) / self.exponent if self.exponent else np.log(ratio)

    @property
    def _slope_at_top(self) -> float:
        return float(self.slope(np.array(self.top)))


@dataclass(frozen=True)
class Intermittent(Power):
    """A power that sets zero apart, a `jump` below the least of the other values.

    A dry gauge tells more against rain nearby than a trace does. Whatever falls within the jump
    comes back as zero, which is the median where rain is less likely than not.
    """

    jump: float

    def forward(self, values: Array) -> Array:
        return super().forward(values) - self.jump * (values <= 0)

    def inverse(self, latent: Array) -> Array:
        return super().inverse(latent - np.clip(latent, -self.jump, 0))


def candidate_transforms(values: Array, bounds: Bounds) -> list[Transform]:
    """Return the scales worth validating, from the mildest. All are indifferent to the unit."""
    positive, negative = values[values > 0], values[values < 0]
    if bounds.lowest < 0 or not positive.size:
        return [Transform("none")]
    low, high = np.nanquantile(values, [0.01, 0.99])
    if high < 1.5 * low:  # any power is nearly a straight line over so narrow a range
        return [Transform("none")]
    typical, top = float(np.median(positive)), float(positive.max())
    noise = -float(np.median(negative)) if negative.size else 0.0
    return [
        Transform("none"),
        Power("square root", 0.5, max(0.02 * typical, noise), top),
        Power("logarithm", 0.0, max(0.25 * typical, noise), top),
    ]


def fill_transforms(values: Array, bounds: Bounds) -> list[Transform]:
    """Return the scales for a fill. Where zeros abound, one with a jump replaces the powers."""
    transforms = candidate_transforms(values, bounds)
    if len(transforms) == 1 or np.sum(values == 0) < LEAST_ZEROS * np.isfinite(values).sum():
        return transforms
    root = cast(Power, transforms[1])
    jump = JUMP * float(np.median(root.forward(values[values > 0])))
    name = "square root, with zero set apart"
    return [transforms[0], Intermittent(name, root.exponent, root.knee, root.top, jump)]


def wrap_degrees(angles: Array) -> Array:
    """Return the same angles, between -180 and 180."""
    return (angles + 180) % 360 - 180
