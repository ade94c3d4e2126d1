"""The variances of the missing cells, from a few draws.

One cell's draws say little, but cells in like situations have like variances. So a variance is
modelled as a product of factors, one for each aspect of the situation, fitted to all the draws.
"""

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import runs, steps_to_reading

PRIOR_DRAWS = 4.0
"""The belief that a factor is 1 is worth this many independent draws."""
POOLED_DRAWS = 32.0
"""The product says as much of a cell as this many of the cell's own draws."""
FLOOR = 0.02
"""This much is added to each ratio in the fit, so that a group of zeros cannot spoil a product."""
DEPTHS = 16
"""The number of coarse classes of depth in a gap. Each is four times as deep as the last."""


def pooled_excess(excess: Array, draws: int, missing: Mask, precision: Array) -> Array:
    """Return a steadier estimate of each missing cell's `excess`, which is a mean over `draws`.

    That is the variance that a cell has beyond its variance given all the other cells, as a ratio
    to the latter. `precision` is the block of Q among the stations at one step.
    """
    stations, depth = _depths(missing)
    fine = (3 * np.log2(depth)).astype(int)
    coarse = fine // 6
    darkness, in_outage = (
        np.broadcast_to(each, missing.shape)[missing] for each in _darkness(missing)
    )
    general = [darkness * DEPTHS + coarse, fine, _loss(missing, precision) * DEPTHS + coarse]
    # An error deep in a gap lasts about as many steps as it is deep.
    weights, target = draws / depth, excess + FLOOR
    ratios = weights * target
    """Each cell's weighted ratio to the fit so far."""

    def fit(groups: Indices, prior: float) -> None:
        factors = (np.bincount(groups, ratios) + prior) / (np.bincount(groups, weights) + prior)
        np.divide(ratios, factors[groups], out=ratios)

    # The first pass sets the sizes, which may be far from 1.
    for prior in (0.1, PRIOR_DRAWS):
        for groups in general:
            fit(groups, prior)
        fit(stations, PRIOR_DRAWS)
    fit((stations * DEPTHS + coarse) * 2 + in_outage, PRIOR_DRAWS)
    pooled = np.maximum(weights * target / ratios - FLOOR, 0)
    return (POOLED_DRAWS * pooled + draws * excess) / (POOLED_DRAWS + draws)


def _depths(missing: Mask) -> tuple[Indices, Array]:
    """Return each missing cell's station, and the harmonic mean of its steps to either reading.

    The record is periodic, so a gap at one end goes on at the other.
    """
    rows, starts, lengths = runs(missing)
    is_first, is_last = starts == 0, starts + lengths == missing.shape[1]
    first, last = (np.bincount(rows, lengths * at, len(missing)) for at in (is_first, is_last))
    ends, numbers = np.cumsum(lengths), np.arange(lengths.sum())
    since = numbers - np.repeat(ends - lengths - 1 - is_first * last[rows], lengths)
    until = np.repeat(ends + is_last * first[rows], lengths) - numbers
    return np.repeat(rows, lengths), 2 * since * until / (since + until)


def _darkness(missing: Mask) -> tuple[Indices, Mask]:
    """Class the steps by how few stations run or, if none does, by how long since or until one."""
    running = len(missing) - missing.sum(axis=0)
    by_share = (2 * np.log2(len(missing) / np.maximum(running, 1))).astype(int)
    by_time = np.log2(np.maximum(steps_to_reading(running[None] > 0)[0], 1)).astype(int)
    return np.where(running > 0, by_share, by_share.max() + 1 + by_time), running == 0


def _loss(missing: Mask, precision: Array) -> Indices:
    """Class the missing cells by how much they would learn from the others that are missing too.

    The measure is the sum of the squared partial correlations, which nears 1 for a missing twin.
    """
    own = np.diag(precision)
    squares = precision**2 / np.outer(own, own) - np.eye(len(own))
    lost = (squares.astype(np.float32) @ missing.astype(np.float32))[missing].clip(1e-3, 1 - 1e-4)
    return (1.5 * (np.log(lost / (1 - lost)) + 7)).astype(int)
