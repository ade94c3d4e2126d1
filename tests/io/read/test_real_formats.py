"""Agencies' own files, where a copy of them lies beside the checkout."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import read

import fieldcast

FOLDER = Path(__file__).parents[4] / "shared" / "formats"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the real exports are not at hand")

# File: stations, variables, first time, a variable and its readings; a cell's station, time, value.
READINGS = """
coops_water_level.csv|1|1|2018-10-09 22:18|Water Level|299||2018-10-09 22:24|2.976
cpcb_bwssb.xlsx|1|4|2020-04-01 00:00+05:30|PM2.5|300||2020-04-01 01:00+05:30|9.53
eea_timeseries_es1525a.csv|1|1|2020-01-03 09:00+01|PM2.5|218|ES1525A|2020-01-03 10:00+01|40
epa_aqs_daily_original.csv|1|1|1980-01-01|co|11|01-073-0012|1980-01-02|6.8
epa_aqs_daily_resaved.csv|4|1|2022-01-01|co|110|39-035-0051|2022-01-04|0.104167
epa_download_daily_new.csv|5|1|2023-01-01|pm25|109|510130020|2023-01-24|5
epa_download_daily_old.csv|5|1|2019-01-01|pm25|129|240051007|2019-01-04|12.5
ghcnd_cdo_death_valley.csv|1|6|2018-01-01|TMAX|300|USC00042319|2018-01-02|61
ndbc_stdmet_historical.txt|1|13|2019-08-01 00:00Z|WVHT|50||2019-08-01 00:10Z|1.07
ndbc_stdmet_realtime.txt|1|14|2019-03-31 10:20Z|WVHT|99||2019-04-02 13:20Z|1.5
netcdf_cf_timeseries.nc|2|1|2000-01-01|et|50|030101030107|2000-02-01|20
openaq_explorer_almaty.csv|1|1|2025-01-01 01:00Z|pm25|300|8876|2025-01-01 02:00Z|164
openaq_explorer_irregular.csv|1|1|2025-09-07 02:14:36Z|pm25|60|2812718|2025-09-07 02:32:06Z|21.99
openaq_legacy_all_missing.csv|1|1|2018-02-02 15:00Z|pm25|0||2018-02-03 00:00Z|nan
openaq_legacy_cardiff.csv|1|5|2017-12-30 04:00Z|pm25|45|Cardiff Centre|2018-01-01 00:00Z|6
prsa_aotizhongxin.csv|1|12|2013-03-01|NO2|298|Aotizhongxin|2013-03-01 01:00|7
prsa_dingling.csv|1|12|2013-03-01|NO2|258|Dingling|2013-03-01 00:00|nan
purpleair_api_history.csv|1|9|2022-09-21 23:30Z|pm2.5_atm_a|300|149970|2022-09-22 00:40Z|9.85
purpleair_map_download.csv|1|8|2020-05-01 00:00Z|PM2.5_ATM_ug/m3|298||2020-05-01 01:00Z|0.03
sensorcommunity_dht22.csv|1|2|2022-01-01 00:02:12Z|temperature|300|3660|2022-01-01 00:04:57Z|14.1
sensorcommunity_sds011.csv|1|2|2019-12-31 00:01:50Z|P2|228|553|2019-12-31 00:04:18Z|25.1
smhi_lund.csv|1|1|1961-01-01 06:00Z|Lufttemperatur|300|53430|1961-01-01 18:00Z|1.8
toa5_met.dat|1|13|2024-04-06 13:30|AirTF_Avg|300|RF407_CR1000|2024-04-06 13:45|9.86
uci_airquality.csv|1|13|2004-03-10 18:00|CO(GT)|277||2004-03-10 18:00|2.6
uci_airquality_comma.csv|1|13|2004-03-10 18:00|CO(GT)|277||2004-03-10 18:00|2.6
ukair_hourly_dundee.csv|1|1|2024-01-01 01:00Z|no2|287|Dundee Mains Loan|2024-01-02 00:00Z|2.61267
ukair_hourly_resaved.csv|1|12|2020-01-01 01:00Z|no2|240||2020-01-01 02:00Z|62.41148
usgs_rdb_daily.txt|1|1|2012-09-01|Discharge|31|02177000|2012-09-04|722
"""


@pytest.mark.parametrize("row", READINGS.strip().splitlines(), ids=lambda row: row.split("|")[0])
def test_each_file_gives_its_right_reading(row):
    name, stations, variables, first, variable, count, station, time, value = row.split("|")
    whole, chosen = read(FOLDER / name), read(FOLDER / name, variables=variable)
    assert (len(whole.stations), len(whole.values)) == (int(stations), int(variables))
    assert whole.times[0] == pd.Timestamp(first)
    (values,) = chosen.values.values()
    assert np.isfinite(values).sum() == int(count)
    cell = (
        chosen.stations.index(station) if station else 0,
        chosen.times.get_loc(pd.Timestamp(time)),
    )
    np.testing.assert_equal(values[cell], float(value))


@pytest.mark.parametrize(("station", "value"), [("aotizhongxin", 4), ("dingling", 41)])
def test_beijings_hours_are_put_together_from_their_columns(station, value):
    readings = read(FOLDER / f"prsa_{station}.csv")
    assert readings.values["PM2.5"][0, readings.times.get_loc("2013-03-02 06:00")] == value


def test_a_station_that_moved_is_where_it_was_at_the_time():
    assert fieldcast.inspect(FOLDER / "smhi_lund.csv")["positions"] == {"53430": [55.7089, 13.2026]}


@pytest.mark.parametrize("name", ["cpcb_bwssb.xlsx", "openaq_explorer_irregular.csv"])
@pytest.mark.slow
def test_a_stream_ends_with_the_files_own_forecast(name):
    with (FOLDER / name).open("rb") as file:
        command = [sys.executable, "-m", "fieldcast", "stream", "--variable", "pm25"]
        last = subprocess.run(
            command, stdin=file, capture_output=True, check=True
        ).stdout.splitlines()[-1]
    expected = fieldcast.forecast(FOLDER / name, variables="pm25")["value"].item()
    assert float(last.split(b",")[-6]) == pytest.approx(expected, rel=0.02)
