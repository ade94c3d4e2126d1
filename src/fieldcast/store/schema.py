"""The names that a state file uses, declared apart from the classes that hold the state.

A file never holds the name of a class or of an attribute. It holds the names of a `Schema`, so
the code can be renamed freely, and only a change to a schema needs a new format.
"""

import dataclasses
import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.clock import zone_name

Root = TypeVar("Root")


@dataclass(frozen=True)
class Kind:
    """One kind of stored object, and the dataclass or named tuple that holds it in memory."""

    name: str
    holder: type
    attributes: Mapping[str, str]
    """For each stored field, the attribute that holds it."""
    tidied: Callable[[Any], Any] | None = None
    """It returns an equivalent object that is smaller to store."""


def kind(name: str, holder: type, stored: str, /, **renamed: str) -> Kind:
    """Declare a kind of object by the names of its `stored` fields, with spaces between them.

    A field is held by the attribute of the same name, unless `renamed` gives another.
    """
    attributes = {field: renamed.get(field, field) for field in stored.split()}
    held = set(inspect.signature(holder).parameters)
    if mismatched := held ^ set(attributes.values()):
        raise TypeError(
            f"{holder.__name__} and its schema differ in {sorted(mismatched)}. After a rename, "
            "give kind() stored_name='new_name'. A new or dropped field needs a migration."
        )
    return Kind(name, holder, attributes)


@dataclass(frozen=True)
class Schema(Generic[Root]):
    """Everything that one sort of state file may hold."""

    root: type[Root]
    kinds: Sequence[Kind]

    @property
    def root_kind(self) -> str:
        return next(each.name for each in self.kinds if each.holder is self.root)

    def encode(self, root: Root) -> tuple[Any, dict[str, Array]]:
        """Return a tree for JSON, and the flat arrays that the tree's arrays are slices of.

        A stream saves hundreds of small arrays each second, so each type has a single flat array.
        """
        by_holder = {each.holder: each for each in self.kinds}
        pieces, sizes = defaultdict[str, list[Array]](list), defaultdict[str, int](int)

        def encoded(node: Any) -> Any:
            if isinstance(node, np.ndarray):
                member = node.dtype.name
                start = sizes[member]
                pieces[member].append(node.ravel())
                sizes[member] += node.size
                return {"array": [member, start, node.shape]}
            if isinstance(node, pd.DatetimeIndex):
                ticks = node.astype(np.int64).to_numpy()
                return {"times": [encoded(ticks), node.unit, zone_name(node)]}
            if isinstance(node, pd.Timedelta):
                return {"duration": node.isoformat()}
            if dataclasses.is_dataclass(node) or hasattr(node, "_fields"):
                own = by_holder[type(node)]
                node = own.tidied(node) if own.tidied else node
                fields = {key: encoded(getattr(node, at)) for key, at in own.attributes.items()}
                return {"kind": own.name, "fields": fields}
            if isinstance(node, dict):
                return {"dict": {key: encoded(value) for key, value in node.items()}}
            if isinstance(node, tuple):
                return {"tuple": [encoded(each) for each in node]}
            if isinstance(node, list):
                return [encoded(each) for each in node]
            return node.item() if isinstance(node, np.generic) else node

        tree = encoded(root)
        return tree, {member: np.concatenate(own) for member, own in pieces.items()}

    def decode(self, tree: Any, arrays: Mapping[str, Array]) -> Root:
        """Rebuild what `encode` was given. Any other tree raises `ValueError` or `KeyError`."""
        by_name = {each.name: each for each in self.kinds}

        def decoded(node: Any) -> Any:
            match node:
                case {"array": [member, start, shape]}:
                    return arrays[member][start : start + math.prod(shape)].reshape(shape).copy()
                case {"times": [ticks, unit, zone]}:
                    times = pd.DatetimeIndex(decoded(ticks).astype(f"datetime64[{unit}]"))
                    return times.tz_localize("UTC").tz_convert(zone) if zone else times
                case {"duration": text}:
                    return pd.Timedelta(text)
                case {"kind": name, "fields": dict(fields)}:
                    own = by_name[name]
                    if fields.keys() != own.attributes.keys():
                        raise ValueError(f"'{name}' has other fields than its schema")
                    return own.holder(
                        **{own.attributes[key]: decoded(fields[key]) for key in fields}
                    )
                case {"dict": dict(items)}:
                    return {key: decoded(value) for key, value in items.items()}
                case {"tuple": list(items)}:
                    return tuple(map(decoded, items))
                case list():
                    return [decoded(each) for each in node]
                case dict():
                    raise ValueError("an unknown sort of node")
            return node

        return decoded(tree)
