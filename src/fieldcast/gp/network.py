"""What the tasks need of a GP over a network's record, whichever solver it uses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.process import Process
from fieldcast.kernels.spectral import Kernel


@dataclass(frozen=True)
class Moments:
    """Stations by steps, on the scale that the model was given."""

    centre: Array
    spread: Array
    """Standard deviation of a new reading; zero where there is one."""
    residuals: Array
    """Each reading's leave-one-out error, in sigmas; NaN in the gaps."""


class NetworkGP(Protocol):
    """Its values are stations by steps, with NaN for a missing reading."""

    periods: list[float]
    delays: Array
    """In steps, like `periods`. They are taken off the stations' times before the fit."""

    def learn(self) -> None:
        """One round of fitting."""

    def update(self, values: Array, /) -> None:
        """Condition on other readings of the same stations and steps."""

    def rough_centre(self, cells: Mask) -> Array:
        """The posterior mean at some of the missing cells, perhaps to a loose tolerance."""

    def predict(self) -> Moments: ...

    def errors(self, count: int) -> Array:
        """Joint draws around the posterior mean: missing cells, in row order, by draws."""


class KernelGP(NetworkGP, Protocol):
    """One whose fit can be read as a kernel, with the step as its unit."""

    levels: Array
    """Stations by steps: what is taken off the values before the fit."""
    frequencies: Array
    """Where the spectrum is known, in cycles a step."""

    def process(self) -> Process: ...

    def share(self, part: Kernel) -> Array:
        """What some of the components of the process's kernel add to the posterior mean."""


Builder = Callable[[Array, int], NetworkGP]
"""From values and a seed."""
