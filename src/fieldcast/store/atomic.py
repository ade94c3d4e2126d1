"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fieldcast.data.errors import InputError


@contextmanager
def replacing(path: Path, locked: bool = False) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete.

    A `locked` path has one writer, who reuses the draft that a killed one left behind.
    """
    target = path.resolve()
    stem = target.name if locked else f"fieldcast-{secrets.token_hex(6)}"
    partial = target.with_name(f".{stem}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Nothing was written.") from None
    finally:
        partial.unlink(missing_ok=True)
