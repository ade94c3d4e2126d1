"""A fitted process, and what the models need of a GP over a network's record on any solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from fieldcast.data.arrays import Array, Mask
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum, joined


@dataclass(frozen=True)
class Process:
    """A GP's parameters, without its readings.

    A reading of task m at x is levels[m] + f_m(x - shifts[m]) + noise of variance noise[m].
    """

    kernel: Kernel | Sum
    noise: Array
    levels: Array
    shifts: Array
    """Each task's delay, as tasks by dimensions."""

    def scaled(self, scales: Array) -> "Process":
        """Return the process of values that are `scales` times as far from each task's level."""
        parts = [
            replace(each, factors=each.factors * scales[:, None]) for each in self.kernel.parts
        ]
        return replace(self, kernel=joined(parts), noise=self.noise * scales**2)


# What the models need of a GP over a network's record, whichever solver it uses.
#
# Values are stations by steps, with NaN for a missing reading.
#


@dataclass(frozen=True)
class Moments:
    """A GP's posterior as stations by steps, on the scale of the values that it was given."""

    centre: Array
    spread: Array
    """The standard deviation of a new reading, which is zero where there is one."""
    residuals: Array
    """Each reading's leave-one-out error in standard deviations, and NaN in the gaps."""


class ConditionedGP(Protocol):
    """A GP whose parameters are known, conditioned on a record."""

    def predict(self) -> Moments: ...

    def rough_centre(self, cells: Mask) -> Array:
        """Return the posterior mean at some of the missing cells, perhaps to a loose tolerance."""

    def errors(self, count: int) -> Array:
        """Return joint draws around the posterior mean: missing cells, in row order, by draws."""


class FittedParameters(Protocol):
    """All that a fit learned, without its readings. This is what a saved model holds."""

    def conditioned(self, values: Array, times: Array, seed: int, wanted: slice) -> ConditionedGP:
        """Condition on a record of the same stations and the same number of steps.

        `times` are its columns' times in steps. Spreads are needed only at the `wanted` steps.
        """


class NetworkGP(ConditionedGP, Protocol):
    """A GP that is being fitted to its record."""

    periods: list[float]
    delays: Array
    """Each station's delay in steps, which is taken off its times before the fit."""

    def learn(self) -> None:
        """Run one round of fitting."""

    def update(self, values: Array, /) -> None:
        """Condition on other readings of the same stations and steps."""

    def parameters(self) -> FittedParameters: ...


class KernelGP(NetworkGP, Protocol):
    """A GP whose fit can be read as a kernel, with the step as its unit."""

    levels: Array
    """What is taken off the values before the fit, as stations by steps."""
    frequencies: Array
    """Where the spectrum is known, in cycles a step."""

    def process(self) -> Process: ...

    def share(self, part: Kernel) -> Array:
        """Return what some of the components of the process's kernel add to the posterior mean."""


Builder = Callable[[Array, int], NetworkGP]
"""A function that starts a fit, from values and a seed."""
