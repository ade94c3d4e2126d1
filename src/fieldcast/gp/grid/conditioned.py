"""The spectral GP with a known spectrum, conditioned on a padded, periodic record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.threads import in_parallel
from fieldcast.gp.backend import Tensor
from fieldcast.gp.device import backend_in_use
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.coupled import CoupledSpectrum
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.grid.shared import SharedSpectrum
from fieldcast.gp.grid.start import network_trend, rough_fill
from fieldcast.gp.grid.variance import pooled_excess
from fieldcast.gp.network import Moments

COMPLETING = Effort(tolerance=0.12, most_iterations=40)
FITTING = Effort(tolerance=0.06, most_iterations=40)
SAMPLING = Effort(tolerance=0.015, most_iterations=60)
VARYING = Effort(tolerance=0.07, most_iterations=60)
FINAL_MEAN = Effort(tolerance=0.008, most_iterations=400)
TEMPERING_LIMIT = 2.0
"""Readings are pulled in to this many root mean squares of the leave-one-out errors."""
FEWEST_MARGIN_STEPS = 48
INDEPENDENT_DRAWS = 50
TINY_CELLS = 10_000
"""Under this size a solve is mostly Python's overhead, so all draws go in one batch."""
CELLS_AT_ONCE = 500_000
VARIED_CELLS = 3_000_000
"""The draws behind the variances hold about this many cells in all, but are from 2 to 16."""


@dataclass(frozen=True)
class Embedding:
    """The way from a record to a standardised, periodic one with its delays taken out."""

    levels: Array
    """Each station's level and the network's trend, as stations by steps."""
    scales: Array
    delays: Array
    length: int

    def embed(self, values: Array) -> Array:
        record = np.full((len(values), self.length), np.nan)
        record[:, : values.shape[1]] = (values - self.levels) / self.scales
        return _roll_rows(record, -self.delays)

    def extract(self, field: Array) -> Array:
        """Return the cells of a periodic field that belong to the record, still standardised."""
        return _roll_rows(field, self.delays)[:, : self.levels.shape[1]]

    def restore(self, field: Array) -> Array:
        return self.extract(field) * self.scales + self.levels


def with_trend(values: Array, levels: Array, scales: Array) -> Array:
    """Add the network's trend to a column of levels, which gives stations by steps."""
    anomalies = (values - levels) / scales
    if np.isfinite(anomalies).any(axis=0).sum() < 2:
        return np.broadcast_to(levels, values.shape)
    return levels + scales * network_trend(anomalies)


def padded_length(steps: int, delays: Array) -> int:
    """Return the periodic record's length. Its padding keeps the end from predicting the start."""
    padding = max(steps // 8, min(steps, 32)) + int(delays.max())
    return int(fft.next_fast_len(steps + padding, real=True))


@dataclass(frozen=True)
class GridParameters:
    """The `FittedParameters` of the grid solver."""

    levels: Array
    scales: Array
    delays: Array
    spectrum: SharedSpectrum | CoupledSpectrum

    def conditioned(
        self, values: Array, times: Array, seed: int, wanted: slice
    ) -> "_Reconditioned":
        return _Reconditioned(self, values, seed, wanted)

    def embedding(self, values: Array) -> Embedding:
        levels = with_trend(values, self.levels, self.scales)
        return Embedding(levels, self.scales, self.delays, self.spectrum.bands.length)

    def shortened(self, steps: int) -> "GridParameters":
        """Return nearly the same covariance for a shorter record, which is quicker to solve."""
        spectrum = self.spectrum
        bands, averaging = spectrum.bands.shortened(padded_length(steps, self.delays))
        if isinstance(spectrum, CoupledSpectrum):
            spectrum = replace(spectrum, densities=np.tensordot(averaging, spectrum.densities, 1))
        return replace(self, spectrum=replace(spectrum, bands=bands))


class ConditionedGrid:
    """A `ConditionedGP` for series on a regular step."""

    def __init__(
        self,
        embedding: Embedding,
        spectrum: SharedSpectrum | CoupledSpectrum,
        record: Array,
        seed: int,
    ) -> None:
        """`record` is already embedded."""
        self._embedding, self._spectrum, self._cells = embedding, spectrum, record.size
        self._backend, self._rng = backend_in_use(), np.random.default_rng(seed)
        self._posterior, self._record, self._field = self._started(record)
        self.network_cells = record.size
        """The size of the whole job that this may be a part of. A larger one takes fewer draws."""

    def rough_centre(self, cells: Mask) -> Array:
        self._field = self._posterior.mean(self._field, FITTING)
        return self._embedding.restore(self._backend.get(self._field))[cells]

    def predict(self) -> Moments:
        return self._moments(self._refine_mean_beside(self._spread))

    def probe(self, values: Array) -> tuple[Array, Array]:
        """Return the centre and the residuals given other readings, and stay as before."""
        # A start from the present field would carry the readings that `values` lacks.
        posterior, record, field = self._started(self._embedding.embed(values))
        field = self._tempered(posterior, record, posterior.mean(field, FITTING))
        return self._centre_and_residuals(posterior, record, posterior.mean(field, FITTING))

    def errors(self, count: int) -> Array:
        return stretched_draws(lambda solved: self.errors_given(np.zeros((solved, 0))), count)

    def errors_given(self, given: Array) -> Array:
        """Continue draws of the first missing cells to the rest. Both are draws by cells."""
        backend, (count, known) = self._backend, given.shape
        posterior, missing = self._posterior, self._posterior.gaps.chosen.copy()
        places = self._embedding.extract(np.arange(self._cells).reshape(missing.shape))
        places = places[self._embedding.extract(missing)]
        scales = self._embedding.scales[places // missing.shape[1], 0]
        if known:
            missing.flat[places[:known]] = False
            posterior = Posterior(self._spectrum, Gaps(backend, missing))
        wanted = np.searchsorted(np.flatnonzero(missing), places[known:])

        def draw(some: slice, rng: np.random.Generator) -> None:
            copies, fields = len(given[some]), None
            if known:
                flat = np.zeros((copies, self._cells), posterior.dtype)
                flat[:, places[:known]] = given[some] / scales[:known]
                fields = backend.put(flat.reshape(copies, *missing.shape))
            errors = backend.get(posterior.errors(copies, rng, SAMPLING, fields))
            draws[some] = errors.take(wanted, axis=1) * scales[known:]

        draws, size = np.empty((count, len(wanted))), _copies_at_once(self._cells)
        batches = [slice(first, first + size) for first in range(0, count, size)]
        jobs = zip(batches, self._rng.spawn(len(batches)), strict=True)
        list(in_parallel([partial(draw, *job) for job in jobs], count * self._cells))
        return draws

    def _started(self, record: Array) -> tuple[Posterior, Tensor, Tensor]:
        """Return an embedded record's posterior, the record on the device, and a rough fill."""
        missing, put = np.isnan(record), self._backend.put
        field = np.where(missing, np.nan_to_num(rough_fill(record)), record)
        posterior = Posterior(self._spectrum, Gaps(self._backend, missing))
        return posterior, put(record, np.float32), put(field, np.float32)

    def _refine_mean_beside(self, spread: Callable[[], Array]) -> Array:
        """Solve for the final mean, side by side with the `spread`, which is returned."""

        def mean() -> Tensor:
            field = self._posterior.mean(self._field, FITTING)
            field = self._tempered(self._posterior, self._record, field)
            return self._posterior.mean(field, FINAL_MEAN)

        self._field, found = in_parallel([mean, spread], self._cells)
        return found

    def _spread(self) -> Array:
        """Return each cell's standard deviation."""
        posterior, gaps = self._posterior, self._posterior.gaps
        draws = 2 ** int(np.clip(np.log2(VARIED_CELLS / self.network_cells), 1, 4))
        copies = min(_copies_at_once(self._cells), draws // 2)
        copies = draws if self._cells < TINY_CELLS else copies
        batches = draws // copies
        # Twin sensors' variances are tiny beside the rest, and are the last to converge.
        effort = SAMPLING if self._spectrum.needs_double() else VARYING
        jobs = [
            partial(posterior.excess_variance, copies, rng, effort)
            for rng in self._rng.spawn(batches)
        ]
        excess = self._backend.get(sum(in_parallel(jobs, self._cells))) / batches
        variance = np.zeros(gaps.chosen.shape)
        precision = self._spectrum.instant_precision()
        variance[gaps.chosen] = 1 + pooled_excess(excess, draws, gaps.chosen, precision)
        variance *= posterior.own_variance[:, None]
        return np.sqrt(self._embedding.extract(variance)) * self._embedding.scales

    def _moments(self, spread: Array) -> Moments:
        centre, residuals = self._centre_and_residuals(self._posterior, self._record, self._field)
        return Moments(centre, spread, residuals)

    def _centre_and_residuals(
        self, posterior: Posterior, record: Tensor, field: Tensor
    ) -> tuple[Array, Array]:
        residuals = self._backend.get(_leave_one_out_residuals(posterior, record, field))
        centre = self._embedding.restore(self._backend.get(field))
        return centre, self._embedding.extract(residuals)

    def _tempered(self, posterior: Posterior, record: Tensor, field: Tensor) -> Tensor:
        """Return a posterior mean, with the readings that all the others reject pulled in.

        Each call takes a damped step towards a Huber estimate, so that a brief local excursion does
        not steer a whole gap.
        """
        xp, gaps = self._backend.xp, posterior.gaps
        excess = xp.where(gaps.mask, 0.0, _leave_one_out_residuals(posterior, record, field))
        readings = max(self._cells - gaps.count, 1)
        limit = TEMPERING_LIMIT * (float(xp.sum(xp.vecdot(excess, excess))) / readings) ** 0.5
        excess -= xp.clip(excess, -limit, limit)
        excess *= _own_spread(posterior)
        return xp.where(gaps.mask, field, 0.4 * field + 0.6 * (record - excess))


class _Reconditioned(ConditionedGrid):
    """Saved parameters on another record, of which only some steps may be wanted."""

    def __init__(self, parameters: GridParameters, values: Array, seed: int, wanted: slice) -> None:
        embedding = parameters.embedding(values)
        super().__init__(embedding, parameters.spectrum, embedding.embed(values), seed)
        self._parameters, self._values, self._seed, self._wanted = parameters, values, seed, wanted

    def predict(self) -> Moments:
        """The mean uses the whole record. The costly variance needs only the nearby gaps."""
        steps = self._values.shape[1]
        first, end, _ = self._wanted.indices(steps)
        margin = max((end - first) // 4, FEWEST_MARGIN_STEPS)
        near = slice(max(first - margin, 0), min(end + margin, steps))
        if 4 * (near.stop - near.start) > 3 * steps:
            return super().predict()
        values = self._values[:, near]
        shortened = self._parameters.shortened(values.shape[1])
        part = _Reconditioned(shortened, values, self._seed, slice(None))
        spread = np.zeros(self._values.shape)
        part.network_cells = self.network_cells
        spread[:, near] = self._refine_mean_beside(part._spread)
        return self._moments(spread)


def stretched_draws(solve: Callable[[int], Array], count: int) -> Array:
    """Return `count` normal draws as cells by draws, from fewer that `solve` gives the other way.

    A draw's negative is a draw too, and so is the difference of two over the root of 2. Many draws
    so need a solve for one in four, and each still has exactly the right distribution.
    """
    solved = solve(max(min(count, INDEPENDENT_DRAWS), -(-count // 4)))
    draws = [solved, -solved[: count - len(solved)]]
    if count > 2 * len(solved):
        turned = (solved - np.roll(solved, 1, axis=0)) / np.sqrt(2)
        draws += [turned, -turned]
    return np.concatenate(draws)[:count].T


def _copies_at_once(cells: int) -> int:
    """Batches spare a small record Python's overhead, and would push a large one out of cache."""
    return 2 ** int(np.clip(np.log2(CELLS_AT_ONCE / cells), 0, 3))


def _leave_one_out_residuals(posterior: Posterior, record: Tensor, field: Tensor) -> Tensor:
    """Return each reading's error when the rest of `field` predicts it, in standard deviations."""
    residuals = posterior.leave_one_out_errors(field)
    residuals += record - field
    residuals /= _own_spread(posterior)
    return residuals


def _own_spread(posterior: Posterior) -> Tensor:
    return posterior.backend.put(np.sqrt(posterior.own_variance)[:, None], posterior.dtype)


def _roll_rows(field: Array, shifts: Array) -> Array:
    if not shifts.any():
        return field
    return np.array([np.roll(row, shift) for row, shift in zip(field, shifts, strict=True)])
