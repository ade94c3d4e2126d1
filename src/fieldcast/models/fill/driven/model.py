"""A variable's responses to its drivers, the GP of what they leave, and their share in a fill."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import runs
from fieldcast.gp.network import ConditionedGP, FittedParameters, Moments
from fieldcast.models.fill.driven.inputs import calendar, trusted_drivers
from fieldcast.models.fill.driven.response import Form, Response
from fieldcast.screening.screen import ScreenedRecord

LOSS_WINDOW = 7
"""A driver's missing readings are counted over this many steps, as one alone costs little."""


@dataclass(frozen=True)
class Drive:
    """What the drivers say of some stations at some steps, on the GP's scale."""

    response: Array
    lost: Array
    """The share of the drivers' worth that is lost at each cell, as some of them were not read."""

    def __getitem__(self, steps: slice) -> "Drive":
        return Drive(self.response[:, steps], self.lost[:, steps])


@dataclass(frozen=True)
class Responses:
    """Each station's response to the same drivers. One with too few readings has none."""

    names: tuple[str, ...]
    form: Form
    cycles: tuple[str, ...]
    worth: Array
    """The share of the drivers' gain that each subset gives. Bit k of the index is driver k."""
    stations: list[Response | None]

    def drive(self, readings: Array, waves: Array) -> Drive:
        """Respond to the readings, which are drivers by stations by steps."""
        response, lost = np.zeros(readings.shape[1:]), np.ones(readings.shape[1:])
        for row, own in enumerate(self.stations):
            if own:
                response[row] = own(self.form, readings[:, row], waves)
                lost[row] = 1 - self.worth[subsets_read(readings[:, row])]
        return Drive(response, ndimage.uniform_filter1d(lost, LOSS_WINDOW).clip(0, 1))

    def drive_in(self, record: ScreenedRecord, name: str, rows: Indices) -> Drive:
        """Respond to a record's drivers, at all of its steps."""
        readings = np.full((len(self.names), len(rows), len(record.times)), np.nan)
        # A driver may have been read as a variable at one time, and only as a driver at another.
        for driver in trusted_drivers(record, name, self.names):
            own = driver.values[rows]
            np.copyto(readings[self.names.index(driver.name)], own, where=np.isfinite(own))
        return self.drive(readings, calendar(record.times, self.cycles))


def presence(lost: Array) -> Array:
    """Return how much of their weight the drivers keep, where a share of their worth is lost."""
    return 1 - lost**2


def subsets_read(readings: Array) -> Indices:
    """Return the subset of one station's drivers that was read at each step."""
    return 2 ** np.arange(len(readings)) @ np.isfinite(readings)


@dataclass(frozen=True)
class DrivenFills:
    """The estimates of some missing cells from their drivers, on the GP's scale."""

    centre: Array
    spread: Array
    lost: Array
    lost_in_gap: Array
    """The greater of `lost` and its mean over the gap, as the effect of a missed shower lasts."""
    features: Array
    """Cells by features that predict the size of an error."""

    @classmethod
    def of(cls, drive: Drive, moments: Moments, cells: Mask) -> "DrivenFills":
        """`moments` are those of the GP of what the response leaves."""
        missing, centre = np.isnan(moments.residuals), drive.response + moments.centre
        lengths, in_gap = runs(missing)[2], drive.lost.copy()
        sums = np.add.reduceat(drive.lost[missing], np.cumsum(lengths) - lengths)
        in_gap[missing] = np.maximum(np.repeat(sums / lengths, lengths), drive.lost[missing])
        units = centre.std(axis=1, keepdims=True) + 1e-300
        level = np.clip((centre - centre.mean(axis=1, keepdims=True)) / units, -3, 3)
        # A response is least sure where it moves most, and for a while after.
        changes = np.abs(np.gradient(drive.response, axis=1))
        changes /= changes.mean(axis=1, keepdims=True) + 1e-300
        unrest = (
            np.log(ndimage.uniform_filter1d(changes, width).clip(0) + 0.2) for width in (3, 21)
        )
        features = np.column_stack([each[cells] for each in (level, in_gap, *unrest)])
        return cls(centre[cells], moments.spread[cells], drive.lost[cells], in_gap[cells], features)


@dataclass(frozen=True)
class Blend:
    """How the driven fills are mixed with those that know no drivers."""

    share: float
    factor: float
    """It brings the driven fills' spreads to the measure of the others'."""
    widening: float
    """The calibrated intervals are made this many times wider."""

    def weights(self, lost: Array) -> Array:
        return self.share * presence(lost)

    def __call__(self, centre: Array, spread: Array, driven: DrivenFills) -> tuple[Array, Array]:
        """Return the centre and the spread of the mixture."""
        weights = self.weights(driven.lost)
        trusted = (1 - driven.lost_in_gap) * (1 - (1 - weights) ** 2)
        # The more a driven fill surprises the other one, the less sure it is itself.
        surprise = np.hypot(1, 0.5 * (driven.centre - centre) / (spread + 1e-300))
        own = self.factor * driven.spread * surprise
        variance = trusted * own**2 + (1 - trusted) * spread**2
        return centre + weights * (driven.centre - centre), np.sqrt(variance)


@dataclass(frozen=True)
class DrivenModel:
    """All that is learned about a variable's drivers, at some stations."""

    responses: Responses
    gp: FittedParameters
    blend: Blend
    seed: int
    """It is not the other GP's, as their draws must be independent."""

    def condition(self, latent: Array, times: Array, drive: Drive, cells: Mask) -> ConditionedGP:
        """Condition the GP on what the response leaves of a window of a record."""
        steps = np.flatnonzero(cells.any(axis=0))
        wanted = slice(steps[0], steps[-1] + 1)
        return self.gp.conditioned(latent - drive.response, times, self.seed, wanted)
