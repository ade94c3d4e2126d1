"""Results in each format and container."""

import gc
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from exports import FORMATS
from helpers import gap_mae, long, network, read, simulated, wide
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import fieldcast
from fieldcast import InputError
from fieldcast.io.write import workbook


@pytest.fixture
def export(write):
    text = FORMATS["ukair"].text(simulated(1, 60)[0][0]).replace("Quay", "=1+1")
    return write(text.replace("V ugm-3", "P ugm-3", 3))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".nc"])
@pytest.mark.parametrize("command", ["fill", "forecast"])
def test_a_result_reads_back_with_its_unit_and_flags(run, export, tmp_path, command, suffix):
    options = {"horizon": 3} if command == "forecast" else {}
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    assert run(command, export, "-o", tmp_path / f"out{suffix}", *flags)[0] == 0
    expected, back = getattr(fieldcast, command)(export, **options), read(tmp_path / f"out{suffix}")
    assert (back.stations, back.times.tolist()) == (("=1+1",), expected["time"].tolist())
    # A fill's estimates are no readings.
    readings = (
        expected["value"].where(expected["observed"])
        if "observed" in expected
        else expected["value"]
    )
    np.testing.assert_array_equal(back.values["Ozone"][0], readings)
    assert back.conventions.units == {"Ozone": "ug m-3" if suffix == ".nc" else "ugm-3"}
    if command == "fill":
        assert back.provisional["Ozone"][0].tolist() == expected["provisional"].tolist()
        assert 0 < expected["provisional"].sum() <= 3


def test_netcdf_follows_cf(run, export, tmp_path):
    run("fill", export, "-o", tmp_path / "out.nc", "--draws", 1)
    with xr.open_dataset(tmp_path / "out.nc") as dataset:
        assert dataset.attrs["featureType"] == "timeSeries"
        assert (dataset["lat"].item(), dataset["station_name"].attrs["cf_role"]) == (
            51.5,
            "timeseries_id",
        )
        others = dataset["Ozone"].attrs["ancillary_variables"].split()
        with_unit = {name for name in others if dataset[name].attrs.get("units") == "ug m-3"}
        assert with_unit == {"Ozone_lower", "Ozone_upper", "Ozone_mean", "Ozone_draw_1"}
    assert "Drop --wide" in run("fill", export, "-o", tmp_path / "out.nc", "--wide")[2]


def test_a_workbook_holds_text_dates_and_numbers_as_such(monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    names = ["=1+1", "{=1+1}", "http://a.example", "007"]
    table = pd.DataFrame(
        {
            "time": pd.date_range("2024", periods=4),
            "=name": names,
            "value": np.array([0.1, np.nan, 2, 3], "f4"),
        }
    )
    workbook.write_workbook(table, content := io.BytesIO())
    rows = [row for sheet in openpyxl.load_workbook(content) for row in sheet.iter_rows()]
    assert [row[1].value for row in rows] == ["=name", *names[:2], "=name", *names[2:]]
    assert {(row[1].data_type, row[1].hyperlink) for row in rows} == {("s", None)}
    assert (rows[1][0].value, rows[1][2].value, rows[2][2].value) == (table["time"][0], 0.1, None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_under_a_workbook_is_the_systems_error():
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        workbook.write_workbook(pd.DataFrame({"a": [1]}), Full())
    gc.collect()  # the half-written archive complains when it is collected


@pytest.mark.parametrize("verb", ["fill", "forecast", "map"])
def test_the_same_kind_comes_out_as_went_in(verb):
    table, stations = network(4, 60)
    table = table.assign(time=table["time"].dt.tz_localize("Asia/Kolkata"))
    options = {"stations": stations} | ({"at": stations, "horizon": 2} if verb == "map" else {})
    expected = getattr(fieldcast, verb)(table, **options)

    frame = pl.from_pandas(table)
    found = getattr(fieldcast, verb)(frame.lazy(), **options)
    assert found.equals(pl.from_pandas(expected))
    assert frame.equals(pl.from_pandas(table))

    array = table.set_index(["time", "station"])["pm25"].to_xarray().assign_attrs(units="µg/m³")
    before = array.copy(deep=True)
    dataset = getattr(fieldcast, verb)(array, **options)
    xr.testing.assert_identical(array, before)
    assert dataset["pm25"].attrs["units"] == "ug m-3"
    assert json.loads(dataset.attrs["summary"])["level"] == 0.9
    own = expected[expected["station"] == "sim2"]
    assert dataset["pm25_upper"].sel(station="sim2").values.tolist() == own["upper"].tolist()
    assert pd.DatetimeIndex(dataset["time"], tz="UTC").tolist() == own["time"].tolist()


def test_a_grid_a_forecaster_and_an_explanation_follow_their_data():
    table, stations = network(4, 60)
    dataset = table.set_index(["time", "station"]).to_xarray()
    assert fieldcast.map(dataset, stations=stations, grid="9km")["pm25"].dims == (
        "time",
        "lat",
        "lon",
    )
    assert fieldcast.Forecaster(2).fit(dataset).predict()["pm25"].shape == (4, 2)
    assert fieldcast.Forecaster(2).fit(pl.from_pandas(table)).predict().height == 8
    assert isinstance(
        fieldcast.explain(pl.from_pandas(table), model="sm").components(), pl.DataFrame
    )
    with pytest.raises(InputError, match="Drop `wide`"):
        fieldcast.fill(dataset, wide=True)
    with pytest.raises(TypeError, match="time_zone"):
        fieldcast.fill(table, time_zone="UTC")


def test_a_series_is_one_station():
    series = long(simulated(1, 50)[0], "pm25").set_index("time")["pm25"]
    assert fieldcast.fill(series)["variable"].tolist() == ["pm25"] * 50


def test_the_imputer_in_a_pipeline():
    seen, truth = simulated(5, 600)
    frame, target = wide(seen).assign(empty=np.nan, stuck=4.0), truth.mean(axis=0)
    before = frame.copy()
    pipeline = make_pipeline(fieldcast.Imputer(), LinearRegression()).set_output(transform="pandas")
    assert clone(pipeline).fit(frame[:450], target[:450]).score(frame[450:], target[450:]) > 0.9
    filled = pipeline[0].fit_transform(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(filled.where(frame.notna()), frame)
    assert gap_mae(filled.to_numpy().T[:5], truth, seen) < 0.5 * gap_mae(
        np.nanmedian(seen), truth, seen
    )
    assert (filled["empty"] == 0).all()


def test_the_imputer_fills_one_row_from_what_it_was_fitted_on():
    truth = simulated(5, 600)[1].T
    row = truth[truth[:, 1:].mean(axis=1).argmax()].copy()
    expected, row[0] = row[0], np.nan
    assert fieldcast.Imputer().fit(truth).transform([row])[0, 0] == pytest.approx(expected, rel=0.4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.slow
def test_the_imputer_passes_scikit_learns_checks():
    results = check_estimator(fieldcast.Imputer(), on_fail=None)
    assert len(results) > 30
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


def test_a_parquet_file_of_many_row_groups_is_the_table_itself(export, tmp_path, monkeypatch):
    monkeypatch.setattr("fieldcast.io.write.files.GROUP_ROWS", 7)
    fieldcast.fill(export, output=tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), fieldcast.fill(export))
