"""Options are declared once, and are named as their user spells them."""

import ast
import inspect
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import fieldcast
from fieldcast.api.verb import verb
from fieldcast.cli.main import COMMANDS, app
from fieldcast.cli.parameters import with_options
from fieldcast.options.declare import flag_of, option, with_flags
from fieldcast.options.verbs import FillOptions


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: each.name)
def test_each_keyword_of_a_function_is_a_flag_of_its_command(command):
    keywords = set(inspect.signature(getattr(fieldcast, command.name)).parameters)
    flags = {
        flag
        for each in typer.main.get_command(app).commands[command.name].params
        for flag in each.opts
    }
    assert {flag_of(name) for name in keywords - {"data", "progress"}} <= flags


def test_one_new_field_gives_a_keyword_a_docstring_and_a_flag():
    @dataclass(frozen=True, kw_only=True)
    class Extended(FillOptions):
        patience: int = option(3, "How long to wait.")

    @verb(Extended)
    def function(data, options):
        """{parameters}"""
        print(options.patience)

    assert "patience : " in function.__doc__
    small = typer.Typer()
    small.command()(with_options(lambda as_json, **keywords: function(**keywords), [Extended]))
    assert CliRunner().invoke(small, ["a.csv", "--patience", "5"]).output == "5\n"


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        ("Drop `wide` or `max_gap`.", "Drop --wide or --max-gap."),
        ("Give `step='1h'`.", "Give --step 1h."),
        ("Use `columns={'time': 'NAME'}`.", "Use --column time=NAME."),
        ("Not `date_format='%d %Hh'`.", "Not --date-format '%d %Hh'."),
        ("'`a=(`' is not a number.", "'`a=(`' is not a number."),
    ],
)
def test_a_command_names_flags(message, typed):
    assert with_flags(message) == typed


def test_one_error_names_the_keyword_in_python_and_the_flag_in_a_command(run, tmp_path):
    with pytest.raises(fieldcast.InputError, match="Drop `wide` or `draws`"):
        fieldcast.fill("absent.csv", wide=True, draws=2)
    error = run("fill", "absent.csv", "-o", tmp_path / "o.csv", "--wide", "--draws", 2)[2]
    assert "Drop --wide or --draws" in error
    with pytest.raises(TypeError, match=r"fill\(\) got an unexpected keyword argument 'drwas'"):
        fieldcast.fill("absent.csv", drwas=2)


def test_no_message_outside_the_command_names_a_flag():
    source = Path(fieldcast.__file__).parent
    for path in set(source.rglob("*.py")) - {*source.glob("cli/*"), source / "options/declare.py"}:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [
            str(node.value)
            for node in nodes
            if isinstance(node, ast.Constant) and node not in docstrings
        ]
        assert not re.search(r"(?<!-)--[a-z]{2}", " ".join(texts)), path


def test_help_waits_for_no_numerical_library():
    code = "import sys, fieldcast.cli.main; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
