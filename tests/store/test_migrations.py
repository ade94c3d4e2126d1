"""States that released versions wrote. No file of `tests/states` may ever be rewritten.

Each warm state has seen 600 steps, so it keeps its learned weights and does not relearn them from
its last readings. The table of the same name holds what the version that wrote it then predicted.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fieldcast import Forecaster, MultiTaskGP

STORED = Path(__file__).parents[1] / "states"
WARM = sorted(path.stem for path in STORED.glob("*-warm-*.npz"))
PARK = pd.DataFrame({"station": ["park"], "lat": [48.2], "lon": [11.3]})
NUMBERS = ["value", "lower", "upper", "mean"]


def assert_predicts_as_it_did(path, name):
    expected = pd.read_csv(STORED / f"{name}.csv", parse_dates=["time"])
    if name.endswith("multitask"):
        found = MultiTaskGP.load(path).predict(expected["time"], expected["station"])
    else:
        forecaster = Forecaster.load(path)
        tables = [forecaster.predict(), forecaster.predict(at=PARK)]
        forecaster.update(STORED / ("later-moving.csv" if "moving" in name else "later-fixed.csv"))
        found = pd.concat([*tables, forecaster.predict(), forecaster.predict(at=PARK)])
        assert list(found["time"]) == list(expected["time"])
        assert list(found["station"]) == list(expected["station"])
    # The default model now learns more than it did, so after an update it is only alike.
    same = len(found) // 2 if name.endswith("auto") else len(found)
    found, expected = found[NUMBERS].to_numpy(), expected[NUMBERS].to_numpy()
    np.testing.assert_allclose(found[:same], expected[:same], rtol=1e-4, atol=2e-4)
    widths = expected[:, 2:3] - expected[:, 1:2]
    assert np.sum(np.abs(found - expected)[same:] / widths[same:]) <= 0.2 * found[same:].size


def weights_in(node):
    """Where each array of weights lies in the archive, whichever format it has."""
    if isinstance(node, dict):
        if "weights" in node:
            yield node["weights"]["array"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from weights_in(child)


@pytest.mark.parametrize("name", WARM)
def test_a_warm_state_predicts_and_learns_as_it_did(name):
    assert_predicts_as_it_did(STORED / f"{name}.npz", name)


@pytest.mark.parametrize("name", WARM)
def test_that_check_fails_when_the_weights_are_overwritten(name, tmp_path):
    with np.load(STORED / f"{name}.npz") as archive:
        members = dict(archive)
    places = list(weights_in(json.loads(members["header"].tobytes())))
    assert places
    for member, start, shape in places:
        members[member][start : start + np.prod(shape, dtype=int)] *= 0.9
    np.savez(tmp_path / "state.npz", **members)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_predicts_as_it_did(tmp_path / "state.npz", name)
