"""Cells to numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.io.table import Table, first_row

MISSING_WORDS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "no data", "nodata"]
).union(["-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?"])
MISSING_CODES = (
    -99999,
    -9999.9,
    -9999,
    -999.99,
    -999.9,
    -999,
    -200,
    -99.99,
    -99.9,
    -99,
    9999,
    9999.9,
    99999,
)

LARGEST = 1e30

_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+"
_OTHER_GROUP_MARKS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


@dataclass(frozen=True)
class Numbers:
    columns: dict[str, Array]
    """Only the columns that hold numbers or nothing: one of words alone is not here."""
    below_limit: int


def read_numbers(table: Table, names: Sequence[str]) -> Numbers:
    """A detection limit such as `<0.5` is read as half the limit. Any other word is an error."""
    columns, texts = {}, {}
    for name in names:
        cells = table.frame[name]
        if cells.dtype.kind in "fiu":
            columns[name] = cells.to_numpy(
                np.float32 if cells.dtype == "float32" else float, na_value=np.nan
            )
        elif cells.dtype.kind == "O":
            codes, text = table.distinct_text(name)
            texts[name] = codes, text.str.replace("\N{MINUS SIGN}", "-")

    decimal_mark = _decimal_mark(table, texts)
    below_limit = 0
    for name, (codes, text) in texts.items():
        is_limit = text.str.startswith("<")
        numbers = _parse(text.str.lstrip("< "), decimal_mark)
        is_word = numbers.isna() & ~text.str.casefold().isin(MISSING_WORDS)
        if is_word.any():
            if numbers.isna().all() and not text.str.match(r"[<>+-]?[\d.]+\s*\D*$").any():
                continue
            row = first_row(codes, is_word)
            problem = f"'{text[codes[row]]}' is not a number. Correct it, or leave the cell empty."
            raise table.error(problem, row, name)
        columns[name] = numbers.where(~is_limit, numbers / 2).to_numpy(float)[codes]
        below_limit += int((is_limit & numbers.notna()).to_numpy()[codes].sum())

    for name, values in columns.items():
        if (beyond := np.abs(values, dtype=float) > LARGEST).any():
            row = int(beyond.argmax())
            problem = f"{values[row]:g} is not a reading. Correct it, or leave the cell empty."
            raise table.error(problem, row, name)
    return Numbers({name: columns[name] for name in names if name in columns}, below_limit)


def read_number(text: str, decimal_mark: str | None) -> tuple[float, str | None]:
    """One cell, by the rules of `read_numbers`, and the decimal mark as far as it is now known."""
    if _PLAIN.fullmatch(text) and decimal_mark != ",":
        return float(text), decimal_mark
    if text.casefold() in MISSING_WORDS:
        return np.nan, decimal_mark
    bare = text.replace("\N{MINUS SIGN}", "-").lstrip("< ")
    readings = {}
    for mark in ".," if "," in bare or decimal_mark == "," else ".":
        grouped, valid, marks = _patterns(mark)
        ungrouped = re.sub(marks, "", bare) if re.fullmatch(grouped, bare) else bare
        if re.fullmatch(valid, ungrouped):
            readings[mark] = float(ungrouped.replace(mark, "."))
    if len(readings) == 1:
        ((decimal_mark, number),) = readings.items()
    elif not readings:
        raise InputError(f"'{text}' is not a number")
    elif decimal_mark is None and "," in bare:
        raise InputError(f"the comma in '{text}' may mark decimals or thousands")
    else:
        number = readings[decimal_mark or "."]
    return number / 2 if text.startswith("<") else number, decimal_mark


def missing_codes(values: Array) -> Mask:
    """Loggers' codes for "no reading", unless the variable's real readings come near them."""
    is_code = np.isin(values, np.array(MISSING_CODES, values.dtype))
    readings = values[~is_code & np.isfinite(values)]
    return is_code & is_apart(values, readings.min(initial=0), readings.max(initial=0))


def is_apart(codes: Any, least: float, most: float) -> Any:
    """Whether a code lies clear of the readings' range, which takes in 0."""
    return (codes < 1.5 * least) | (codes > 5 * most)


def _decimal_mark(table: Table, texts: dict[str, tuple[Array, "pd.Series[str]"]]) -> str:
    """One mark for the whole table, from the cells that can be read only one way."""
    if not any(text.str.contains(",", regex=False).any() for _, text in texts.values()):
        return "."
    cells = pd.concat([text for _, text in texts.values()]).str.lstrip("< ")
    with_point, with_comma = (_parse(cells, mark).notna() for mark in ".,")
    if (with_point ^ with_comma).any():
        return "," if with_comma.sum() > with_point.sum() else "."
    for name, (codes, text) in texts.items():
        if (either := text.str.fullmatch(_GROUPED.format(marks=","))).any():
            row = first_row(codes, either)
            raise table.error(
                f"the comma in '{text[codes[row]]}' may mark decimals or thousands. Save the "
                "numbers with a decimal point and no thousands separator.",
                row,
                name,
            )
    return "."


def _patterns(decimal_mark: str) -> tuple[str, str, str]:
    """Of a number with its thousands grouped, of one without, and of a grouping mark."""
    marks = {".": ",", ",": "."}[decimal_mark] + _OTHER_GROUP_MARKS
    return (
        _GROUPED.format(marks=marks) + rf"(?:[{decimal_mark}]\d*)?",
        rf"[+-]?(?:\d+(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][+-]?\d+)?",
        f"[{marks}]",
    )


def _parse(text: "pd.Series[str]", decimal_mark: str) -> "pd.Series[float]":
    grouped, plain, marks = _patterns(decimal_mark)
    text = text.mask(text.str.fullmatch(grouped), text.str.replace(marks, "", regex=True))
    valid = text.str.fullmatch(plain)
    # Python's own conversion is correctly rounded, so readings come back digit for digit.
    return text.str.replace(decimal_mark, ".", regex=False).where(valid, "nan").astype(float)
