"""Maps from rasters, projected positions, single times and bare points."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import network
from pyproj import Transformer
from rasterio.transform import Affine

import fieldcast
from fieldcast import InputError
from fieldcast.io.read import rasters

TO_GRID = Transformer.from_crs(4326, 27700, always_xy=True)
RNG = np.random.default_rng(0)
POINTS = pd.DataFrame({"lat": RNG.uniform(54, 54.5, 50), "lon": RNG.uniform(-3, -2.2, 50)})
HEIGHTS = RNG.integers(0, 900, (120, 100))
CORNER = Affine(1000, 0, 300_000, 0, -1000, 550_000)


def height(table):
    x, y = TO_GRID.transform(table["lon"].to_numpy(), table["lat"].to_numpy())
    return HEIGHTS[((550_000 - y) // 1000).astype(int), ((x - 300_000) // 1000).astype(int)]


def projected(table, names=("easting", "northing")):
    x, y = TO_GRID.transform(table["lon"], table["lat"])
    return table.drop(columns=["lat", "lon"]).assign(**dict(zip(names, (x, y), strict=True)))


SURVEY = POINTS.assign(temp=15 - 0.006 * height(POINTS) + RNG.normal(0, 0.1, 50))


def write_raster(path, pixels=HEIGHTS, transform=CORNER, crs="EPSG:27700", tags=(), **facts):
    pixels = np.reshape(pixels, (-1, *np.shape(pixels)[-2:]))
    size = dict(zip(("count", "height", "width"), pixels.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", **size, dtype="int16", crs=crs, transform=transform
    ) as raster:
        raster.write(pixels)
        raster.update_tags(**dict(tags))
        for name, value in facts.items():
            setattr(raster, name, value)
    return path


@pytest.mark.parametrize("pixel", ["Area", "Point"])
def test_a_raster_is_read_by_window_in_its_own_system_and_scale(pixel, tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "WINDOW", 16)
    facts = {"scales": [0.5], "offsets": [-10], "nodata": 2 * height(POINTS)[0] + 20}
    path = write_raster(
        tmp_path / "d.tif", 2 * HEIGHTS + 20, tags={"AREA_OR_POINT": pixel}, **facts
    )
    found = rasters.sample_raster(path, np.r_[POINTS.to_numpy(), [[50, 0], [-54, 177]]])
    expected = np.where(height(POINTS) == height(POINTS)[0], np.nan, height(POINTS))
    np.testing.assert_array_equal(found, [*expected, np.nan, np.nan])


def test_a_raster_may_count_longitude_from_zero_and_leave_its_voids_unsaid(tmp_path):
    world = Affine(90, 0, 0, 0, -180, 90)
    path = write_raster(tmp_path / "w.tif", [[1, -32768, 3, 4]], world, "EPSG:4326")
    found = rasters.sample_raster(path, np.array([[0, 10], [0, 100], [0, -170], [0, -1]]))
    np.testing.assert_array_equal(found, [1, np.nan, 3, 4])


def test_a_grid_takes_its_covariate_from_a_raster(run, tmp_path):
    SURVEY.to_csv(tmp_path / "points.csv", index=False)
    dem = write_raster(tmp_path / "dem.tif", np.where(np.arange(100) < 33, -9999, HEIGHTS))
    arguments = "map", tmp_path / "points.csv", "--grid", "4km", "--covariate", dem, "-o"
    code, *said = run(*arguments, tmp_path / "m.csv")
    assert code == 0
    assert "with no value in dem.tif left empty" in "".join(said)
    table = pd.read_csv(tmp_path / "m.csv")
    is_void = projected(table)["easting"] < 333_000
    assert is_void.any()
    assert table["value"].isna().equals(is_void)
    assert (table["value"] - 15 + 0.006 * height(table)).abs().max() < 0.4
    assert "overwrite an input" in run(*arguments, dem)[2]


@pytest.mark.parametrize(("unit", "notes"), [(1, 0), (0.3048, 1)])
def test_stations_keep_their_own_heights_unless_the_raster_disagrees(unit, notes, tmp_path):
    survey = SURVEY[:40].assign(altitude=pd.Series(height(POINTS) / unit)[5:])
    dem = {"elevation": write_raster(tmp_path / "dem.tif")}
    table = fieldcast.map(survey, at=POINTS[40:], covariates=dem)
    assert np.abs(table["value"].to_numpy() - SURVEY["temp"][40:]).max() < 0.4
    assert sum("in their place" in each for each in table.attrs["summary"]["notes"]) == notes


def test_rasters_that_cannot_serve_are_refused(tmp_path):
    (tmp_path / "text.tif").write_text("elevation")
    for path, message in {
        tmp_path / "none.tif": "no such file",
        tmp_path / "text.tif": "not a readable GeoTIFF",
        write_raster(tmp_path / "rgb.tif", [HEIGHTS] * 3): "3 bands",
        write_raster(tmp_path / "bare.tif", crs=None): "Name one with `crs`",
        write_raster(tmp_path / "far.tif", crs="EPSG:32633"): "no value at any of the places",
    }.items():
        with pytest.raises(InputError, match=message):
            fieldcast.map(SURVEY, grid="9km", covariates=path)


def test_the_national_grid_is_the_ordnance_surveys():
    """Big Ben is at TQ 3026 7964."""
    place = pd.DataFrame({"x": [530_268], "y": [179_640]})
    found = fieldcast.map(SURVEY, at=place, crs=27700)
    assert found[["lat", "lon"]].to_numpy()[0] == pytest.approx([51.5007, -0.1246], abs=2e-4)


@pytest.mark.parametrize("names", [("Easting (m)", "Northing (m)"), ("X", "Y"), ("lon", "lat")])
def test_projected_positions_give_the_same_map(names):
    readings, stations = network(5, 20)
    stations[["lat", "lon"]] = POINTS[:5].to_numpy()
    expected = fieldcast.map(readings, stations=stations, at=POINTS[5:8])
    tables = {"stations": projected(stations, names), "at": projected(POINTS[5:8], names)}
    on_rows = readings.merge(tables["stations"])
    for found in (
        fieldcast.map(readings, **tables, crs="EPSG:27700"),
        fieldcast.map(on_rows, at=POINTS[5:8], crs="EPSG:27700"),
    ):
        pd.testing.assert_frame_equal(found, expected, rtol=1e-3)
    for data, given in ((readings, tables), (on_rows, {"grid": "9km"})):
        with pytest.raises(InputError, match="`crs`"):
            fieldcast.map(data, **given)


@pytest.mark.parametrize(
    ("crs", "message"),
    [("EPSG:1", "not a known system"), ("EPSG:4978", "not a known"), ("EPSG:4326", "outside")],
)
def test_a_wrong_system_is_refused(crs, message):
    with pytest.raises(InputError, match=message):
        fieldcast.map(projected(SURVEY), grid="9km", crs=crs)


def test_points_map_alike_with_one_time_or_none():
    survey, places = (each.assign(elevation=height(each)) for each in (SURVEY[:40], POINTS[40:]))
    bare = fieldcast.map(survey.assign(name="field"), at=places)
    assert bare["value"].to_numpy() == pytest.approx(SURVEY["temp"][40:], abs=0.4)
    assert SURVEY["temp"][40:].between(*bare[["lower", "upper"]].to_numpy().T).mean() >= 0.7
    named = survey.assign(station=[f"s{row}" for row in range(40)])
    readings, stations = named[["station", "temp"]], named.drop(columns="temp")
    for found in (
        fieldcast.map(projected(survey), at=places, crs="EPSG:27700"),
        fieldcast.map(readings, stations=stations, at=places, time="2024-05-01"),
        fieldcast.map(readings.assign(time="2024-05-01 12:00"), stations=stations, at=places),
    ):
        np.testing.assert_allclose(found["value"], bare["value"], atol=0.01)


def test_one_time_has_no_other_and_a_series_is_not_taken_for_points():
    for when in ({"horizon": 1}, {"time": "2024-05-01 12:00"}):
        with pytest.raises(InputError, match="all of one time"):
            fieldcast.map(SURVEY.assign(time="2024-05-01"), grid="9km", **when)
    with pytest.raises(InputError, match="no time column"):
        fieldcast.map(pd.concat([SURVEY] * 3), grid="9km")


@pytest.mark.parametrize("column", ["temp", "lat"])
def test_points_with_an_empty_column_are_refused(column):
    with pytest.raises(InputError):
        fieldcast.map(SURVEY.assign(**{column: np.nan}), grid="9km")


def test_a_summary_is_mapped_as_it_is():
    readings, stations = network(6, 72)
    summary = fieldcast.summarize(readings, stations=stations, above=20, draws=20)
    table = fieldcast.map(summary, at=stations).set_index(["variable", "station"])["value"]
    means = summary[summary["statistic"] == "mean"]["value"]
    assert set(table.index.levels[0]) == {"pm25", "pm25 days_above"}
    assert table["pm25"].mean() == pytest.approx(means.mean(), rel=0.05)
    assert table["pm25 days_above"].between(0, 3.5).all()
