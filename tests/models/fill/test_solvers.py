"""`fill` with each kernel, on each solver."""

from functools import partial
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, gap_mae, simulated, wide, with_blocks_hidden
from kernel_cases import NAMES, assert_gradient, random_kernel
from scipy import signal

import fieldcast
from fieldcast import InputError, MultiTaskGP
from fieldcast.data.gaps import interpolate
from fieldcast.data.simulate import simulate_network
from fieldcast.gp.backend import HOST
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.coupled import CoupledSpectrum, knot_periodogram, likeliest_weight
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.grid.shared import SharedSpectrum
from fieldcast.gp.grid.whittle import sampled_spectrum, start_from_bands, whittle_loss
from fieldcast.gp.parameters import free_parameters
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.components import KernelName
from fieldcast.models.fill.holdout import choose_holdout
from fieldcast.models.fill.solvers import Solver
from fieldcast.models.fill.start import start_gp
from fieldcast.models.registry import KERNELS
from fieldcast.screening.screen import screen


def model_of(table):
    return next(iter(table.attrs["summary"]["variables"].values()))["model"]


def irregular(count=80, seed=0):
    """Two stations, each read at its own times; and the truth at any time."""
    rng, start = np.random.default_rng(seed), pd.Timestamp("2024-01-01")

    def truth(table):
        hours = (table["time"] - start) / pd.Timedelta(hours=1)
        return 10 + 3 * np.sin(hours / 4) + np.sin(hours / 1.5) + (table["station"] == "b")

    seconds = np.sort(rng.choice(80 * 3600, 2 * count, replace=False))
    table = pd.DataFrame({"time": start + pd.to_timedelta(seconds, "s")})
    table["station"] = rng.permutation(["a", "b"] * count)
    return table.assign(level=(truth(table) + rng.normal(0, 0.05, len(table))).round(3)), truth


def test_the_names_of_the_kernels_agree_everywhere():
    assert list(KERNELS) == list(get_args(KernelName)) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_whittle_loss_has_its_gradient(name):
    bands, rng = make_bands(60, [7]), np.random.default_rng(0)
    periodogram = knot_periodogram(HOST, bands, HOST.rfft(rng.normal(size=(2, 3, 60))))
    loss = partial(whittle_loss, bands, periodogram, bands.counts)
    basis = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    shared = SharedSpectrum(bands, basis, rng.uniform(0.05, 0.3, (3, len(bands.shapes))))
    for start in (free_parameters(random_kernel(name), np.ones(3)), start_from_bands(name, shared)):
        vector = rng.normal(0, 0.1, len(start.start()))
        assert_gradient(partial(start.objective, loss=loss), vector)


@pytest.mark.parametrize("name", NAMES)
def test_the_grid_and_the_exact_solver_agree_on_a_kernel(name):
    kernel, bands, rng = random_kernel(name), make_bands(70), np.random.default_rng(0)
    values = np.where(rng.random((3, 70)) < 0.3, np.nan, rng.normal(size=(3, 70)))
    values[:, 40:] = np.nan
    missing = np.isnan(values)
    densities = sampled_spectrum(kernel, bands) + 0.5 * np.eye(3)
    grid = Posterior(CoupledSpectrum(bands, np.eye(3), densities), Gaps(HOST, missing))
    mean = grid.mean(np.nan_to_num(values), Effort(1e-6, 500))
    tasks, steps = np.indices(values.shape)
    gp = MultiTaskGP(kernel, noise=0.5).fit(steps.ravel(), tasks.ravel(), values.ravel())
    gaps = missing & (steps < 40)
    np.testing.assert_allclose(mean[gaps], gp.predict(steps[gaps], tasks[gaps])["mean"], atol=0.02)


@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_fills_on_the_grid(name):
    seen, truth = simulated(4, 400)
    table = fieldcast.fill(wide(seen), model=name)
    assert (model_of(table)["coupling"], model_of(table)["solver"]) == (name, "grid")
    ratio = gap_mae(column_as_grid(table, "value"), truth, seen) / gap_mae(
        interpolate(seen), truth, seen
    )
    assert ratio < (1.05 if name in ("sm", "gcsm") else 0.75)


@pytest.mark.parametrize(
    ("stations", "steps", "model", "expected"),
    [
        (3, 60, "auto", ("csm", "exact")),
        (3, 60, "gcsm-cc", ("gcsm-cc", "exact")),
        (3, 60, "coupled", ("coupled", "grid")),
        (4, 60, "auto", ("shared", "grid")),
        (3, 500, "auto", ("coupled", "grid")),
    ],
)
def test_the_solver_suits_the_size(stations, steps, model, expected):
    chosen = model_of(fieldcast.fill(wide(simulated(stations, steps)[0]), model=model))
    assert (chosen["coupling"], chosen["solver"]) == expected


def test_irregular_times_give_every_station_at_every_time(run, tmp_path):
    table, truth = irregular()
    filled = fieldcast.fill(table, draws=3)
    assert len(filled) == 2 * len(table)
    assert model_of(filled)["solver"] == "exact"
    assert filled[filled["observed"]]["value"].tolist() == table["level"].tolist()
    gaps = filled[~filled["observed"]]
    assert np.abs(gaps["value"] - truth(gaps)).mean() < 0.05
    assert np.abs(gaps["draw_1"] - truth(gaps)).mean() < 0.15
    assert truth(gaps).between(gaps["lower"], gaps["upper"]).mean() > 0.85
    table.to_csv(tmp_path / "in.csv", index=False)
    assert "160 irregular times" in run("inspect", tmp_path / "in.csv")[1]


def test_at_irregular_times_the_longest_gap_is_measured_in_time():
    table, _ = irregular(30)
    filled = fieldcast.fill(table, max_gap="3h", within_span=True).query("station == 'a'")
    readings = filled["time"].where(filled["observed"])
    too_long = readings.bfill() - readings.ffill() > pd.Timedelta(hours=3)
    assert too_long.any()
    assert (~too_long & ~filled["observed"]).any()
    assert filled["value"].isna().equals(too_long)


@pytest.mark.parametrize(
    ("count", "options", "words"),
    [
        (20, {"model": "shared"}, "needs a regular step"),
    ],
)
def test_what_irregular_times_rule_out_is_refused(count, options, words):
    with pytest.raises(InputError, match=words):
        fieldcast.fill(irregular(count)[0], **options)


@pytest.mark.parametrize(("freq", "zone"), [("D", "Europe/Paris"), ("MS", None), ("ME", None)])
def test_one_mistyped_time_is_named_and_not_taken_for_irregular_times(freq, zone):
    times = pd.Series(pd.date_range("2024-01-01", periods=200, freq=freq, tz=zone))
    times[50] += pd.Timedelta(hours=5 if zone else 250)
    with pytest.raises(InputError, match="off the regular step"):
        fieldcast.fill(pd.DataFrame({"time": times, "a": np.arange(200.0)}))


def test_a_kernel_on_too_many_stations_is_refused():
    with pytest.raises(InputError, match="up to 100 stations"):
        fieldcast.fill(wide(np.random.default_rng(0).random((101, 20))), model="mosm")


def test_the_prior_yields_only_to_data_that_contradict_it():
    bands, rng = make_bands(4000), np.random.default_rng(0)
    weights = np.zeros((3, len(bands.shapes)))
    weights[:, -1] = 1
    white, values = SharedSpectrum(bands, np.eye(3), weights), rng.normal(size=(3, 4000))
    coefficients = HOST.rfft(values)
    assert likeliest_weight(knot_periodogram(HOST, bands, coefficients[None]), white) > 100
    coefficients[1:, :100] = coefficients[0, :100] + 0.05 * coefficients[1:, :100]
    assert likeliest_weight(knot_periodogram(HOST, bands, coefficients[None]), white) < 1


def test_gauges_that_differ_only_in_fast_noise_fill_each_others_long_gaps():
    rng = np.random.default_rng(0)
    flow = signal.lfilter(*signal.butter(3, 0.01), rng.normal(size=4000))
    truth = flow / flow.std() + rng.normal(0, 0.02, (3, 4000))
    seen = truth.copy()
    seen[0] = with_blocks_hidden(truth[:1], 0.25, 400)[0]
    assert gap_mae(column_as_grid(fieldcast.fill(wide(seen)), "value"), truth, seen) < 0.04


def test_a_large_record_chooses_its_transform_on_a_part(monkeypatch):
    monkeypatch.setattr("fieldcast.models.fill.start.SAMPLED_CELLS", 3_000)
    monkeypatch.setattr("fieldcast.models.fill.start.SAMPLED_STATIONS", 6)
    record = screen(simulate_network(9, 900)[0])
    values = record.values["pm25"] ** 2
    values[0, 5:] = np.nan
    hidden = choose_holdout(np.isfinite(values), np.random.default_rng(0)).hidden
    solver = Solver("grid", "shared")
    link, gp = start_gp(record.variables["pm25"], record.grid, values, hidden, solver, 0)
    assert link.transform.name == "logarithm"
    assert gp.predict().centre.shape == values.shape
