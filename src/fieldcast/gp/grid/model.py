"""The spectral GP of one variable, fitted by stochastic EM on a padded, periodic record."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array
from fieldcast.gp.delays import find_delays
from fieldcast.gp.grid.coupled import CoupledSpectrum, fit_coupled, knot_periodogram
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.grid.shared import fit_shared
from fieldcast.gp.grid.start import levels_and_scales, rough_fill, start_spectrum
from fieldcast.gp.periods import find_periods
from fieldcast.gp.spatial_prior import start_spatial_prior
from fieldcast.gp.threads import in_parallel
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.spatial import spatial_kernels

Coupling = Literal["coupled", "shared"]

FITTING = Effort(tolerance=0.01, most_iterations=40)
SAMPLING = Effort(tolerance=0.01, most_iterations=60)
FINAL_MEAN = Effort(tolerance=0.002, most_iterations=400)


def choose_coupling(stations: int, steps: int) -> Coupling:
    """Free couplings pay only with many steps for each station, and cost the stations' cube."""
    return "coupled" if stations <= 64 and steps >= 30 * stations else "shared"


@dataclass(frozen=True)
class Prediction:
    """Stations by steps, on the scale that the model was given."""

    centre: Array
    spread: Array
    """Standard deviation of a new reading; zero where there is one."""
    surprise: Array
    """Size of each reading's leave-one-out error, in sigmas; NaN in the gaps."""


class GridGP:
    """Series on a regular step, with NaN for a missing reading. Each needs at least one reading."""

    def __init__(self, values: Array, distances: Array, coupling: Coupling, seed: int) -> None:
        self.coupling = coupling
        self._rng = np.random.default_rng(seed)
        self._steps = values.shape[1]
        self._levels, self._scales = levels_and_scales(values)
        anomalies = (values - self._levels) / self._scales
        self.periods = find_periods(anomalies)
        self.delays = (
            find_delays(anomalies) if coupling == "coupled" else np.zeros(len(values), int)
        )

        # The padding keeps the record's end from predicting its start.
        padding = max(self._steps // 8, min(self._steps, 32)) + int(self.delays.max())
        bands = make_bands(fft.next_fast_len(self._steps + padding, real=True), self.periods)
        self._length = bands.length
        record = self._embed(values)
        self._prior = start_spatial_prior(record, spatial_kernels(distances))
        self._shared = start_spectrum(record, bands, self._prior)
        self._coupled: CoupledSpectrum | None = None
        self._posterior = Posterior(self._shared, record)
        self._field = rough_fill(record)
        self._rounds = 0

    def learn(self) -> None:
        """One round of EM: complete the record with draws, then refit the spectrum to them."""
        posterior = self._posterior
        copies = int(np.clip(500_000 // self._field.size, 1, 16))
        self._field, errors = in_parallel(
            [
                partial(posterior.mean, self._field, FITTING),
                partial(posterior.errors, copies, self._rng, FITTING),
            ]
        )
        completed = np.repeat(self._field[:, :, None], copies, axis=2)
        completed[posterior.missing] += errors
        coefficients = fft.rfft(completed, axis=1, norm="ortho")
        self._shared, self._prior = fit_shared(self._shared, coefficients, self._prior)
        # Free couplings would remember the errors of the rough start.
        if self.coupling == "coupled" and self._rounds > 0:
            periodogram = knot_periodogram(self._shared.bands, coefficients)
            self._coupled = fit_coupled(self._coupled, periodogram, self._shared)
        self._posterior = Posterior(self._coupled or self._shared, posterior.record)
        self._rounds += 1

    def update(self, values: Array) -> None:
        """Condition on other readings of the same stations and steps."""
        self._posterior = Posterior(self._posterior.spectrum, self._embed(values))

    def rough_centre(self) -> Array:
        """The posterior mean, to the looser tolerance of the fitting rounds."""
        self._field = self._posterior.mean(self._field, FITTING)
        return self._extract(self._field) * self._scales + self._levels

    def predict(self) -> Prediction:
        posterior = self._posterior
        copies = self._copies_at_once()
        batches = int(np.clip(6_000_000 // self._field.size, 16, 64)) // copies
        solves = in_parallel(
            [partial(posterior.mean, self._field, FINAL_MEAN)]
            + [
                partial(posterior.variance, copies, rng, SAMPLING)
                for rng in self._rng.spawn(batches)
            ]
        )
        self._field = next(solves)
        variance = np.zeros(self._field.shape)
        variance[posterior.missing] = sum(solves) / batches
        surprise = np.where(posterior.missing, np.nan, np.abs(posterior.surprise(self._field)))
        return Prediction(
            centre=self._extract(self._field) * self._scales + self._levels,
            spread=np.sqrt(self._extract(variance)) * self._scales,
            surprise=self._extract(surprise),
        )

    def errors(self, count: int) -> Array:
        """Joint draws around the posterior mean: missing cells, in row order, by draws."""
        posterior = self._posterior
        copies = self._copies_at_once()
        batches = in_parallel(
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

    def _copies_at_once(self) -> int:
        """Batches fill the vector lanes of the FFT, as far as memory allows."""
        return 8 if self._field.size < 2_000_000 else 2

    def _embed(self, values: Array) -> Array:
        record = np.full((len(values), self._length), np.nan)
        record[:, : self._steps] = (values - self._levels) / self._scales
        return _roll_rows(record, -self.delays)

    def _extract(self, field: Array) -> Array:
        return _roll_rows(field, self.delays)[:, : self._steps]


def _roll_rows(field: Array, shifts: Array) -> Array:
    return np.array([np.roll(row, shift) for row, shift in zip(field, shifts, strict=True)])
