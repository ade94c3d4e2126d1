"""How a value is compared with a limit. Agencies round it first."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.variables import Variable

TOLERANCE = 1e-7
"""A mean that equals a limit, or lies just halfway, must not move by an error of arithmetic."""


@dataclass(frozen=True)
class Limit:
    value: float
    resolution: float = 0.0
    """What a value is rounded to a multiple of, halves upwards. With 0 it is not rounded."""
    truncates: bool = False

    @classmethod
    def of(cls, value: float, variable: Variable, rounding: str) -> Self:
        """Apply the option `rounding`. The US rules are those of 40 CFR 50, Appendices K and U."""
        if rounding == "none":
            return cls(value)
        if rounding == "us" and variable.key == "pm10":
            return cls(value, 10)
        if rounding == "us" and variable.key == "o3":
            return cls(value, 0.001 if value < 1 else 1, truncates=True)  # in ppm, or in ppb
        exponent = int(Decimal(repr(float(value))).normalize().as_tuple().exponent)
        return cls(value, 10.0 ** min(exponent, 0))

    def is_exceeded(self, values: Array) -> Mask:
        if self.resolution:
            multiples = values / self.resolution
            multiples += TOLERANCE * np.abs(multiples) + (0 if self.truncates else 0.5)
            values = np.floor(multiples) * self.resolution
        return values > self.value + TOLERANCE * abs(self.value)

    def __str__(self) -> str:
        if not self.resolution:
            return f"values are compared with {self.value:g} as they are, not rounded"
        how = "cut down to a multiple of" if self.truncates else "rounded to the nearest"
        return f"values are {how} {self.resolution:g} before they are compared with {self.value:g}"
