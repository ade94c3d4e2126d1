"""Messages name options as Python's keywords. The command rewrites them as its own flags."""

import ast
import re

SINGULAR_FLAGS = {"variables": "--variable", "columns": "--column"}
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
