"""Map with the online model, which sees each step only from the readings up to it."""

from typing import Any

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.observations import Observations
from fieldcast.data.places import Places
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.data.sphere import unit_vectors
from fieldcast.models.forecast.model import Network
from fieldcast.models.forecast.variable import WARM_UP_STEPS
from fieldcast.tasks.online_run import (
    ModelOptions,
    describe_run,
    feed,
    recent,
    rounded,
)


def map_online(
    observations: Observations,
    options: ModelOptions,
    places: Places,
    steps: Indices,
    question: Question,
    progress: Progress | None = None,
) -> tuple[dict[str, Array], dict[str, Any]]:
    """For each variable, the question's columns by steps by places; and a summary."""
    names = list(observations.rows.values)
    points = unit_vectors(places.positions)
    values = np.full((len(names), len(question.columns), len(steps), len(points)), np.nan)

    def estimate(network: Network, chosen: Indices) -> None:
        leads = steps[chosen] - (network.step or 0)
        for name, result in zip(names, values, strict=True):
            result[:, chosen] = rounded(network.at_places(name.casefold(), points, leads, question))

    last = observations.last_step
    horizon = max(int(steps[-1]) - last, 1)
    observations = recent(observations, int(steps[0]), horizon)
    network = options.start(observations.clock, horizon)
    if past := {int(step): at for at, step in enumerate(steps) if step < last}:
        # The first steps come before any trial, so a rehearsal teaches how to map them.
        rehearsal = options.start(observations.clock, 1)
        for step in feed(rehearsal, observations, None):
            if step >= observations.steps[0] + WARM_UP_STEPS:
                break
        rehearsed, final = rehearsal.rewound(), max(past)
        for step in feed(rehearsed, observations, progress, list(past)):
            if step in past:
                estimate(rehearsed, np.array([past[step]]))
            if step == final:
                break
    if len(past) < len(steps):
        for _ in feed(network, observations, progress):
            pass
        estimate(network, np.arange(len(past), len(steps)))
    else:
        network = rehearsed
    summary = describe_run(network, observations, question.level)
    return dict(zip(names, values, strict=True)), summary
