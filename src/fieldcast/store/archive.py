"""The state file: a NumPy archive with a versioned header, and the lock of its one writer."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from fieldcast.data.errors import InputError
from fieldcast.store.atomic import replacing
from fieldcast.store.migrations import VERSION, migrate
from fieldcast.store.schema import Root, Schema

FORMAT = "fieldcast state"

DESCRIPTIONS = {
    "forecast_model": "a forecaster's state",
    "fill_model": "a fill model",
    "map_model": "a map model",
    "functional_dybm": "a FunctionalDyBM",
    "service": "a service's state",
    "multitask_gp": "a MultiTaskGP",
}
"""What a file is called in a message, by the kind of its outermost object."""

_UNREADABLE = (ValueError, KeyError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies, however it dies."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: this is not a plain file. Choose another path.")
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path}: another process is writing this state. Stop it, or choose another path."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Choose another path.") from None
    try:
        yield
    finally:
        lock.release()


def save_state(path: Path, schema: Schema[Root], root: Root) -> None:
    """Take the path's lock, and write the state."""
    with locked(path):
        write_state(path, schema, root)


def write_state(path: Path, schema: Schema[Root], root: Root) -> None:
    """Replace the file in one move. The caller holds the path's lock."""
    tree, arrays = schema.encode(root)
    header = json.dumps({"format": FORMAT, "version": VERSION, "tree": tree}).encode()
    with replacing(path, locked=True) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(header, np.uint8), **arrays)


def load_state(path: Path, schema: Schema[Root]) -> Root:
    """Read a state of this or any earlier format. The file is never changed."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError("another format")
            if header["version"] > VERSION:
                problem = (
                    f"a newer fieldcast wrote this state (format {header['version']}; this one "
                    f"reads up to {VERSION}). It was left as it is. Upgrade fieldcast."
                )
            else:
                tree, arrays = migrate(header["tree"], dict(archive), header["version"])
                if tree["kind"] == schema.root_kind:
                    return schema.decode(tree, arrays)
                problem = (
                    f"this is {DESCRIPTIONS[tree['kind']]}, and {DESCRIPTIONS[schema.root_kind]} "
                    "is needed here. It was left as it is. Choose another path."
                )
    except _UNREADABLE:
        problem = (
            "this is not a whole fieldcast state. It is damaged, cut short or another kind of "
            "file, and was left as it is. Restore a copy, or choose another path."
        )
    except OSError as error:
        problem = f"{error.strerror or error}. Check the path."
    raise InputError(f"{path}: {problem}")
