"""A fitted GP: its kernel, and the noise, level and shift of each task."""

from dataclasses import dataclass, replace

from fieldcast.data.arrays import Array
from fieldcast.kernels.spectral import Kernel


@dataclass(frozen=True)
class Process:
    """A GP's parameters, without its readings.

    A reading of task m at x is levels[m] + f_m(x - shifts[m]) + noise of variance noise[m].
    """

    kernel: Kernel
    noise: Array
    levels: Array
    shifts: Array
    """Each task's delay, as tasks by dimensions."""

    def scaled(self, scales: Array) -> "Process":
        """Return the process of values that are `scales` times as far from each task's level."""
        kernel = replace(self.kernel, factors=self.kernel.factors * scales[:, None])
        return replace(self, kernel=kernel, noise=self.noise * scales**2)
