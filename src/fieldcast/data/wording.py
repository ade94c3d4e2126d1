"""Phrases that messages share."""

from collections.abc import Sequence

MOST_LISTED = 8


def listed(names: Sequence[str]) -> str:
    """Join names with commas, giving only the count of those past `MOST_LISTED`."""
    more = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: int, thing: str) -> str:
    """Return a number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def time_unit(hours: float) -> tuple[str, float]:
    """Return the unit in which a person would give this span, and its length in hours."""
    units = (("years", 8766.0, 2), ("days", 24.0, 3), ("hours", 1.0, 1), ("minutes", 1 / 60, 1))
    suiting = [(name, size) for name, size, least in units if hours >= size * least]
    return suiting[0] if suiting else ("seconds", 1 / 3600)


def duration(hours: float, digits: int = 4) -> str:
    """Return a span as a person would give it, such as "3 days", to `digits` significant digits."""
    unit, size = time_unit(hours)
    count = f"{float(f'{hours / size:.{digits}g}'):g}"
    return f"{count} {unit.removesuffix('s') if count == '1' else unit}"


def amount(number: float, unit: str = "") -> str:
    """Return a number and its unit, to three digits, or to a whole number if it is larger."""
    digits = f"{number:,.0f}" if abs(number) >= 1000 else f"{number + 0.0:.3g}"
    return f"{digits} {unit}".rstrip()


def one_of(choices: Sequence[str]) -> str:
    """Return alternatives as a person would list them: "a, b or c"."""
    *others, last = choices
    return f"{', '.join(others)} or {last}"
