"""Random series and spectra that the tests of the GP solvers share."""

import numpy as np
from scipy import signal

from fieldcast.gp.grid.coupled import CoupledSpectrum
from fieldcast.gp.grid.shared import NOISE_FLOOR, SharedSpectrum
from fieldcast.kernels.bands import make_bands


def noise_values(points, seed=0):
    return np.random.default_rng(seed).normal(size=len(points))


def red_noise(stations, steps, seed=0, memory=0.9):
    noise = np.random.default_rng(seed).standard_normal((stations, steps))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


def waves(steps, *periods):
    return sum(np.sin(2 * np.pi * np.arange(steps) / period + period) for period in periods)


def random_spectrum(kind, stations, length, rng):
    """A spectrum, and its matrix at each knot."""
    bands = make_bands(length, [7.3])
    basis = np.linalg.qr(rng.standard_normal((stations, stations)))[0]
    if kind == "shared":
        weights = rng.uniform(0.02, 0.3, (stations, len(bands.shapes)))
        matrices = [basis @ np.diag(power) @ basis.T for power in (weights @ bands.shapes).T]
        return SharedSpectrum(bands, basis, weights), np.array(matrices)
    roots = rng.standard_normal((len(bands.shapes), stations, stations, 2)) @ [0.15, 0.15j]
    couplings = roots @ roots.conj().swapaxes(1, 2) + 0.02 * np.eye(stations)
    matrices = np.einsum("qk,qij->kij", bands.shapes, couplings) + NOISE_FLOOR * np.eye(stations)
    return CoupledSpectrum(bands, basis, matrices), matrices
