"""The picture of a map."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import network
from matplotlib import image
from matplotlib.contour import ContourSet

from fieldcast.data.estimates import PROBABILITY, Estimates, Request
from fieldcast.data.places import Places, distances_km, grid_places
from fieldcast.data.variables import Variable
from fieldcast.report.basemap import lines_within
from fieldcast.report.maps import draw_maps

NAME = "pm25 (µg/m³)"


def slope(west, sensors):
    """A map of two degrees a side, which rises from 0 in the west to 100 in the east."""
    places = grid_places("0.1deg", sensors.positions, (59, west, 61, west + 2))
    value = (places.positions[:, 1:] - west) % 360 * 50
    columns = {"value": value, "lower": value - 1, "upper": value + 2, PROBABILITY: value / 500}
    return Estimates(
        pd.DatetimeIndex(["2024-01-09 08:00"]),
        places,
        {NAME: Variable(NAME, "µg/m³")},
        Request(0.9, {NAME: 25}),
        {NAME: columns},
        stations={NAME: sensors},
    )


@pytest.mark.parametrize("west", [10, 179])
def test_the_scale_the_contour_and_the_outlines_are_true(west):
    sensors = Places(("a",), np.array([[60, (west + 1.5 + 180) % 360 - 180]]))
    coast = np.array([[sensors.positions[0, 1], 50], [sensors.positions[0, 1], 70]])
    axes, _, _, _, chances, bar = draw_maps(replace(slope(west, sensors), outlines=[coast])).axes
    assert axes.get_title("left") == "pm25 (µg/m³), 9 Jan 2024 08:00"
    assert (chances.get_title("left"), bar.get_ylim()) == ("Chance above 25 µg/m³", (0, 100))
    (contour,) = (each for each in axes.collections if isinstance(each, ContourSet))
    np.testing.assert_allclose(contour.get_paths()[0].vertices[:, 0], west + 0.5)
    (outline,) = axes.collections[0].get_segments()
    np.testing.assert_allclose(outline[:, 0], west + 1.5)
    assert [(each.get_text(), *each.xy) for each in axes.texts[:1]] == [("a", west + 1.5, 60)]

    (scale,) = axes.lines
    ends = (scale.get_transform() - axes.transData).transform(scale.get_xydata())[:, 0]
    assert axes.texts[-1].get_text() == "20 km"
    assert distances_km(np.column_stack([[60, 60], ends]))[0, 1] == pytest.approx(20, rel=1e-3)
    assert axes.bbox.width / axes.bbox.height == pytest.approx(np.cos(np.radians(60)))


def test_names_hide_no_others_and_those_left_out_are_counted():
    positions = np.random.default_rng(0).normal([60, 11], 0.15, (60, 2))
    names = ("$\\nope{$", "北京", *(f"Station {number}" for number in range(58)))
    figure = draw_maps(slope(10, Places(names, positions)))
    figure.draw_without_rendering()
    axes = figure.axes[0]
    boxes = [each.get_window_extent().padded(-1) for each in axes.texts[:-1]]
    assert 10 < len(boxes) < 59
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert axes.get_legend().get_texts()[0].get_text() == f"sensor ({60 - len(boxes)} not named)"


def test_outlines_are_cut_to_the_map_and_never_joined():
    fine = np.column_stack([np.linspace(0.5, 0.6, 1000), np.full(1000, 0.5)])
    there_and_back = np.array([[0.2, 0.2], [5, 0.2], [6, 0.2], [6, 0.8], [5, 0.8], [0.2, 0.8]])
    thinned, out, back = lines_within([fine, there_and_back, fine + 9], (0, 0, 1, 1), 100)
    assert len(thinned) in (10, 11)
    assert (out.tolist(), back.tolist()) == ([[0.2, 0.2], [5, 0.2]], [[5, 0.8], [0.2, 0.8]])


def test_the_command_draws_outlines_or_says_why_not(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, stations = network(4, 20)
    table.merge(stations).to_csv("data.csv", index=False)
    road = {"type": "LineString", "coordinates": stations[["lon", "lat"]].to_numpy().tolist()}
    (tmp_path / "road.json").write_text(json.dumps(road))
    for arguments, message in {
        "-o plain.png": "",
        "--outlines road.json -o road.png": "",
        "--outlines road.json -o m.csv": "--outlines are drawn only on a .png",
        "--outlines absent.json -o m.png": "absent.json: No such file",
    }.items():
        code, _, error = run("map", "data.csv", "--grid", "5km", *arguments.split())
        assert (code, message in error) == (2 if message else 0, True)
    changed = (image.imread("plain.png") != image.imread("road.png")).any(axis=2)
    assert 0.001 < changed.mean() < 0.05
