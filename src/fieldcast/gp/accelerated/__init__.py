"""The solvers' heavy steps in JAX. Importing this package imports JAX."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax


@contextmanager
def precisely_on(device: Any) -> Iterator[None]:
    """Run JAX on `device` at full precision.

    By default it drops to single precision, and multiplies on a GPU with even fewer digits.
    """
    with jax.default_device(device), jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield
