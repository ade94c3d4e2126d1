"""The way between whole records on a device, and the few of their cells that are solved for."""

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.backend import Backend, Tensor


class Cells:
    """The `chosen` cells of an array, in row order. Tensors have one more axis first, of copies."""

    def __init__(self, backend: Backend, chosen: Mask) -> None:
        self.backend, self.chosen, self.mask = backend, chosen, backend.put(chosen)
        self._places = backend.put(np.flatnonzero(chosen))
        self.count: int = self._places.shape[0]

    def gather(self, wholes: Tensor) -> Tensor:
        """Pick the cells out, as copies by cells."""
        xp = self.backend.xp
        return xp.take(xp.reshape(wholes, (wholes.shape[0], -1)), self._places, axis=1)

    def scatter(self, values: Tensor, wholes: Tensor) -> Tensor:
        """Write values (copies by cells) into the cells of `wholes`, and return those."""
        self.backend.assign(wholes, self.mask, self._places, values)
        return wholes


class Gaps(Cells):
    """The missing cells of a record of stations by steps."""

    def __init__(self, backend: Backend, missing: Mask) -> None:
        super().__init__(backend, missing)
        self.per_station = np.count_nonzero(missing, axis=1)
        in_outage = missing.all(axis=0)
        self.outages = np.flatnonzero(in_outage)
        """The steps at which no station has a reading."""
        self.in_outage = Cells(backend, np.broadcast_to(in_outage, missing.shape)[missing])
        """The cells of those steps, among all the missing ones."""
        self.continues = np.pad(missing[:, 1:], ((0, 0), (0, 1)))[missing]
        """For each cell, whether its station's next step is missing too."""

    def of_stations(self, numbers: Array) -> Tensor:
        """Give each cell its station's number."""
        put = self.backend.put
        return self.backend.xp.repeat(put(numbers), put(self.per_station))
