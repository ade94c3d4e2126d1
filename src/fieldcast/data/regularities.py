"""What always holds in a network's readings, and so must hold in its estimates.

Arrays are stations by steps, with NaN where there is no reading.
"""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.timegrid import DAY, Step

NEARBY_DAYS = 10
FEWEST_QUIET_READINGS = 7
QUIET_SHARE = 0.005
"""A reading under this share of a usual day's peak is as good as zero."""
FEWEST_PAIRS = 100
TOUCHING_SHARE = 0.25
"""One series is held under another only if it comes within this share of its own spread."""


def quiet_ceiling(values: Array, step: Step) -> Array | None:
    """Return an upper limit for the cells at hours when nothing happens, as sunshine at night.

    The limit is the highest reading at that hour on the days around. It is infinite at other
    hours, and the result is None if there are no such hours. To look ahead, pad with NaN.
    """
    steps_in_day, rest = divmod(DAY, step.duration)
    if rest or steps_in_day < 4 or not np.any(values > 0):
        return None
    stations, steps = values.shape
    padded = np.pad(values, ((0, 0), (0, -steps % steps_in_day)), constant_values=np.nan)
    days = padded.reshape(stations, -1, steps_in_day)
    is_read = np.isfinite(days)
    peaks = np.fmax.reduce(days, axis=2)
    quiet = QUIET_SHARE * np.median(peaks[np.isfinite(peaks)])
    if quiet <= 0 or np.sum(np.abs(days) <= quiet) < 0.1 * is_read.sum():
        return None

    def over_nearby_days(cells: Mask) -> Array:
        window = np.ones(2 * NEARBY_DAYS + 1)
        return ndimage.convolve1d(cells.astype(float), window, axis=1, mode="constant")

    counts, active = over_nearby_days(is_read), over_nearby_days(np.abs(days) > quiet)
    is_known = counts >= FEWEST_QUIET_READINGS
    # A dry spell is zero at every hour. A night needs a day: hours that are nearly never zero.
    has_daytime = (is_known & (active >= 0.9 * counts)).any(axis=2, keepdims=True)
    is_quiet = is_known & (active == 0) & has_daytime
    if not is_quiet.any():
        return None
    highest = ndimage.maximum_filter1d(np.where(is_read, days, 0), 2 * NEARBY_DAYS + 1, axis=1)
    return np.where(is_quiet, np.maximum(highest, 0), np.inf).reshape(stations, -1)[:, :steps]


def ordered_pairs(values: Mapping[str, Array]) -> list[tuple[str, str]]:
    """Return each pair of variables whose first is never above its second, though it comes near.

    A dew point and a temperature are such a pair. The arrays may have any one shape.
    """
    pairs = []
    for under, over in permutations(values, 2):
        if np.any(values[under][..., :1000] > values[over][..., :1000]):
            continue  # most pairs fail at once, which spares reading all of a large record
        margins = values[over] - values[under]
        shared = np.isfinite(margins)
        if shared.sum() < FEWEST_PAIRS or (closest := margins[shared].min()) < 0:
            continue
        lower, upper = values[under][shared], values[over][shared]
        if closest < TOUCHING_SHARE * lower.std() and upper.std() > 0:
            # Two series that are not related may keep apart by chance, for a while.
            pairs += [(under, over)] if np.corrcoef(lower, upper)[0, 1] > 0.3 else []
    return pairs
