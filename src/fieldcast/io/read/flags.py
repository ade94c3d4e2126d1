"""What a plain table says of its own readings: flags in clear words, and fieldcast's estimates."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from fieldcast.data.wording import counted
from fieldcast.io.read.columns import is_flag
from fieldcast.io.read.table import Table, plain_name, words_of

TRUE = ("true", "1", "1.0", "yes", "wahr", "vrai", "verdadero")
FALSE = ("false", "0", "0.0", "no", "falsch", "faux", "falso")
_INVALID = re.compile(
    r"(invalid(ated)?|notvalid|bad|fail(ed|ure)?|error|erroneous|faulty?|reject(ed)?|missing|void"
    r"|calibrati(on|ng)|maintenance|offline|outofservice|malfunction)(data|value|reading)?"
)
_PROVISIONAL = re.compile(
    r"provisional|preliminary|suspect|doubtful|questionable|estimated|un(verified|checked|validated)"
)
_NUMBERED = re.compile(r"[ .]\d+$")
_RESULT_COLUMNS = r"lower|upper|mean|gap_steps|flag|reading|probability_above|limit|draw_\d+"


def verdict_of(column: str, cell: str) -> str | None:
    """Return "invalid" or "provisional" if a flag's cell clearly says so, and otherwise None."""
    name, cell = plain_name(column), cell.casefold()
    word = re.sub(r"[\W_]", "", cell)
    if _INVALID.fullmatch(word) or (words_of(column)[-1:] == ["valid"] and cell in FALSE):
        return "invalid"
    is_provisional = _PROVISIONAL.fullmatch(word) or (name == "provisional" and cell in TRUE)
    return "provisional" if is_provisional else None


def flags_by_column(columns: Sequence[str], readings: Sequence[str]) -> dict[str, list[str]]:
    """Return the flags that speak of each column of readings.

    A flag speaks of the column that it is named after. With a bare name it speaks of the whole row
    or, if that name recurs, of the column before it.
    """
    is_reading = set(readings)
    flags = [
        name
        for name in columns
        if name not in is_reading and (is_flag(name) or plain_name(name) == "provisional")
    ]
    own: dict[str, list[str]] = {name: [] for name in readings}
    by_words = {tuple(words_of(name)): name for name in readings} if flags else {}
    bare_names = [_NUMBERED.sub("", flag) for flag in flags]
    for flag in flags:
        subject = tuple(word for word in words_of(flag) if not is_flag(word))
        if subject in by_words:
            owners = [by_words[subject]]
        elif bare_names.count(_NUMBERED.sub("", flag)) > 1:
            owners = [name for name in columns[: columns.index(flag)] if name in is_reading][-1:]
        else:
            is_bare = set(subject) <= {"is", "code", "data", "sensor", "approval", "provisional"}
            owners = list(readings) if is_bare else []
        for name in owners:
            own[name].append(flag)
    return own


def flagged_rows(table: Table, flags: Sequence[str], verdict: str) -> "pd.Series[bool] | None":
    """Return the rows that any of the flags gives this verdict, or None if they give it to none."""
    marks = None
    for flag in flags:
        codes, cells = table.distinct_text(flag)
        is_marked = cells.map(lambda cell, flag=flag: verdict_of(flag, cell) == verdict)
        if is_marked.any() or plain_name(flag) == verdict:
            rows = pd.Series(is_marked.to_numpy(bool)[codes], table.frame.index)
            marks = rows if marks is None else marks | rows
    return marks


def without_estimates(table: Table) -> Iterator[Table]:
    """Yield the table, or only the readings of one that `fill` wrote and any rows added to it."""
    if table.hints.roles or not {"value", "observed"} <= set(table.frame.columns):
        yield table
        return
    observed = table.text("observed").str.casefold()
    if not observed.isin([*TRUE, *FALSE, ""]).all():
        yield table
        return
    frame, is_estimate = table.frame, observed.isin(FALSE)
    values = frame["value"]
    # A reading that was rejected stands beside its estimate, to be judged afresh.
    rejected = frame["reading"] if "reading" in frame else pd.Series(float("nan"), frame.index)
    if values.dtype.kind != "f" or rejected.dtype.kind != "f":
        values, rejected = values.astype(object), rejected.astype(object)
    kept = frame.assign(value=values.where(~is_estimate, rejected))
    kept = kept.drop(
        columns=["observed", *filter(re.compile(_RESULT_COLUMNS).fullmatch, frame.columns)]
    )
    note = f"written by fieldcast, so {counted(int(is_estimate.sum()), 'estimate')} left out."
    hints = replace(table.hints, format="fieldcast's output", notes=(*table.hints.notes, note))
    # Added rows may have a column for each variable, and then name none.
    is_added = (observed == "") & (table.text("variable") == "" if "variable" in frame else False)
    yield Table(table.source, kept[~is_added], hints)
    if is_added.any():
        own = [name for name in ("variable", "value", "unit", "provisional") if name in kept]
        yield Table(table.source, kept[is_added].drop(columns=own))
