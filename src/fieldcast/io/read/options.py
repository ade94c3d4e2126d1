"""What a user may say about a file that the file cannot say itself."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypedDict, Unpack

from fieldcast.data.errors import InputError

DateOrder = Literal["day-first", "month-first"]
ROLES = ("time", "station", "variable", "value", "unit", "lat", "lon")


class Reading(TypedDict, total=False):
    """The keywords that every function which reads a table takes."""

    timezone: str | None
    date_order: DateOrder | None
    date_format: str | None
    stamps: Literal["start", "end"] | None
    encoding: str | None
    missing: str | float | Sequence[str | float]
    columns: Mapping[str, str | Sequence[str]] | None


@dataclass(frozen=True)
class ReadOptions:
    timezone: str | None = None
    date_order: DateOrder | None = None
    date_format: str | None = None
    stamps: Literal["start", "end"] | None = None
    encoding: str = "utf-8-sig"
    missing: tuple[str, ...] = ()
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Columns' names, by role."""

    def __post_init__(self) -> None:
        if self.date_order not in (None, "day-first", "month-first"):
            raise InputError("The date order must be day-first or month-first.")
        if self.stamps not in (None, "start", "end"):
            raise InputError("The stamps must be start or end.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"'{self.encoding}' is not an encoding. Use one like cp1252."
            ) from None
        for role, names in self.columns.items():
            if role not in ROLES:
                raise InputError(
                    f"'{role}' is not a column's role. Use one of: {', '.join(ROLES)}."
                )
            if len(names) > 1 and role not in ("time", "value"):
                raise InputError(f"Only one column can be the {role}.")
        if ("lat" in self.columns) != ("lon" in self.columns):
            raise InputError("Name both the lat and the lon column, or neither.")

    @classmethod
    def of(cls, **given: Unpack[Reading]) -> Self:
        if unknown := given.keys() - Reading.__annotations__:
            raise TypeError(f"unexpected keyword argument '{unknown.pop()}'")
        columns = {role: _texts(names) for role, names in (given.get("columns") or {}).items()}
        return cls(
            given.get("timezone"),
            given.get("date_order"),
            given.get("date_format"),
            given.get("stamps"),
            given.get("encoding") or cls.encoding,
            _texts(given.get("missing", ())),
            columns,
        )

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name.startswith("utf-8")


def _texts(given: str | float | Sequence[str | float]) -> tuple[str, ...]:
    return (str(given),) if isinstance(given, str | int | float) else tuple(map(str, given))
