"""`fieldcast.Forecaster`: a forecaster that goes on learning."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldcast.api.verb import Result, as_bounds, check_keywords, container_of, deliver_estimates
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Above, Request
from fieldcast.data.record import Rows
from fieldcast.data.wording import counted, listed
from fieldcast.io.live.clocks import is_credible
from fieldcast.io.read.record import Data, open_places, read_movable
from fieldcast.models.forecast.checks import (
    LONGEST_HORIZON,
    check_learnable,
    horizon_steps,
    without_drivers,
)
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class
from fieldcast.options.reading import PathOrFrame, RecordOptions
from fieldcast.options.shared import FilePath, GivenBounds, check_above, check_level
from fieldcast.options.verbs import ForecastOptions
from fieldcast.screening.screen import screen
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.forecast_model import FORECAST_MODEL

LONGEST_PAUSE = pd.Timedelta(days=25 * 365)


class Forecaster:
    """A forecaster that learns step by step, in bounded memory.

    Its saved file is a state of `fieldcast stream`.

    Parameters
    ----------
    horizon : int or str, default 1
        How far ahead to forecast: steps, or a duration like 24h or 7d.
    step : str, optional
        Gather the readings into steps like 1h or 1d.
    bounds : mapping, optional
        Limits of the estimates by variable, like `{"rh": (0, 100)}`.
    model : {'auto', 'fdybm', 'far', 'gdybm', 'var'}, default 'auto'
        The default, or a model of the DyBM paper.
    seed : int, default 0
        It draws a paper model's anchors.
    driver : str or list of str, optional
        Variables that are known ahead, or calendars like `holidays:DE`. Give `fit` and `update`
        their future values too; later values replace earlier ones.

    Examples
    --------
    >>> import fieldcast
    >>> readings = fieldcast.example_network()
    >>> forecaster = fieldcast.Forecaster(horizon=3).fit(readings[:400])
    >>> forecaster.save("state.npz")
    >>> ahead = fieldcast.Forecaster.load("state.npz").update(readings[400:]).predict(level=0.8)
    >>> len(ahead), str(ahead["origin"][0])
    (12, '2024-01-09 07:00:00')
    """

    def __init__(
        self,
        horizon: int | str = 1,
        *,
        step: str | None = None,
        bounds: GivenBounds | None = None,
        model: str = "auto",
        seed: int = 0,
        driver: str | Sequence[str] = (),
    ) -> None:
        self._options = ForecastOptions(
            horizon=horizon, step=step, bounds=bounds or {}, model=model, seed=seed, driver=driver
        )
        self._model: ForecastModel | None = None
        self._container = "pandas"

    def __repr__(self) -> str:
        if (model := self._model) is None:
            return f"<Forecaster {self._options.model}: not fitted>"
        names = listed([each.name for each in model.variables.values()])
        return (
            f"<Forecaster {model.settings.model}: {names} at "
            f"{counted(len(model.names), 'station')}, up to "
            f"{model.clock.times(np.array([model.step or 0]))[0]}; "
            f"{counted(model.settings.horizon, 'step')} of {model.clock.step} ahead>"
        )

    def fit(self, data: Data, **reading: Any) -> Self:
        """Start afresh from a whole record.

        Parameters
        ----------
        data : path, frame or dataset, or a list of them
            The record to learn from.
        **reading
            `stations`, `variables` and the options for reading, as `fieldcast.fill` takes them.

        Returns
        -------
        Forecaster
            This forecaster.
        """
        check_keywords("fit", reading, RecordOptions)
        options = replace(self._options, **reading)
        record = screen(read_movable(data, options).with_bounds(as_bounds(options.bounds)))
        check_learnable(without_drivers(record), options.model)
        model: ForecastModel = model_class("forecast", options.model).fit(
            record,
            Choice(options.model, options.seed),
            horizon=horizon_steps(record.clock, options.horizon),
        )
        model.note_rejected(record)
        self._model = model
        self._container = container_of(data)
        return self

    def update(self, data: Data, **reading: Any) -> Self:
        """Learn from later steps. Readings of steps seen of their variable are left out.

        Parameters
        ----------
        data : path, frame or dataset, or a list of them
            Later readings, which are converted to the units of the earlier ones.
        **reading
            `stations`, `variables` and the options for reading, as `fieldcast.fill` takes them.

        Returns
        -------
        Forecaster
            This forecaster.
        """
        if (model := self._model) is None:
            return self.fit(data, **reading)
        check_keywords("update", reading, RecordOptions)
        options = ForecastOptions(driver=model.drivers.named, **reading)
        later = read_movable(data, options, model.conventions, model.clock)
        record = screen(later, is_continuation=True)
        _refuse_leaps(model, model.unseen(record.rows))
        model.update(record, monitors=options.reject != "none")
        model.note_rejected(record)
        return self

    def predict(
        self,
        *,
        at: PathOrFrame | None = None,
        level: float = 0.9,
        above: Above = None,
        crs: str | None = None,
    ) -> Result:
        """Forecast the steps up to the horizon.

        Parameters
        ----------
        at : path or frame, optional
            A table of places, with `lat` and `lon`, to forecast at in place of the stations.
        level : float, default 0.9
            The share of readings that intervals cover.
        above : float or mapping, optional
            A limit whose chance of being exceeded is wanted: one for all variables, or by name.
        crs : str, optional
            The system of projected places, in columns x and y, like EPSG:27700.

        Returns
        -------
        table, in the container that the fitted data came in
            The columns of `fieldcast.forecast`, and for places also `lat` and `lon`.
        """
        model = self._fitted()
        names = [each.name for each in model.variables.values()]
        request = Request.of(check_level(level), check_above(above), names)
        is_placed = np.isfinite(model.positions).any() or any(map(len, model.nameless.values()))
        if at is not None and not is_placed:
            raise InputError("Other places need the stations' coordinates. Fit with `stations`.")
        places = None if at is None else open_places(at, RecordOptions(crs=crs))
        prediction = model.predict(Leads(model.settings.horizon, places, at_sensors=at is None))
        summary = {"level": level, "notes": model.notes()}
        return deliver_estimates(prediction.estimates(request), summary, self._container)

    def save(self, path: FilePath) -> None:
        """Write the state to a file.

        Parameters
        ----------
        path : path
            The .npz file, which appears whole or not at all.

        Returns
        -------
        None
        """
        save_state(Path(path), FORECAST_MODEL, self._fitted())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a saved state.

        Parameters
        ----------
        path : path
            The .npz file, from this release or an earlier one.

        Returns
        -------
        Forecaster
            A forecaster that predicts and learns as the saved one did.
        """
        model = load_state(Path(path), FORECAST_MODEL)
        settings, clock = model.settings, model.clock
        loaded = cls(
            settings.horizon,
            step=str(clock.step) if clock.is_binned else None,
            bounds={name: (each.lowest, each.highest) for name, each in model.bounds.items()},
            model=settings.model,
            seed=settings.seed,
            driver=model.drivers.named,
        )
        loaded._model = model
        return loaded

    def _fitted(self) -> ForecastModel:
        if self._model is None:
            raise InputError("The forecaster has seen no readings. Call fit first.")
        return self._model


def _refuse_leaps(model: ForecastModel, rows: Rows) -> None:
    """Refuse a mistyped date, after which every later update would count as seen."""
    clock, seen = model.clock, model.step or 0
    steps = np.unique(rows.since(seen + 1).steps)
    longest = min(LONGEST_HORIZON, LONGEST_PAUSE / clock.step.duration)
    for at, (latest, step) in enumerate(pairwise([seen, *steps.tolist()])):
        if step - latest > longest or not is_credible(clock, latest, step, len(steps) - at):
            raise InputError(
                f"{clock.times(steps[[at]])[0]} is far after the times before it. Correct it, "
                "give it together with the steps that follow it, or fit afresh."
            )
