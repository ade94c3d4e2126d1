"""A stream's readings as arrays, which is how they travel from the parser to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from typing import Self

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices

Reading = tuple[int, int, float, str, str, float, float, float]
"""One entry of each column of `Readings`."""

_TYPES = np.dtype("i8,i8,f8,O,O,f8,f8,f8")


@dataclass(frozen=True, slots=True)
class Readings:
    """Readings in the order of their arrival.

    A row that has a time but no reading still moves the stream on, so it has one entry of NaN.
    """

    lines: Indices
    """The number of the line that each came on."""
    ticks: Indices
    """Microseconds from 1970: in UTC if the time had a zone, and otherwise as it was written."""
    offsets: Array
    """Each time's seconds ahead of UTC, or NaN if it had no zone."""
    stations: Array
    """Names as objects. A sensor that has only a position has an empty one."""
    variables: Array
    latitudes: Array
    longitudes: Array
    values: Array

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> Self:
        table = np.array(readings, _TYPES)
        return cls(*(table[name].copy() for name in _TYPES.names or ()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) < 2:
            return parts[0] if parts else cls.of([])
        return cls(*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)))

    @property
    def columns(self) -> list[Array]:
        return [getattr(self, name) for name in self.__slots__]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, chosen: slice | Array) -> Self:
        return type(self)(*(column[chosen] for column in self.columns))

    def row_starts(self) -> Indices:
        """Return the first reading of each line."""
        return np.flatnonzero(np.diff(self.lines, prepend=-1))

    def time(self, at: int, zone: tzinfo | None = None) -> pd.Timestamp:
        """Return one reading's time, in `zone` or else with the offset that it came with."""
        tick, offset = int(self.ticks[at]), float(self.offsets[at])
        if np.isnan(offset):
            return pd.Timestamp(tick, unit="us")
        return pd.Timestamp(tick, unit="us", tz=zone or timezone(timedelta(seconds=offset)))
