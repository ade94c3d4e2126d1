"""`fill` as a scikit-learn transformer."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.readings import Readings, check_size
from fieldcast.data.timegrid import Step, find_grid
from fieldcast.models.fill.solvers import Model
from fieldcast.screening.rules import unusable_stations
from fieldcast.tasks.fill import fill_readings
from fieldcast.tasks.fill_variable import FillOptions

CONTEXT_STEPS = 5_000
PAUSE_STEPS = 24


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fills NaN in series that stand side by side, with rows in time order.

    `transform` fits the model to its rows together with the last ones given to `fit`, so a gap is
    filled from later rows as well as earlier ones. A column that cannot be modelled gets its
    median from `fit`, or 0 if it had no readings.
    """

    def __init__(self, model: Model = "auto", seed: int = 0) -> None:
        self.model, self.seed = model, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        FillOptions(model=self.model, seed=self.seed)
        values = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan")
        self.context_ = _on_steps(values, _steps_of(X, len(values)))[:, -CONTEXT_STEPS:]
        self.medians_ = pd.DataFrame(values).median().fillna(0).to_numpy()
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        values = validate_data(
            self, X, dtype=float, ensure_all_finite="allow-nan", reset=False, copy=True
        )
        if not (missing := np.isnan(values)).any():
            return np.asarray(values)
        steps = _steps_of(X, len(values))
        record = _on_steps(values, steps)
        if not np.array_equal(record[:, -CONTEXT_STEPS:], self.context_, equal_nan=True):
            # The two need not follow each other, so a gap keeps them apart.
            before = np.pad(self.context_, ((0, 0), (0, PAUSE_STEPS)), constant_values=np.nan)
            record, steps = np.hstack([before, record]), steps + before.shape[1]
        estimates = self._filled(record)[steps]
        return np.where(missing, np.where(np.isnan(estimates), self.medians_, estimates), values)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _filled(self, record: Array) -> Array:
        """Steps by series."""
        if len(unusable_stations(record)) == len(record):
            return record.T
        step, names = Step.parse("1s"), tuple(map(str, range(len(record))))
        times = pd.date_range("2000-01-01", periods=record.shape[1], freq=step.duration)
        readings = Readings(times, step, names, {"value": record}, np.full((len(names), 2), np.nan))
        # Each call fits afresh, and training a correction every time would be too slow.
        options = FillOptions(wide=True, model=self.model, seed=self.seed, may_correct=False)
        return fill_readings(readings, options).table[list(names)].to_numpy()


def _steps_of(table: Any, rows: int) -> Indices:
    """By an index of distinct times on a step, if there is one; else the rows' numbers."""
    index = getattr(table, "index", None)
    if isinstance(index, pd.DatetimeIndex) and index.is_unique and not index.hasnans:
        ranks, stamps = pd.factorize(index, sort=True)
        with suppress(InputError):
            return find_grid(pd.DatetimeIndex(stamps)).index[ranks]
        return ranks
    return np.arange(rows)


def _on_steps(values: Array, steps: Indices) -> Array:
    check_size(values.shape[1], int(steps.max()) + 1, 1)
    record = np.full((values.shape[1], steps.max() + 1), np.nan)
    record[:, steps] = values.T
    return record
