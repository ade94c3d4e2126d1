import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fieldcast import InputError
from fieldcast.analysis.baselines import inverse_distance, linear_in_time
from fieldcast.data.gaps import gap_lengths, steps_to_reading, within_span
from fieldcast.data.quantities import Quantity, _Direction, judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.sphere import distances_km
from fieldcast.data.timegrid import Step
from fieldcast.data.transforms import candidate_transforms
from fieldcast.screening.rules import find_spikes

NAN = np.nan


@given(arrays(bool, (3, 12)))
def test_gap_shapes_agree_with_plain_loops(observed):
    for row, seen in enumerate(observed):
        readings = np.flatnonzero(seen)
        for step in range(12):
            before = max((at for at in readings if at <= step), default=-1)
            after = min((at for at in readings if at >= step), default=12)
            assert gap_lengths(~observed)[row, step] == max(after - before - 1, 0)
            assert within_span(observed)[row, step] == (before >= 0 and after < 12)
            if readings.size:
                assert steps_to_reading(observed)[row, step] == np.abs(readings - step).min()


@given(arrays(float, 20, elements=st.floats(-50, 5000)))
def test_transforms_rise_and_invert(values):
    values = np.sort(values)
    transforms = candidate_transforms(np.array([-0.3, 0, 1, 5, 80]), Quantity(0))
    assert len(transforms) == 3
    for transform in transforms:
        latent = transform.forward(values)
        assert np.all(np.diff(latent) >= -1e-12)
        np.testing.assert_allclose(transform.inverse(latent), values, atol=1e-8)


SKEWED = np.random.default_rng(0).gamma(1.5, 5, 2000) - 0.7
SYMMETRIC = np.random.default_rng(0).normal(8, 6, 2000)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("value", SKEWED, Quantity(0)),
        ("value", SYMMETRIC, Quantity()),
        ("O3 (ppb)", SYMMETRIC, Quantity(0)),
        ("air_temp", np.abs(SYMMETRIC), Quantity()),
        ("RH", np.linspace(20, 99, 50), Quantity(0, 100)),
        ("value", np.minimum(np.linspace(20, 120, 50), 100), Quantity(0, 100)),
        ("WindDir", np.linspace(0, 360, 50), _Direction()),
        ("value", np.arange(0, 9000, 7.0) % 360, _Direction()),
        ("value", np.random.default_rng(0).gamma(4, 2.5, 2000) - 3.3, Quantity()),
        ("vertical speed", SYMMETRIC - 7, Quantity()),
        ("dir_radiation", np.linspace(0, 900, 50), Quantity(0)),
    ],
)
def test_bounds_follow_the_name_and_the_values(name, values, expected):
    assert judge_quantity(name, values) == expected


def test_a_jump_is_a_spike_only_if_the_network_does_not_share_it():
    values = np.random.default_rng(0).normal(1, 0.1, (4, 200))
    values[0, 50] = values[:, 120] = 300
    assert np.argwhere(find_spikes(values)).tolist() == [[0, 50]]


def test_distances_are_on_the_sphere():
    apart = distances_km(np.array([[0, 179.9], [0, -179.9], [0, 180.1], [90, 0]]))
    np.testing.assert_allclose(apart[0, 1:], [22.239, 22.239, 10_007.5], rtol=1e-4)
    assert apart[1, 2] == 0


def test_baselines_by_hand():
    assert linear_in_time(np.array([[NAN, 1, NAN, 4]])).tolist() == [[1, 1, 2.5, 4]]
    assert linear_in_time(np.array([[350, NAN, 20]]), is_direction=True)[0, 1] == 5
    values = np.array([[10, NAN], [0, 4], [5, 3]])
    distances = np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]])
    assert inverse_distance(values, distances)[0, 1] == pytest.approx(10 + (2 - 1 / 4) / 1.25)


@pytest.mark.parametrize(
    ("span", "steps"), [(5, 5), ("5", 5), ("2h", 8), ("1.5 hours", 6), ("1D", 96), ("20min", 1)]
)
def test_durations_become_steps(span, steps):
    assert Step(pd.Timedelta(minutes=15)).steps_in(span) == steps


def test_readings_refuse_a_wrong_shape():
    times = pd.date_range("2024", periods=3)
    with pytest.raises(InputError, match="stations by steps"):
        Readings(
            times, Step(times[1] - times[0]), ("a",), {"x": np.zeros((3, 1))}, np.zeros((1, 2))
        )
