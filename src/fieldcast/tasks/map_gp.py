"""Map one variable's past with the spectral GP, calibrated by leaving each station out."""

from functools import partial
from operator import itemgetter

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.quantities import Quantity
from fieldcast.data.question import Question
from fieldcast.data.sphere import distances_km
from fieldcast.data.transforms import Transform, candidate_transforms
from fieldcast.gp.field import fit_field
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.threads import in_parallel
from fieldcast.kernels.spatial import Locations
from fieldcast.models.calibration import calibrate
from fieldcast.models.fill.features import running_mean

ROUNDS, DRAWS = 3, 8
MOST_CHOOSING_STATIONS = 150
MOST_CALIBRATING_CELLS, SPELLS_A_STATION = 100_000, 10
UNREST_WIDTHS = (1, 15)
NUMBERS_AT_ONCE = 4_000_000


class PastMap:
    """`values` is stations by steps. Every station has a position and enough readings."""

    def __init__(self, values: Array, stations: Locations, quantity: Quantity, seed: int) -> None:
        self._quantity = quantity
        self.transform = _choose_transform(values, stations, quantity, seed)
        latent, observed = self.transform.forward(values), np.isfinite(values)
        centre, draw, self._fill_spreads, periods = _completed(
            latent, stations, ROUNDS, DRAWS, seed
        )
        self._field = field = fit_field(centre, draw, stations, periods)
        self._level = float(centre.mean()), float(centre.std()) + 1e-300
        self.left_out = self._restored(field.left_out)
        """Stations by steps: each series as the other stations predict it."""

        variances, shares = field.left_out_variances()
        steps, errors = np.arange(values.shape[1]), latent - field.left_out
        sizes = np.minimum(np.nan_to_num(np.abs(errors) / np.sqrt(variances)[:, None]), 6)
        self._unrest = [
            (running_mean(sizes, width).clip(0), running_mean(observed, width).clip(0), width)
            for width in UNREST_WIDTHS
        ]
        spreads, features = self._doubts(field.left_out, variances, shares, steps)
        cells = np.flatnonzero(observed)
        cells = np.sort(np.random.default_rng(seed).permutation(cells)[:MOST_CALIBRATING_CELLS])
        self._calibration = calibrate(
            (errors / spreads).ravel()[cells],
            features[cells],
            np.zeros(len(cells), int),
            cells // len(steps),  # so that a station is judged by a fit to the other stations
            min(SPELLS_A_STATION * len(values), len(cells)),
        )

    def estimate(self, name: str, places: Locations, steps: Indices, question: Question) -> Array:
        """The question's columns by steps by places."""
        count, probabilities = len(places.positions), question.probabilities()
        result = np.empty((len(question.columns), len(steps), count))
        for_a_place = max(self._field.loadings[..., 0].size, len(steps) * len(probabilities))
        size = max(NUMBERS_AT_ONCE // for_a_place, 1)
        for start in range(0, count, size):
            chunk = places[start : start + size]
            centres = self._field.centres(chunk, steps)
            spreads, features = self._doubts(centres, *self._field.variances(chunk), steps)
            errors = self._calibration.apply(
                centres.ravel(), spreads.ravel(), features, np.zeros(centres.size, int)
            )
            latent = np.array([errors.median(), *map(errors.quantile, probabilities[1:])])
            latent[1], latent[2] = (
                np.minimum(latent[0], latent[1]),
                np.maximum(latent[0], latent[2]),
            )
            answer = question.answer(name, self._restored(latent))
            result[..., start : start + size] = answer.reshape(-1, *centres.shape).swapaxes(1, 2)
        return result

    def _doubts(
        self, centres: Array, variances: Array, shares: Array, steps: Indices
    ) -> tuple[Array, Array]:
        """Spreads, places by steps; and for each of those cells, what foretells its error's size.

        `shares` says how much each station matters to each place.
        """
        spreads = np.sqrt(variances[:, None] + (shares @ self._fill_spreads[:, steps]) ** 2)
        level = np.clip((centres - self._level[0]) / self._level[1], -3, 4)
        features = [level, np.abs(level), np.log(np.abs(level + 1.5) + 0.3)]
        # The near stations' errors, and those of the whole network but a station left out.
        for weights in (shares, (shares > 0) / shares.shape[1]):
            features += [
                np.log(
                    (weights @ sizes[:, steps] + 0.1 / width)
                    / (weights @ counts[:, steps] + 0.125 / width)
                )
                for sizes, counts, width in self._unrest
            ]
        return spreads, np.stack(features, axis=-1).reshape(centres.size, -1)

    def _restored(self, latent: Array) -> Array:
        return self.transform.inverse(latent).clip(self._quantity.lowest, self._quantity.highest)


def _completed(
    latent: Array, stations: Locations, rounds: int, draws: int, seed: int
) -> tuple[Array, Array, Array, list[float]]:
    """The record's posterior mean, one draw of it, the draws' spread, and the periods."""
    gp = GridGP(latent, seed, distances_km(stations.positions), "shared")
    for _ in range(rounds):
        gp.learn()
    centre, missing = latent.copy(), np.isnan(latent)
    centre[missing] = gp.rough_centre(missing)
    draw, spreads = centre.copy(), np.zeros(latent.shape)
    if draws and missing.any():
        errors = gp.errors(draws)
        draw[missing] += errors[:, 0]
        spreads[missing] = np.sqrt(np.mean(errors**2, axis=1))
    return centre, draw, spreads, gp.periods


def _choose_transform(
    values: Array, stations: Locations, quantity: Quantity, seed: int
) -> Transform:
    """By the squared error of stations left out; in a large network, of one region's."""
    transforms = candidate_transforms(values, quantity)
    if len(transforms) == 1:
        return transforms[0]
    distances = distances_km(stations.positions)
    region = np.argsort(distances[distances.sum(axis=1).argmin()], kind="stable")
    region = region[:MOST_CHOOSING_STATIONS]
    values, stations = (
        values[region],
        Locations(stations.positions[region], np.zeros((len(region), 0))),
    )

    def tried(transform: Transform) -> tuple[float, Transform]:
        centre, draw, _, periods = _completed(transform.forward(values), stations, 1, 0, seed)
        estimates = transform.inverse(fit_field(centre, draw, stations, periods).left_out)
        return float(np.nanmean((estimates - values) ** 2)), transform

    return min(
        in_parallel([partial(tried, each) for each in transforms], values.size), key=itemgetter(0)
    )[1]
