"""A tree of dataclasses as JSON and flat arrays. Only listed classes come back."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fieldcast.data.arrays import Array

KINDS = {"b": "bool", "i": "int64", "f": "float64", "c": "complex128"}


def encode(root: object) -> tuple[Any, dict[str, Array]]:
    """The tree, in which an array is a place in the one flat array of its type."""
    parts: dict[str, list[Array]] = {kind: [np.zeros(0, kind)] for kind in KINDS.values()}
    sizes = dict.fromkeys(parts, 0)

    def walk(node: Any) -> Any:
        if isinstance(node, np.ndarray):
            kind = KINDS[node.dtype.kind]
            parts[kind].append(node.ravel())
            sizes[kind] += node.size
            return {"array": [kind, sizes[kind] - node.size, node.shape]}
        if dataclasses.is_dataclass(node):
            fields = {
                f.name: walk(getattr(node, f.name)) for f in dataclasses.fields(node) if f.init
            }
            return {"object": [type(node).__name__, fields]}
        if isinstance(node, dict):
            return {"dict": {key: walk(value) for key, value in node.items()}}
        if isinstance(node, tuple):
            return {"tuple": [walk(each) for each in node]}
        if isinstance(node, list):
            return [walk(each) for each in node]
        return node.item() if isinstance(node, np.generic) else node

    return walk(root), {kind: np.concatenate(each) for kind, each in parts.items()}


def decode(tree: Any, arrays: Mapping[str, Array], classes: Iterable[type]) -> Any:
    """Raises `ValueError`, `KeyError` or `TypeError` on a tree that `encode` did not make."""
    by_name = {each.__name__: each for each in classes}

    def walk(node: Any) -> Any:
        match node:
            case {"array": [kind, start, shape]}:
                return arrays[kind][start : start + math.prod(shape)].reshape(shape).copy()
            case {"object": [name, dict(fields)]}:
                return by_name[name](**{key: walk(value) for key, value in fields.items()})
            case {"dict": dict(items)}:
                return {key: walk(value) for key, value in items.items()}
            case {"tuple": list(items)}:
                return tuple(map(walk, items))
            case list():
                return [walk(each) for each in node]
            case dict():
                raise ValueError("an unknown kind of node")
        return node

    return walk(tree)
