"""The cross-spectral start: every task begins as a filtered copy of one task's bands.

It suits records that are made of a few narrow bands. There the likelihood has many summits, and a
gradient cannot find the one at which the tasks' phases agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.gp.exact.bands import Bands, Transfer, conditioned, find_bands, find_transfer
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.start import HEAVY, NORMAL, SLOWEST, Extent, ladder_widths, measure
from fieldcast.gp.parameters import Block, Parameters
from fieldcast.kernels.components import Form, form_of
from fieldcast.kernels.spectral import Kernel

FEWEST_READINGS, MOST_READINGS = 20, 1_500
SHAPE, GAIN, PHASE, OWN = 0.06, 0.07, 0.03, 0.02
"""The prior standard deviations by which a task departs from its copy of a band."""


@dataclass(frozen=True)
class Layer:
    """Some components. Each array has the shape that it has in a `Kernel`."""

    weights: Array
    factors: Array
    means: Array
    variances: Array
    phases: Array


def cross_spectral_start(
    name: str, points: Points, values: Array, components: int
) -> Parameters | None:
    """Return a start and a prior for standardised values, or None if they show no bands."""
    form, tasks = form_of(name), int(points.tasks.max()) + 1
    rng = np.random.default_rng(0)
    own = [
        np.sort(rng.permutation(np.flatnonzero(points.tasks == task))[:MOST_READINGS])
        for task in range(tasks)
    ]
    spans = [np.ptp(points.inputs[each], axis=0).prod() * np.log(len(each)) for each in own]
    reference = own[first := int(np.argmax(spans))]
    if not form.is_mixture or len(reference) < FEWEST_READINGS:
        return None
    alone = Points(points.inputs[reference], np.zeros(len(reference), int))
    room, turns_in_pairs = (
        max(components - 1, 1),
        form.cross_terms and form.coupling == "each" and tasks > 1,
    )
    if not (found := find_bands(alone, values[reference], max(room // (1 + turns_in_pairs), 1))):
        return None
    bands, noise = found
    posterior = conditioned(bands, noise, alone, values[reference])
    transfers = [
        Transfer(bands, np.ones(len(bands), complex), 0, noise)
        if task == first
        else find_transfer(posterior, bands, points.inputs[each], values[each])
        for task, each in enumerate(own)
    ]
    layer = _band_layer(form, bands, transfers, room)
    return _with_prior(name, layer, transfers, measure(points), components)


def _band_layer(form: Form, bands: Bands, transfers: Sequence[Transfer], room: int) -> Layer:
    """Hold the tasks' copies of the bands as nearly as a form can, in `room` components."""
    count, tasks = len(bands), len(transfers)
    sizes = np.sqrt([each.bands.weights / bands.weights for each in transfers]).T
    gains = sizes * np.transpose([each.gains for each in transfers])
    means, variances = (
        np.stack([getattr(each.bands, field) for each in transfers], axis=1)
        for field in ("means", "variances")
    )
    shared = bands.means[:, None], bands.variances[:, None]
    # Neighbours in quadrature have no cross term.
    turns = np.pi / 2 * (np.arange(count) % 2)[:, None] * form.cross_terms

    def on_one_source(column: Array) -> Array:
        return np.pad(column[..., None], ((0, 0), (0, 0), (0, tasks - 1)))

    if form.coupling != "each":
        return Layer(bands.weights, np.tile(np.eye(tasks), (count, 1, 1)), *shared, turns)
    if form.task_shapes:
        return Layer(
            bands.weights, on_one_source(np.abs(gains)), means, variances, -np.angle(gains)
        )
    if form.complex_factors:
        return Layer(
            bands.weights,
            on_one_source(gains * np.exp(-1j * np.angle(gains[:, :1]))),
            *shared,
            turns,
        )
    if form.cross_terms and count * tasks <= room:  # a component for each band and task
        return Layer(
            bands.weights.repeat(tasks),
            on_one_source((np.abs(gains)[:, None] * np.eye(tasks)).reshape(-1, tasks)),
            means.reshape(count * tasks, 1, -1),
            variances.reshape(count * tasks, 1, -1),
            (turns - np.angle(gains)).reshape(-1, 1),
        )
    if form.cross_terms and 2 * count <= room:  # two in quadrature for each band
        return Layer(
            bands.weights.repeat(2),
            on_one_source(np.stack([gains.real, gains.imag], axis=1).reshape(-1, tasks)),
            shared[0].repeat(2, axis=0),
            shared[1].repeat(2, axis=0),
            (turns - [0, np.pi / 2]).reshape(-1, 1),
        )
    # Real factors hold the part of a copy that is in phase, and the rest is the task's own.
    factors = on_one_source(gains.real) + np.abs(gains.imag)[..., None] * np.eye(tasks)
    return Layer(bands.weights, factors, *shared, turns)


def _with_prior(
    name: str, layer: Layer, transfers: Sequence[Transfer], extent: Extent, components: int
) -> Parameters:
    """Add a constant for each task, and faint, slow components for what is left."""
    form, tasks, count = form_of(name), len(transfers), len(layer.weights)
    spare = components - count
    residuals = np.array([each.residual for each in transfers])
    widths = np.vstack([SLOWEST / extent.span / 100, ladder_widths(extent, 2 * spare)[1:]])[
        :spare, None
    ]
    scales = np.vstack(
        [np.abs([each.level for each in transfers]) + 0.1, *[np.sqrt(residuals) / 3] * spare]
    )[:spare]
    shape = (spare, *layer.means.shape[1:])
    factors = np.r_[layer.factors, scales[:, None] * np.eye(tasks)]
    weights = np.r_[layer.weights, np.ones(spare)]
    if form.coupling != "each":
        factors, weights = factors[:1], np.r_[layer.weights, np.mean(scales**2, axis=1)]
    means = np.r_[layer.means, np.zeros(shape)]
    variances = np.r_[layer.variances, np.broadcast_to(widths**2, shape)]
    phases = np.r_[layer.phases, np.zeros((spare, layer.phases.shape[1]))][..., None]
    kernel = Kernel(name, weights, factors, means, variances, np.zeros(means.shape), phases)

    is_band = (np.arange(components) < count)[:, None, None]
    widths = np.sqrt(variances)
    has_copies = count > len(transfers[0].bands)
    freedom = np.where(is_band, SHAPE if has_copies else 0.5, 0.5) * np.ones(widths[:, :1].shape)
    blocks = [
        Block("log_noise", np.full(tasks, 2.0), NORMAL),
        Block("log_weights", np.ones(1), NORMAL),
        Block("log_weights", np.where(is_band[:, 0, 0], GAIN if has_copies else 1, 2.0), HEAVY),
        Block("log_gains", np.full((1, tasks, 1), 0.2), HEAVY),
        Block("log_variances", freedom, HEAVY),
        Block("means", is_band * freedom * widths[:, :1], HEAVY),
    ]
    if form.coupling == "each":
        blocks.append(Block("log_gains", np.where(is_band, GAIN, np.ones((1, tasks, 1))), HEAVY))
    if form.coupling != "none":
        loose = np.where(is_band, OWN, 0.3 * np.abs(factors)) if form.coupling == "each" else 0.5
        loose = np.tril(np.broadcast_to(loose, factors.shape))
        blocks.append(Block("factors", loose, HEAVY))
        if form.complex_factors:
            blocks.append(Block("factors", 1j * np.tril(3 * loose, -1), HEAVY))
    if form.has_delays:
        blocks.append(Block("phases", is_band * np.full(phases.shape, PHASE), HEAVY))
        blocks.append(
            Block("delays", is_band * PHASE / (2 * np.pi * np.hypot(widths, means)), HEAVY)
        )
    if form.task_shapes:
        blocks.append(Block("log_variances", is_band * np.full(widths.shape, SHAPE), HEAVY))
        blocks.append(Block("means", is_band * SHAPE * widths, HEAVY))
    return Parameters.around(kernel, residuals, blocks)
