"""The exact solver's cubic steps, on a JAX device."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

from fieldcast.data.arrays import Array
from fieldcast.gp.accelerated import precisely_on


def cholesky(matrix: Array, device: Any) -> tuple[Array, bool]:
    """Return the lower Cholesky factor, and whether it failed, which JAX shows by NaN."""
    with precisely_on(device):
        factor = np.array(jnp.linalg.cholesky(matrix), order="F")
    return factor, not np.isfinite(np.diag(factor)).all()


def lower_inverse(factor: Array, device: Any) -> Array:
    """Return the lower triangle of the factored matrix's inverse."""
    with precisely_on(device):
        return np.array(_lower_inverse(factor), order="F")


def whitened(factor: Array, columns: Array, device: Any) -> Array:
    """Return the inverse of the lower triangular `factor` times `columns`."""
    with precisely_on(device):
        return np.asarray(linalg.solve_triangular(factor, columns, lower=True))


@jax.jit
def _lower_inverse(factor: Any) -> Any:
    return jnp.tril(linalg.cho_solve((factor, True), jnp.eye(len(factor))))
