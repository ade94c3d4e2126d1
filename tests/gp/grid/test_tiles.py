"""A wide network in tiles, beside the same network as one GP."""

import numpy as np
import pytest
from helpers import wide
from hypothesis import given
from hypothesis import strategies as st

import fieldcast
from fieldcast.data.places import distances_km
from fieldcast.data.simulate import simulate_network
from fieldcast.gp.grid import tiles
from fieldcast.gp.grid.conditioned import stretched_draws
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.grid.tiles import TiledGP, lay_tiles

SEEN, TRUTH = (np.log(each.values["pm25"]) for each in simulate_network(36, 120))
SEEN[:, 56:70] = np.nan
DISTANCES = distances_km(simulate_network(36, 120)[0].positions)


@pytest.fixture
def small_tiles(monkeypatch):
    for name, size in {"MOST_UNTILED": 20, "TILE_STATIONS": 12, "NEAR_HELPERS": 5}.items():
        monkeypatch.setattr(tiles, name, size)


def fitted(gp):
    for _ in range(4):
        gp.learn()
    return gp


@given(st.integers(2, 700), st.booleans())
def test_each_station_belongs_to_one_tile_of_a_bounded_size(stations, is_placed):
    rng = np.random.default_rng(stations)
    distances = distances_km(rng.random((stations, 2)).round(1))  # so that some coincide
    distances[0, 1] = distances[0, 1] if is_placed else np.nan
    done = []
    for tile in lay_tiles(rng.random((stations, 9)), distances):
        assert len(set(tile.rows)) == len(tile.rows) <= 2 * tiles.TILE_STATIONS + tiles.FAR_HELPERS
        assert np.isin(tile.rows, done).tolist() == [
            at < tile.earlier for at in range(len(tile.rows))
        ]
        done.extend(tile.rows[tile.own])
    assert sorted(done) == list(range(stations))


def test_without_positions_a_tile_holds_the_stations_that_move_together(small_tiles):
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(size=(2, 200)), (12, 1)) + rng.normal(size=(24, 200))
    for tile in lay_tiles(values, np.full((24, 24), np.nan)):
        assert len(set(tile.rows[tile.own] % 2)) == 1


def test_tiles_fill_as_one_gp_does_and_their_draws_err_together_in_an_outage(small_tiles):
    gaps, tiled = np.isnan(SEEN), fitted(TiledGP(SEEN, 0, DISTANCES))
    ours, whole = tiled.predict(), fitted(GridGP(SEEN, 0, DISTANCES, "shared")).predict()
    error, usual = (np.abs(each.centre - TRUTH)[gaps].mean() for each in (ours, whole))
    assert error < 1.1 * usual
    assert np.median(ours.spread[gaps] / whole.spread[gaps]) == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(tiled.probe(SEEN)[0][gaps], ours.centre[gaps], atol=0.1)
    np.testing.assert_allclose(tiled.rough_centre(gaps), ours.centre[gaps], atol=0.05)

    draws = np.zeros((*gaps.shape, 50))
    draws[gaps] = tiled.errors(50)
    assert np.std(draws[gaps] / ours.spread[gaps, None]) == pytest.approx(1, abs=0.1)
    first, *_, last = (draws[tile.rows[tile.own], 63].mean(axis=0) for tile in tiled._tiles)
    assert np.corrcoef(first, last)[0, 1] > 0.5


def test_a_tiled_model_is_saved_and_fills_later_gaps(small_tiles, tmp_path):
    frame, later = wide(SEEN[:24, :110]), wide(SEEN[:24])
    filler = fieldcast.Filler().fit(frame)
    filler.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as archive:
        assert b"tiled_parameters" in archive["header"].tobytes().replace(b"\0", b"")
    table = fieldcast.Filler.load(tmp_path / "model.npz").fill(later)
    assert table.equals(filler.fill(later))
    assert table["value"].notna().all()


@pytest.mark.parametrize(("count", "solves"), [(1, 1), (50, 50), (70, 50), (199, 50), (401, 101)])
def test_stretched_draws_each_have_the_variance_of_a_solved_one(count, solves):
    weights = stretched_draws(np.eye, count)
    assert weights.shape == (solves, count)
    np.testing.assert_allclose(np.sum(weights**2, axis=0), 1)
    assert len(np.unique(weights, axis=1).T) == count
