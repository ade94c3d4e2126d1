"""What every registered model must do. A model that is added to the registry is tested here."""

from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import read

import fieldcast
from fieldcast.data.estimates import COLUMNS, Request
from fieldcast.data.places import Places
from fieldcast.models.fill.target import Gaps
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.map.model import MapTarget
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import MODELS, model_class
from fieldcast.screening.screen import screen
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.fill_model import FILL_MODEL
from fieldcast.store.forecast_model import FORECAST_MODEL
from fieldcast.store.map_model import MAP_MODEL

SCHEMAS = {"fill": FILL_MODEL, "forecast": FORECAST_MODEL, "map": MAP_MODEL}
PLACES = Places(("park", "school"), np.array([[48.1, 11.2], [48.3, 11.5]]))
STEPS = 60
MAPPED_STEPS = np.array([20, 40, STEPS + 1])

pytestmark = pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task, names in MODELS.items() for name in names]
)


def table(task):
    """The GP maps only a network of 8 places or more."""
    return fieldcast.example_network(8 if task == "map" else 4, STEPS, seed=1)


def target(task, record):
    if task == "map":
        return MapTarget(record, PLACES, MAPPED_STEPS)
    return Gaps(record) if task == "fill" else Leads(1, PLACES)


def fit(task, name, record):
    own = {"steps": MAPPED_STEPS} if task == "map" else {}
    return model_class(task, name).fit(record, Choice(name), **own)


def numbers(model, task, record, level=0.9):
    """The `COLUMNS`, by places by times."""
    estimates = model.predict(target(task, record)).estimates(Request(level))
    return np.array([estimates.columns["pm25"][column] for column in COLUMNS])


@cache
def fitted(task, name):
    record = screen(read(table(task)))
    model = fit(task, name, record)
    return model, record, numbers(model, task, record)


def test_intervals_are_finite_ordered_and_nested(task, name):
    model, record, (value, lower, upper, mean) = fitted(task, name)
    assert np.isfinite([value, lower, upper, mean]).all()
    assert ((lower >= 0) & (lower <= value) & (value <= upper)).all()
    same, inner_lower, inner_upper, _ = numbers(model, task, record, level=0.5)
    np.testing.assert_allclose(same, value, rtol=1e-4)
    assert ((lower <= inner_lower) & (inner_upper <= upper)).all()
    assert (upper - lower).sum() > 1.5 * (inner_upper - inner_lower).sum() > 0


def test_a_saved_model_predicts_the_same(task, name, tmp_path):
    model, record, expected = fitted(task, name)
    save_state(tmp_path / "model.npz", SCHEMAS[task], model)
    loaded = load_state(tmp_path / "model.npz", SCHEMAS[task])
    np.testing.assert_array_equal(numbers(loaded, task, record), expected)
    if task == "map":
        return
    # The learned parameters must have come back too, and not only the earlier answers.
    longer = table(task)
    longer = screen(
        read(pd.concat([longer, longer.assign(time=longer["time"] + pd.Timedelta(hours=STEPS))]))
    )
    results = []
    for each in (deepcopy(model), loaded):
        if task == "forecast":
            each.update(longer)
        results.append(numbers(each, task, longer))
    np.testing.assert_allclose(*results, rtol=1e-4)


def test_row_order_changes_nothing_and_the_input_is_untouched(task, name):
    shuffled = table(task).sample(frac=1, random_state=0)
    record = screen(read(shuffled))
    before, readings = shuffled.copy(), record.values["pm25"].copy()
    found = numbers(fit(task, name, record), task, record)
    np.testing.assert_array_equal(found, fitted(task, name)[2])
    np.testing.assert_array_equal(record.values["pm25"], readings)
    pd.testing.assert_frame_equal(shuffled, before)


def test_another_unit_gives_the_same_estimates_in_that_unit(task, name):
    record = screen(read(table(task).eval("pm25 = 1000 * pm25")))
    found, expected = numbers(fit(task, name, record), task, record) / 1000, fitted(task, name)[2]
    # An optimiser may stop a little elsewhere, so the tolerance is a share of the interval.
    assert (np.abs(found - expected) <= 0.05 * (expected[2] - expected[1]) + 1e-9).all()
