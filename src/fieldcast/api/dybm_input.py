"""Check the settings and the readings that a user gives to `FunctionalDyBM`."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.wording import counted, one_of
from fieldcast.online.paper.dybm import WITH_TRACES, Optimizer, PaperModel
from fieldcast.online.paper.kernel import KERNEL_NAMES, KernelFunction
from fieldcast.online.paper.settings import GIVEN_KERNEL, Wishes, on_the_earth
from fieldcast.online.paper.trials import Step

MOST_DIMENSIONS, MOST_ANCHORS, MOST_LAGS, MOST_WARM_UP = 20, 1000, 100, 10_000
MOST_INPUTS = 5000
"""Least squares holds a square matrix whose side is anchors times patterns: here 200 MB."""
LARGEST = 1e100
"""The squares of larger numbers could overflow."""
SHORTEST = 1e-50
LEAST_NOISE = 1e-8


def wishes_from(given: Mapping[str, Any]) -> Wishes:
    """Return the estimator's parameters, checked and in one form."""
    for name in ("sphere", "standardize"):
        if not isinstance(given[name], bool | np.bool_):
            raise InputError(f"`{name}` must be True or False, not {given[name]!r}.")
    wishes = Wishes(
        _choice(given, "model", get_args(PaperModel)),
        _choice(given, "optimizer", get_args(Optimizer)),
        _kernel_name(given),
        _length_scale(given),
        _anchors(given),
        None if given["lags"] is None else check_whole(given["lags"], "lags", 1, MOST_LAGS),
        _decays(given),
        _positive(given, "noise", LEAST_NOISE),
        _positive(given, "rate", 1e-30),
        bool(given["sphere"]),
        bool(given["standardize"]),
        check_whole(given["warm_up"], "warm_up", 1, MOST_WARM_UP),
        check_whole(given["seed"], "seed", 0, 2**63 - 1),
    )
    anchors = len(wishes.anchors) if isinstance(wishes.anchors, np.ndarray) else wishes.anchors
    traces = wishes.model in WITH_TRACES if wishes.decays is None else len(wishes.decays)
    if (anchors or 1) * ((wishes.lags or 2) + traces) > MOST_INPUTS:
        raise InputError(
            f"`anchors` times the number of `lags` and `decays` may be at most {MOST_INPUTS:,}."
        )
    return wishes


def as_points(x: ArrayLike, sphere: bool, dimensions: int | None, name: str = "x") -> Array:
    """Return rows of coordinates as the model sees them, which must have those `dimensions`."""
    points = _as_rows(x, name)
    if not np.isfinite(points).all():
        raise InputError(f"`{name}` has a coordinate that is missing or infinite.")
    if not points.size:
        return np.zeros((0, dimensions or 0))
    if sphere:
        if points.shape[1] != 2 or np.abs(points[:, 0]).max() > 90:
            raise InputError(
                f"With `sphere`, a row of `{name}` is a latitude from -90 to 90 and then a "
                "longitude, in degrees."
            )
        return on_the_earth(points)
    if points.shape[1] > MOST_DIMENSIONS:
        raise InputError(
            f"`{name}` has {points.shape[1]:,} columns, and may have at most {MOST_DIMENSIONS}. "
            "Give a row for each point."
        )
    if dimensions and points.shape[1] != dimensions:
        raise InputError(
            f"`{name}` has {counted(points.shape[1], 'coordinate')} in a row, and this model has "
            f"{dimensions}. Give a row for each point, even if there is only one."
        )
    return points


def as_step(x: ArrayLike, y: ArrayLike, wishes: Wishes, dimensions: int | None) -> Step:
    """Return one step's points and values, less the readings that are missing."""
    points, values = _as_rows(x, "x"), np.atleast_1d(as_numbers(y, "y"))
    if values.shape not in ((len(points),), (len(points), 1)):
        raise InputError(
            f"`y` needs one value for each of the {counted(len(points), 'row')} of `x`, and has "
            f"the shape {values.shape}. `partial_fit` takes one step, and `fit` takes many."
        )
    values = values.ravel()
    if np.isinf(values).any():
        raise InputError("`y` has an infinite value. Write a missing one as NaN.")
    is_read = ~np.isnan(values)
    points = as_points(points[is_read], wishes.sphere, dimensions)
    if len(points) and not dimensions:
        _check_fits(wishes, points.shape[1])
    return points, values[is_read]


def as_steps(x: Any, y: Any) -> list[tuple[Any, Any]]:
    """Pair each step's values with its points, which may be the same for all steps."""
    try:
        rows = list(y.to_numpy() if hasattr(y, "to_numpy") else y)
    except TypeError:
        rows = []
    if not rows or np.ndim(rows[0]) == 0:
        raise InputError("`y` needs a row of values for each step. `partial_fit` takes one step.")
    try:
        shape = np.shape(x)
    except ValueError:  # the steps differ in size
        shape = None
    sizes = {np.size(row) for row in rows}
    if shape is not None and len(shape) <= 2:
        is_shared = sizes == {shape[0] if shape else 1}
        is_own_line = len(shape) == 2 and shape[0] == len(rows) and sizes == {shape[1]}
        if is_shared and is_own_line and shape[0] > 1:
            raise InputError(
                "`x` and `y` are both square, so `x` could be the points of all steps or each "
                "step's places on a line. Give `x` as steps by points by dimensions."
            )
        if not is_own_line:
            return [(x, row) for row in rows]
    if len(x) != len(rows):
        raise InputError(f"`x` has {counted(len(x), 'step')}, and `y` has {len(rows):,}.")
    return list(zip(x, rows, strict=True))


def check_kernel(function: KernelFunction, points: Array) -> None:
    """Try a user's kernel on a few of the first points."""
    left = points[:20]
    right = np.concatenate([left, left[:1]])
    try:
        covariance = np.asarray(function(left, right), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`kernel` failed on two arrays of points: {error}") from error
    if covariance.shape != (len(left), len(right)):
        raise InputError(
            "`kernel` must take two arrays of points, and return a matrix with a row for each "
            "point of the first and a column for each of the second."
        )
    square = covariance[:, :-1]
    if not (np.isfinite(square).all() and np.allclose(square, square.T)):
        raise InputError("`kernel` must be symmetric and finite.")
    sizes = np.linalg.eigvalsh(square)
    if sizes[0] < -1e-6 * abs(sizes[-1]):
        raise InputError("`kernel` must be a covariance, and so positive definite.")


def as_numbers(given: Any, name: str) -> Array:
    """Return a copy as floats, in which a masked or missing entry is NaN."""
    try:
        if np.ma.isMaskedArray(given):
            given = np.ma.filled(given.astype(float), np.nan)
        numbers = np.asarray(given)
        if numbers.dtype.kind in "cmM":
            raise TypeError
        if numbers.dtype == object:
            numbers = np.where(pd.isna(numbers), np.nan, numbers)
        numbers = np.array(numbers, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be an array of real numbers.") from None
    if (np.abs(numbers[np.isfinite(numbers)]) > LARGEST).any():
        raise InputError(f"`{name}` has a number beyond {LARGEST:g}. Choose a larger unit.")
    return numbers


def check_whole(number: Any, name: str, least: int, most: int) -> int:
    """Return a whole number that lies in its range."""
    if (
        isinstance(number, bool)
        or not isinstance(number, Integral)
        or not least <= int(number) <= most
    ):
        raise InputError(
            f"`{name}` must be a whole number from {least} to {most:,}, not {number!r}."
        )
    return int(number)


def _as_rows(x: ArrayLike, name: str) -> Array:
    """Return rows of coordinates. A flat list is one of places on a line."""
    points = as_numbers(x, name)
    if points.ndim > 2:
        raise InputError(f"`{name}` must be rows of coordinates, and has the shape {points.shape}.")
    return points if points.ndim == 2 else points.reshape(-1, 1)


def _check_fits(wishes: Wishes, dimensions: int) -> None:
    """Check the settings that depend on how many dimensions the first readings have."""
    if isinstance(wishes.anchors, np.ndarray) and wishes.anchors.shape[1] != dimensions:
        raise InputError(f"`anchors` needs {counted(dimensions, 'coordinate')} in a row, like `x`.")
    if wishes.length_scale is not None and len(wishes.length_scale) not in (1, dimensions):
        raise InputError(f"`length_scale` needs one length, or one for each axis: {dimensions}.")


def _choice(given: Mapping[str, Any], name: str, choices: Sequence[str]) -> Any:
    if not isinstance(given[name], str) or given[name] not in choices:
        raise InputError(f"`{name}` takes {one_of(choices)}, not {given[name]!r}.")
    return given[name]


def _positive(given: Mapping[str, Any], name: str, least: float) -> float | None:
    number = given[name]
    if number is not None and not (isinstance(number, Real) and least <= float(number) <= 1e8):
        raise InputError(f"`{name}` must be a number from {least:g} to 1e+08, not {number!r}.")
    return None if number is None else float(number)


def _kernel_name(given: Mapping[str, Any]) -> str | None:
    kernel = given["kernel"]
    if callable(kernel):
        return GIVEN_KERNEL
    if kernel is not None and not (isinstance(kernel, str) and kernel in KERNEL_NAMES):
        raise InputError(f"`kernel` takes {one_of([*KERNEL_NAMES, 'a function'])}, not {kernel!r}.")
    return kernel


def _length_scale(given: Mapping[str, Any]) -> Array | None:
    if given["length_scale"] is None:
        return None
    if callable(given["kernel"]):
        raise InputError("`length_scale` goes with a named `kernel`. A function has its own.")
    lengths = np.atleast_1d(as_numbers(given["length_scale"], "length_scale"))
    if (
        lengths.ndim > 1
        or not len(lengths)
        or not (np.isfinite(lengths) & (lengths > SHORTEST)).all()
    ):
        raise InputError(
            f"`length_scale` must be a number over {SHORTEST:g}, or one for each axis."
        )
    if given["sphere"] and len(lengths) > 1:
        raise InputError("With `sphere`, `length_scale` is one number, in kilometres.")
    return lengths


def _anchors(given: Mapping[str, Any]) -> int | Array | None:
    anchors = given["anchors"]
    if anchors is None:
        return None
    if np.isscalar(anchors):
        return check_whole(anchors, "anchors", 1, MOST_ANCHORS)
    points = as_points(anchors, given["sphere"], None, "anchors")
    if not 1 <= len(points) <= MOST_ANCHORS:
        raise InputError(f"`anchors` must have 1 to {MOST_ANCHORS:,} points.")
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def _decays(given: Mapping[str, Any]) -> tuple[float, ...] | None:
    if given["decays"] is None:
        return None
    decays = np.atleast_1d(as_numbers(given["decays"], "decays"))
    if decays.ndim > 1 or len(decays) > MOST_LAGS or not ((decays >= 0) & (decays < 1)).all():
        raise InputError(f"`decays` must be up to {MOST_LAGS} numbers, from 0 to just under 1.")
    if len(decays) and given["model"] not in WITH_TRACES:
        raise InputError(f"`model='{given['model']}'` has no traces, and so takes no `decays`.")
    return tuple(decays.tolist())
