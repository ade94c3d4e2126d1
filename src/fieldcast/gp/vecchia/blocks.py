"""What Vecchia's solver needs of a way to cut readings into blocks."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.exact.points import Points


class Block(NamedTuple):
    """A region of the inputs. No region depends on the points that are asked for."""

    members: Indices
    """The readings in it."""
    targets: Indices
    """The new points in it."""
    neighbours: Callable[[], Indices]
    """Finds the other readings that it is conditioned on."""


class Blocks(Protocol):
    scales: Array
    """What each dimension is multiplied by, to make distances comparable."""

    def split(self, new: Points) -> Iterator[Block]:
        """Yield every block, with near ones mostly following each other."""

    def sampled(self) -> list[tuple[int, Indices]]:
        """Return the signed sets of readings whose likelihoods stand for the whole in a fit."""

    def matrix(self, rows: Points, columns: Points) -> Array:
        """Return the covariance between two sets of points, as rows by columns."""
