"""Hide more readings, see how the GP errs there, and learn to take that off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.threads import in_parallel
from fieldcast.data.transforms import Transform
from fieldcast.data.variables import Bounds
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.grid.tiles import TiledGP
from fieldcast.gp.network import Moments
from fieldcast.models.fill.companions import (
    NARROW_STATIONS,
    Companion,
    Context,
    companion_features,
    spatial_weights,
)
from fieldcast.models.fill.evidence import Kinship, circumstances, differences
from fieldcast.models.fill.features import Cells
from fieldcast.models.fill.holdout import Holdout, independence, practice_gaps
from fieldcast.models.fill.perceptron import Examples, Perceptron, train

FEWEST_ALONE, FEWEST_WITH_COMPANIONS = 8_000, 1_800
"""The readings that a correction needs beside the holdout, without and with other variables."""
MOST_CELLS_ALONE = 1_000_000
GAUSSIAN_RATIO = 0.78
"""Errors whose mean size is this share of their root mean square are as the GP assumes."""
MOST_MASKS, PROBED_CELLS, MOST_EXAMPLES = 8, 2_600_000, 400_000
MEMBERS, PASSES, MOST_LOOKS = 2, 3, 700_000
WIDE_SHARE = 0.5
"""A wide network gains as much from this share of those cells, examples and looks."""
FEWEST_EXAMPLES = 500
LEAST_GAIN = 0.005
NARROWING_PRIOR = 20.0
"""Errors that sum to this many standard deviations are taken to be unchanged by correction."""
NETWORK_NOISE = 0.1
"""The noise that the network adds to a fill, in typical errors."""
CELLS_AT_ONCE, TURNED_AT_ONCE = 200_000, 1_000
SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Featuriser:
    """How the GP's output becomes the network's inputs."""

    transform: Transform
    levels: Array
    units: Array
    """Each station's typical error, in a column like that of `levels`."""
    kinship: Kinship
    weights: Array

    def features(
        self,
        context: Context,
        centre: Array,
        residuals: Array,
        cells: Cells,
        withheld: Sequence[Mask],
    ) -> Array:
        """Return cells by features. `withheld` marks companions' readings that count as missing."""
        field = ((centre - self.levels) / self.units).astype(np.float32)
        residuals = np.nan_to_num(residuals).astype(np.float32)
        signed = differences(cells, field, residuals, self.kinship)
        rows = [np.copysign(np.log(1 + np.abs(each)), each) for each in signed]
        rows += circumstances(cells, field, residuals, self.kinship, context.phases)
        for companion, hidden in zip(context.companions, withheld, strict=True):
            above = self.transform.forward(cells.here(companion.values)) - cells.here(centre)
            ratio = above / self.units[cells.rows, 0]
            rows += companion_features(cells, companion, hidden, self.weights, ratio)
        return np.array(rows, np.float32).T


@dataclass(frozen=True)
class Corrector:
    """Trained networks, whose mean output is added to the GP's centre."""

    featuriser: Featuriser
    standard: Array
    """Each feature's mean, spread, least and greatest value in training."""
    members: Sequence[Perceptron]
    floor: float
    """The variable's lower bound, on the GP's scale."""
    share: float = 1.0
    narrowing: tuple[float, float] = (1.0, 1.0)
    """What is left of the GP's error, without and with the first companion's reading."""

    def __call__(
        self, context: Context, moments: Moments, cells: Mask, withheld: Sequence[Mask]
    ) -> Array:
        """Return what to add to the GP's centre at the cells."""
        observed, (rows, steps) = np.isfinite(moments.residuals), np.nonzero(cells)
        corrections = []
        for start in range(0, len(rows), CELLS_AT_ONCE):
            chunk = Cells(
                observed, *(each[start : start + CELLS_AT_ONCE] for each in (rows, steps))
            )
            features = self.featuriser.features(
                context, moments.centre, moments.residuals, chunk, withheld
            )
            inputs = _standardised(features, self.standard)
            corrections.append(np.mean([each.predict(inputs) for each in self.members], axis=0))
        units, variances = self.featuriser.units[rows, 0], moments.spread[cells] ** 2
        # Where the GP is all but certain, as beside a twin sensor, the network only adds noise.
        doubt = variances / (variances + (NETWORK_NOISE * units) ** 2)
        change = self.share * np.concatenate(corrections) * units * doubt
        return np.maximum(change, self.floor - moments.centre[cells])


def companions_present(context: Context, cells: Mask, withheld: Sequence[Mask]) -> Array:
    """Say whether each companion has a reading at each of the cells."""
    pairs = zip(context.companions, withheld, strict=True)
    rows = [(np.isfinite(each.values) & ~mask)[cells] for each, mask in pairs]
    return np.reshape(rows, (len(rows), int(cells.sum())))


def is_worth_trying(moments: Moments, companions: Sequence[Companion]) -> bool:
    """Say whether there is enough to learn from. A variable that is alone must also be unruly."""
    sizes = np.abs(moments.residuals[np.isfinite(moments.residuals)])
    if companions:
        return len(sizes) >= FEWEST_WITH_COMPANIONS
    is_affordable = len(sizes) >= FEWEST_ALONE and moments.residuals.size <= MOST_CELLS_ALONE
    return is_affordable and bool(sizes.mean() < GAUSSIAN_RATIO * np.sqrt(np.mean(sizes**2)))


def learn_corrector(
    gp: GridGP | TiledGP,
    moments: Moments,
    context: Context,
    holdout: Holdout,
    transform: Transform,
    bounds: Bounds,
    seed: int,
) -> Corrector | None:
    """Return a corrector if one helps on `holdout`, which `moments` were worked out without."""
    featuriser = _featuriser(transform, moments.centre, context.values, holdout.hidden)
    rng, masks = np.random.default_rng([seed, 0, 1]), _mask_count(context.values)
    practise = partial(_examples, gp, featuriser, context, holdout.hidden, bounds)
    parts = in_parallel([partial(practise, each) for each in rng.spawn(masks)], holdout.hidden.size)
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    if len(examples.targets) < FEWEST_EXAMPLES:
        return None
    sample = examples.inputs[:: len(examples.inputs) // 20_000 + 1]
    # A floor keeps a rare flag from becoming a huge input.
    spreads = np.maximum(sample.std(axis=0), 0.3)
    standard = np.array([sample.mean(axis=0), spreads, sample.min(axis=0), sample.max(axis=0)])
    _standardised(examples.inputs, standard)
    examples.weights[...] /= examples.weights.mean()
    looks = min(PASSES * len(examples.targets), int(_effort(context.values) * MOST_LOOKS))
    jobs = [partial(train, examples, looks, each) for each in rng.spawn(MEMBERS)]
    members = list(in_parallel(jobs, len(examples.targets)))
    floor = float(transform.forward(np.array(bounds.lowest)))
    return _judged(
        Corrector(featuriser, standard, members, floor), context, moments, holdout, bounds
    )


def _featuriser(transform: Transform, centre: Array, values: Array, hidden: Mask) -> Featuriser:
    """Measure the stations by the GP's centre, and by its errors at the hidden readings."""
    errors = transform.forward(values[hidden]) - centre[hidden]
    spreads = centre.std(axis=1, keepdims=True) + 1e-300
    typical = np.median(spreads)
    spreads = np.where(np.abs(np.log(spreads / typical)) < np.log(2), typical, spreads)
    units = spreads * (np.abs(errors / spreads[np.nonzero(hidden)[0], 0]).mean() + 1e-9)
    levels = centre.mean(axis=1, keepdims=True)
    field = (centre - levels) / units
    return Featuriser(transform, levels, units, Kinship.of(field), spatial_weights(field))


def _mask_count(values: Array) -> int:
    """Return an even number, which two cores can share."""
    return 2 * int(np.clip(_effort(values) * PROBED_CELLS // values.size // 2, 1, MOST_MASKS // 2))


def _effort(values: Array) -> float:
    return WIDE_SHARE if len(values) > NARROW_STATIONS else 1.0


def _examples(
    gp: GridGP | TiledGP,
    featuriser: Featuriser,
    context: Context,
    judges: Mask,
    bounds: Bounds,
    rng: np.random.Generator,
) -> Examples:
    """Hide readings, and return the GP's errors there. The `judges` are never targets."""
    transform, observed = featuriser.transform, np.isfinite(context.values)
    extra = practice_gaps(observed, rng, [np.isfinite(each.values) for each in context.companions])
    seen = observed & ~extra.hidden
    centre, residuals = gp.probe(transform.forward(np.where(seen, context.values, np.nan)))

    rows, steps = np.nonzero(extra.hidden & ~judges)
    chances = independence(observed, extra.hidden)[steps]
    most = _effort(context.values) * MOST_EXAMPLES / _mask_count(context.values)
    chances *= min(most / (chances.sum() + 1), 1)
    kept = rng.random(len(rows)) < chances
    cells = Cells(seen, rows[kept], steps[kept])

    truth, estimate = cells.here(context.values), cells.here(centre)
    units = featuriser.units[cells.rows, 0]
    features = featuriser.features(context, centre, residuals, cells, extra.withheld)
    # Training takes whole rows. Turned in blocks, the table stays within the cache.
    blocks = np.array_split(features, len(features) // TURNED_AT_ONCE + 1)
    return Examples(
        np.concatenate(blocks, out=np.empty(features.shape, np.float32)),
        ((transform.forward(truth) - estimate) / units).astype(np.float32),
        (units / transform.slope(transform.inverse(estimate))).astype(np.float32),
        truth <= bounds.lowest,
    )


def _judged(
    corrector: Corrector, context: Context, moments: Moments, holdout: Holdout, bounds: Bounds
) -> Corrector | None:
    """Return the corrector at its best strength on the holdout, if it gains enough there."""
    transform, hidden = corrector.featuriser.transform, holdout.hidden
    truth, centre = context.values[hidden], moments.centre[hidden]
    change = replace(corrector, floor=-np.inf)(context, moments, hidden, holdout.withheld)
    centres = np.maximum(centre + SHARES[:, None] * change, corrector.floor)
    losses = np.abs(bounds.clip(transform.inverse(centres)) - truth).mean(axis=1)
    best = losses.argmin()
    if losses[best] >= (1 - LEAST_GAIN) * losses[0]:
        return None
    is_helped = companions_present(context, hidden, holdout.withheld)[:1].any(axis=0)
    sizes = np.abs(transform.forward(truth) - [centres[best], centre]) / moments.spread[hidden]
    without, helped = (
        float(np.divide(*(sizes[:, own].sum(axis=1) + NARROWING_PRIOR)))
        for own in (~is_helped, is_helped)
    )
    return replace(corrector, share=SHARES[best], narrowing=(without, helped))


def _standardised(features: Array, standard: Array) -> Array:
    """Standardise in place. The network is not asked about what lies beyond its training."""
    centres, spreads, lowest, highest = standard
    np.clip(features, lowest, highest, out=features)
    features -= centres
    features /= spreads
    return features
