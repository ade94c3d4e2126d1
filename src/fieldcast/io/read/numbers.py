"""Parse cells as numbers, with decimal commas, detection limits and codes for no reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.variables import family_of, is_amount
from fieldcast.data.wording import counted, listed
from fieldcast.io.read.table import Column, Table, shared_text
from fieldcast.options.reading import ReadOptions

MISSING_WORDS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "no data", "nodata"]
).union(
    ["-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?"],
    ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "1.#qnan", "-1.#ind"],
)
MISSING_CODES = (
    -99999, -9999.9, -9999, -999.99, -999.9, -999, -200, -99.99, -99.9, -99, 9999, 9999.9, 99999,
    -999999999, 999999999, -2147483648,
)  # fmt: skip
LARGEST = 1e30
"""A number beyond this is refused, as it cannot be a reading."""
RARE_SHARE = 0.02
"""Odd cells are slips while they are at most this share of a column's, or only one."""
NO_NUMBER = "with no number left out"
TRACE_WORDS = ("t", "tr", "trace")
GROUPED_BY_POINTS = r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+"
DEFAULTS = ReadOptions()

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


def read_numbers(
    table: Table,
    names: Sequence[str],
    options: ReadOptions = DEFAULTS,
    are_words_refused: bool = False,
) -> Numbers:
    """Parse the named columns, with NaN where there is no reading.

    A detection limit such as `<0.5` is read as half the limit. Any other word is named, unless
    the options or the table's format say that it or its cell is missing.
    """
    columns, written, notes, missing = {}, [], list[str](), options.missing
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
            written.append(name)

    if written:
        columns |= _read_text(table, written, options, are_words_refused, notes)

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


def _read_text(
    table: Table, names: list[str], options: ReadOptions, are_words_refused: bool, notes: list[str]
) -> dict[str, Array]:
    """Parse columns of text, each distinct cell once. Columns of words are left out."""
    indices, text = shared_text(table.frame[name] for name in names)
    text, texts = _with_plain_digits(text), dict(zip(names, indices, strict=True))
    bare = text.str.lstrip("< ").str.rstrip("% " + table.hints.marks)
    decimal_mark = options.decimal_mark or _find_decimal_mark(table, texts, bare)
    numbers = _parse(bare, decimal_mark).to_numpy(float)
    is_limit = text.str.startswith("<").to_numpy(bool) & ~np.isnan(numbers)
    numbers = np.where(is_limit, numbers / 2, numbers)
    words = text[np.isnan(numbers)].str.casefold()
    words = words[~words.isin(MISSING_WORDS | {each.casefold() for each in options.missing})]
    is_word = np.zeros(len(text), bool)
    is_word[words.index] = True
    columns, below_limit = {}, 0
    for name, codes in texts.items():
        values, described = numbers[codes], table.hints.columns.get(name, Column())
        is_invalid = np.False_ if described.invalid is None else described.invalid.to_numpy(bool)
        if len(rows := np.flatnonzero(is_word[codes] & ~is_invalid)):
            odd = text[codes[rows]].set_axis(rows)
            odd = odd[~odd.str.casefold().isin([*map(str.casefold, described.missing)])]
            if is_amount(name):
                is_trace = odd.str.casefold().isin(TRACE_WORDS)
                values[odd.index[is_trace]], odd = 0, odd[~is_trace]
            if len(odd) and _is_label(odd, values):
                continue
            notes += _describe_words(table, name, odd, values[:0] if are_words_refused else values)
        columns[name] = values
        below_limit += int(is_limit[codes].sum())
    if below_limit:
        notes.append(f"{counted(below_limit, 'reading')} like '<0.5' read as half the limit.")
    return columns


def _is_label(words: "pd.Series[str]", values: Array) -> bool:
    """Say whether a column holds names or remarks, and not readings that are spelled oddly."""
    distinct = words.drop_duplicates()
    is_decorated = distinct.str.fullmatch(r"\W*\d[\d.,]*\s*[^\d>]*").mean() > 0.5
    if is_decorated and (len(distinct) > 1 or len(words) == 1):
        return False
    count = np.isfinite(values).sum()
    return not count or 5 * count < len(distinct)


def _describe_words(table: Table, name: str, words: "pd.Series[str]", values: Array) -> list[str]:
    """Name the words among a column's numbers, by row. They are missing if rare or recurring.

    Many that differ, or that are numbers in another spelling, mean that the column is misread.
    """
    if words.empty:
        return []
    count = np.isfinite(values).sum()
    # What follows a number is a flag, unless most numbers have it.
    flags = words.str.replace(r"^[-\d.,]*\d ?(?=\D+$)", "", regex=True)
    signs = flags if len(words) < count else words
    slips = words[~signs.duplicated(keep=False) | signs.str.contains(r"^\W*\d")]
    if len(slips) > max(1, RARE_SHARE * count) or not count:
        slip = (slips if len(slips) else words).head(1)
        problem = f"'{slip.item()}' is not a number. Correct it, or name it with `missing`."
        raise table.error(problem, int(slip.index[0]), name)
    firsts = words[~signs.duplicated()].items()
    named = listed([f"'{word}' in row {table.frame.index[row]}" for row, word in firsts])  # type: ignore[call-overload]
    return [f"column '{name}': {counted(len(words), 'cell')} {NO_NUMBER}: {named}."]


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
    bare = re.sub(_ACCOUNTANTS_MINUS, r"-\1\2", text.translate(_TO_ASCII)).lstrip("< ").rstrip("% ")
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


def missing_codes(parts: Sequence[Array], variable: str) -> list[Mask]:
    """Mark loggers' codes for "no reading" in each part of one variable's values.

    A code is left unmarked if the variable's real readings come near it.
    """
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if np.nanmin(whole, initial=0) > -1 and np.nanmax(whole, initial=0) < 9999:
        return [np.zeros(len(each), bool) for each in parts]
    marks = np.isin(whole, np.array(MISSING_CODES, whole.dtype))
    if marks.any():
        readings = whole[~marks]
        marks &= is_apart(whole, np.nanmin(readings, initial=0), np.nanmax(readings, initial=0))
    if (is_minus_one := whole == -1).any() and family_of(variable) != "signed":
        least = np.nanmin(whole[~marks & ~is_minus_one], initial=np.inf)
        is_never_negative = is_amount(variable) or "cloud" in variable.casefold()
        if (is_never_negative and least >= 0) or (is_minus_one.sum() > 2 and 2 <= least < np.inf):
            marks |= is_minus_one
    return np.split(marks, np.cumsum([len(each) for each in parts[:-1]], dtype=int))


def is_apart(codes: Any, least: float, most: float) -> Any:
    """Return whether each code lies clear of the readings' range, which takes in 0."""
    return (codes < 1.5 * least) | (codes > 5 * most)


def _with_plain_digits(text: "pd.Series[str]") -> "pd.Series[str]":
    """Return the cells with ASCII digits, and with any minus as a plain one in front."""
    text = text if text.str.isascii().all() else text.str.translate(_TO_ASCII)
    is_odd = text.str.endswith((")", "-"))
    return text.str.replace(_ACCOUNTANTS_MINUS, r"-\1\2", regex=True) if is_odd.any() else text


def _find_decimal_mark(table: Table, texts: dict[str, Indices], cells: "pd.Series[str]") -> str:
    """Return one decimal mark for the whole table, from the cells that read only one way."""
    either = cells.str.fullmatch(_GROUPED.format(marks=".,")).to_numpy(bool)
    has_comma = cells.str.contains(",", regex=False).to_numpy(bool)
    if not (has_comma.any() or either.any()):
        return "."
    with_point, with_comma = (_parse(cells, mark).to_numpy() for mark in ".,")
    if (is_telling := np.isnan(with_point) != np.isnan(with_comma)).any():
        return "," if np.isnan(with_point[is_telling]).mean() > 0.5 else "."
    if any(table.frame[name].dtype.kind == "f" for name in table.frame) and not has_comma.any():
        return "."
    for name, codes in texts.items():
        if not (is_open := either[codes]).any():
            continue
        # Beside whole numbers like 945, the only sense of 1.864 is as the next thousand.
        values = with_point[codes]
        whole = values[~is_open & (values > 0)]
        if (
            whole.size
            and 10 * np.median(abs(values[is_open])) < np.median(whole) <= whole.max() < 1e3
        ):
            return ","
        if has_comma[codes[row := int(is_open.argmax())]] or table.hints.may_group_by_points:
            problem = f"the mark in '{cells[codes[row]]}' may set off decimals or thousands."
            remedy = "Say which is the decimal mark, with `decimal='point'` or `decimal='comma'`."
            raise table.error(f"{problem} {remedy}", row, name)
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
