"""`fieldcast.Imputer`: the fill model as a scikit-learn transformer."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request
from fieldcast.data.record import Grid, Record, check_size
from fieldcast.data.rejection import Rejection
from fieldcast.data.timegrid import Step, find_grid
from fieldcast.models.fill.model import FillModel
from fieldcast.models.fill.target import Gaps
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class
from fieldcast.options.shared import check_seed
from fieldcast.screening.screen import ScreenedRecord, screen

PAUSE_STEPS = 24
"""New rows need not follow the fitted ones, so a gap of this length keeps the two apart."""
STEP = Step.parse("1s")


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill NaN in series that stand side by side, with rows in time order.

    An index of times places the rows, and otherwise they are consecutive steps. A column that
    cannot be modelled gets its median from `fit`, or 0 if it had no readings.

    Parameters
    ----------
    model : str, default 'auto'
        A form of coupling, or a kernel, as `fieldcast.fill` takes it.
    seed : int, default 0
        The same seed gives the same result.

    Examples
    --------
    >>> import fieldcast
    >>> import numpy as np
    >>> X = fieldcast.example_network().pivot(index="time", columns="station", values="pm25")
    >>> imputer = fieldcast.Imputer().fit(X[:150])
    >>> bool(np.isnan(imputer.transform(X[150:])).any())
    False
    """

    def __init__(self, model: str = "auto", seed: int = 0) -> None:
        self.model, self.seed = model, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the Gaussian process, without the correction that `fieldcast.fill` may add.

        Parameters
        ----------
        X : array or frame
            A row for each time, and a column for each series.
        y : None
            It is not used.

        Returns
        -------
        Imputer
            This imputer.
        """
        model_type, choice = (
            model_class("fill", self.model),
            Choice(self.model, check_seed(self.seed)),
        )
        values = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan")
        record = _as_record(_on_steps(values, _steps_of(X, len(values))), first_step=0)
        self.model_: FillModel = model_type.fit(record, choice, may_correct=False)
        self.medians_ = pd.DataFrame(values).median().fillna(0).to_numpy()
        return self

    def transform(self, X: Any) -> Array:
        """Fill the rows with the fitted model. A gap is filled from later rows of `X` too.

        Parameters
        ----------
        X : array or frame
            Rows of the same series as in `fit`.

        Returns
        -------
        numpy.ndarray
            The same rows, with no NaN.
        """
        check_is_fitted(self)
        values = validate_data(
            self, X, dtype=float, ensure_all_finite="allow-nan", reset=False, copy=True
        )
        if not (missing := np.isnan(values)).any():
            return np.asarray(values)
        steps, fitted = _steps_of(X, len(values)), self.model_.grid.values["value"]
        series = _on_steps(values, steps)
        is_fitted_record = np.array_equal(series, fitted, equal_nan=True)
        record = _as_record(series, 0 if is_fitted_record else fitted.shape[1] + PAUSE_STEPS)
        estimates = self.model_.predict(Gaps(record)).estimates(Request())
        fills = estimates.columns["value"]["value"].T[steps]
        return np.where(missing, np.where(np.isnan(fills), self.medians_, fills), values)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _as_record(series: Array, first_step: int) -> ScreenedRecord:
    start = pd.Timestamp("2000-01-01") + first_step * STEP.duration
    times = pd.date_range(start, periods=series.shape[1], freq=STEP.duration)
    names = tuple(f"{column:04}" for column in range(len(series)))
    grid = Grid(times, STEP, names, {"value": series}, np.full((len(names), 2), np.nan))
    return screen(Record.of(grid, rejection=Rejection("none")))  # a transformer keeps its input


def _steps_of(table: Any, rows: int) -> Indices:
    """Return each row's step, from an index of distinct times or else from its number."""
    index = getattr(table, "index", None)
    if isinstance(index, pd.DatetimeIndex) and index.is_unique and not index.hasnans:
        ranks, stamps = pd.factorize(index, sort=True)
        with suppress(InputError):
            return find_grid(pd.DatetimeIndex(stamps)).index[ranks]
        return ranks
    return np.arange(rows)


def _on_steps(values: Array, steps: Indices) -> Array:
    check_size(values.shape[1], int(steps.max()) + 1, 1)
    series = np.full((values.shape[1], steps.max() + 1), np.nan)
    series[:, steps] = values.T
    return series
