"""Hide more readings, see how the GP errs there, and learn to take that off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.threads import in_parallel
from fieldcast.data.transforms import Transform
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.network import Moments
from fieldcast.models.fill.companions import (
    NARROW_STATIONS,
    Companion,
    Context,
    companion_features,
    spatial_weights,
)
from fieldcast.models.fill.features import Cells, choose_neighbours, circumstances, differences
from fieldcast.models.fill.holdout import Holdout, choose_holdout
from fieldcast.models.fill.perceptron import BATCH, Perceptron, train

FEWEST_ALONE = 50_000
FEWEST_WITH_COMPANIONS = 2_000
"""The readings that a correction needs, without and with other variables."""
PILOT_MASKS, MOST_MASKS = 4, 24
PROBING_BUDGET, MOST_EXAMPLES = 12_500_000, 800_000
PASSES, MEMBERS = 7, 2
FEWEST_STEPS, PILOT_STEPS, MOST_STEPS = 300, 600, 4_500
PROMISING_GAIN = 0.005
OUTAGE_WEIGHT = 0.3
"""The cells of one outage err together, and are not so many examples."""
NARROWING_PRIOR = 20.0
"""Errors that sum to this many standard deviations are taken to be unchanged by correction."""
NETWORK_NOISE = 0.1
"""The noise that the network adds to a fill, in typical errors."""
CELLS_AT_ONCE = 300_000
SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Featuriser:
    """How the GP's output becomes the network's inputs."""

    transform: Transform
    levels: Array
    units: Array
    """Each station's typical error, in a column like that of `levels`."""
    neighbours: Array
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
        rows = [
            *map(np.arcsinh, differences(cells, field, residuals, self.neighbours)),
            *circumstances(cells, field, residuals, self.neighbours, context.phases),
        ]
        for companion, hidden in zip(context.companions, withheld, strict=True):
            above = self.transform.forward(cells.here(companion.values)) - cells.here(centre)
            ratio = above / self.units[cells.rows, 0]
            rows += companion_features(cells, companion, hidden, self.weights, ratio)
        return np.ascontiguousarray(np.array(rows, np.float32).T)


@dataclass(frozen=True)
class Corrector:
    """Trained networks, whose mean output is added to the GP's centre."""

    featuriser: Featuriser
    standard: Array
    """Each feature's mean, spread, least and greatest value in training."""
    members: Sequence[Perceptron]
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
        return self.share * np.concatenate(corrections) * units * doubt


def companions_present(context: Context, cells: Mask, withheld: Sequence[Mask]) -> Array:
    """Say whether each companion has a reading at each of the cells."""
    pairs = zip(context.companions, withheld, strict=True)
    rows = [(np.isfinite(each.values) & ~mask)[cells] for each, mask in pairs]
    return np.reshape(rows, (len(rows), int(cells.sum())))


def is_worth_trying(values: Array, companions: Sequence[Companion]) -> bool:
    readings = np.isfinite(values).sum()
    if companions:
        return bool(readings >= FEWEST_WITH_COMPANIONS)
    is_affordable = _affordable_masks(values) > PILOT_MASKS
    return is_affordable and len(values) <= NARROW_STATIONS and readings >= FEWEST_ALONE


def learn_corrector(
    gp: GridGP,
    moments: Moments,
    context: Context,
    holdout: Holdout,
    transform: Transform,
    seed: int,
) -> Corrector | None:
    """Return a corrector if one helps on `holdout`, which `moments` were worked out without.

    A short pilot decides whether the whole training is worth its time.
    """
    values, companions = context.values, context.companions
    latent, hidden = transform.forward(values), holdout.hidden
    errors = (latent - moments.centre)[hidden]
    spreads = moments.centre.std(axis=1, keepdims=True) + 1e-300
    typical = np.median(spreads)
    spreads = np.where(np.abs(np.log(spreads / typical)) < np.log(2), typical, spreads)
    units = spreads * (np.abs(errors / spreads[np.nonzero(hidden)[0], 0]).mean() + 1e-9)
    levels = moments.centre.mean(axis=1, keepdims=True)
    field = (moments.centre - levels) / units
    featuriser = Featuriser(
        transform, levels, units, choose_neighbours(field), spatial_weights(field)
    )
    observed, theirs = np.isfinite(values), [np.isfinite(each.values) for each in companions]
    rng = np.random.default_rng([seed, 0, 1])

    def examples(rng: np.random.Generator) -> tuple[Array, Array, Array]:
        extra = choose_holdout(observed, rng, theirs)
        centre, residuals = gp.probe(np.where(extra.hidden, np.nan, latent))
        # The holdout is never a target, so that it can judge the result.
        rows, steps = np.nonzero(extra.hidden & ~hidden)
        kept = np.sort(rng.permutation(len(rows))[: MOST_EXAMPLES // 8])
        cells = Cells(observed & ~extra.hidden, rows[kept], steps[kept])
        unit, estimate = units[cells.rows, 0], cells.here(centre)
        weights = unit / transform.slope(transform.inverse(estimate))
        weights *= np.where(cells.observed.any(axis=0) | (len(values) == 1), 1, OUTAGE_WEIGHT)[
            cells.steps
        ]
        features = featuriser.features(context, centre, residuals, cells, extra.withheld)
        return features, (cells.here(latent) - estimate) / unit, weights

    def judged(corrector: Corrector) -> tuple[float, Corrector]:
        """Return the share of the error that it takes off at its best strength, and it at that."""
        change = corrector(context, moments, hidden, holdout.withheld)
        estimates = transform.inverse(moments.centre[hidden] + SHARES[:, None] * change)
        losses = np.abs(estimates - values[hidden]).mean(axis=1) + 1e-300
        share = SHARES[losses.argmin()]
        is_helped = companions_present(context, hidden, holdout.withheld)[:1].any(axis=0)
        sizes = np.abs([errors - share * change, errors]) / moments.spread[hidden]
        without, helped = (
            float(np.divide(*(sizes[:, own].sum(axis=1) + NARROWING_PRIOR)))
            for own in (~is_helped, is_helped)
        )
        return 1 - losses.min() / losses[0], replace(
            corrector, share=share, narrowing=(without, helped)
        )

    masks = _affordable_masks(values)
    pilots = min(masks, PILOT_MASKS)
    parts = list(in_parallel([partial(examples, each) for each in rng.spawn(pilots)]))
    if (size := sum(len(targets) for _, targets, _ in parts)) < BATCH // 2:
        return None
    gain, corrector = judged(_trained(featuriser, parts, PILOT_STEPS, rng))
    masks = min(masks, MOST_EXAMPLES * pilots // size)
    if gain >= PROMISING_GAIN and masks > pilots:
        parts += in_parallel([partial(examples, each) for each in rng.spawn(masks - pilots)])
        gain, corrector = judged(_trained(featuriser, parts, MOST_STEPS, rng))
    return corrector if gain >= PROMISING_GAIN else None


def _affordable_masks(values: Array) -> int:
    """Return an even number, to share between two cores. A solve mixes each pair of stations."""
    cost = values.size * (1 + len(values) / 100)
    return 2 * int(np.clip(PROBING_BUDGET / cost / 2, 1, MOST_MASKS / 2))


def _trained(
    featuriser: Featuriser,
    parts: Sequence[tuple[Array, Array, Array]],
    most_steps: int,
    rng: np.random.Generator,
) -> Corrector:
    features, targets, weights = (
        np.concatenate(each, dtype=np.float32) for each in zip(*parts, strict=True)
    )
    sample = features[:: len(features) // 50_000 + 1]
    # A floor keeps a rare flag from becoming a huge input.
    spreads = np.maximum(sample.std(axis=0), 0.3)
    standard = np.array([sample.mean(axis=0), spreads, sample.min(axis=0), sample.max(axis=0)])
    inputs, steps = (
        _standardised(features, standard),
        max(PASSES * len(targets) // BATCH, FEWEST_STEPS),
    )
    steps = min(steps, most_steps)
    jobs = [
        partial(train, inputs, targets, weights / weights.mean(), steps, each)
        for each in rng.spawn(MEMBERS)
    ]
    return Corrector(featuriser, standard, list(in_parallel(jobs)))


def _standardised(features: Array, standard: Array) -> Array:
    """Standardise in place. The network is not asked about what lies beyond its training."""
    centres, spreads, lowest, highest = standard
    np.clip(features, lowest, highest, out=features)
    features -= centres
    features /= spreads
    return features
