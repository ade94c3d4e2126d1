"""Derive a command's parameters from the declared options."""

from collections.abc import Callable, Sequence
from dataclasses import Field
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import typer

from fieldcast.options.declare import Option, Options, flag_of

DATA = Parameter(
    "data",
    Parameter.KEYWORD_ONLY,
    annotation=Annotated[
        list[str],
        typer.Argument(help="Tables or exports; globs; a database's URL; - for standard input."),
    ],
)
FOLDER = Parameter(
    "folder",
    Parameter.KEYWORD_ONLY,
    annotation=Annotated[Path, typer.Argument(help="Where the database and the state are kept.")],
)


def with_options(
    run: Callable[..., None],
    classes: Sequence[type[Options]],
    *,
    argument: Parameter | None = DATA,
    needs_output: bool = False,
    json_help: str = "Print the summary as JSON.",
) -> Callable[..., None]:
    """Return a command that Typer can parse, which calls `run` with Python's keywords.

    An option that was not typed is left out, so that only its declaration has a default.
    """
    declared = {
        field.name: (field, facts)
        for each in classes
        for field, facts in each.declared()
        if not facts.is_python_only
    }

    def command(**typed: Any) -> None:
        keywords = {name: value for name, value in typed.items() if value is not None}
        for name, (_, facts) in declared.items():
            if facts.parse and name in keywords:
                keywords[name] = facts.parse(keywords[name])
        run(**keywords)

    as_json = Annotated[bool, typer.Option("--json", help=json_help)]
    parameters = [
        *([argument] if argument else []),
        *(_parameter(*each, needs_output) for each in declared.values()),
        Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=as_json),
    ]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _parameter(field: Field[Any], facts: Option, needs_output: bool) -> Parameter:
    default = None if field.default == () else field.default
    kind: Any = facts.typed_as or (str if default is None else type(default))
    if facts.choices:
        kind = Literal[tuple(facts.choices)]
    flags = [flag_of(field.name), "-o"] if field.name == "output" else [flag_of(field.name)]
    option = typer.Option(
        *flags,
        help=f"{facts.help} Repeatable." if get_origin(kind) is list else facts.help,
        case_sensitive=False,
        rich_help_panel=facts.panel,
    )
    is_required = needs_output and field.name == "output"
    return Parameter(
        field.name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if is_required else default,
        annotation=Annotated[kind, option],
    )
