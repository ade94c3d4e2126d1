"""Any kernel of the family on the grid, fitted by L-BFGS on the Whittle likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.gp.grid.coupled import with_prior
from fieldcast.gp.grid.shared import SharedSpectrum
from fieldcast.gp.parameters import Parameters, free_parameters, minimise
from fieldcast.kernels.bands import Bands
from fieldcast.kernels.components import Gradient, adjoint, form_of, hermitian
from fieldcast.kernels.cross_spectrum import CrossSpectrum
from fieldcast.kernels.spectral import Kernel

ITERATIONS = 25
PROBES = 8
LEAST_INFORMATION = 10.0
WHITE_WIDTH = 0.3
"""The width, in cycles a step, of the component that stands in for the stations' common noise."""


def sampled_spectrum(kernel: Kernel, bands: Bands) -> Array:
    """Return the spectrum of readings one step apart, as knots by stations by stations."""
    return _fold(_with_aliases(kernel, bands).density)


def whittle_loss(
    bands: Bands, periodogram: Array, counts: Array, kernel: Kernel, noise: Array
) -> tuple[float, Gradient, Array]:
    """Return the negative Whittle log likelihood, and its gradients by the kernel and the noise.

    `periodogram` is knots by stations by stations, and `counts` holds each knot's number of Fourier
    coefficients.
    """
    spectrum = _with_aliases(kernel, bands)
    density = _floored(_fold(spectrum.density), noise)
    inverse = np.linalg.inv(density)
    ratio = inverse @ periodogram
    loss = counts @ (np.linalg.slogdet(density)[1] + np.trace(ratio, axis1=1, axis2=2).real)
    pull = counts[:, None, None] * hermitian(inverse - ratio @ inverse)
    return float(loss), spectrum.gradient(np.r_[pull, pull]), np.einsum("kmm->m", pull).real


class KernelFit:
    """Refits one kernel round by round, with a prior centred on the shared basis."""

    def __init__(self, name: str, seed: int) -> None:
        self._name, self._rng = name, np.random.default_rng(seed)
        self._state: tuple[Parameters, Array] | None = None

    def refit(self, periodogram: Array, centre: SharedSpectrum) -> Array:
        """Improve the kernel on a periodogram, and return its spectrum at the knots."""
        target, counts = with_prior(periodogram, centre)
        if self._state is None:
            parameters = start_from_bands(self._name, centre)
            self._state = parameters, parameters.start()
        parameters, vector = self._state
        loss = partial(whittle_loss, centre.bands, target, counts)
        steps = _uncertainties(parameters, vector, centre.bands, counts, self._rng)
        self._state = (
            parameters,
            minimise(partial(parameters.objective, loss=loss), vector, ITERATIONS, steps),
        )
        kernel, noise = self.fitted()
        return _floored(sampled_spectrum(kernel, centre.bands), noise)

    def fitted(self) -> tuple[Kernel, Array]:
        """Return the kernel, with the step as its unit, and each station's noise variance."""
        assert self._state is not None
        return self._state[0].build(self._state[1])


def start_from_bands(name: str, shared: SharedSpectrum) -> Parameters:
    """Start a named kernel from the shared fit, with a component for each band.

    Each factor moves in the basis where it starts as the identity.
    """
    form, bands, stations = form_of(name), shared.bands, len(shared.basis)
    power = shared.weights @ bands.shapes
    heights = bands.shapes.max(axis=1)
    # A little of the whole spectrum in each band, or a direction that starts at zero stays there.
    modes = shared.weights + 0.05 / np.max(bands.shapes / power[:, None], axis=2)
    centres = np.r_[bands.centres / bands.length, 0]
    widths = np.r_[bands.widths / bands.length, WHITE_WIDTH]
    weights = heights * np.sqrt(2 * np.pi) * widths * np.where(centres > 0, 2, 1)
    noise = 0.5 / (shared.basis**2 @ (1 / modes[:, -1]))

    if form.coupling != "each":
        pattern = np.average(power / power.mean(axis=0), axis=1, weights=bands.counts)[:, None]
        weights, modes = weights * np.mean(modes / pattern, axis=0), pattern
    if not form.is_mixture:
        centres, widths, weights = np.array([0.0]), np.array([0.03]), np.array([1.0])
    base = np.linalg.cholesky((shared.basis * modes.T[:, None]) @ shared.basis.T)
    if form.coupling == "none":
        base = np.linalg.norm(base, axis=2, keepdims=True) * np.eye(stations)

    column = widths[:, None, None] * np.ones((stations if form.task_shapes else 1, 1))
    phases = np.zeros(column.shape)
    if form.cross_terms:
        # Neighbours in quadrature have no cross term.
        phases[1::2] = np.pi / 2
        weights = weights / 2
    factors = np.broadcast_to(
        np.eye(stations, dtype=complex if form.complex_factors else float), base.shape
    )
    kernel = Kernel(
        name,
        weights,
        factors,
        np.broadcast_to(centres[:, None, None], column.shape),
        column**2,
        np.zeros(column.shape),
        phases,
    )
    return replace(free_parameters(kernel, noise), base=base)


def _uncertainties(
    parameters: Parameters, vector: Array, bands: Bands, counts: Array, rng: np.random.Generator
) -> Array:
    """Estimate each parameter's uncertainty from the diagonal of the Fisher information.

    That is the gradient's scatter on simulated data. Between stations that move as one, a phase is
    a thousand times surer than a weight.
    """
    kernel, noise = parameters.build(vector)
    density = _floored(sampled_spectrum(kernel, bands), noise)
    root = np.linalg.cholesky(density)
    information = np.full(len(vector), LEAST_INFORMATION)
    for _ in range(PROBES):
        scatter = rng.standard_normal((*density.shape, 2)) @ [0.5, 0.5j]
        scatter = root @ (scatter + adjoint(scatter)) @ adjoint(root)
        loss = partial(
            whittle_loss, bands, density + scatter / np.sqrt(counts)[:, None, None], counts
        )
        information += parameters.objective(vector, loss)[1] ** 2 / PROBES
    return 1 / np.sqrt(information)


def _with_aliases(kernel: Kernel, bands: Bands) -> CrossSpectrum:
    """Return the spectrum at the knots, and then at their aliases.

    Sampling folds what lies past half a cycle a step back onto lower frequencies.
    """
    frequencies = bands.knots / bands.length
    return CrossSpectrum(kernel.components, np.r_[frequencies, frequencies - 1][:, None])


def _fold(density: Array) -> Array:
    """Add the density at the aliases to that at the knots."""
    return np.add(*np.split(density, 2))


def _floored(density: Array, noise: Array) -> Array:
    """Add the noise, and enough more that rounding cannot make a knot's matrix singular."""
    floor = noise + 1e-13 * np.trace(density, axis1=1, axis2=2).real[:, None]
    return (density + floor[:, :, None] * np.eye(len(noise))).astype(complex)
