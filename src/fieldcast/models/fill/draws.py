"""Joint draws of fills: the GPs give them their dependence, and the calibration their margins."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Array
from fieldcast.models.fill.companions import Context
from fieldcast.models.fill.gap_model import Fills, GapModel


class Sampler:
    """Draws of some fills, whose columns are those of the context."""

    def __init__(
        self, model: GapModel, context: Context, fills: Fills, common: Array, seed: int
    ) -> None:
        """`common` is the share of each fill's variance that moves with all the others'."""
        at, missing = (fills.rows, fills.columns), np.isnan(context.values)
        cells = np.zeros(missing.shape, bool)
        cells[at] = True
        self._among_missing = (np.cumsum(missing).reshape(missing.shape) - 1)[at]
        self._distribution, self._common = model.distribution(fills), common
        self._rng = np.random.default_rng(seed)

        gp = model.condition(context, cells, seed)
        spread = gp.predict().spread[at] if fills.are_kept.any() else fills.gp_spread
        self._gps, self._factors = [gp], [1 / spread]
        if model.driven and context.drive:
            # Each GP has the share in a draw's variance that it has in the fill.
            rest = model.condition_driven(context, cells)
            shares = model.driven.blend.weights(context.drive.lost[at])
            self._gps.append(rest)
            self._factors = [
                np.sqrt(1 - shares) / spread,
                np.sqrt(shares) / rest.predict().spread[at],
            ]

    def __call__(self, count: int) -> Iterator[Array]:
        with threadpool_limits(1, "blas"):
            errors = [gp.errors(count).T for gp in self._gps]
        for drawn in zip(*errors, strict=True):
            pairs = zip(drawn, self._factors, strict=True)
            own = sum(error[self._among_missing] * factor for error, factor in pairs)
            shared = np.sqrt(self._common) * self._rng.standard_normal()
            yield self._distribution.draw(np.sqrt(1 - self._common) * own + shared)
