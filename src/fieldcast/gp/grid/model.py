"""Fit the spectral GP of one variable, by stochastic EM on a padded, periodic record."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array
from fieldcast.gp.delays import find_delays
from fieldcast.gp.grid.conditioned import (
    FITTING,
    ConditionedGrid,
    Embedding,
    GridParameters,
    padded_length,
    with_trend,
)
from fieldcast.gp.grid.coupled import (
    CoupledSpectrum,
    FreeCouplings,
    filter_by_knots,
    knot_periodogram,
)
from fieldcast.gp.grid.posterior import Posterior
from fieldcast.gp.grid.shared import SharedSpectrum, fit_shared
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
        # Tempering waits until the spectrum is good enough to judge readings by.
        self._rounds, self._may_temper = 0, False

    def learn(self) -> None:
        """Run one round of EM: complete the record with draws, then refit the spectrum to them."""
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
        spectrum: SharedSpectrum | CoupledSpectrum = self._shared
        # Free couplings would remember the errors of the rough start.
        if self._refiner and self._rounds > 0:
            periodogram = knot_periodogram(spectrum.bands, coefficients)
            densities = self._refiner.refit(periodogram, self._shared)
            spectrum = CoupledSpectrum(spectrum.bands, spectrum.basis, densities)
        self._spectrum, self._posterior = spectrum, Posterior(spectrum, posterior.missing)
        self._rounds += 1
        self._may_temper = self._rounds >= 2

    def update(self, values: Array) -> None:
        earlier, self._record = self._record, self._embedding.embed(values)
        missing = np.isnan(self._record)
        self._field = np.where(missing | (self._record == earlier), self._field, self._record)
        self._posterior = Posterior(self._spectrum, missing)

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
        filtered = filter_by_knots(spectrum.bands, gains, self._field[:, :, None])
        return self._embedding.extract(filtered[:, :, 0]) * scales
