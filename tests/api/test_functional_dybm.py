"""`fieldcast.FunctionalDyBM`, as a user meets it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF

import fieldcast
from fieldcast import FunctionalDyBM, InputError
from fieldcast.online.paper.dybm import DECAYS, Dybm
from fieldcast.online.paper.kernel import Rbf

MODELS = ("fdybm", "far", "gdybm", "var")
QUICK = {"anchors": 12, "lags": 2, "noise": 0.03, "warm_up": 16}


def wave(steps, points=20, dimensions=2, seed=0):
    """The points, as steps by points by dimensions, and their readings."""
    rng = np.random.default_rng(seed)
    x = rng.random((steps, points, dimensions))
    phases = 5 * x.mean(axis=2) - 0.5 * np.arange(steps)[:, None]
    return x, np.sin(phases) + rng.normal(0, 0.05, phases.shape)


def rmse(forecast, truth):
    return np.sqrt(np.mean((forecast - truth) ** 2))


@pytest.mark.parametrize("dimensions", [1, 2, 4])
def test_no_arguments_learn_a_travelling_wave(dimensions):
    x, y = wave(68, 30, dimensions)
    model = FunctionalDyBM().fit(x[:63], y[:63])
    means, variances = model.predict(x[63:].reshape(-1, dimensions), 5, return_variance=True)
    own = np.kron(np.eye(5), np.ones(30)) > 0
    assert rmse(means[own], y[63:].ravel()) < 0.4 * 0.35  # persistence has 0.35 at the first lead
    assert np.mean(np.abs(means[own] - y[63:].ravel()) < 1.645 * np.sqrt(variances[own])) > 0.8
    assert (np.diff(variances, axis=0) >= 0).all()
    assert variances.max() < 0.3


@pytest.mark.parametrize("optimizer", ["rls", "rmsprop"])
@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_by_either_optimizer(name, optimizer):
    x, y = wave(121, dimensions=1)
    model = FunctionalDyBM(name, optimizer=optimizer, **QUICK).fit(x[:-1], y[:-1])
    assert rmse(model.predict(x[-1]), y[-1]) < 0.25
    assert len(model.traces(x[0])) == len(model.settings_["decays"])
    assert bool(model.settings_["decays"]) == name.endswith("dybm")


@pytest.mark.parametrize("name", MODELS)
def test_with_every_setting_given_it_is_the_papers_machine(name):
    x, y = wave(30)
    anchors, decays = x[0, :6] + 0.01, DECAYS if name.endswith("dybm") else ()
    model = FunctionalDyBM(
        name,
        kernel="rbf",
        length_scale=0.25,
        anchors=anchors,
        lags=3,
        decays=decays,
        noise=0.5,
        rate=0.0005,
        optimizer="rmsprop",
        standardize=False,
    )
    machine = Dybm.start(name, anchors, Rbf(8.0, 0.5), np.array([0.0005]))
    for step in zip(x, y, strict=True):
        np.testing.assert_allclose(model.predict(step[0]), machine.observe(*step)[0], atol=1e-9)
        model.partial_fit(*step)


@settings(max_examples=5)
@given(st.integers(0, 99), st.sampled_from([1e-6, 3e4]), st.sampled_from([1e-9, -50]))
def test_units_change_nothing(seed, length, size):
    x, y = wave(10, 8, seed=seed)
    moved = (x + 100) * [length, 7]
    mean, variance = FunctionalDyBM().fit(x, y).predict(x[0], 3, return_variance=True)
    found = FunctionalDyBM().fit(moved, size * (y + 2000)).predict(moved[0], 3, True)
    np.testing.assert_allclose(found[0] / size - 2000, mean, atol=1e-5)
    np.testing.assert_allclose(found[1] / size**2, variance, rtol=1e-4)


def test_the_sphere_has_no_seam_at_the_date_line():
    x, y = wave(12)
    across = x * 10 + [40, 175]
    across[..., 1] = (across[..., 1] + 180) % 360 - 180
    found, expected = (
        FunctionalDyBM(sphere=True, **QUICK).fit(each, y).predict(each[0] + 0.1)
        for each in (across, x * 10 + [40, 175])
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"kernel": RBF(0.3)}, {"optimizer": "rmsprop", "kernel": "matern32"}, {"sphere": True}],
)
def test_saving_at_every_step_and_predicting_change_nothing(options, tmp_path):
    x, y = wave(13, 6)
    y[[0, 5]], y[7, 2] = np.nan, np.nan
    options = QUICK | {"warm_up": 10} | options
    model, function = FunctionalDyBM(**options), options.get("kernel")
    for step in zip(x, y, strict=True):
        model.predict(x[0])
        model.partial_fit(*step).save(tmp_path / "model.npz")
        model = FunctionalDyBM.load(
            tmp_path / "model.npz", function if callable(function) else None
        )
    whole = FunctionalDyBM(**options).fit(x, y)
    np.testing.assert_array_equal(model.predict(x[0], 3, True), whole.predict(x[0], 3, True))
    assert model.get_params() == whole.get_params()


def test_a_callable_kernel_equals_the_named_one_and_is_needed_to_load(tmp_path):
    x, y = wave(12, 200)
    options = {"anchors": x[0, :10], "lags": 1, "decays": [0.8], "noise": 0.005, "rate": 0.1}
    named = FunctionalDyBM(kernel="rbf", length_scale=0.1, **options).fit(x, y)
    model = FunctionalDyBM(kernel=9 * RBF(0.1), **options).fit(x, y)
    np.testing.assert_allclose(
        model.predict(x[1], 2, True), named.predict(x[1], 2, True), atol=1e-7
    )
    model.save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="Give it as `kernel`"):
        FunctionalDyBM.load(tmp_path / "model.npz")
    with pytest.raises(InputError, match="this is a FunctionalDyBM"):
        fieldcast.Forecaster.load(tmp_path / "model.npz")


@pytest.mark.parametrize("sphere", [False, True])
def test_the_chosen_settings_start_the_same_model(sphere):
    x, y = wave(8, 6)
    model = FunctionalDyBM(sphere=sphere).fit(x[0], pd.DataFrame(y))
    twin = FunctionalDyBM(**model.settings_).fit(x[0], y)
    np.testing.assert_allclose(twin.predict(x[0]), model.predict(x[0]), atol=1e-6)


def test_it_follows_scikit_learns_conventions():
    x, y = wave(5)
    model = FunctionalDyBM("far", anchors=x[0], kernel=RBF(0.2), noise=0.2).fit(x, y)
    copy = clone(model)
    assert repr(copy) == "<FunctionalDyBM far: at step 0>"
    np.testing.assert_array_equal(copy.fit(x, y).predict(x[0]), model.predict(x[0]))
    with pytest.raises(InputError, match="`lags`"):
        model.set_params(lags=0)
    assert model.get_params()["lags"] is None
    assert len(model.set_params(lags=5).fit(x, y).patterns(x[0])) == 5


def test_a_step_without_readings_moves_the_forecast_on():
    x, y = wave(20)
    model = FunctionalDyBM(**QUICK).fit(x, y)
    expected = np.array(model.predict(x[0], 3, return_variance=True))[:, 2]
    model.partial_fit([], []).partial_fit(x[0], np.full(20, np.nan))
    np.testing.assert_allclose(model.predict(x[0], return_variance=True), expected)


def test_far_from_the_readings_it_gives_the_mean_and_the_whole_variance():
    x, y = wave(40)
    mean, variance = (
        FunctionalDyBM(**QUICK).fit(x, y + 7).predict([[0.5, 0.5], [90, 90]], None, True)
    )
    assert abs(mean[1] - 7) < 0.3
    assert variance[0] < 0.05 < 0.3 < variance[1] < 1


@pytest.mark.parametrize("when", [5, 30])
def test_one_wild_reading_does_not_ruin_it(when):
    x, y = wave(100)
    y[when, 0] = 1e9
    assert rmse(FunctionalDyBM(**QUICK).fit(x[:-1], y[:-1]).predict(x[-1]), y[-1]) < 0.25


def test_the_warm_up_waits_for_the_field_to_vary():
    x, y = wave(70)
    y[:30] = 0
    assert rmse(FunctionalDyBM(**QUICK).fit(x[:-1], y[:-1]).predict(x[-1]), y[-1]) < 0.25


def test_the_anchors_follow_a_network_that_moves():
    x, y = wave(90, dimensions=1)
    x[30:] += 5
    model = FunctionalDyBM(**QUICK).fit(x[:-1], y[:-1])
    assert model.settings_["anchors"].min() > 5
    assert rmse(model.predict(x[-1]), y[-1]) < 0.25


def test_a_large_network_gets_an_anchor_at_every_station():
    rng = np.random.default_rng(0)
    x, levels = rng.random((140, 2)), rng.normal(size=140)
    model = FunctionalDyBM(length_scale=0.1, noise=0.1, rate=0.01, lags=1, decays=())
    assert rmse(model.fit(x, levels + rng.normal(0, 0.1, (8, 140))).predict(x), levels) < 0.2


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.sampled_from(["noise", "constant", "explosive", "rain", "huge"]),
    st.sampled_from(MODELS),
    st.sampled_from([{}, {"optimizer": "rmsprop", "rate": 10.0}]),
    st.sampled_from([1, 5]),
    st.integers(1, 12),
)
def test_any_record_gives_bounded_forecasts_far_ahead(seed, kind, name, options, points, steps):
    rng = np.random.default_rng(seed)
    x, noise = rng.integers(0, 3, (steps, points, 2)), rng.normal(size=(steps, points))
    y = {
        "noise": noise,
        "constant": 0 * noise + 3,
        "explosive": noise + (-3.0) ** np.arange(steps)[:, None],
        "rain": np.exp(noise) * (noise > 1),
        "huge": 1e30 * noise,
    }[kind]
    model = FunctionalDyBM(name, **options).fit(x, y)
    means, variances = model.predict([[0, 0], [0.5, 7]], 200, return_variance=True)
    assert (np.abs(means - y.mean()) <= 2.5 * np.ptp(y) + 1e-9).all()
    assert np.isfinite(variances).all()
    assert (variances > 0).all()


def test_weights_and_traces_show_what_was_learned():
    """Each step is the last one moved a quarter to the right, around a ring."""
    x, rng = np.arange(12) / 12, np.random.default_rng(0)
    y = [np.zeros(12)]
    for _ in range(200):
        y.append(0.9 * np.roll(y[-1], 3) + rng.normal(size=12))
    model = FunctionalDyBM(length_scale=0.03, lags=2, decays=0.5, noise=0.001, warm_up=16).fit(x, y)
    weights = model.weight_functions(x[3:], x)
    assert weights.shape == (3, 9, 12)
    assert list((weights[0] + weights[2]).argmax(axis=1)) == list(range(9))
    np.testing.assert_allclose(model.patterns(x), [y[-1], y[-2]], atol=0.05)
    mean = pd.DataFrame(y).ewm(alpha=0.5).mean().to_numpy()[-1:]
    np.testing.assert_allclose(model.traces(x), mean, atol=0.05)


@pytest.mark.parametrize(("dimensions", "sphere"), [(1, False), (2, True), (3, False)])
def test_the_picture_shows_the_memory_and_the_weights(dimensions, sphere):
    x, _ = wave(3, 40, dimensions)
    y = np.array([1, 1, -1])[:, None] * (x[..., 0] - 0.5)
    lengths = 50 if sphere else [0.3, 0.5, 5][:dimensions]
    model = FunctionalDyBM(sphere=sphere, length_scale=lengths, lags=2, decays=[0.9]).fit(x, y)
    figure = fieldcast.plot(model)
    images = [np.array(axes.images[0].get_array()) for axes in figure.axes if axes.images]
    assert len(images) == (3 if dimensions == 1 else 7)
    if dimensions == 1:
        shown = [line.get_ydata() for line in figure.axes[0].lines]
    else:
        shown = [image.mean(axis=1 if sphere else 0) for image in images[:2]]
    assert [np.sign(each[-10] - each[10]) for each in shown] == [-1, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"model": "lstm"},
        {"optimizer": "adam"},
        {"kernel": "gauss"},
        {"kernel": lambda a, b: 1.0},
        {"kernel": lambda a, b: -a @ b.T},
        {"kernel": lambda a: a},
        {"length_scale": 0},
        {"length_scale": [1, 2, 3]},
        {"length_scale": 1, "kernel": RBF()},
        {"anchors": 0},
        {"anchors": 2.5},
        {"anchors": [[1, 2, 3]]},
        {"anchors": 1000, "lags": 50},
        {"lags": True},
        {"decays": [1.0]},
        {"decays": [0.5], "model": "var"},
        {"noise": 0},
        {"rate": float("nan")},
        {"sphere": "yes"},
        {"warm_up": 0},
        {"seed": -1},
    ],
)
def test_a_bad_setting_is_refused_by_name(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
        FunctionalDyBM(**options).fit(*wave(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.partial_fit([[0, 0]], [1, 2]), "one value for each"),
        (lambda model: model.partial_fit([[0, np.nan]], [1]), "missing or infinite"),
        (lambda model: model.partial_fit([[0, 0]], [np.inf]), "infinite value"),
        (lambda model: model.partial_fit([["a", "b"]], [1]), "real numbers"),
        (lambda model: model.predict([0.5, 0.5]), "a row for each point"),
        (lambda model: model.predict([[0, 0]], steps=0), "`steps`"),
        (lambda model: model.predict(np.zeros((1000, 2)), steps=100_000), "The limit is"),
        (lambda model: model.fit([[0, 0]], [1.0]), "a row of values for each step"),
        (lambda model: model.fit(np.zeros((3, 2, 2)), np.zeros((4, 2))), "3 steps"),
        (lambda model: model.fit([0, 1], [[np.nan, np.nan]]), "no readings"),
        (lambda model: model.set_params(gamma=1), "no parameter `gamma`"),
        (lambda model: fieldcast.plot(clone(model)), "no readings yet"),
        (lambda _: FunctionalDyBM(sphere=True).partial_fit([[120, 30]], [1]), "latitude"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_model_as_it_was(call, message):
    x, y = wave(3)
    model = FunctionalDyBM().fit(x, y)
    before = model.predict(x[0])
    with pytest.raises(InputError, match=message):
        call(model)
    np.testing.assert_array_equal(model.predict(x[0]), before)
