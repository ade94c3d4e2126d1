"""`fieldcast.Filler`: a fill model that is kept."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

from fieldcast.api.fill import fill, fit_filler, read_for
from fieldcast.api.verb import Result, check_keywords
from fieldcast.data.errors import InputError
from fieldcast.data.wording import counted, listed
from fieldcast.gp.device import on_device
from fieldcast.io.read.record import Data
from fieldcast.models.fill.gathered import keep_step_draws
from fieldcast.models.fill.model import FillModel
from fieldcast.options.reading import RecordOptions
from fieldcast.options.shared import FilePath, GivenBounds
from fieldcast.options.verbs import FillOptions
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.fill_model import FILL_MODEL


class Filler:
    """A fitted fill model, which fills later records quickly and keeps its earlier fills.

    Its saved file is the one that `fieldcast fill --save-model` writes and `--using` reads.

    Parameters
    ----------
    step : str, optional
        Gather the readings into steps like 1h or 1d.
    bounds : mapping, optional
        Limits of the estimates by variable, like `{"rh": (0, 100)}`.
    model : str, default 'auto'
        A form of coupling, or a kernel, as `fieldcast.fill` takes it.
    seed : int, default 0
        The same seed gives the same result.

    Examples
    --------
    >>> import fieldcast
    >>> readings = fieldcast.example_network(steps=400)
    >>> earlier = readings[readings["time"] < "2024-01-15"]
    >>> filler = fieldcast.Filler().fit(earlier)
    >>> filler.save("model.npz")
    >>> filled = fieldcast.Filler.load("model.npz").fill(readings)
    >>> filled["value"][: len(earlier)].equals(filler.fill(earlier)["value"])
    True
    """

    def __init__(
        self,
        *,
        step: str | None = None,
        bounds: GivenBounds | None = None,
        model: str = "auto",
        seed: int = 0,
    ) -> None:
        self._options = FillOptions(step=step, bounds=bounds or {}, model=model, seed=seed)
        self._model: FillModel | None = None

    def __repr__(self) -> str:
        if self._model is None:
            return f"<Filler {self._options.model}: not fitted>"
        grid = self._model.grid
        return (
            f"<Filler {self._options.model}: {listed(list(grid.values))} at "
            f"{counted(len(grid.stations), 'station')}, from {grid.times[0]} to {grid.times[-1]}>"
        )

    def fit(self, data: Data, **reading: Any) -> Self:
        """Learn afresh from a record, and fill its gaps.

        Parameters
        ----------
        data : path, frame or dataset, or a list of them
            The record to learn from.
        **reading
            `stations`, `variables`, `driver` and the options for reading, as in `fieldcast.fill`.

        Returns
        -------
        Filler
            This filler.
        """
        options = self._with("fit", reading)
        with on_device(options.device):
            record = read_for(None, data, options, options.bounds)
            self._model = fit_filler(record, options, None)
            keep_step_draws(self._model, record)
        return self

    def update(self, data: Data, **reading: Any) -> Self:
        """Fill another record's gaps and keep those fills too, without learning afresh.

        Parameters
        ----------
        data : path, frame or dataset, or a list of them
            The whole record, or only what is new.
        **reading
            `stations`, `variables`, `driver` and the options for reading, as in `fieldcast.fill`.

        Returns
        -------
        Filler
            This filler.
        """
        model, options = self._fitted(), self._with("update", reading)
        with on_device(options.device):
            record = read_for(model, data, options, {})
            self._model = model.updated(record, options.progress)
            keep_step_draws(self._model, record)
        return self

    def fill(self, data: Data, **options: Any) -> Result:
        """Fill a record. Gaps that the filler has filled before come back as they were.

        The filler is not changed. A station or a variable that it has not seen is fitted.

        Parameters
        ----------
        data : path, frame or dataset, or a list of them
            The record that it was fitted to, a longer one, or only later readings.
        **options
            Those of `fieldcast.fill`, such as `level`, `above`, `draws` and `stations`.

        Returns
        -------
        table, in the container that the data came in
            The result of `fieldcast.fill`.
        """
        return fill(data, using=cast(Any, self._fitted()), **options)

    def save(self, path: FilePath) -> None:
        """Write the model, its readings and its fills to a file.

        Parameters
        ----------
        path : path
            The .npz file, which appears whole or not at all.

        Returns
        -------
        None
        """
        save_state(Path(path), FILL_MODEL, self._fitted())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a saved fill model.

        Parameters
        ----------
        path : path
            The .npz file, from this release or an earlier one.

        Returns
        -------
        Filler
            A filler that fills as the saved one did.
        """
        model = load_state(Path(path), FILL_MODEL)
        bounds = {name: (each.lowest, each.highest) for name, each in model.bounds.items()}
        name, seed = model.choice.name, model.choice.seed
        loaded = cls(step=model.gathering_step, bounds=bounds, model=name, seed=seed)
        loaded._model = model
        return loaded

    def _with(self, method: str, reading: Mapping[str, Any]) -> FillOptions:
        check_keywords(method, reading.keys() - {"device", "driver", "progress"}, RecordOptions)
        return replace(self._options, **reading)

    def _fitted(self) -> FillModel:
        if self._model is None:
            raise InputError("The filler has seen no readings. Call fit first.")
        return self._model
