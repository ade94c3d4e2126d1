"""The kriged surface, at places with no sensor."""

import numpy as np
import pandas as pd
import pytest
from helpers import network, wide
from scipy import optimize, signal

import fieldcast
from fieldcast.models.map import kriging
from fieldcast.models.map.kernels import LocationKernels, Locations
from fieldcast.models.map.kriging import Covariance, Kriging

RNG = np.random.default_rng(0)
PLACES = pd.DataFrame(
    {
        "station": [f"s{row:03}" for row in range(40)],
        "lat": RNG.uniform(46, 47, 40),
        "lon": RNG.uniform(8, 9, 40),
        "Elevation": RNG.uniform(400, 2400, 40).round(),
        "owner": "the canton",
    }
)
WEATHER = signal.lfilter([1], [1, -0.8], RNG.normal(size=(3, 80)))
TRUTH = (
    np.column_stack([np.ones(40), PLACES["lat"] - 46.5, PLACES["lon"] - 8.5]) @ WEATHER
    - 0.006 * PLACES[["Elevation"]].to_numpy()
    + RNG.normal(0, 0.3, (40, 1))
    + RNG.normal(0, 0.3, (40, 80))
)
SEEN = wide(np.where(RNG.random((28, 80)) < 0.1, np.nan, TRUTH[:28]))


def mapped(places=PLACES[28:], **options):
    table = fieldcast.map(SEEN, stations=PLACES, at=places, **options)
    return table, table.attrs["summary"]["variables"]["value"]


def test_elevation_helps_and_the_intervals_cover():
    truth = TRUTH[28:].T.ravel()
    (table, summary), (flat, without) = mapped(), mapped(PLACES[28:].drop(columns="Elevation"))
    assert (summary["past"], summary["covariates"], without["covariates"]) == (
        "gp",
        ["elevation"],
        [],
    )
    assert np.abs(table["value"] - truth).mean() < 0.5 < 2 < np.abs(flat["value"] - truth).mean()
    assert 0.8 < np.mean((table["lower"] < truth) & (truth < table["upper"])) < 0.98
    alone = mapped(PLACES[30:31], time="2024-01-02 03:00")[0]
    same = table[(table["station"] == "s030") & (table["time"] == "2024-01-02 03:00")]
    np.testing.assert_allclose(alone[["value", "upper"]], same[["value", "upper"]], atol=1e-3)


def test_the_future_has_the_covariates_and_goes_on_from_the_past():
    table, summary = mapped(time=SEEN.index[-1], horizon=12)
    assert (summary["past"], summary["covariates"]) == ("gp", ["elevation"])
    values = table["value"].to_numpy().reshape(13, -1)
    widths = (table["upper"] - table["lower"]).to_numpy().reshape(13, -1).mean(axis=1)
    assert np.polyfit(PLACES["Elevation"][28:], values[-1], 1)[0] == pytest.approx(-0.006, 0.1)
    assert widths[0] < widths[1] < widths[-1]
    alone = mapped(time=SEEN.index[-1])[0]
    np.testing.assert_array_equal(alone["value"], values[0])


def test_a_field_that_stands_still_does_not_jump_at_the_last_reading():
    values = TRUTH[:28, :1] + np.random.default_rng(1).normal(0, 0.01, (28, 60))
    values[:6, 30:] = np.nan  # these stations have closed
    when = {"time": SEEN.index[59], "horizon": 3}
    table = fieldcast.map(wide(values), stations=PLACES, at=PLACES[28:], **when)
    assert np.ptp(table["value"].to_numpy().reshape(4, -1), axis=0).max() < 0.05


def test_gathered_amounts_are_sums_in_the_past_as_in_the_future():
    table, stations = network(6, 24 * 12)
    table = table.rename(columns={"pm25": "rain"})
    options = {"stations": stations, "at": stations[:1], "step": "1d", "horizon": 1}
    past, future = fieldcast.map(table, time="2024-01-12", **options)["value"]
    day = table[(table["station"] == "sim1") & (table["time"] >= "2024-01-12")]["rain"]
    assert past == pytest.approx(24 * day.mean(), rel=0.3)
    assert future == pytest.approx(past, rel=0.6)


@pytest.mark.parametrize("when", [{"horizon": 1}, {"time": "2024-01-03 00:00"}])
def test_the_online_model_uses_the_covariates_too(when):
    table, summary = mapped(model="online", **when)
    assert summary["covariates"] == ["elevation"]
    assert np.polyfit(PLACES["Elevation"][28:], table["value"], 1)[0] == pytest.approx(-0.006, 0.2)


def test_a_covariate_under_another_name_is_matched_or_refused():
    options, places = {"model": "online", "horizon": 1}, PLACES[28:]
    expected = mapped(**options)[0]["value"]
    in_feet = places.assign(alt_ft=places["Elevation"] / 0.3048).drop(columns="Elevation")
    for each in (places.rename(columns={"Elevation": "elev"}), in_feet):
        np.testing.assert_allclose(mapped(each, **options)[0]["value"], expected, atol=1e-3)
    with pytest.raises(fieldcast.InputError, match="the numbers dem, and the stations elevation"):
        mapped(places.rename(columns={"Elevation": "dem"}), **options)


def test_a_variable_that_stopped_early_is_still_mapped():
    table, stations = network(9, 40)
    table["no2"] = table["pm25"].where(table["time"] < "2024-01-02 03:00")
    for times in (["2024-01-02 06:00"], ["2024-01-01 09:00", "2024-01-02 06:00"]):
        result = fieldcast.map(table, stations=stations, at=stations[:2], time=times, model="gp")
        assert len(result) == 4 * len(times)
        assert result[["value", "lower", "upper"]].notna().all(axis=None)


def test_weights_are_plain_kriging_and_leaving_out_is_what_it_says():
    sites = Locations(PLACES[["lat", "lon"]].to_numpy(), PLACES[["Elevation"]].to_numpy())
    fit = Kriging.fit(sites[:28], TRUTH[:28], TRUTH[:28])
    means, mean = TRUTH[:28].mean(axis=1, keepdims=True), TRUTH[:28].mean()
    parts, kernels = (means - mean, TRUTH[:28] - means), fit.kernels

    def textbook(model):
        among = np.tensordot(model.weights, kernels.among(), 1) + np.diag(model.nuggets)
        across = np.tensordot(model.weights, kernels.between(sites[28:]), 1)
        weights = np.linalg.solve(among, across.T).T
        stand_ins = np.linalg.solve(among[5:, 5:], among[5:, :5]).T
        np.testing.assert_allclose(model.stand_ins(np.arange(28) >= 5), stand_ins, atol=1e-6)
        left = model.weights @ kernels.own(sites[28:]) - np.diag(weights @ across.T)
        first = np.linalg.solve(among[1:, 1:], among[0, 1:])
        return weights, first, left + np.median(model.nuggets)

    centres, left_out, variances, plain = mean, mean, 0, textbook(fit.plain)
    for model, part in zip((fit.of_levels, fit.of_anomalies), parts, strict=True):
        weights, first, variance = textbook(model)
        centres = centres + (0.75 * weights + 0.25 * plain[0]) @ part
        left_out = left_out + (0.75 * first + 0.25 * plain[1]) @ part[1:]
        variances += variance
    np.testing.assert_allclose(fit.at(sites[28:]).carry(parts[1]), centres, atol=1e-6)
    np.testing.assert_allclose(fit.at(sites[28:]).variances, variances, rtol=1e-6)
    np.testing.assert_allclose(fit.left_out().carry(parts[1])[0], left_out, atol=1e-6)


def test_with_no_prior_the_fit_reaches_the_greatest_likelihood(monkeypatch):
    monkeypatch.setattr(kriging, "PRIOR_STEPS", 1e-9)
    monkeypatch.setattr(kriging, "NOISE_PRIOR_STEPS", 1e9)
    sites = Locations(PLACES[["lat", "lon"]].to_numpy(), np.zeros((40, 0)))
    kernels = np.r_[LocationKernels.suiting(sites).among()[[0, 4]], [np.eye(40)]]
    root = np.linalg.cholesky(np.tensordot([2, 1, 0.3], kernels, 1))
    values = root @ np.random.default_rng(2).normal(size=(40, 50))

    def loss(logs):
        covariance = np.tensordot(np.exp(logs), kernels, 1)
        misfit = np.vdot(values, np.linalg.solve(covariance, values)) / 50
        return np.linalg.slogdet(covariance)[1] + misfit

    fit = Covariance.fit(kernels[:2], values, np.ones(3), 200)
    expected = np.exp(optimize.minimize(loss, np.zeros(3)).x)
    np.testing.assert_allclose([*fit.weights, fit.nuggets[0]], expected, rtol=1e-3)


def test_the_kernels_are_valid_and_agree_with_their_diagonals():
    sites = Locations(
        RNG.uniform(-80, 80, (30, 2)),
        np.where(RNG.random((30, 2)) < 0.1, np.nan, RNG.random((30, 2))),
    )
    kernels = LocationKernels.suiting(sites)
    assert np.linalg.eigvalsh(kernels.between(sites)).min() > -1e-6
    np.testing.assert_allclose(np.diagonal(kernels.between(sites), 0, 1, 2), kernels.own(sites))


def test_tiles_map_much_as_the_whole_network_does(monkeypatch):
    whole = mapped(horizon=1, time="2024-01-02 03:00")[0]
    for name, size in {"MOST_IN_ONE_TILE": 20, "CORE_STATIONS": 14, "TILE_STATIONS": 22}.items():
        monkeypatch.setattr(f"fieldcast.models.map.network.{name}", size)
    tiled = mapped(horizon=1, time="2024-01-02 03:00")[0]
    apart = (tiled["value"] - whole["value"]).abs() / (whole["upper"] - whole["lower"])
    assert (apart < 0.3).all()
    assert apart.max() > 0


def test_in_a_short_record_a_station_with_one_reading_counts():
    values, newest = TRUTH[:28, :3].copy(), []
    values[0, :2] = np.nan
    for excess in (0, 5):
        values[0, 2] += excess
        table = fieldcast.map(wide(values), stations=PLACES, at=PLACES[:1], model="gp")
        newest.append(table["value"].iloc[-1])
    assert newest[0] == pytest.approx(TRUTH[0, 2], abs=1)
    assert newest[1] > newest[0] + 0.5


def test_what_the_gp_cannot_do_is_refused():
    with pytest.raises(fieldcast.InputError, match="'s030' has no elevation"):
        mapped(PLACES[28:].assign(Elevation=PLACES["Elevation"].drop(30)))
    table, stations = network(3, 30)
    with pytest.raises(fieldcast.InputError, match="`model='gp'` needs pm25 at 4"):
        fieldcast.map(table, stations=stations, grid="9km", model="gp")
