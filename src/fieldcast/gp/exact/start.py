"""Start values and priors for the exact solver.

`measure`, `binned` and `periodogram` find what the readings show before any fit: their spacing and
their spectrum. From those, `default_start` lays out a ladder of time scales and some peaks, with a
prior, and `paper_start` follows the GCSM-CC paper, with none.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, spatial

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import interpolate
from fieldcast.gp.exact.points import Points, regular_step
from fieldcast.gp.parameters import Block, Parameters, free_parameters
from fieldcast.gp.periods import find_periods
from fieldcast.kernels.components import Form, form_of
from fieldcast.kernels.spectral import Kernel

MOST_BINS = 100_000

NORMAL = np.inf
HEAVY = 3.0
"""`NORMAL` and `HEAVY` are values of `Block.tails`: a normal prior, and one with heavy tails."""
SLOWEST = 0.7
"""The ladder's narrowest width, in cycles a record."""
FASTEST = 0.2
"""The ladder's widest width, in cycles a spacing."""
PEAK_REACH = 1.5
"""A peak owns the power within this many cycles a record of it."""
SPECTRUM_SAMPLES = 2_000


@dataclass(frozen=True)
class Extent:
    """The inputs' range and usual spacing along each dimension."""

    span: Array
    spacing: Array


@dataclass(frozen=True)
class Departures:
    """Prior standard deviations of the ways in which a task may differ from the others."""

    gain: float
    component_gain: float
    coupling: float
    phase: float
    shape: float


POOLED = Departures(gain=0.2, component_gain=0.15, coupling=0.15, phase=0.02, shape=0.01)
UNPOOLED = Departures(gain=0.5, component_gain=0.3, coupling=0.5, phase=0.5, shape=0.2)


def measure(points: Points) -> Extent:
    """Measure the inputs' extent. On a regular step, the spacing is a multiple of that step."""
    span = np.ptp(points.inputs, axis=0)
    span[span == 0] = 1
    nearest = []
    for task in np.unique(points.tasks):
        own = np.unique(points.inputs[points.tasks == task] / span, axis=0)
        nearest.append(np.minimum(spatial.KDTree(own).query(own, [2])[0][:, 0], 1))
    finest = [
        np.median(np.diff(np.unique(each))) if np.ptp(each) else 1 for each in points.inputs.T
    ]
    spacing = np.maximum(np.median(np.concatenate(nearest)) * span, finest)
    spacing = np.maximum(spacing, span / MOST_BINS ** (1 / len(span)))
    if len(span) == 1 and (step := regular_step(points.inputs)):
        spacing = np.maximum(np.round(spacing / step), 1) * step
    return Extent(span, spacing)


def binned(points: Points, values: Array, extent: Extent) -> Array:
    """Return the mean reading in each bin, or NaN, as tasks by the bins of each dimension."""
    bins = np.rint((points.inputs - points.inputs.min(axis=0)) / extent.spacing).astype(int)
    shape = (points.tasks.max() + 1, *(bins.max(axis=0) + 1))
    cells = np.ravel_multi_index((points.tasks, *bins.T), shape)
    counts = np.bincount(cells, minlength=int(np.prod(shape)))
    sums = np.bincount(cells, values, len(counts))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan).reshape(shape)


def periodogram(grid: Array, extent: Extent) -> tuple[Array, Array]:
    """Return frequencies by dimensions, and the power at each over all tasks of a `binned` grid."""
    lengths = [(4 if grid.ndim == 2 else 2) * length for length in grid.shape[1:]]
    power: Array = np.zeros(1)
    for task in grid[np.isfinite(grid).reshape(len(grid), -1).any(axis=1)]:
        if task.ndim == 1:
            first, last = np.flatnonzero(np.isfinite(task))[[0, -1]]
            task = interpolate(task[None, first : last + 1])[0]
        power = power + np.abs(fft.rfftn(np.nan_to_num(task - np.nanmean(task)), lengths)) ** 2
    axes = [*map(fft.fftfreq, lengths[:-1]), fft.rfftfreq(lengths[-1])]
    frequencies = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(power.size, -1)
    return frequencies / extent.spacing, power.ravel()


def default_start(
    name: str, grid: Array, extent: Extent, components: int, pool: bool
) -> Parameters:
    """Return the default start and prior of a named kernel.

    `grid` holds the standardised readings, as `binned` returns them. With `pool`, the prior is
    centred on tasks that are alike; without, on unrelated ones.
    """
    form, tasks = form_of(name), len(grid)
    count = components if form.is_mixture else 1
    peaks, shares = _peaks(grid, extent, count)
    if form.cross_terms and not pool:
        # Real factors need two components in quadrature to turn one task's phase.
        peaks, shares = (each.repeat(2, axis=0)[: count - 1] for each in (peaks, shares / 2))
    ladder = ladder_widths(extent, count - len(peaks))
    rung_weight = (1.0 if pool else (1 - shares.sum()) ** 2) / len(ladder)
    if form.cross_terms:
        rung_weight /= 2
    weights = np.r_[
        np.full(len(ladder), rung_weight), np.full(len(peaks), 0.02) if pool else shares
    ]
    widths = np.vstack([ladder, np.broadcast_to(1 / extent.span, peaks.shape)])[:, None]
    phases = np.zeros(widths.shape)
    if form.cross_terms:
        # Neighbours in quadrature have no cross term, so the start is close to SM-LMC's.
        phases[1::2, 0, 0] = np.pi / 2
    factors = np.tile(np.eye(tasks), (count if form.coupling == "each" else 1, 1, 1))
    means = np.vstack([np.zeros(ladder.shape), peaks])[:, None]
    kernel = Kernel(name, weights + 1e-4, factors, means, widths**2, np.zeros(widths.shape), phases)

    departures = POOLED if pool else UNPOOLED
    blocks = [
        Block("log_weights", np.ones(1), NORMAL),
        Block("log_weights", np.full(count, 1.5), HEAVY),
        Block("log_noise", np.full(1, 2.0), NORMAL),
        Block("log_noise", np.full(tasks, 0.5), HEAVY),
        *_shape_blocks(form, widths, np.arange(count)[:, None, None] >= len(ladder)),
        *_task_blocks(form, factors.shape, widths, extent, departures),
    ]
    parameters = Parameters.around(kernel, np.full(tasks, 0.02), blocks)
    if form.coupling == "none" or not pool:
        return parameters
    return replace(
        parameters,
        centre={**parameters.centre, "locality": np.full(len(factors), -1.5)},
        blocks=[
            *blocks,
            Block("locality", np.ones(1), NORMAL),
            Block("locality", np.ones(len(factors)), HEAVY),
        ],
    )


def paper_start(name: str, grid: Array, extent: Extent, components: int, seed: int) -> Parameters:
    """Return the paper's start of a named kernel, which has no prior.

    The components come from a Bayesian Gaussian mixture on the spectrum, and the factors are random
    with a heavy diagonal.
    """
    form, tasks, rng = form_of(name), len(grid), np.random.default_rng(seed)
    count = components if form.is_mixture else 1
    weights, means, variances = _spectrum_mixture(grid, extent, count, rng)
    shape = (count, tasks if form.task_shapes else 1, len(extent.span))
    means, variances = (np.broadcast_to(each[:, None], shape) for each in (means, variances))

    size = (count if form.coupling == "each" else 1, tasks, tasks)
    factors = np.tril(rng.uniform(0, 0.5, size)) + np.eye(tasks)
    if form.coupling == "none":
        factors = np.eye(tasks)[None]
    elif form.task_shapes:
        factors = rng.uniform(0.5, 1.5, (count, tasks, 1))
    factors /= np.sqrt(np.mean(factors**2) * factors.shape[2])
    if form.complex_factors:
        factors = factors * np.exp(1j * np.tril(rng.normal(0, 0.5, size), -1))
    delays, phases = rng.normal(0, 1, (2, *shape))
    if not form.has_delays:
        delays, phases = np.zeros((2, *shape))
    kernel = Kernel(
        name,
        weights,
        factors,
        means if form.is_mixture else np.zeros(shape),
        variances,
        delays * extent.spacing,
        phases[:, :, :1] / 2,
    )
    return free_parameters(kernel, np.full(tasks, 0.1))


def ladder_widths(extent: Extent, rungs: int) -> Array:
    """Return the widths of the zero-centred components, as rungs by dimensions."""
    slowest, fastest = SLOWEST / extent.span, FASTEST / extent.spacing
    if rungs <= 2:
        return np.geomspace(slowest, fastest, rungs + 2)[1:-1]
    # The first is nearly constant, and carries each task's offset.
    return np.vstack([slowest / 20, np.geomspace(slowest, fastest, rungs - 1)])


def _peaks(grid: Array, extent: Extent, components: int) -> tuple[Array, Array]:
    """Return the peaks' frequencies (peaks by dimensions), and each one's share of the power.

    The plain cycles come first, and then the spectrum's other summits.
    """
    peaks = np.zeros((0, len(extent.span)))
    if grid.ndim == 2:
        peaks = 1 / np.reshape(find_periods(grid)[: components // 2], (-1, 1)) / extent.spacing
    frequencies, power = periodogram(grid, extent)
    power /= power.sum() + 1e-300
    cycles = frequencies * extent.span
    radius = np.linalg.norm(cycles, axis=1)
    shares = []
    for number in range(max(len(peaks), 3 * components // 10)):
        if number == len(peaks):
            # Power times frequency is a scale's share of the variance.
            peaks = np.vstack([peaks, frequencies[np.argmax(power * radius * (radius >= 2))]])
        peak = peaks[number] * extent.span
        near = np.linalg.norm([cycles - peak, cycles + peak], axis=2).min(axis=0) < PEAK_REACH
        shares.append(power[near].sum())
        power[near] = 0
    return peaks, np.array(shares)


def _shape_blocks(form: Form, widths: Array, is_peak: Array) -> list[Block]:
    """Return the blocks that move each component in the same way for all tasks."""
    if not form.is_mixture:
        return [Block("log_variances", np.full(widths.shape, 3.0), NORMAL)]
    blocks = [
        Block("log_variances", np.where(is_peak, 1.5, np.full(widths.shape, 0.5)), HEAVY),
        Block("means", np.where(is_peak, 0.5, 0.3) * widths, HEAVY),
    ]
    if form.cross_terms:
        blocks.append(Block("delays", 0.1 / (2 * np.pi * widths), HEAVY))
        blocks.append(Block("phases", np.full(is_peak.shape, 0.3), HEAVY))
    return blocks


def _task_blocks(
    form: Form, shape: tuple[int, ...], widths: Array, extent: Extent, spread: Departures
) -> list[Block]:
    """Return the blocks by which the tasks differ. `shape` is that of the factors."""
    count, tasks, _ = shape
    each = np.ones((1, tasks, 1))
    scales = [("log_gains", spread.gain * each)]
    if form.coupling != "none":
        scales.append(("log_gains", np.full((count, tasks, 1), spread.component_gain)))
        scales.append(("factors", np.tril(np.full(shape, spread.coupling))))
    if form.complex_factors:
        scales.append(("factors", np.tril(np.full(shape, 1j * spread.coupling), -1)))
    if form.task_shapes:
        scales += [
            ("delays", 0.3 * extent.spacing * each),
            ("delays", spread.phase / (2 * np.pi * widths) * each),
            ("phases", np.full((count, tasks, 1), spread.phase)),
            ("log_variances", np.full(widths.shape, spread.shape) * each),
            ("means", spread.shape * widths * each),
        ]
    return [Block(field, scale, HEAVY) for field, scale in scales]


def _spectrum_mixture(
    grid: Array, extent: Extent, count: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the weights, means and variances of Gaussians fitted to draws from the spectrum."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    frequencies, power = periodogram(grid, extent)
    power = power + 1e-12 * power.max() + 1e-100
    # In cycles a record, where a tenth is below any resolution, whatever the inputs' unit.
    cycles = (
        rng.choice(frequencies, max(SPECTRUM_SAMPLES, 2 * count), p=power / power.sum())
        * extent.span
    )
    cycles += rng.normal(0, 0.1, cycles.shape)
    mixture = BayesianGaussianMixture(
        n_components=count,
        covariance_type="diag",
        covariance_prior=np.ones(cycles.shape[1]),
        mean_precision_prior=1e-3,
        random_state=int(rng.integers(2**31)),
    )
    # The mixture is only a start, so it need not converge.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(cycles)
    return (
        np.maximum(mixture.weights_, 1e-4),
        mixture.means_ / extent.span,
        mixture.covariances_ / extent.span**2,
    )
