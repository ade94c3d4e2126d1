"""The spectral GP with a known spectrum, conditioned on a padded, periodic record."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.threads import in_parallel
from fieldcast.gp.grid.coupled import CoupledSpectrum
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.grid.shared import SharedSpectrum
from fieldcast.gp.grid.start import network_trend, rough_fill
from fieldcast.gp.network import Moments

FITTING = Effort(tolerance=0.01, most_iterations=40)
SAMPLING = Effort(tolerance=0.01, most_iterations=60)
VARYING = Effort(tolerance=0.06, most_iterations=60)
"""A variance from a few dozen draws is far less exact than this."""
PROBING = Effort(tolerance=0.02, most_iterations=30)
FINAL_MEAN = Effort(tolerance=0.002, most_iterations=400)
TEMPERING_LIMIT = 2.0
"""Readings are pulled in to this many root mean squares of the leave-one-out errors."""
FEWEST_MARGIN_STEPS = 48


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
        self._embedding, self._spectrum, self._record = embedding, spectrum, record
        self._rng = np.random.default_rng(seed)
        self._posterior = Posterior(spectrum, np.isnan(record))
        self._field = _roughly_completed(record)
        self._may_temper = True
        self._in_parallel = partial(in_parallel, cells=record.size)

    def rough_centre(self, cells: Mask) -> Array:
        self._field = self._posterior.mean(self._field, FITTING)
        return self._embedding.restore(self._field)[cells]

    def predict(self) -> Moments:
        jobs = self._variance_jobs(self._field.size)
        solves = self._final_mean_and(jobs)
        self._field = next(solves)
        return self._moments(self._spread(sum(solves) / len(jobs)))

    def probe(self, values: Array) -> tuple[Array, Array]:
        """Return the centre and the residuals given other readings, and stay as before."""
        record = self._embedding.embed(values)
        posterior = Posterior(self._spectrum, np.isnan(record))
        # A start from the present field would carry the readings that `values` lacks.
        field = _tempered(posterior, record, _roughly_completed(record), PROBING)
        field = posterior.mean(field, PROBING)
        residuals = _leave_one_out_residuals(posterior, record, field)
        return self._embedding.restore(field), self._embedding.extract(residuals)

    def errors(self, count: int) -> Array:
        posterior, copies = self._posterior, _copies_at_once(self._field.size)
        generators = self._rng.spawn(-(-count // copies))
        batches = self._in_parallel(
            [partial(posterior.errors, copies, rng, SAMPLING) for rng in generators]
        )
        position = np.full(posterior.missing.shape, -1)
        position[posterior.missing] = np.arange(posterior.missing.sum())
        position = self._embedding.extract(position)
        rows, steps = np.nonzero(position >= 0)
        draws = np.hstack([batch[position[rows, steps]] for batch in batches])[:, :count]
        return draws * self._embedding.scales[rows]

    def _final_mean_and(self, jobs: Sequence[Callable[[], Array]]) -> Iterator[Array]:
        """Yield the posterior mean and then the jobs' results, all solved side by side."""
        mean: Callable[[], Array] = partial(self._tempered_mean, FINAL_MEAN)
        return self._in_parallel([mean, *jobs])

    def _variance_jobs(self, fitted_cells: int) -> list[Callable[[], Array]]:
        """Return independent estimates of the variance. A larger fit can afford fewer draws."""
        posterior, copies = self._posterior, _copies_at_once(fitted_cells)
        batches = int(np.clip(6_000_000 // fitted_cells, 16, 64)) // copies
        # Twin sensors' variances are tiny beside the rest, and are the last to converge.
        effort = SAMPLING if self._spectrum.needs_double() else VARYING
        return [
            partial(posterior.variance, copies, rng, effort) for rng in self._rng.spawn(batches)
        ]

    def _spread(self, variance_of_missing: Array | float) -> Array:
        variance = np.zeros(self._field.shape)
        variance[self._posterior.missing] = variance_of_missing
        return np.sqrt(self._embedding.extract(variance)) * self._embedding.scales

    def _moments(self, spread: Array) -> Moments:
        residuals = _leave_one_out_residuals(self._posterior, self._record, self._field)
        embedding = self._embedding
        return Moments(embedding.restore(self._field), spread, embedding.extract(residuals))

    def _tempered_mean(self, effort: Effort) -> Array:
        field = self._field
        if self._may_temper:
            field = _tempered(self._posterior, self._record, field, FITTING)
        return self._posterior.mean(field, effort)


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
        jobs = part._variance_jobs(self._field.size)
        solves = self._final_mean_and(jobs)
        self._field, spread = next(solves), np.zeros(self._values.shape)
        spread[:, near] = part._spread(sum(solves) / len(jobs))
        return self._moments(spread)


def _copies_at_once(cells: int) -> int:
    """Batches fill the vector lanes of the FFT, as far as memory allows."""
    return 8 if cells < 2_000_000 else 2


def _roughly_completed(record: Array) -> Array:
    return np.where(np.isnan(record), np.nan_to_num(rough_fill(record)), record)


def _tempered(posterior: Posterior, record: Array, field: Array, effort: Effort) -> Array:
    """Return a completed record, with the readings that all the others reject pulled in.

    Each call takes a damped step towards a Huber estimate, so that a brief local excursion does
    not steer a whole gap.
    """
    field = posterior.mean(field, effort)
    residuals = _leave_one_out_residuals(posterior, record, field)
    if posterior.missing.all():
        return field
    limit = TEMPERING_LIMIT * np.sqrt(np.nanmean(residuals**2))
    excess = (residuals - np.clip(residuals, -limit, limit)) * np.sqrt(posterior.own_variance)[
        :, None
    ]
    return np.where(posterior.missing, field, 0.4 * field + 0.6 * (record - excess))


def _leave_one_out_residuals(posterior: Posterior, record: Array, field: Array) -> Array:
    return (record - posterior.leave_one_out(field)) / np.sqrt(posterior.own_variance)[:, None]


def _roll_rows(field: Array, shifts: Array) -> Array:
    return np.array([np.roll(row, shift) for row, shift in zip(field, shifts, strict=True)])
