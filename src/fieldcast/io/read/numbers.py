"""Parse cells as numbers, with decimal commas, detection limits and codes for no reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.wording import counted
from fieldcast.io.read.table import Column, Table, first_row

MISSING_WORDS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "no data", "nodata"]
).union(
    ["-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?"],
    ["#div/0!", "#value!", "#ref!", "#num!", "#name?"],
)
MISSING_CODES = (
    -99999, -9999.9, -9999, -999.99, -999.9, -999, -200, -99.99, -99.9, -99, 9999, 9999.9, 99999,
)  # fmt: skip
LARGEST = 1e30
"""A number beyond this is refused, as it cannot be a reading."""

_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_CODE = re.compile(r"[+-]?[0-9]+([.,][0-9]*)?([eE][+-]?[0-9]+)?")
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+"
_OTHER_GROUP_MARKS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_ACCOUNTANTS_MINUS = r"^(?:\((\d[\d.,]*)\)|(\d[\d.,]*)-)$"
_FULL_WIDTH_OFFSET = 0xFEE0
_TO_ASCII = {ord(each) + _FULL_WIDTH_OFFSET: each for each in "0123456789+-.,"} | {0x2212: "-"}


@dataclass(frozen=True)
class Numbers:
    """A table's parsed columns, and notes on the cells that were changed or left out."""

    columns: dict[str, Array]
    """The columns that hold numbers or nothing. One of words alone is not here."""
    notes: list[str]


def read_numbers(table: Table, names: Sequence[str], missing: Sequence[str] = ()) -> Numbers:
    """Parse the named columns, with NaN where there is no reading.

    A detection limit such as `<0.5` is read as half the limit. Any other word is an error, unless
    it is `missing`, or the table's format says that it or its cell is.
    """
    columns, texts, notes = {}, {}, []
    described = {name: table.hints.columns.get(name, Column()) for name in names}
    invalid = {
        name: each.invalid.to_numpy(bool)
        for name, each in described.items()
        if each.invalid is not None
    }
    for name in names:
        cells = table.frame[name]
        if cells.dtype.kind in "fiu":
            columns[name] = cells.to_numpy(
                np.float32 if cells.dtype == "float32" else float, na_value=np.nan
            )
        elif cells.dtype.kind == "O":
            codes, text = table.distinct_text(name)
            texts[name] = codes, _with_plain_digits(text)

    decimal_mark = _find_decimal_mark(table, texts)
    below_limit = 0
    for name, (codes, text) in texts.items():
        is_limit = text.str.startswith("<")
        numbers = _parse(text.str.lstrip("< "), decimal_mark)
        words = MISSING_WORDS | {each.casefold() for each in (*missing, *described[name].missing)}
        is_word = numbers.isna() & ~text.where(numbers.isna()).str.casefold().isin(words)
        is_excused = invalid.get(name, np.False_)
        if is_word.any() and (wrong := is_word.to_numpy()[codes] & ~is_excused).any():
            # A column with nothing like a number in it is a label, and no fault.
            if numbers.isna().all() and not text.str.match(r"\W*\d[\d.,]*\s*\D*$").any():
                continue
            row = int(wrong.argmax())
            problem = (
                f"'{text[codes[row]]}' is not a number. Correct it, or name it with `missing`."
            )
            raise table.error(problem, row, name)
        columns[name] = numbers.where(~is_limit, numbers / 2).to_numpy(float)[codes]
        below_limit += int((is_limit & numbers.notna()).to_numpy()[codes].sum())
    if below_limit:
        notes.append(f"{counted(below_limit, 'reading')} like '<0.5' read as half the limit.")

    coded = flagged = 0
    for name, values in columns.items():
        if marks := code_numbers([*missing, *described[name].missing]):
            is_code = np.isin(values, np.array(marks, values.dtype))
            coded += int(is_code.sum())
            values = np.where(is_code, np.nan, values)
        if name in invalid:
            flagged += int(invalid[name].sum())
            values = np.where(invalid[name], np.nan, values)
        if (beyond := np.abs(values, dtype=float) > LARGEST).any():
            row = int(beyond.argmax())
            problem = f"{values[row]:g} is not a reading. Correct it, or leave the cell empty."
            raise table.error(problem, row, name)
        columns[name] = values
    if coded:
        notes.append(f"{counted(coded, 'cell')} with a code for no reading read as missing.")
    if flagged:
        notes.append(f"{counted(flagged, 'cell')} flagged as invalid left out.")
    return Numbers({name: columns[name] for name in names if name in columns}, notes)


def code_numbers(codes: Sequence[str]) -> list[float]:
    """Return those of the codes for no reading that are numbers."""
    return [float(code.replace(",", ".")) for code in codes if _CODE.fullmatch(code)]


def read_number(text: str, decimal_mark: str | None) -> tuple[float, str | None]:
    """Parse one cell by the rules of `read_numbers`.

    Returns the number, and the decimal mark as far as it is now known.
    """
    if _PLAIN.fullmatch(text) and decimal_mark != ",":
        return float(text), decimal_mark
    if text.casefold() in MISSING_WORDS:
        return np.nan, decimal_mark
    bare = re.sub(_ACCOUNTANTS_MINUS, r"-\1\2", text.translate(_TO_ASCII)).lstrip("< ")
    by_mark = {}
    possible_marks = ".," if "," in bare or decimal_mark == "," else "."
    for mark in possible_marks:
        grouped, plain, group_marks = _number_patterns(mark)
        ungrouped = re.sub(group_marks, "", bare) if re.fullmatch(grouped, bare) else bare
        if re.fullmatch(plain, ungrouped):
            by_mark[mark] = float(ungrouped.replace(mark, "."))
    if len(by_mark) == 1:
        decimal_mark, number = by_mark.popitem()
    elif not by_mark:
        raise InputError(f"'{text}' is not a number")
    elif decimal_mark is None and "," in bare:
        raise InputError(f"the comma in '{text}' may mark decimals or thousands")
    else:
        number = by_mark[decimal_mark or "."]
    return number / 2 if text.startswith("<") else number, decimal_mark


def missing_codes(parts: Sequence[Array]) -> list[Mask]:
    """Mark loggers' codes for "no reading" in each part of one variable's values.

    A code is left unmarked if the variable's real readings come near it.
    """
    marks = [np.isin(values, np.array(MISSING_CODES, values.dtype)) for values in parts]
    if not any(mark.any() for mark in marks):
        return marks
    readings = np.concatenate([values[~mark] for values, mark in zip(parts, marks, strict=True)])
    least, most = np.nanmin(readings, initial=0), np.nanmax(readings, initial=0)
    return [mark & is_apart(values, least, most) for values, mark in zip(parts, marks, strict=True)]


def is_apart(codes: Any, least: float, most: float) -> Any:
    """Return whether each code lies clear of the readings' range, which takes in 0."""
    return (codes < 1.5 * least) | (codes > 5 * most)


def _with_plain_digits(text: "pd.Series[str]") -> "pd.Series[str]":
    """Return the cells with ASCII digits, and with any minus as a plain one in front."""
    text = text if text.str.isascii().all() else text.str.translate(_TO_ASCII)
    is_odd = text.str.endswith((")", "-"))
    return text.str.replace(_ACCOUNTANTS_MINUS, r"-\1\2", regex=True) if is_odd.any() else text


def _find_decimal_mark(table: Table, texts: dict[str, tuple[Array, "pd.Series[str]"]]) -> str:
    """Return one decimal mark for the whole table, from the cells that read only one way."""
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


def _number_patterns(decimal_mark: str) -> tuple[str, str, str]:
    """Return the patterns of a number with grouped thousands, a plain one, and a group mark."""
    marks = {".": ",", ",": "."}[decimal_mark] + _OTHER_GROUP_MARKS
    return (
        _GROUPED.format(marks=marks) + rf"(?:[{decimal_mark}]\d*)?",
        rf"[+-]?(?:\d+(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][+-]?\d+)?",
        f"[{marks}]",
    )


def _parse(text: "pd.Series[str]", decimal_mark: str) -> "pd.Series[float]":
    """Return the cells as numbers, with NaN for each that is not one."""
    grouped, plain, marks = _number_patterns(decimal_mark)
    if (is_grouped := text.str.fullmatch(grouped)).any():
        text = text.mask(is_grouped, text.str.replace(marks, "", regex=True))
    valid = text.str.fullmatch(plain)
    cells = text.str.replace(decimal_mark, ".", regex=False).where(valid, "nan")
    # Arrow's conversion is correctly rounded, so readings come back digit for digit.
    return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(), text.index)
