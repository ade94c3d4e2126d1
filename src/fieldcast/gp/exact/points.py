"""Where readings are: an input and a task each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices


@dataclass(frozen=True)
class Points:
    """The input and the task's number of each reading, or of each value to predict."""

    inputs: Array
    """The inputs are points by dimensions."""
    tasks: Indices
    noise: Array | None = None
    """The variance that each reading is known to have on top of its task's, if any has one."""

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, chosen: slice | Array) -> Self:
        noise = None if self.noise is None else self.noise[chosen]
        return type(self)(self.inputs[chosen], self.tasks[chosen], noise)

    def noise_variances(self, of_tasks: Array) -> Array:
        """Return the whole variance of each reading's noise."""
        return of_tasks[self.tasks] + (0 if self.noise is None else self.noise)

    def joined(self, other: "Points") -> Self:
        """Return these points followed by the others."""
        own = [np.zeros(len(each)) if each.noise is None else each.noise for each in (self, other)]
        noise = np.concatenate(own) if any(each.any() for each in own) else None
        return type(self)(np.r_[self.inputs, other.inputs], np.r_[self.tasks, other.tasks], noise)

    def shifted(self, delays: Array) -> Self:
        """Return the points with each task's delay (tasks by dimensions) taken off its inputs."""
        return type(self)(self.inputs - delays[self.tasks], self.tasks, self.noise)

    def order(self) -> Indices:
        """Return the indices that sort by input and then task, so a file's order cannot matter."""
        return np.lexsort((self.tasks, *self.inputs.T[::-1]))


def regular_step(inputs: Array) -> float | None:
    """Return the step that one-dimensional inputs lie on, whatever the gaps, or None."""
    distinct = np.unique(inputs)
    if len(distinct) < 2:
        return 1.0
    offsets = distinct - distinct[0]
    gaps = np.diff(offsets)
    # Tasks that computed the same time in different ways may differ by a rounding error.
    rounding = 1e-12 * max(offsets[-1], np.abs(distinct).max() / 100)
    step = offsets[-1] / np.round(offsets[-1] / gaps[gaps > rounding].min(initial=offsets[-1]))
    furthest_off = np.abs(offsets - np.round(offsets / step) * step).max()
    return float(step) if furthest_off <= rounding else None
