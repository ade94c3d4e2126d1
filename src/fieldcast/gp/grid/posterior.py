"""Condition a periodic GP on its readings, by solving for the missing cells only.

With Q the precision, the missing cells solve Q_mm x = -Q_mo y. `Posterior` does so by conjugate
gradients, on the device of its `gaps`. "Copies" are right-hand sides that are solved together.
"""

from dataclasses import dataclass

import numpy as np

from fieldcast.gp.backend import Tensor
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.preconditioner import Preconditioner
from fieldcast.gp.grid.spectrum import Spectrum


@dataclass(frozen=True)
class Effort:
    """The limits at which conjugate gradients stop."""

    tolerance: float
    """The remaining error of a cell, in posterior standard deviations."""
    most_iterations: int


class Posterior:
    """The distribution of a record's missing cells, in row order, given the others."""

    def __init__(self, spectrum: Spectrum, gaps: Gaps) -> None:
        self.spectrum, self.gaps, self.backend = spectrum, gaps, gaps.backend
        self.dtype = np.float64 if spectrum.needs_double() else np.float32
        self._precision = spectrum.precision(self.backend, self.dtype)
        self._precondition = Preconditioner(spectrum, gaps, self.dtype)
        bands = spectrum.bands
        self.own_variance = bands.counts.sum() / (spectrum.station_precision() @ bands.counts)
        """For each station, the variance of a cell given all the others."""

    def mean(self, start: Tensor, effort: Effort) -> Tensor:
        """Return the completed record `start`, with its missing cells refined to their mean."""
        gaps, xp = self.gaps, self.backend.xp
        fields = xp.asarray(self.backend.cast(start, self.dtype)[None, ...], copy=True)
        excess = self._solve(gaps.gather(self._precision.times(fields)), effort)
        return gaps.scatter(gaps.gather(fields) - excess, fields)[0, ...]

    def errors(
        self, copies: int, rng: np.random.Generator, effort: Effort, given: Tensor | None = None
    ) -> Tensor:
        """Return joint draws of the missing cells around their mean, as copies by cells.

        `given` are fields that add errors to the readings, and are zero in the gaps.
        """
        pull = self._noise(copies, rng)
        if given is not None:
            pull -= self.gaps.gather(self._precision.times(given))
        return self._solve(pull, effort)

    def excess_variance(self, copies: int, rng: np.random.Generator, effort: Effort) -> Tensor:
        """Return an unbiased estimate of each missing cell's variance over its own, less 1.

        A cell's variance given all the others is known, so only the rest is sampled.
        """
        xp, noise = self.backend.xp, self._noise(copies, rng)
        own = self.gaps.of_stations(self.own_variance.astype(self.dtype))
        return xp.mean((self._solve(noise, effort) - noise * own) ** 2, axis=0) / own

    def leave_one_out_errors(self, field: Tensor) -> Tensor:
        """Return how far each cell of a completed record is over what all the others predict."""
        pull = self._precision.times(self.backend.cast(field, self.dtype)[None, ...])[0, ...]
        pull *= self.backend.put(self.own_variance[:, None], self.dtype)
        return pull

    def _noise(self, copies: int, rng: np.random.Generator) -> Tensor:
        """Return draws whose covariance is Q_mm, as copies by missing cells."""
        return self.gaps.gather(self._precision.noise(copies, rng))

    def _solve(self, pull: Tensor, effort: Effort) -> Tensor:
        """Solve Q_mm x = pull by preconditioned conjugate gradients, for all copies at once."""
        xp, gaps, tiny = self.backend.xp, self.gaps, float(np.finfo(self.dtype).tiny)

        def dot(left: Tensor, right: Tensor) -> Tensor:
            return xp.vecdot(left, right)[:, None] + tiny

        fields = self.backend.zeros((pull.shape[0], *gaps.mask.shape), like=pull)
        solution, residual = xp.zeros_like(pull), xp.asarray(pull, copy=True)
        direction = self._precondition(residual, fields)
        energy = dot(residual, direction)
        for _ in range(effort.most_iterations):
            if xp.all(energy <= effort.tolerance**2 * gaps.count + tiny):
                break
            image = gaps.gather(self._precision.times(gaps.scatter(direction, fields)))
            step = energy / dot(direction, image)
            solution += step * direction
            residual -= step * image
            smoothed = self._precondition(residual, fields)
            previous, energy = energy, dot(residual, smoothed)
            direction *= energy / previous
            direction += smoothed
        return solution
