"""Fit the spectral GP of one variable, by stochastic EM on a padded, periodic record."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.threads import in_parallel
from fieldcast.gp.backend import HOST, Tensor
from fieldcast.gp.delays import find_delays
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.conditioned import (
    COMPLETING,
    FITTING,
    TINY_CELLS,
    ConditionedGrid,
    Embedding,
    GridParameters,
    padded_length,
    with_trend,
)
from fieldcast.gp.grid.coupled import (
    CoupledSpectrum,
    FreeCouplings,
    KnotFilter,
    knot_periodogram,
)
from fieldcast.gp.grid.posterior import Posterior
from fieldcast.gp.grid.shared import SharedSpectrum, fit_shared, worth_in_steps
from fieldcast.gp.grid.start import levels_and_scales, start_spectrum
from fieldcast.gp.grid.whittle import KernelFit, sampled_spectrum
from fieldcast.gp.network import Process
from fieldcast.gp.periods import find_periods
from fieldcast.gp.spatial_prior import start_spatial_prior
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.components import KernelName
from fieldcast.kernels.spatial import spatial_kernels
from fieldcast.kernels.spectral import Kernel

Coupling = Literal["coupled", "shared"] | KernelName


class GridGP(ConditionedGrid):
    """A `KernelGP` for series on a regular step. Each needs two readings."""

    def __init__(
        self, values: Array, seed: int, distances: Array, coupling: Coupling, may_delay: bool = True
    ) -> None:
        self._refiner: FreeCouplings | KernelFit | None = None
        """What takes the shared basis further, from the second round on."""
        if coupling != "shared":
            self._refiner = FreeCouplings() if coupling == "coupled" else KernelFit(coupling, seed)
        self._station_levels, scales = levels_and_scales(values)
        self.levels = with_trend(values, self._station_levels, scales)
        anomalies = (values - self.levels) / scales
        self.periods = find_periods(anomalies)
        self.delays = np.zeros(len(values), int)
        if self._refiner and may_delay:
            self.delays = find_delays(anomalies)

        bands = make_bands(padded_length(values.shape[1], self.delays), self.periods)
        self.frequencies = bands.knots / bands.length
        embedding = Embedding(self.levels, scales, self.delays, bands.length)
        record = embedding.embed(values)
        self._prior = start_spatial_prior(record, spatial_kernels(distances))
        self._shared = start_spectrum(record, bands, self._prior)
        super().__init__(embedding, self._shared, record, seed)
        self._rounds = 0

    def learn(self) -> None:
        """Run one round of EM: complete the record with draws, then refit the spectrum to them."""
        backend, gaps, bands = self._backend, self._posterior.gaps, self._shared.bands
        completed = self._completed()
        coefficients, steps = backend.rfft(completed), worth_in_steps(backend, completed)
        del completed  # a large record's memory is at its peak
        # Tempering waits until the spectrum is good enough to judge readings by.
        if self._rounds >= 2:
            self._field = self._tempered(self._posterior, self._record, self._field)
        self._shared, self._prior = fit_shared(
            backend, self._shared, coefficients, self._prior, steps
        )
        spectrum: SharedSpectrum | CoupledSpectrum = self._shared
        # Free couplings would remember the errors of the rough start.
        if self._refiner and self._rounds > 0:
            periodogram = knot_periodogram(backend, bands, coefficients)
            densities = self._refiner.refit(periodogram, self._shared)
            spectrum = CoupledSpectrum(bands, spectrum.basis, densities)
        self._spectrum, self._posterior = spectrum, Posterior(spectrum, gaps)
        self._rounds += 1

    def update(self, values: Array) -> None:
        backend, record = self._backend, self._embedding.embed(values)
        gaps = Gaps(backend, np.isnan(record))
        earlier, self._record = self._record, backend.put(record, np.float32)
        is_as_before = gaps.mask | (self._record == earlier)
        self._field = backend.xp.where(is_as_before, self._field, self._record)
        self._posterior = Posterior(self._spectrum, gaps)

    def parameters(self) -> GridParameters:
        scales = self._embedding.scales
        return GridParameters(self._station_levels, scales, self.delays, self._spectrum)

    def process(self) -> Process:
        """Return the fitted kernel. It needs a named kernel, and two rounds of fitting."""
        assert isinstance(self._refiner, KernelFit)
        fit = Process(*self._refiner.fitted(), self.levels.mean(axis=1), self.delays[:, None])
        return fit.scaled(self._embedding.scales[:, 0])

    def share(self, part: Kernel) -> Array:
        spectrum, scales = self._spectrum, self._embedding.scales
        assert isinstance(spectrum, CoupledSpectrum)
        standard = replace(part, factors=part.factors / scales)
        gains = sampled_spectrum(standard, spectrum.bands) @ spectrum.knot_precision
        field = self._backend.get(self._field).astype(float)
        filtered = KnotFilter(spectrum.bands, gains, HOST, float).times(field[None])
        return self._embedding.extract(filtered[0]) * scales

    def _completed(self) -> Tensor:
        """Refine the mean, and return copies of the record with draws in their gaps."""
        posterior, xp, cells = self._posterior, self._backend.xp, self.network_cells
        copies = int(np.clip(200_000 // cells, 1, 3))
        # More draws steady the late rounds; a very large record is steady with one.
        batches = 3 if self._rounds >= 2 and cells < 600_000 else 1
        if cells < TINY_CELLS:
            copies, batches = copies * batches, 1
        self._field, *errors = in_parallel(
            [partial(posterior.mean, self._field, FITTING)]
            + [
                partial(posterior.errors, copies, rng, COMPLETING)
                for rng in self._rng.spawn(batches)
            ],
            cells,
        )
        draws = xp.concat(errors) + posterior.gaps.gather(self._field[None, ...])
        return posterior.gaps.scatter(draws, xp.stack([self._field] * (copies * batches)))
