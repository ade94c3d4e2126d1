"""Options that several tasks take, and their checks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fieldcast.data.errors import InputError
from fieldcast.data.quantities import Quantity
from fieldcast.data.wording import listed

Bounds = Mapping[str, tuple[float | None, float | None]]
Progress = Callable[[str, float], None]


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, like 0.9, not {level:g}.")


def bounded_quantities(bounds: Bounds) -> dict[str, Quantity]:
    """By case-folded name."""
    quantities = {}
    for name, (lowest, highest) in bounds.items():
        quantity = Quantity(
            -np.inf if lowest is None else float(lowest),
            np.inf if highest is None else float(highest),
        )
        if not quantity.lowest < quantity.highest:
            raise InputError(f"The lower bound of '{name}' must be under its upper bound.")
        quantities[name.casefold()] = quantity
    return quantities


def check_bounds_names(bounds: Bounds, variables: Sequence[str]) -> None:
    known = [name.casefold() for name in variables]
    for name in bounds:
        if name.casefold() not in known:
            raise InputError(
                f"Bounds are given for '{name}', but the variables are: {listed(variables)}."
            )


def check_wide(stations: Sequence[str], other_columns: Sequence[str]) -> None:
    if taken := set(other_columns) & set(stations):
        raise InputError(f"A station named '{taken.pop()}' cannot be a column. Drop --wide.")
    if len(set(stations)) < len(stations):
        raise InputError("Two places have one name, so they cannot be columns. Drop --wide.")
