import json

import numpy as np
import pandas as pd
import pytest
from helpers import long, read, simulated, wide, with_blocks_hidden
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import NAMES
from scipy import fft, signal

import fieldcast
from fieldcast import InputError
from fieldcast.analysis.explain.timing import describe_timing, ranked_delays
from fieldcast.data.wording import duration
from fieldcast.gp.delays import find_delays, find_leads, order_stations


def delayed(delays, steps=1000, seed=0, noise=0.15):
    """One red signal with a daily cycle, seen at each delay."""
    rng, length = np.random.default_rng(seed), steps + 400
    common = signal.lfilter([0.44], [1, -0.9], rng.normal(size=length))
    common += np.sin(2 * np.pi * np.arange(length) / 24)
    turns = np.exp(-2j * np.pi * fft.rfftfreq(length) * np.array(delays)[:, None])
    values = fft.irfft(fft.rfft(common) * turns, length)[:, 200:-200]
    return values + rng.normal(0, noise, values.shape)


def only(explanation):
    return next(iter(explanation.summary["variables"].values()))


@pytest.fixture(scope="module")
def explained():
    values = with_blocks_hidden(delayed([2.5, 0, 30]), 0.08, 10)
    return fieldcast.explain(long(values, "height")), values


@given(st.floats(0.5, 6), st.sampled_from([-1, 1]), st.sampled_from([-3, 1]), st.integers(0, 999))
def test_a_planted_delay_is_found_within_a_quarter_step(delay, sign, gain, seed):
    values = with_blocks_hidden(delayed([0, sign * delay], seed=seed), 0.1, 8, seed)
    (lead,) = find_leads(values * [[1], [gain]])
    assert lead.delay == pytest.approx(sign * delay, abs=0.25)


@pytest.mark.parametrize("delay", [0, 1, 40])
def test_stations_that_move_against_each_other_get_their_true_whole_delay(delay):
    assert find_delays(delayed([0, delay]) * [[1], [-1]]).tolist() == [0, delay]


def test_the_errors_of_delays_are_their_real_scatter():
    delays = [0, 1.5, 4]
    found = [find_leads(delayed(delays, seed=seed, noise=0.3)) for seed in range(60)]
    direct = [(leads[0].delay - 1.5) / leads[0].error for leads in found]
    lasts = [order_stations(leads, 3)[-1] for leads in found]
    assert 0.75 < np.std(direct) < 1.3
    assert 0.6 < np.std([(last.delay - 4) / last.error for last in lasts]) < 1.3


def test_unrelated_stations_get_no_delay_and_groups_keep_apart():
    values = np.vstack([delayed([0, 2], seed=1), delayed([3, 0], seed=2), delayed([0], seed=3)])
    order = order_stations(find_leads(values), 5)
    found = [(lead.first, lead.second, round(lead.delay)) for lead in order]
    assert found == [(0, 0, 0), (0, 1, 2), (3, 3, 0), (3, 2, 3)]


def timing_of(values):
    record = read(wide(values))
    return describe_timing(record.grid, values, record.stations, 0.9)


def test_stations_that_move_at_once_are_not_ranked():
    found = [timing_of(delayed([0] * 10, 500, seed, noise=0.3))["delays"] for seed in range(12)]
    # By its own interval alone, the latest of ten often seems to be behind the earliest.
    assert sum(any(each["lower"]["steps"] > 0 for each in delays) for delays in found) >= 6
    assert sum(bool(ranked_delays(delays)) for delays in found) <= 1
    ranked = ranked_delays(timing_of(delayed([0, 0, 0, 3], 500))["delays"])
    assert [each["follower"] for each in ranked] == [ranked[0]["leader"], "s003"]


@pytest.mark.parametrize(("showers", "delays"), [(1, []), (2, []), (15, [0, 3, 6])])
def test_a_delay_needs_many_showers(showers, delays):
    rng, rain = np.random.default_rng(0), np.zeros(900)
    for start in range(30, 30 + 55 * showers, 55):
        rain[start : start + 15] = rng.exponential(size=15)
    values = np.array([np.roll(rain, lag) for lag in (0, 3, 6)]) * rng.uniform(0.7, 1.3, (3, 900))
    assert [round(lead.delay) for lead in find_leads(values)] == [3, 6, 3]
    assert [round(each["delay"]["steps"]) for each in timing_of(values)["delays"]] == delays


def test_periods_and_delays_come_in_hours_and_days(explained):
    result = only(explained[0])
    assert result["periods"][0] == pytest.approx({"steps": 24, "hours": 24, "days": 1}, rel=0.003)
    behind = {each["follower"]: each["delay"]["hours"] for each in result["delays"]}
    assert behind == pytest.approx({"s001": 0, "s000": 2.5, "s002": 30}, abs=0.25)
    longest = result["leads"][0]
    assert (longest["leader"], longest["follower"]) == ("s001", "s002")
    assert 29.7 < longest["lower"]["hours"] < longest["delay"]["hours"] < longest["upper"]["hours"]


def test_the_components_add_up_and_the_cycle_is_the_planted_one(explained):
    explanation, values = explained
    parts = explanation.components().pivot(
        index=["station", "time"], columns="component", values="value"
    )
    known = np.isfinite(values.ravel())
    np.testing.assert_allclose(parts.sum(axis=1)[known], values.ravel()[known], atol=2e-3)
    assert any(name.startswith("cross term") for name in parts)
    cycle = parts.filter(regex="^cycle of 2[34]").loc["s001"].squeeze()
    assert np.corrcoef(cycle, np.sin(2 * np.pi * np.arange(200, 1200) / 24))[0, 1] > 0.9
    assert sum(only(explanation)["variance_shares"].values()) == pytest.approx(1, abs=2e-3)


def test_the_spectrum_holds_the_variance_the_coherence_and_the_delay(explained):
    explanation, values = explained
    spectrum = explanation.details()["variables"]["height"]["spectrum"]
    frequency, density = spectrum["frequency"], spectrum["real"] + 1j * spectrum["imaginary"]
    variance = 2 * np.trapezoid(density[:, 0, 0].real, frequency)
    assert variance == pytest.approx(np.nanvar(values[0]), rel=0.3)
    at = np.abs(frequency - 0.01).argmin()
    coherency = density[at, 2, 1] / np.sqrt(density[at, 1, 1] * density[at, 2, 2])
    assert coherency == pytest.approx(np.exp(-2j * np.pi * frequency[at] * 30), abs=0.15)


def test_every_kind_of_figure_is_drawn(explained):
    figures = explained[0].figures()
    kinds = ["delays", "spectra", "components", "fit", "couplings", "cross terms", "structure"]
    assert list(figures) == [("height", kind) for kind in kinds]
    axes = figures["height", "delays"].axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["s001", "s000", "s002"]
    np.testing.assert_allclose(axes.lines[0].get_xdata().astype(float), [0, 2.5, 30], atol=0.25)


def test_the_command_writes_json_figures_and_a_table_with_names_as_text(run, tmp_path):
    frame = wide(delayed([0, 3], 120, noise=0.05)).set_axis([r"$\nope{$", "=北京"], axis=1)
    frame.to_csv(tmp_path / "in.csv")
    paths = [tmp_path / f"out.{suffix}" for suffix in ("json", "pdf", "csv")]
    code, out, _ = run("explain", tmp_path / "in.csv", *(part for p in paths for part in ("-o", p)))
    assert code == 0
    assert r"hours behind $\nope{$" in out
    result = json.loads(paths[0].read_text())["variables"]["value"]
    assert result["solver"] == "exact"
    assert np.shape(result["cross_terms"][0]["coupling"]["real"]) == (2, 2)
    assert np.shape(result["series"]["noise"]) == (2, 120)
    assert paths[1].read_bytes().count(b"/Type /Page ") == 7
    assert "'=北京" in paths[2].read_text(encoding="utf-8")
    summary = json.loads(run("explain", tmp_path / "in.csv", "--json")[1])
    assert summary["variables"]["value"]["delays"] == result["delays"]


@pytest.mark.parametrize("output", ["in.csv", "out.txt", "nowhere/out.json"])
def test_a_bad_output_is_refused_and_the_input_kept(run, tmp_path, output):
    wide(delayed([0, 3], 50)).to_csv(tmp_path / "in.csv")
    before = (tmp_path / "in.csv").read_bytes()
    code, _, error = run("explain", tmp_path / "in.csv", "-o", tmp_path / output)
    assert (code, (tmp_path / "in.csv").read_bytes()) == (2, before)
    assert output in error


def test_irregular_times():
    rng, fine = np.random.default_rng(0), np.arange(400 * 60) / 60
    table = long(delayed([0, 3], 400, noise=0.02), "height")
    pieces = []
    for station, rows in table.groupby("station"):
        hours = np.sort(rng.choice(fine, 200, replace=False)) + rng.random(200) / 61
        times = rows["time"].iloc[0] + pd.to_timedelta(np.round(hours * 3600), "s")
        heights = np.interp(hours, np.arange(400), rows["height"])
        pieces.append(pd.DataFrame({"time": times, "station": station, "height": heights}))
    explanation = fieldcast.explain(pd.concat(pieces), model="csm")
    assert not explanation.summary["regular"]
    assert only(explanation)["periods"][0]["hours"] == pytest.approx(24, rel=0.02)
    assert only(explanation)["delays"][1]["delay"]["hours"] == pytest.approx(3, abs=0.6)


def test_a_year_is_found_in_only_four_of_them():
    days = np.arange(4 * 365)
    noise = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(1, len(days))))
    result = only(
        fieldcast.explain(wide(noise + 0.9 * np.sin(2 * np.pi * days / 365.25), "D"), model="sm")
    )
    assert result["periods"][0]["days"] == pytest.approx(365, rel=0.06)


def test_what_is_left_out_is_named():
    values = simulated(44, 30)[1]
    values[0], values[1, 5:] = 5.0, np.nan
    table = long(values, "pm25").assign(wind_dir=np.arange(values.size) * 7 % 360)
    explanation = fieldcast.explain(table, model="se-lmc")
    notes = " ".join(explanation.summary["notes"])
    assert all(words in notes for words in ("stuck at 5): s000", "40 of 43", "wind_dir: left out"))
    assert len(only(explanation)["stations"]) == 40
    assert not {"s000", "s001"} & set(only(explanation)["stations"])
    with pytest.raises(InputError, match=r"nothing to explain.*direction"):
        fieldcast.explain(table, variables="wind_dir")


@settings(max_examples=12)
@given(st.sampled_from(NAMES), st.sampled_from([1, 2, 12]), st.integers(3, 40), st.integers(0, 99))
def test_any_small_record_is_explained_in_finite_numbers(model, stations, steps, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(stations, steps)).round(seed % 3)
    values[:, 3:][rng.random((stations, steps - 3)) < 0.3] = np.nan
    values[:, 0] = values[:, 1] + 1  # no station is stuck
    details = fieldcast.explain(wide(values), model=model).details()
    json.dumps(details, default=np.ndarray.tolist, allow_nan=False)
    total = sum(details["variables"]["value"]["series"].values())
    np.testing.assert_allclose(total[np.isfinite(values)], values[np.isfinite(values)], atol=0.01)


@pytest.mark.parametrize(
    ("hours", "text"),
    [
        (12.4206, "12.42 hours"),
        (1, "1 hour"),
        (168, "7 days"),
        (0.25, "15 minutes"),
        (26_298, "3 years"),
    ],
)
def test_durations_read_as_people_say_them(hours, text):
    assert duration(hours) == text
