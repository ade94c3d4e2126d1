"""The public names: their docstrings, their examples, and the reference that is made from them."""

import doctest
import inspect
import re
import runpy
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

import fieldcast

ROOT = Path(__file__).parents[2]
REFERENCE = runpy.run_path(str(ROOT / "docs/reference.py"))
PUBLIC = REFERENCE["public_objects"]()


def assert_describes_its_call(documented):
    sections = REFERENCE["sections"](documented)
    assert sections[""].strip().endswith("."), documented
    if isinstance(documented, property | cached_property) or documented is fieldcast.InputError:
        return
    described = REFERENCE["entries"](sections.get("Parameters", ""))
    names = {
        name for heading, _ in described for name in heading.split(" : ")[0].lstrip("*").split(", ")
    }
    assert names == set(inspect.signature(documented).parameters) - {"self"}, documented
    assert inspect.isclass(documented) or "Returns" in sections, documented


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_its_parameters_its_result_and_an_example_that_runs(
    name, tmp_path, monkeypatch
):
    for each in (PUBLIC[name], *REFERENCE["members"](PUBLIC[name]).values()):
        assert_describes_its_call(each)
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_reference_is_up_to_date():
    assert REFERENCE["PAGE"].read_text() == REFERENCE["page"](), "Run python docs/reference.py"


def test_the_names_of_the_manual_resolve_after_a_bare_import():
    pages = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    names = sorted(set(re.findall(r"(?<![\w/.-])fieldcast(?:\.[A-Za-z]\w*)+", pages)))
    assert {"fieldcast.kernels", "fieldcast.online.paper.dybm.Dybm"} <= set(names)
    code = (
        "import fieldcast, pkgutil, sys; fieldcast.kernels.gcsm_cc; "
        "[pkgutil.resolve_name(name) for name in sys.argv[1:]]"
    )
    subprocess.run([sys.executable, "-c", code, *names], check=True)
