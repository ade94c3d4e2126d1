"""A GP that is conditioned block by block, and the likelihood that fits one."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.threads import in_parallel
from fieldcast.gp.backend import HOST
from fieldcast.gp.exact.likelihood import Likelihood, factorise
from fieldcast.gp.exact.points import Points
from fieldcast.gp.network import Process
from fieldcast.gp.vecchia.blocks import Block, Blocks
from fieldcast.gp.vecchia.in_space import SpaceBlocks
from fieldcast.gp.vecchia.in_time import TimeBlocks
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum

TARGETS_AT_ONCE = 400
RECENT_TARGETS = 20_000
DRAWN_RANKS = np.unique(np.r_[:100, np.geomspace(100, RECENT_TARGETS, 60)].astype(int))
"""A draw agrees with the nearest of the points drawn lately, and with ever fewer further ones."""
NUGGET = 0.01
"""This share of the noise keeps the covariance of close points invertible in a draw."""


def vecchia_likelihood(points: Points, values: Array, kernel: Kernel | Sum) -> Likelihood:
    """Return the loss of a sample of blocks. `kernel` chooses them, and they then stay the same."""
    order = points.order()
    return Likelihood(points[order], values[order], _blocks(points[order], kernel).sampled())


class VecchiaPosterior:
    """A process conditioned on its readings, each block on its own and its neighbours'."""

    def __init__(self, process: Process, points: Points, values: Array) -> None:
        self.process = process
        points = points.shifted(process.shifts)
        self._order = points.order()
        self._points = points = points[self._order]
        self._values = values[self._order] - process.levels[points.tasks]
        self._blocks = _blocks(points, process.kernel)
        self._residuals = np.full(len(points), np.nan)

    def mean(self, new: Points) -> Array:
        """Return the posterior mean at each new point."""
        return self._predict(new, with_variance=False)[0]

    def moments(self, new: Points) -> tuple[Array, Array]:
        """Return the mean and variance of the signal, without the noise of a reading."""
        return self._predict(new, with_variance=True)

    def leave_one_out(self) -> Array:
        """Return each reading's error when the others predict it, in standard deviations."""
        # `moments` has found some of them on its way.
        blocks = [
            each
            for each in self._blocks.split(self._points[:0])
            if np.isnan(self._residuals[each.members]).any()
        ]
        list(in_parallel([partial(self._record_residuals, each) for each in blocks]))
        return self._residuals[np.argsort(self._order)]

    @cached_property
    def log_likelihood(self) -> float:
        """The sum of each block's log density, given those of its neighbours that came before."""
        total, is_earlier = 0.0, np.zeros(len(self._points), bool)
        for block in self._blocks.split(self._points[:0]):
            if len(block.members):
                neighbours = block.neighbours()
                chosen = np.r_[neighbours[is_earlier[neighbours]], block.members]
                factor, own = self._factor(chosen), slice(-len(block.members), None)
                scores = HOST.whiten(factor, self._values[chosen])[own]
                total -= np.sum(scores**2 / 2 + np.log(np.sqrt(2 * np.pi) * np.diag(factor)[own]))
                is_earlier[block.members] = True
        return float(total)

    def joint(self, new: Points) -> Array:
        """Return the signal's posterior covariance between the new points, as draws have it."""
        root = self._coloured(new, np.eye(len(new)))
        return root @ root.T

    def errors(self, new: Points, count: int, rng: np.random.Generator, noisy: bool) -> Array:
        """Return joint draws around the mean (points by draws), of readings if `noisy`."""
        errors = self._coloured(new, rng.standard_normal((len(new), count)))
        if noisy:
            spreads = np.sqrt((1 - NUGGET) * self.process.noise[new.tasks, None])
            errors += spreads * rng.standard_normal(errors.shape)
        return errors

    def _coloured(self, new: Points, normals: Array) -> Array:
        """Turn independent normals into errors, in place, each run of points given earlier ones."""
        new, matrix, recent = (
            new.shifted(self.process.shifts),
            self._blocks.matrix,
            np.zeros(0, int),
        )
        places = new.inputs * self._blocks.scales
        for block in self._blocks.split(new):
            if not len(block.targets):
                continue
            chosen = np.r_[block.members, block.neighbours()]
            factor = self._factor(chosen)
            for some in _runs(block.targets):
                distances = np.sum((places[recent] - places[some].mean(axis=0)) ** 2, axis=1)
                drawn = recent[np.argsort(distances)[DRAWN_RANKS[len(recent) > DRAWN_RANKS]]]
                both = new[np.r_[drawn, some]]
                whitened = HOST.whiten(factor, matrix(self._points[chosen], both))
                joint = matrix(both, both) - whitened.T @ whitened
                root = factorise(joint.copy, NUGGET * self.process.noise[both.tasks])
                earlier = HOST.whiten(root[: len(drawn), : len(drawn)], normals[drawn])
                normals[some] = root[len(drawn) :] @ np.vstack([earlier, normals[some]])
                recent = np.r_[recent, some][-RECENT_TARGETS:]
        return normals

    def _predict(self, new: Points, with_variance: bool) -> tuple[Array, Array]:
        """Return the means and, only `with_variance`, valid variances."""
        new = new.shifted(self.process.shifts)
        means, explained = np.zeros((2, len(new)))

        def solve(block: Block) -> None:
            chosen, factor, weights = self._solved(block)
            whitening = self._record_residuals(block, factor, weights) if with_variance else None
            for some in _runs(block.targets):
                across = self._blocks.matrix(new[some], self._points[chosen])
                means[some] = across @ weights
                if whitening is not None:
                    whitened = across @ whitening.T
                    explained[some] = np.einsum("ij,ij->i", whitened, whitened)

        list(
            in_parallel(
                [partial(solve, each) for each in self._blocks.split(new) if len(each.targets)]
            )
        )
        variances = np.maximum(self.process.kernel.task_variances()[new.tasks] - explained, 0)
        return self.process.levels[new.tasks] + means, variances

    def _solved(self, block: Block) -> tuple[Indices, Array, Array]:
        """Return the readings that a block sees, their Cholesky factor and their weights."""
        chosen = np.r_[block.members, block.neighbours()]
        factor = self._factor(chosen)
        return (
            chosen,
            factor,
            linalg.cho_solve((factor, True), self._values[chosen], check_finite=False),
        )

    def _record_residuals(self, block: Block, *solved: Array) -> Array:
        """Keep the members' leave-one-out errors, and return the inverse of the block's factor."""
        factor, weights = solved or self._solved(block)[1:]
        whitening, own = linalg.lapack.dtrtri(factor, lower=True)[0], slice(len(block.members))
        self._residuals[block.members] = weights[own] / np.linalg.norm(whitening[:, own], axis=0)
        return np.asarray(whitening)

    def _factor(self, chosen: Indices) -> Array:
        given = self._points[chosen]
        noise = given.noise_variances(self.process.noise)
        return factorise(partial(self._blocks.matrix, given, given), noise)


def _blocks(points: Points, kernel: Kernel | Sum) -> Blocks:
    return (TimeBlocks if kernel.dimensions == 1 else SpaceBlocks)(points, kernel)


def _runs(targets: Indices) -> Iterator[Indices]:
    return (targets[at : at + TARGETS_AT_ONCE] for at in range(0, len(targets), TARGETS_AT_ONCE))
