"""Find lone wild readings, and the brief events that several readings bear out."""

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.quantile import quantile
from fieldcast.data.variables import Variable

FEWEST_READINGS = 20
LONE_RATIO, WITNESSED_RATIO, AMOUNT_RATIO = 5, 3, 20
"""How many times its station's other large jumps a spike is.

Other stations' calm makes a smaller one clear, but says little about a local downpour.
"""
UNREST_RATIO = 6
"""A spike is also this many times the changes around it, which are large in any episode."""
BORNE_OUT_SHARE = 0.25
"""A reading bears out the next or the last one, if it goes this share of the way with it."""
NEAR_READINGS, SURROUNDING_READINGS = 5, 13
EVENT_RANGES, LONGEST_EVENT_GAP = 2, 3
"""An event leaves its surroundings by this many times the station's usual range."""


def find_spikes(values: Array, variable: Variable) -> Mask:
    """Mark the readings that jump far more than their station otherwise does, and do so alone.

    A jump is an event if the station's next or last reading shares it, or many other stations do.
    """
    jumps, is_lone = np.zeros(values.shape, np.float32), np.zeros(values.shape, bool)
    for row, series in enumerate(values):
        known = np.isfinite(series)
        if known.sum() < FEWEST_READINGS:
            continue
        readings = series[known]
        sizes = np.abs(readings - _running_median(readings, NEAR_READINGS))
        large = np.sort(sizes)[-max(5, len(sizes) // 200)]
        # A smooth series equals its running median, so its range sets a floor.
        if large := max(large, 0.1 * _usual_range(readings)):
            jumps[row, known] = sizes / large
            if sizes.max() > WITNESSED_RATIO * large:
                is_lone[row, known] = _stand_alone(readings, sizes)
    witnesses = (jumps > 1).sum(axis=0) - 1
    of_levels = np.where(np.isfinite(values).sum(axis=0) > 2, WITNESSED_RATIO, LONE_RATIO)
    ratio = {"amount": AMOUNT_RATIO, "direction": np.inf}.get(variable.kind, of_levels)
    return (jumps > ratio) & is_lone & (witnesses <= (len(values) - 1) // 4)


def gaps_in_events(values: Array) -> Mask:
    """Mark the short gaps whose readings on both sides bear out one brief event.

    A model of the usual readings takes such an event for noise, and would fill it far too low.
    """
    inside = np.zeros(values.shape, bool)
    for row, series in enumerate(values):
        steps = np.flatnonzero(np.isfinite(series))
        if len(steps) < FEWEST_READINGS:
            continue
        readings = series[steps]
        departures = readings - _running_median(readings, SURROUNDING_READINGS)
        least = EVENT_RANGES * _usual_range(readings) or np.inf
        sides = np.sign(departures) * (np.abs(departures) > least)
        is_borne_out = (sides[:-1] * sides[1:] > 0) & (np.diff(steps) <= LONGEST_EVENT_GAP + 1)
        for before in np.flatnonzero(is_borne_out):
            inside[row, steps[before] + 1 : steps[before + 1]] = True
    return inside


def _stand_alone(readings: Array, sizes: Array) -> Mask:
    departures = readings - _running_median(readings, SURROUNDING_READINGS)
    beside = np.pad(departures, 1)
    support = np.maximum(beside[:-2] * departures, beside[2:] * departures)
    changes = np.abs(np.diff(readings, prepend=readings[0]))
    unrest = _running_median(changes, SURROUNDING_READINGS)
    return (support < BORNE_OUT_SHARE * departures**2) & (sizes > UNREST_RATIO * unrest)


def _running_median(readings: Array, count: int) -> Array:
    return ndimage.median_filter(readings, count, mode="mirror")


def _usual_range(readings: Array) -> float:
    return quantile(readings, 0.95) - quantile(readings, 0.05)
