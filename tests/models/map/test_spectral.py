"""The spectral GP at places with no sensor."""

import numpy as np
import pandas as pd
import pytest
from helpers import network, wide
from scipy import signal

import fieldcast
from fieldcast.gp import field
from fieldcast.kernels.spatial import LocationKernels, Locations
from fieldcast.models.map.spectral import SpectralMap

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


def test_the_future_is_the_online_models():
    table, _ = mapped(time="2024-01-02 03:00", horizon=2)
    online, summary = mapped(horizon=2, model="online")
    assert summary["past"] == "online"
    np.testing.assert_array_equal(table["value"][12:], online["value"])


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


def test_one_band_is_plain_kriging_and_leaving_out_is_what_it_says(monkeypatch):
    monkeypatch.setattr(field, "_bands", lambda steps, _: [np.arange(1), np.arange(1, steps)])
    sites = Locations(PLACES[["lat", "lon"]].to_numpy(), PLACES[["Elevation"]].to_numpy())
    fit = field.fit_field(TRUTH[:28], TRUTH[:28], sites[:28], [])
    means = TRUTH[:28].mean(axis=1, keepdims=True)
    parts, among = (means - fit.mean, TRUTH[:28] - means), fit.kernels.between(sites[:28])
    centres, left_out, variances = fit.mean, fit.mean, 0
    for prior, part in zip(fit.priors, parts, strict=True):
        across = np.tensordot(prior.weights, fit.kernels.between(sites[28:]), 1)
        weights = np.linalg.solve(prior.covariance(), across.T).T
        centres = centres + weights @ part
        whole = np.tensordot(prior.weights, fit.kernels.own(sites[28:]), 1)
        variances += whole - np.diag(weights @ across.T) + np.median(prior.nuggets)
        first = np.tensordot(prior.weights, among[:, 0, 1:], 1)
        left_out = left_out + first @ np.linalg.solve(prior.covariance()[1:, 1:], part[1:])
    np.testing.assert_allclose(fit.centres(sites[28:], np.arange(80)), centres, atol=1e-6)
    np.testing.assert_allclose(fit.variances(sites[28:])[0], variances, rtol=1e-6)
    np.testing.assert_allclose(fit.left_out[0], left_out, atol=1e-6)


def test_the_kernels_are_valid_and_agree_with_their_diagonals():
    sites = Locations(
        RNG.uniform(-80, 80, (30, 2)),
        np.where(RNG.random((30, 2)) < 0.1, np.nan, RNG.random((30, 2))),
    )
    kernels = LocationKernels.suiting(sites)
    assert np.linalg.eigvalsh(kernels.between(sites)).min() > -1e-6
    np.testing.assert_allclose(np.diagonal(kernels.between(sites), 0, 1, 2), kernels.own(sites))


def test_a_gp_that_loses_in_validation_is_not_used(monkeypatch):
    left_out = SpectralMap.left_out
    monkeypatch.setattr(SpectralMap, "left_out", lambda model: left_out(model) + 100)
    assert mapped()[1]["past"] == "online"
    assert mapped(model="gp")[1]["past"] == "gp"


def test_what_the_gp_cannot_do_is_refused():
    with pytest.raises(fieldcast.InputError, match="'s030' has no elevation"):
        mapped(PLACES[28:].assign(Elevation=PLACES["Elevation"].drop(30)))
    table, stations = network(4, 30)
    with pytest.raises(fieldcast.InputError, match="`model='gp'` needs pm25 at 8"):
        fieldcast.map(table, stations=stations, grid="9km", model="gp")
