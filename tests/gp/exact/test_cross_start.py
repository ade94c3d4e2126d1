"""The start from the cross-spectrum."""

from functools import partial

import numpy as np
import pytest
from kernel_cases import assert_gradient

from fieldcast import InputError, MultiTaskGP
from fieldcast.gp.exact.bands import Bands
from fieldcast.gp.exact.cross_start import cross_spectral_start
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points

X = np.arange(120) / 4


def waves(x, turns):
    """Two sines, or their derivative with `turns` of 1, or their integral with -1."""
    return sum(pace**turns * np.sin(pace * x + turns * np.pi / 2) for pace in (0.9, 2.3))


def readings():
    """The first task spans the record, and the others have its first half."""
    x, tasks = np.r_[X[::2], X[:60:2], X[:60:2]], np.repeat([0, 1, 2], [60, 30, 30])
    noise = np.random.default_rng(0).normal(0, 0.03, len(x))
    return x, tasks, waves(x, np.array([0, -1, 1])[tasks]) + noise


@pytest.mark.parametrize(
    ("name", "components"), [("gcsm-cc", 7), ("gcsm-cc", 5), ("csm", 3), ("mosm", 3)]
)
def test_the_start_alone_carries_an_integral_and_a_derivative_on(name, components):
    gp = MultiTaskGP(name, components=components, start="bands", iterations=0).fit(*readings())
    for task, turns in ((1, -1), (2, 1)):
        assert np.abs(gp.predict(X[60:], task)["value"] - waves(X[60:], turns)).mean() < 0.06


@pytest.mark.parametrize("name", ["sm", "gcsm", "sm-lmc", "csm", "mosm", "gcsm-c", "gcsm-cc"])
def test_one_component_extrapolates_a_sine_and_the_prior_has_its_gradient(name):
    y = np.sin(X[::2]) + np.random.default_rng(0).normal(0, 0.05, 60)
    gp = MultiTaskGP(name, components=1).fit(X[::2], "a", y)
    assert np.abs(gp.predict(X + 30, "a")["value"] - np.sin(X + 30)).mean() < 0.06
    x, tasks, y = readings()
    points = Points(x[tasks < 2, None], tasks[tasks < 2])
    parameters = cross_spectral_start(name, points, y[tasks < 2], 5)
    loss = Likelihood(points[::4], y[tasks < 2][::4])
    assert_gradient(partial(parameters.objective, loss=loss), parameters.start() + 0.1)


def test_noise_has_no_bands():
    y = np.random.default_rng(0).normal(size=len(X))
    with pytest.raises(InputError, match="no narrow bands"):
        MultiTaskGP(start="bands").fit(X, "a", y)


@pytest.mark.parametrize("slope", [-1, 1])
def test_a_tilted_band_is_the_band_times_a_power_of_the_frequency(slope):
    band, at = (
        Bands(np.ones(1), np.array([[0.5]]), np.array([[0.03**2]])),
        np.linspace(0.45, 0.55, 5),
    )
    ratio = band.tilted(slope).kernel().spectrum(at) / band.kernel().spectrum(at)
    np.testing.assert_allclose(ratio.real.ravel(), at ** (2 * slope), rtol=0.02)
