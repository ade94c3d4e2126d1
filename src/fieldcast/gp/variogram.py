"""Match a variogram with a positive mixture of fixed shapes."""

import numpy as np
from scipy import optimize

from fieldcast.data.arrays import Array


def fit_sills(shapes: Array, variogram: Array, emphasis: Array) -> Array:
    """Weighted least squares with no negative sill. `shapes` is points by shapes."""
    design, target = shapes * emphasis[:, None], variogram * emphasis
    size = np.linalg.norm(target) + 1e-300
    # Unlike `nnls`, this returns its best so far when nearly equal shapes make it cycle.
    fit = optimize.lsq_linear(design / size, target / size, (0, np.inf), method="bvls")
    return np.maximum(fit.x, 0)
