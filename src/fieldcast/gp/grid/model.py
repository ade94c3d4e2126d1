"""The spectral GP of one variable, fitted by stochastic EM on a padded, periodic record."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.delays import find_delays
from fieldcast.gp.grid.coupled import (
    CoupledSpectrum,
    FreeCouplings,
    filter_by_knots,
    knot_periodogram,
)
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.grid.shared import fit_shared
from fieldcast.gp.grid.spectrum import Spectrum
from fieldcast.gp.grid.start import levels_and_scales, network_trend, rough_fill, start_spectrum
from fieldcast.gp.grid.whittle import KernelFit, sampled_spectrum
from fieldcast.gp.network import Moments
from fieldcast.gp.periods import find_periods
from fieldcast.gp.process import Process
from fieldcast.gp.spatial_prior import start_spatial_prior
from fieldcast.gp.threads import in_parallel
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.components import KernelName
from fieldcast.kernels.spatial import spatial_kernels
from fieldcast.kernels.spectral import Kernel

Coupling = Literal["coupled", "shared"] | KernelName

FITTING = Effort(tolerance=0.01, most_iterations=40)
SAMPLING = Effort(tolerance=0.01, most_iterations=60)
VARYING = Effort(tolerance=0.06, most_iterations=60)
"""A variance from a few dozen draws is far less exact than this."""
PROBING = Effort(tolerance=0.02, most_iterations=30)
FINAL_MEAN = Effort(tolerance=0.002, most_iterations=400)
TEMPERING_LIMIT = 2.0
"""In root mean squares of the leave-one-out errors."""


class GridGP:
    """A `KernelGP` for series on a regular step. Each needs two readings."""

    def __init__(self, values: Array, seed: int, distances: Array, coupling: Coupling) -> None:
        self._refiner: FreeCouplings | KernelFit | None = None
        """What takes the shared basis further, from the second round on."""
        if coupling != "shared":
            self._refiner = FreeCouplings() if coupling == "coupled" else KernelFit(coupling, seed)
        self._rng = np.random.default_rng(seed)
        self._steps = values.shape[1]
        levels, self._scales = levels_and_scales(values)
        self.levels = levels + self._scales * network_trend((values - levels) / self._scales)
        anomalies = (values - self.levels) / self._scales
        self.periods = find_periods(anomalies)
        self.delays = find_delays(anomalies) if self._refiner else np.zeros(len(values), int)

        # The padding keeps the record's end from predicting its start.
        padding = max(self._steps // 8, min(self._steps, 32)) + int(self.delays.max())
        bands = make_bands(fft.next_fast_len(self._steps + padding, real=True), self.periods)
        self._length, self.frequencies = bands.length, bands.knots / bands.length
        self._record = record = self._embed(values)
        self._prior = start_spatial_prior(record, spatial_kernels(distances))
        self._shared = start_spectrum(record, bands, self._prior)
        self._posterior = Posterior(self._shared, np.isnan(record))
        self._field = np.where(np.isnan(record), rough_fill(record), record)
        self._rounds = 0
        self._in_parallel = partial(in_parallel, cells=record.size)

    def learn(self) -> None:
        """One round of EM: complete the record with draws, then refit the spectrum to them."""
        posterior = self._posterior
        copies = int(np.clip(400_000 // self._field.size, 1, 6))
        # More draws steady the late rounds; a very large record is steady with one.
        batches = 3 if self._rounds >= 2 and self._field.size < 600_000 else 1
        self._field, *errors = self._in_parallel(
            [partial(self._tempered_mean, FITTING)]
            + [partial(posterior.errors, copies, rng, FITTING) for rng in self._rng.spawn(batches)]
        )
        completed = np.repeat(self._field[:, :, None], copies * batches, axis=2)
        completed[posterior.missing] += np.hstack(errors)
        coefficients = fft.rfft(completed, axis=1, norm="ortho")
        self._shared, self._prior = fit_shared(self._shared, coefficients, self._prior)
        spectrum: Spectrum = self._shared
        # Free couplings would remember the errors of the rough start.
        if self._refiner and self._rounds > 0:
            periodogram = knot_periodogram(spectrum.bands, coefficients)
            densities = self._refiner.refit(periodogram, self._shared)
            spectrum = CoupledSpectrum(spectrum.bands, spectrum.basis, densities)
        self._posterior = Posterior(spectrum, posterior.missing)
        self._rounds += 1

    def update(self, values: Array) -> None:
        earlier, self._record = self._record, self._embed(values)
        missing = np.isnan(self._record)
        self._field = np.where(missing | (self._record == earlier), self._field, self._record)
        self._posterior = Posterior(self._posterior.spectrum, missing)

    def rough_centre(self, cells: Mask) -> Array:
        self._field = self._posterior.mean(self._field, FITTING)
        return (self._extract(self._field) * self._scales + self.levels)[cells]

    def predict(self) -> Moments:
        posterior = self._posterior
        copies = self._copies_at_once()
        batches = int(np.clip(6_000_000 // self._field.size, 16, 64)) // copies
        # Twin sensors' variances are tiny beside the rest, and are the last to converge.
        effort = SAMPLING if posterior.spectrum.needs_double() else VARYING
        solves = self._in_parallel(
            [partial(self._tempered_mean, FINAL_MEAN)]
            + [partial(posterior.variance, copies, rng, effort) for rng in self._rng.spawn(batches)]
        )
        self._field = next(solves)
        variance = np.zeros(self._field.shape)
        variance[posterior.missing] = sum(solves) / batches
        residuals = _leave_one_out_residuals(posterior, self._record, self._field)
        return Moments(
            centre=self._extract(self._field) * self._scales + self.levels,
            spread=np.sqrt(self._extract(variance)) * self._scales,
            residuals=self._extract(residuals),
        )

    def probe(self, values: Array) -> tuple[Array, Array]:
        """The centre and the surprises, given other readings. The model is left as it is."""
        record = self._embed(values)
        posterior = Posterior(self._posterior.spectrum, missing := np.isnan(record))
        # A start from the present field would carry the readings that `values` lacks.
        field = _tempered(posterior, record, np.where(missing, rough_fill(record), record), PROBING)
        field = posterior.mean(field, PROBING)
        residuals = self._extract(_leave_one_out_residuals(posterior, record, field))
        return self._extract(field) * self._scales + self.levels, residuals

    def errors(self, count: int) -> Array:
        posterior = self._posterior
        copies = self._copies_at_once()
        batches = self._in_parallel(
            [
                partial(posterior.errors, copies, rng, SAMPLING)
                for rng in self._rng.spawn(-(-count // copies))
            ]
        )
        position = np.full(posterior.missing.shape, -1)
        position[posterior.missing] = np.arange(posterior.missing.sum())
        position = self._extract(position)
        rows, steps = np.nonzero(position >= 0)
        draws = np.hstack([batch[position[rows, steps]] for batch in batches])[:, :count]
        return draws * self._scales[rows]

    def process(self) -> Process:
        """Only for a named kernel, after two rounds."""
        assert isinstance(self._refiner, KernelFit)
        fit = Process(*self._refiner.fitted(), self.levels.mean(axis=1), self.delays[:, None])
        return fit.scaled(self._scales[:, 0])

    def share(self, part: Kernel) -> Array:
        spectrum = self._posterior.spectrum
        assert isinstance(spectrum, CoupledSpectrum)
        standard = replace(part, factors=part.factors / self._scales)
        gains = sampled_spectrum(standard, spectrum.bands) @ spectrum.knot_precision
        filtered = filter_by_knots(spectrum.bands, gains, self._field[:, :, None])
        return self._extract(filtered[:, :, 0]) * self._scales

    def _tempered_mean(self, effort: Effort) -> Array:
        """Tempering waits until the spectrum is good enough to judge by."""
        field = self._field
        if self._rounds >= 2:
            field = _tempered(self._posterior, self._record, field, FITTING)
        return self._posterior.mean(field, effort)

    def _copies_at_once(self) -> int:
        """Batches fill the vector lanes of the FFT, as far as memory allows."""
        return 8 if self._field.size < 2_000_000 else 2

    def _embed(self, values: Array) -> Array:
        record = np.full((len(values), self._length), np.nan)
        record[:, : self._steps] = (values - self.levels) / self._scales
        return _roll_rows(record, -self.delays)

    def _extract(self, field: Array) -> Array:
        return _roll_rows(field, self.delays)[:, : self._steps]


def _tempered(posterior: Posterior, record: Array, field: Array, effort: Effort) -> Array:
    """A completed record, with the readings that all the others reject pulled in.

    Each call takes a damped step towards a Huber estimate, so that a brief local excursion does
    not steer a whole gap.
    """
    field = posterior.mean(field, effort)
    residuals = _leave_one_out_residuals(posterior, record, field)
    limit = TEMPERING_LIMIT * np.sqrt(np.nanmean(residuals**2))
    excess = (residuals - np.clip(residuals, -limit, limit)) * np.sqrt(posterior.own_variance)[
        :, None
    ]
    return np.where(posterior.missing, field, 0.4 * field + 0.6 * (record - excess))


def _leave_one_out_residuals(posterior: Posterior, record: Array, field: Array) -> Array:
    return (record - posterior.leave_one_out(field)) / np.sqrt(posterior.own_variance)[:, None]


def _roll_rows(field: Array, shifts: Array) -> Array:
    return np.array([np.roll(row, shift) for row, shift in zip(field, shifts, strict=True)])
