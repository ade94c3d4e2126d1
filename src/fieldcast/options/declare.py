"""How an option is declared: one dataclass field gives its keyword, its flag and its help.

Messages name options as Python's keywords, and the command rewrites them as its own flags.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any

from fieldcast.data.errors import InputError
from fieldcast.data.wording import one_of


@dataclass(frozen=True)
class Option:
    """What there is to say about an option besides its name, type and default."""

    help: str
    """The sentence that `--help` and the function's docstring show."""
    typed_as: Any = None
    """The type that the command takes, if it is not the default's own or text."""
    parse: Callable[[Any], Any] | None = None
    """Turns what was typed into the keyword's value."""
    convert: Callable[[Any], Any] | None = None
    """Checks the keyword's value, and brings it to the one form that the code uses."""
    choices: Sequence[str] = ()
    noun: str = ""
    """What one of the choices is called in a message, if not by the option's name."""
    panel: str | None = None
    """The heading that it stands under in `--help`."""
    is_python_only: bool = False
    is_read: bool = False
    """Whether it names a file that is read, which no output may replace."""
    is_written: bool = False
    is_reported: bool = True
    """Whether a report lists it. A report is passed on, and a path may name its owner."""


def option(default: Any, help: str, **facts: Any) -> Any:
    """Declare a field of an `Options` class. `facts` are the other fields of `Option`."""
    return field(default=default, metadata={"option": Option(help, **facts)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every set of options. Bad values are refused as soon as a set is made."""

    def __post_init__(self) -> None:
        for each, facts in self.declared():
            value = getattr(self, each.name)
            if facts.convert:
                object.__setattr__(self, each.name, value := facts.convert(value))
            if facts.choices and value != each.default and value not in facts.choices:
                noun, choices = facts.noun or each.name, one_of(facts.choices)
                raise InputError(f"'{value}' is not a {noun}. `{each.name}` takes {choices}.")

    @classmethod
    def declared(cls) -> Iterator[tuple[Field[Any], Option]]:
        """Yield each option once: first a verb's own, and last those that all verbs share."""
        remaining = {each.name: each for each in fields(cls)}
        for owner in cls.__mro__:
            for name in vars(owner).get("__annotations__", ()):
                if own := remaining.pop(name, None):
                    yield own, own.metadata["option"]


SINGULAR_FLAGS = {
    "covariates": "--covariate",
    "variables": "--variable",
    "columns": "--column",
    "kinds": "--kind",
}
"""The keywords that hold several values, whose flags are repeated instead."""

_MENTION = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")


def flag_of(keyword: str) -> str:
    return SINGULAR_FLAGS.get(keyword, f"--{keyword.replace('_', '-')}")


def with_flags(message: str) -> str:
    """Rewrite each mention of an option, such as `step='1h'`, as it is typed: --step 1h."""
    return _MENTION.sub(_as_typed, message)


def _as_typed(mention: re.Match[str]) -> str:
    flag = flag_of(mention[1])
    try:
        value = True if mention[2] is None else ast.literal_eval(mention[2])
    except (ValueError, SyntaxError):  # text from a user's file, which only looks like a mention
        return mention[0]
    if isinstance(value, dict):
        return " ".join(f"{flag} {key}={each}" for key, each in value.items())
    if isinstance(value, str) and " " in value:
        return f"{flag} {value!r}"
    return flag if value is True else f"{flag} {value}"
