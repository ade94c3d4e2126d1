"""Write the manual's API reference from the docstrings: python docs/reference.py"""

import inspect
import re
from pathlib import Path

import fieldcast
from fieldcast.online.paper.dybm import Dybm

PAGE = Path(__file__).with_name("api.md")
HEAD = """# API reference

`docs/reference.py` makes this page from the docstrings, whose examples run with the tests.
[Python](python.md) explains containers and summaries.
"""


def public_objects():
    """Return every public function and class, by the name that it is imported under."""
    names = [name for name in fieldcast.__all__ if name != "kernels"]
    objects = {f"fieldcast.{name}": getattr(fieldcast, name) for name in names}
    for name in fieldcast.kernels.__all__:
        objects[f"fieldcast.kernels.{name}"] = getattr(fieldcast.kernels, name)
    return objects | {f"{Dybm.__module__}.Dybm": Dybm}


def members(owner):
    """Return a class's own public methods and properties, by name."""
    if not inspect.isclass(owner):
        return {}
    own = {name: getattr(owner, name) for name in vars(owner) if not name.startswith("_")}
    return {
        name: each
        for name, each in own.items()
        if (inspect.isroutine(each) or isinstance(each, property))
        and name != "set_output"  # scikit-learn adds this one
    }


def sections(documented):
    """Split a docstring into its opening, under the key "", and its headed sections."""
    opening, *rest = re.split(r"^(\w+)\n-+\n", inspect.getdoc(documented) or "", flags=re.M)
    return {"": opening} | dict(zip(rest[::2], rest[1::2], strict=True))


def entries(section):
    """Yield each heading of a section, with its indented text on one line."""
    for heading, text in re.findall(r"^(\S.*)\n?((?:    .*\n?)*)", section, flags=re.M):
        yield heading, " ".join(text.split())


def markdown(title, documented):
    parts = sections(documented)
    lines = [title, "", parts[""].strip(), ""]
    if "Parameters" in parts:
        lines += ["| parameter | type | meaning |", "|---|---|---|"]
        for heading, text in entries(parts["Parameters"]):
            name, _, kind = heading.partition(" : ")
            lines.append(f"| `{name}` | {kind.replace(' | ', ' or ')} | {text} |")
        lines.append("")
    for kind, text in entries(parts.get("Returns", "")):
        if kind != "None":
            lines += [f"Returns: {kind}. {text}", ""]
    if "Examples" in parts:
        lines += ["```pycon", parts["Examples"].strip(), "```", ""]
    return "\n".join(lines)


def page():
    parts = [HEAD]
    for name, each in public_objects().items():
        parts.append(markdown(f"## `{name}`", each))
        for member, own in members(each).items():
            parts.append(markdown(f"### `{each.__name__}.{member}`", own))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
