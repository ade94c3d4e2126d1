"""The forecaster as an object that goes on learning."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self, Unpack

import numpy as np
import pandas as pd

from fieldcast.api.results import Result, container_of, delivered
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations
from fieldcast.data.places import Estimates
from fieldcast.data.question import Question
from fieldcast.data.sphere import known_positions, unit_vectors
from fieldcast.data.wording import counted, listed
from fieldcast.io.read.observations import read_observations
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import Reading, ReadOptions
from fieldcast.io.read.record import Data, open_places
from fieldcast.models.forecast.model import Network
from fieldcast.models.forecast.variable import Model
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.forecast_model import FORECAST_MODEL
from fieldcast.tasks.forecast import forecast_sensors
from fieldcast.tasks.online_run import (
    LONGEST_HORIZON,
    ModelOptions,
    check_record,
    check_rows,
    feed,
    horizon_steps,
    rounded,
    times_ahead,
)
from fieldcast.tasks.requests import Above, Bounds, check_level, limits_of
from fieldcast.tasks.tables import estimates_table

LONGEST_PAUSE = pd.Timedelta(days=25 * 365)


class Forecaster:
    """Learns step by step, in bounded memory. Its saved file is a state of `fieldcast stream`."""

    def __init__(
        self,
        horizon: int | str = 1,
        *,
        step: str | None = None,
        bounds: Bounds | None = None,
        model: Model = "auto",
        seed: int = 0,
    ) -> None:
        self._horizon, self._step = horizon, step
        self._options = ModelOptions(model, bounds or {}, seed)
        self._network: Network | None = None
        self._container = "pandas"

    def __repr__(self) -> str:
        if (network := self._network) is None:
            return f"<Forecaster {self._options.model}: not fitted>"
        names = listed([each.name for each in network.variables.values()])
        return (
            f"<Forecaster {network.settings.model}: {names} at "
            f"{counted(len(network.names), 'station')}, up to "
            f"{times_ahead(network, np.zeros(1, int))[0]}; "
            f"{counted(network.settings.horizon, 'step')} of {network.clock.step} ahead>"
        )

    def fit(
        self,
        data: Data,
        *,
        stations: Source | None = None,
        variables: str | Sequence[str] = (),
        **reading: Unpack[Reading],
    ) -> Self:
        """Start afresh from a record."""
        options = ReadOptions.of(**reading)
        observations = read_observations(
            data, stations=stations, variables=variables, step=self._step, options=options
        )
        check_record(observations, self._options)
        clock = observations.clock
        self._network = self._options.start(clock, horizon_steps(clock, self._horizon))
        self._container = container_of(data)
        return self._learn(observations)

    def update(
        self,
        data: Data,
        *,
        stations: Source | None = None,
        variables: str | Sequence[str] = (),
        **reading: Unpack[Reading],
    ) -> Self:
        """Learn from later steps. Rows of steps already seen are left out."""
        if (network := self._network) is None:
            return self.fit(data, stations=stations, variables=variables, **reading)
        new = read_observations(
            data,
            stations=stations,
            variables=variables,
            step=network.clock,
            options=ReadOptions.of(**reading),
            like=network.conventions,
        )
        seen = network.step or 0
        if not len((new := new.since(seen + 1)).steps):
            return self
        longest = min(LONGEST_HORIZON, LONGEST_PAUSE / network.clock.step.duration)
        # Every later update would count as seen, after one mistyped year.
        if (leaps := np.diff(new.steps, prepend=seen) > longest).any():
            time = network.clock.times(new.steps[leaps])[0]
            raise InputError(f"{time} is far after the times before it. Correct it, or fit afresh.")
        return self._learn(new)

    def predict(
        self, *, at: Source | None = None, level: float = 0.9, above: Above = None
    ) -> Result:
        """The steps up to the horizon, at the stations or else at the places of the table `at`."""
        check_level(level)
        network = self._fitted()
        question = Question(
            level, limits_of(above, [each.name for each in network.variables.values()])
        )
        leads = np.arange(1, network.settings.horizon + 1)
        if at is None:
            estimates = forecast_sensors(network, len(leads), question)
        else:
            if np.isnan(network.positions).all() and not any(map(len, network.nameless.values())):
                raise InputError("Other places need the stations' coordinates. Fit with stations=.")
            places = open_places(at)
            check_rows(len(leads) * len(places.names) * len(network.variables))
            points = unit_vectors(places.positions)
            values = {
                variable.name: rounded(network.at_places(key, points, leads, question))
                for key, variable in sorted(network.variables.items())
            }
            estimates = Estimates(
                times_ahead(network, leads),
                places,
                values,
                question,
                units=network.conventions.units,
            )
        table = estimates_table(estimates, with_positions=at is not None)
        table = table.assign(origin=times_ahead(network, np.zeros(1, int))[0])
        positions = known_positions(estimates.places.names, estimates.places.positions)
        return delivered(table, self._container, summary={"level": level}, positions=positions)

    def save(self, path: str | os.PathLike[str]) -> None:
        save_state(Path(path), FORECAST_MODEL, self._fitted())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        network = load_state(Path(path), FORECAST_MODEL)
        settings, clock = network.settings, network.clock
        loaded = cls(
            settings.horizon,
            step=str(clock.step) if clock.is_binned else None,
            bounds={name: (each.lowest, each.highest) for name, each in network.bounds.items()},
            model=settings.model,
            seed=settings.seed,
        )
        loaded._network = network
        return loaded

    def _learn(self, observations: Observations) -> Self:
        self._fitted().adopt(observations.conventions)
        for _ in feed(self._fitted(), observations, None):
            pass
        return self

    def _fitted(self) -> Network:
        if self._network is None:
            raise InputError("The forecaster has seen no readings. Call fit first.")
        return self._network
