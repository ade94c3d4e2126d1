"""A user's inputs, task names and values, as the exact solver's numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.wording import counted, listed
from fieldcast.gp.exact.estimator import Naming
from fieldcast.gp.exact.points import Points

MICROSECONDS_AN_HOUR = 3.6e9


def name_readings(x: ArrayLike, task: ArrayLike, y: ArrayLike, count: int | None) -> Naming:
    """Name the tasks that have readings, in sorted order.

    A given kernel has a `count` of tasks. Whole numbers below it are then the kernel's own.
    """
    values = _numbers(y, "y")
    names = _one_each(task, len(values))[~np.isnan(values).ravel()[: len(values)]]
    if not names.size:
        raise InputError("There are no readings: `y` is empty or all NaN.")
    tasks = pd.Index(names.tolist()).unique()
    if tasks.inferred_type not in ("string", "integer") or tasks.hasnans:
        raise InputError("Tasks must be named by text or by whole numbers, with none missing.")
    named, times = sorted(tasks.tolist()), _times(x)
    if count is not None and set(named) <= set(range(count)):
        named = list(range(count))
    elif count is not None and len(named) != count:
        raise InputError(
            f"The kernel has {counted(count, 'task')}, and `task` names {len(named)}. Name them "
            "all, or number them from 0."
        )
    return Naming(
        named,
        None if times is None else int(_microseconds(times).min()),
        times is not None and times.tz is not None,
    )


def as_readings(
    naming: Naming, x: ArrayLike, task: ArrayLike, y: ArrayLike, noise: ArrayLike | None
) -> tuple[Points, Array]:
    inputs, values = _inputs(naming, x), _numbers(y, "y")
    if values.shape != (len(inputs),) or np.isinf(values).any():
        raise InputError("`y` must have one finite number, or NaN, for each row of `x`.")
    known = ~np.isnan(values)
    tasks, variances = task_numbers(naming, _one_each(task, len(inputs))[known]), None
    if noise is not None:
        variances = _numbers(noise, "noise")
        if variances.shape in ((1,), values.shape):
            variances = np.broadcast_to(variances, values.shape)[known]
        if variances.shape != tasks.shape or not np.all((variances >= 0) & (variances < np.inf)):
            raise InputError("`noise` must have a variance of 0 or more for each row of `x`.")
    return Points(inputs[known], tasks, variances), values[known]


def as_points(naming: Naming, x: ArrayLike, task: ArrayLike) -> Points:
    inputs = _inputs(naming, x)
    return Points(inputs, task_numbers(naming, _one_each(task, len(inputs))))


def _inputs(naming: Naming, x: ArrayLike) -> Array:
    times = _times(x)
    if (times is None) != (naming.origin is None):
        raise InputError("`x` must be times if the GP was fitted on times, and numbers if not.")
    if times is None:
        inputs = _numbers(x, "x")
    elif naming.has_zone != (times.tz is not None):
        raise InputError("Times must have a zone if the fitted ones had one, and none if not.")
    else:
        hours = (_microseconds(times) - (naming.origin or 0)) / MICROSECONDS_AN_HOUR
        inputs = np.where(times.isna(), np.nan, hours)
    if inputs.ndim > 2 or 0 in inputs.shape[1:] or not np.isfinite(inputs).all():
        raise InputError("`x` must have one row a reading, with nothing missing or infinite.")
    return inputs[:, None] if inputs.ndim == 1 else inputs


def _times(x: Any) -> pd.DatetimeIndex | None:
    if np.ndim(x) > 1:
        return None
    index = pd.Index([x] if np.ndim(x) == 0 else x)
    return index if isinstance(index, pd.DatetimeIndex) else None


def _microseconds(times: pd.DatetimeIndex) -> Array:
    return times.as_unit("us").astype(np.int64).to_numpy()


def _numbers(given: Any, name: str) -> Array:
    try:
        if np.asarray(given).dtype.kind in "mMc":
            raise TypeError("times, durations and complex numbers would lose their meaning")
        return np.array(given, float, ndmin=1)
    except (TypeError, ValueError):
        also = ", or one column of times" if name == "x" else ""
        raise InputError(f"`{name}` must be numbers{also}.") from None


def _one_each(task: ArrayLike, count: int) -> Array:
    names = np.asarray(task, object)
    if names.shape not in ((), (count,)):
        raise InputError("`task` must be one name, or one for each row.")
    return np.broadcast_to(names, count)


def task_numbers(naming: Naming, names: Any) -> Array:
    codes = pd.Index(naming.tasks).get_indexer(pd.Index(names))
    if (codes < 0).any():
        known = listed([str(name) for name in naming.tasks])
        raise InputError(f"{names[codes.argmin()]!r} is not one of the GP's tasks: {known}.")
    return codes
