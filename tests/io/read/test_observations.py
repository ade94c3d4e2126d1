"""Screening of the readings that forecasts and maps take."""

from sample_tables import table

import fieldcast


def test_a_stuck_station_is_screened_out_with_a_step_too():
    found = fieldcast.forecast([table(), table("b", values=5.0)], step="2h")
    assert found.attrs["summary"]["variables"]["o3"]["unusable"] == {"b": "stuck at 5"}
    assert found["value"].isna().tolist() == [False, True]
