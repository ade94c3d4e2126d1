import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from helpers import network, roaming
from matplotlib import image
from scipy.spatial import KDTree

import fieldcast
from fieldcast import InputError
from fieldcast.data.places import grid_places

NUMBERS = ["value", "lower", "upper", "mean"]


@pytest.fixture
def files(tmp_path):
    """The arguments that name a small network's files. Its variable's name needs care."""
    readings, stations = network(5, 40)
    readings = readings.assign(time=readings["time"].dt.tz_localize("+02:00"))
    readings.rename(columns={"pm25": "PM₂.₅ <µg> & $x^$"}).to_csv(tmp_path / "r.csv", index=False)
    stations.to_csv(tmp_path / "s.csv", index=False)
    return tmp_path / "r.csv", "--stations", tmp_path / "s.csv"


def test_past_map_beats_the_network_mean_and_covers():
    readings, stations = network(40, 200, 1)
    hidden = stations[::4]
    seen = readings[~readings["station"].isin(hidden["station"])]
    table = fieldcast.map(seen, stations=stations, at=hidden)
    assert list(table.columns) == ["time", "station", "variable", *NUMBERS, "lat", "lon"]
    assert len(table) == 200 * len(hidden)
    table = table.merge(readings).merge(
        seen.groupby("time")["pm25"].mean().rename("all").reset_index()
    )
    assert (table["value"] - table["pm25"]).abs().mean() < (
        table["all"] - table["pm25"]
    ).abs().mean()
    assert 0.8 < table["pm25"].between(table["lower"], table["upper"]).mean() < 0.98


@pytest.mark.parametrize("model", ["auto", "fdybm"])
@pytest.mark.parametrize("when", [{"time": "2024-01-03 12:00"}, {"horizon": 1}])
def test_intervals_widen_away_from_the_sensors(model, when):
    readings, stations = network(10, 150)
    edge = stations.loc[stations["lat"].idxmax()]
    places = pd.DataFrame({"lat": edge["lat"] + np.array([0.001, 0.2, 3]), "lon": edge["lon"]})
    table = fieldcast.map(readings, stations=stations, at=places, model=model, **when)
    ratios = (table["upper"] / table["lower"]).to_numpy()
    assert ratios[0] < ratios[1] < ratios[2]


def test_a_place_and_a_time_alone_equal_themselves_in_a_batch():
    readings, stations = network(6, 60)
    twin = readings[readings["station"] == "sim1"].assign(
        station="twin", pm25=lambda r: r["pm25"] + 5
    )
    stations = pd.concat([stations, stations[:1].assign(station="twin")])
    places = pd.DataFrame(
        {"lat": np.linspace(stations["lat"].iloc[0], 49, 6000), "lon": stations["lon"].iloc[0]}
    )
    options = {"data": pd.concat([readings, twin]), "stations": stations}
    times = ["2024-01-02 05:00", "2024-01-03 11:00", "2024-01-03 14:00"]
    batch = fieldcast.map(**options, at=places, time=times)
    assert ((batch["lower"] < batch["value"]) & (batch["value"] < batch["upper"])).all()
    for number, time in enumerate(times):
        alone = fieldcast.map(**options, at=places.iloc[[0, -1]], time=time)
        np.testing.assert_allclose(
            alone[NUMBERS], batch[NUMBERS].iloc[[6000 * number, 6000 * number + 5999]]
        )


def test_moving_nameless_sensors_beat_the_nearest_recent_reading():
    readings = roaming(steps=130)
    model, errors = fieldcast.Forecaster().fit(readings[:1500]), []
    for start in range(1500, len(readings), 15):
        now, recent = readings[start : start + 15], readings[start - 75 : start]
        nearest = KDTree(recent[["lat", "lon"]]).query(now[["lat", "lon"]])[1]
        guesses = model.predict(at=now)["value"].to_numpy(), recent["temp"].to_numpy()[nearest]
        errors.append(np.abs(np.array(guesses) - now["temp"].to_numpy()).mean(axis=1))
        model.update(now)
    ours, baseline = np.mean(errors, axis=0)
    assert ours < 0.7 * baseline


def test_a_map_works_from_space_alone():
    readings = roaming(sensors=144, steps=3)
    table = fieldcast.map(readings, grid="0.1deg", region=(48, 11, 49, 12))
    truth = np.sin(4 * (table["lat"] - 48) + 0.1) + np.cos(3 * (table["lon"] - 11))
    assert len(table) == 100
    assert (table["value"] - truth).abs().mean() < 0.1


def test_neighbours_across_the_date_line_and_in_both_conventions():
    readings = roaming(steps=20)
    expected = fieldcast.map(readings, at=readings[:5], horizon=1)["value"]
    for wrap in (0, 360):
        moved = readings.assign(lon=readings["lon"] + 168.5)
        moved["lon"] -= wrap * (moved["lon"] > 180)
        np.testing.assert_allclose(
            fieldcast.map(moved, at=moved[:5], horizon=1)["value"], expected, atol=0.1
        )
    grid = grid_places("0.1deg", np.array([[0, 179.9], [0, -179.9]]))
    assert np.abs(grid.positions[:, 1]).tolist() == pytest.approx([179.9, 180, 179.9])


def test_grid_cells_have_the_asked_size_and_stay_on_the_globe():
    grid = grid_places("2km", np.array([[59.9, 10], [60.1, 11]])).raster
    assert np.diff(grid.latitudes) * 111.2 == pytest.approx(-2, rel=1e-3)
    assert np.diff(grid.longitudes) * 55.6 == pytest.approx(2, rel=1e-3)
    world = grid_places("7deg", np.array([[-89, -170], [0, -60], [0, 60], [89, 170]]))
    assert np.abs(world.positions[:, 0]).max() <= 86.5
    assert len(np.unique(world.positions, axis=0)) == len(world.positions)


def test_gridded_files_hold_what_the_table_does(run, files, tmp_path):
    for suffix in ("parquet", "nc", "tif", "png"):
        asked = "--grid", "5km", "--time", "2024-01-01 20:00", "--horizon", "1"
        assert run("map", *files, *asked, "-o", tmp_path / f"m.{suffix}")[0] == 0
    table = pd.read_parquet(tmp_path / "m.parquet")
    assert str(table["time"][0]) == "2024-01-01 20:00:00+02:00"
    rows = table.sample(20, random_state=0)

    with (
        xr.open_dataset(tmp_path / "m.nc", engine="scipy") as cube,
        rasterio.open(tmp_path / "m.tif") as raster,
    ):
        assert cube.attrs["Conventions"] == "CF-1.8"
        assert raster.crs.to_epsg() == 4326
        for row in rows.itertuples():
            cell = cube.sel(lat=row.lat, lon=row.lon, method="nearest", tolerance=1e-5)
            cell = cell.sel(time=row.time.tz_convert(None))
            assert [float(cell["PM2_5_g_x"]), float(cell["PM2_5_g_x_upper"])] == [
                row.value,
                row.upper,
            ]
            band = raster.descriptions.index(f"{row.time} {row.variable} lower")
            assert next(raster.sample([(row.lon, row.lat)]))[band] == pytest.approx(row.lower)
            centre = raster.xy(*raster.index(row.lon, row.lat))
            assert centre == pytest.approx((row.lon, row.lat), abs=1e-5)
    assert image.imread(tmp_path / "m.png").std() > 0.1


def test_listed_places_go_to_netcdf_as_time_series(run, files, write, tmp_path):
    places = write("Name;Latitude;Longitude\nSchule Süd;48,1;11,2\n007;48,3;11,4\n", "places.csv")
    for suffix in ("csv", "nc", "png"):
        assert (
            run("map", *files, "--at", places, "--horizon", "2", "-o", tmp_path / f"m.{suffix}")[0]
            == 0
        )
    with xr.open_dataset(tmp_path / "m.nc", engine="scipy") as series:
        assert series.attrs["featureType"] == "timeSeries"
        assert series["station_name"].to_numpy().tolist() == ["Schule Süd", "007"]
        values = series["PM2_5_g_x"].to_numpy().T.ravel()
    np.testing.assert_allclose(values, pd.read_csv(tmp_path / "m.csv")["value"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o m.csv", "either --at"),
        ("--grid 1m -o m.csv", "limit is 1,000,000"),
        ("--grid big -o m.csv", "not a cell size"),
        ("--grid 1km --region 1,2,3 -o m.csv", "SOUTH,WEST,NORTH,EAST"),
        ("--grid 1km --region 9,0,1,5 -o m.csv", "SOUTH,WEST,NORTH,EAST"),
        ("--grid 1km --time 2020-01-01 -o m.csv", "before the record"),
        ("--grid 1km --time 2024-01-01T05:10 -o m.csv", "Try 2024-01-01 05:00"),
        ("--grid 1km --time noon -o m.csv", "--time: 'noon' is not a date"),
        ("--grid 1km --horizon 30 -o m.png", "up to 24 maps"),
        ("--grid 100m --horizon 900 -o m.nc", "limit is 20,000,000"),
        ("--at s.csv -o m.tif", "holds a grid"),
        ("--at s.csv -o s.csv", "overwrite an input"),
        ("--grid 1km -o m.jpg", ".tiff or .png"),
    ],
)
def test_bad_requests_are_refused(run, files, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    code, _, error = run("map", *files, *arguments.split())
    assert code == 2
    assert message in error
    assert not list(tmp_path.glob("m.*"))


def test_a_map_needs_coordinates():
    with pytest.raises(InputError, match="needs the stations' coordinates"):
        fieldcast.map(network(3, 20)[0], grid="1km")
