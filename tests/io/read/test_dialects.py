import re

import numpy as np
import pandas as pd
import pytest
from exports import AQS, EEA, FORMATS, SMHI, USGS
from helpers import read, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

import fieldcast
from fieldcast import InputError
from fieldcast.api.stream import Stream
from fieldcast.io.live.lines import Pause
from fieldcast.io.read.dialects import DIALECTS
from fieldcast.options.verbs import StreamOptions

nan = np.nan
VALUES = st.lists(
    st.just(nan) | st.decimals(-9, 90, places=2).map(float), min_size=3, max_size=40
).map(lambda values: [1.25, *values])


def cells(readings, variable):
    return dict(zip(readings.stations, readings.values[variable].tolist(), strict=True))


def test_every_dialect_has_a_writer():
    assert set(DIALECTS) == {name.split()[0] for name in FORMATS}


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=8)
@given(
    values=VALUES,
    start=st.dates(pd.Timestamp("2002").date(), pd.Timestamp("2030").date()),
    crlf=st.booleans(),
)
def test_any_series_in_any_dialect_reads_back_equal(tmp_path_factory, name, values, start, crlf):
    form = FORMATS[name]
    path = tmp_path_factory.mktemp("export") / form.file
    path.write_text(form.text(values, start), "utf-8", newline="\r\n" if crlf else "\n")
    readings = read(path)
    assert readings.stations == (form.station,)
    assert readings.times.tolist() == form.times(len(values), start).tolist()
    np.testing.assert_array_equal(readings.values[form.variable], [values])
    assert readings.conventions.units[form.variable] == form.unit
    np.testing.assert_array_equal(readings.positions, [form.position or (nan, nan)])
    assert not np.any(readings.provisional.get(form.variable, False))


@pytest.mark.parametrize("name", FORMATS)
def test_a_stream_takes_an_export_whole_or_as_it_grows(name):
    form = FORMATS[name]
    lines = form.text(simulated(1, 12)[1][0]).encode().splitlines()
    cut = len(form.header.splitlines())
    outputs = []
    for pauses in ((), (cut + 1, cut + 5, cut + 6)):
        rows, given = [], list(lines)
        for at in reversed(pauses):
            given.insert(at, Pause.IDLE)
        Stream(StreamOptions(variables=[form.variable]), rows.extend, len).follow(given)
        outputs.append(rows)
    assert outputs[0] == outputs[1]
    assert outputs[0][-1][2] == form.variable
    assert pd.Timestamp(outputs[0][-1][0]) == form.times(13)[-1]


def test_a_growing_export_goes_on_past_bad_lines():
    *lines, bad, last = FORMATS["toa5"].text([1, 2, 3, 4, 77.25, 6]).encode().splitlines()
    given = [*lines, Pause.IDLE, bad.replace(b"77.25", b"7x"), Pause.IDLE, last, Pause.IDLE, b""]
    rows, messages = [], []
    Stream(StreamOptions(), rows.extend, messages.append).follow(given)
    assert rows[-1][4] == "2024-03-01 05:00:00"
    assert any("up to line 9" in each and "'7x'" in each for each in messages)


@pytest.mark.parametrize("name", ["dwd", "eccc", "fluxnet", "hobo", "open_meteo", "usgs_api"])
def test_a_format_is_known_under_a_title_and_in_another_case(write, name):
    form = FORMATS[name]
    text = "My title\n\n" * 3 + form.text([1.5, nan, 3]).replace(
        form.header, form.header.swapcase()
    )
    record = read(write(text, form.file))
    assert record.stations == (form.station,)
    np.testing.assert_equal(list(record.values.values()), [[[1.5, nan, 3]]])


def test_a_word_among_later_lines_is_named():
    *lines, bad, last = FORMATS["toa5"].text([1, 2, 3, 4, 77.25, 6]).encode().splitlines()
    messages = []
    given = [*lines, Pause.IDLE, bad.replace(b"77.25", b"oops"), last]
    Stream(StreamOptions(), len, messages.append).follow(given)
    assert any("'oops'" in each for each in messages)


def test_aqs_days_are_those_of_the_standards(write):
    header = f"{AQS},Sample Duration,Date Local,Observation Percent,Arithmetic Mean,1st Max Value"
    lines = [
        "1,1,1,1,30,-90,Ozone,ppm,8-HR RUN AVG BEGIN HOUR,2024-01-01,100,0.05,0.08",
        "1,1,1,1,30,-90,PM2.5 - Local Conditions,ug/m3,1 HOUR,2024-01-01,8,90,95",
        "1,1,1,1,30,-90,PM2.5 - Local Conditions,ug/m3,1 HOUR,2024-01-02,50,90,95",
    ]
    values = read(write("\n".join([header, *lines]))).values
    np.testing.assert_equal(list(values.values()), [[[0.08, nan]], [[nan, 90]]])
    assert str(read(write(FORMATS["epa_aqs hourly"].text([1, 2]))).times[0]).endswith(
        "16:00:00-08:00"
    )


def test_knmi_is_in_tenths_and_its_rh_is_rain(write):
    rows = [
        f"260,20240101,{hour},{cells}" for hour, cells in enumerate(["990,-1,-1", "90,5,312"], 1)
    ]
    path = write("\n".join(["# STN,YYYYMMDD,HH,DD,T,RH", *rows]))
    record = read(path)
    np.testing.assert_equal(
        record.values, {"DD": [[nan, 90]], "RH": [[0, 31.2]], "T": [[-0.1, 0.5]]}
    )
    rain = record.variables["RH"].judged_by(record.values["RH"])
    assert (rain.kind, rain.bounds.highest) == ("amount", np.inf)
    assert read(path, kinds={"rh": "level"}).variables["RH"].kind == "level"


def test_ghcn_bulk_files_are_in_tenths(write):
    rows = [f"A,2024-07-0{day},40,-75,5,B,  301, 9999,  350" for day in (1, 2)]
    record = read(
        write("\n".join(["STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME,TMAX,ASTP,WDF2", *rows]))
    )
    assert {name: each[0, 0] for name, each in record.values.items()} == {
        "ASTP": 999.9,
        "TMAX": 30.1,
        "WDF2": 350,
    }
    assert record.variables["WDF2"].is_direction


def test_dwd_minutes_before_2000_are_an_hour_ahead_of_utc(write):
    text = "STATIONS_ID;MESS_DATUM;TT_10\n3;199912312340;1\n3;199912312350;2\n3;200001010000;3\n"
    assert read(write(text)).times[[0, -1]].strftime("%H:%M").tolist() == ["22:40", "00:00"]


def test_a_probes_place_is_no_unit(write):
    form = FORMATS["usgs"]
    text = form.text([1, 2]).replace(
        "Gage height, feet", "Temperature, water, degrees Celsius, lower"
    )
    assert read(write(text)).conventions.units == {"Temperature, water": "degrees Celsius"}


@pytest.mark.parametrize("name", ["eea parquet", "epa_aqs hourly", "usgs_api", "fluxnet"])
def test_a_format_is_known_in_parquet_too(write, tmp_path, name):
    form = FORMATS[name]
    path = write(form.text([1.5, nan, 3]), form.file)
    pd.read_csv(path).to_parquet(parquet := path.with_suffix(".parquet"))
    np.testing.assert_equal(cells(read(parquet), form.variable), {form.station: [1.5, nan, 3]})


def test_instruments_at_a_site_are_averaged_and_airnow_is_provisional(write):
    form = FORMATS["epa_daily"]
    other = form.line(form.times(1)[0], "4").replace('"1","4"', '"2","4"').replace("AQS", "AirNow")
    readings = read(write(form.text([1, 2]) + other + "\n" + other.replace('"2"', '"3"')))
    assert cells(readings, form.variable) == {form.station: [3, 2]}
    assert readings.provisional[form.variable].tolist() == [[True, False]]
    assert "1 cell with several values given their mean (3 readings" in readings.notes[-1]


def test_aqs_keeps_the_days_own_samples_with_all_events(write):
    rows = [
        ("8-HR RUN AVG END HOUR", "01", "None", 7),
        ("1 HOUR", "01", "Excluded", 8),
        ("1 HOUR", "01", "Included", 1),
        ("1 HOUR", "02", "None", 2),
        ("1 HOUR", "02", "None", 2),
        ("8-HR RUN AVG END HOUR", "03", "None", 9),
    ]
    lines = [
        f"1,1,1,1,30,-90,CO,ppm,{how},2024-01-{day},{event},{value}"
        for how, day, event, value in rows
    ]
    lines.append("1,1,1,1,30,-90,Ozone,ppm,8-HR RUN AVG BEGIN HOUR,2024-01-01,None,5")
    readings = read(
        write("\n".join([f"{AQS},Sample Duration,Date Local,Event Type,Arithmetic Mean", *lines]))
    )
    np.testing.assert_array_equal(
        [readings.values[name][0] for name in ("CO", "Ozone")], [[1, 2], [5, nan]]
    )
    assert "4 rows left out" in " ".join(readings.notes)


def test_eea_flags_and_averaging_times(write):
    marks = [
        ("hour", 0, 1, 1),
        ("hour", 1, 2, 2),
        ("hour", 2, -1, 3),
        ("hour", 3, 3, 3),
        ("day", 0, 1, 1),
    ]
    lines = [
        f"A,p,NO2,{per},{n},µg/m3,2024-01-01 0{hour}:00:00 +01:00,,{valid},{verified}"
        for n, (per, hour, valid, verified) in enumerate(marks)
    ]
    table = fieldcast.fill(write("\n".join([EEA, *lines])))
    assert table["observed"].tolist() == [True, True, False, True]
    assert table["provisional"].tolist() == [False, True, False, True]
    assert table["value"][[0, 1, 3]].tolist() == [0, 1, 3]
    assert set(table["unit"]) == {"µg/m3"}


def test_uk_air_sites_side_by_side_with_each_status(write):
    readings = read(
        write("""Hourly measurement data supplied by UK-air on 01/02/2024
All Data GMT hour ending
,,"Quay",,,,"Mill",
Date,Time,Ozone,Status,Carbon monoxide,Status,Ozone,Status
01/02/2024,23:00:00,1,V ugm-3,0.2,P mgm-3,3,N ugm-3
01/02/2024,24:00:00,900,S ugm-3,0.4,V mgm-3,4,V ugm-3
""")
    )
    np.testing.assert_equal(cells(readings, "Ozone"), {"Mill": [3, 4], "Quay": [1, nan]})
    assert readings.provisional["Ozone"].tolist() == [[True, False], [False, False]]
    assert readings.conventions.units == {"Carbon monoxide": "mgm-3", "Ozone": "ugm-3"}
    assert str(readings.times[-1]) == "2024-02-02 00:00:00+00:00"


def test_ndbc_nines_differ_by_column(write):
    text = "#YY  MM DD hh mm WDIR WSPD PRES\n#yr  mo dy hr mn degT m/s hPa\n"
    readings = read(
        write(text + "2024 01 01 01 00 999 99.0 9999.0\n2024 01 01 00 00  99  9.9  999.0\n")
    )
    np.testing.assert_equal(
        {name: v[0] for name, v in readings.values.items()},
        {"WDIR": [99, nan], "WSPD": [9.9, nan], "PRES": [999, nan]},
    )


def test_usgs_sites_in_blocks_across_a_clock_change(write):
    second = USGS.replace("4711", "99").replace("_cd\n5s", "_cd\t98_00060\t98_00060_cd\n5s")
    text = (
        "# See waterdata.usgs.gov\n"
        + "# a site\n" * 220
        + f"""{USGS}
USGS\t01\t2024-11-03 01:00\tEDT\t1\tA
USGS\t01\t2024-11-03 01:00\tEST\t2\tP:e
{second}
USGS\t02\t2024-11-03 01:00\tCDT\t3\tA\t40\tA
"""
    )
    readings = read(write(text))
    np.testing.assert_equal(cells(readings, "Gage height"), {"01": [1, 2], "02": [nan, 3]})
    assert readings.conventions.units["Discharge"] == "cubic feet per second"
    assert readings.provisional["Gage height"].sum() == 1
    assert str(readings.times[0]) == "2024-11-03 05:00:00+00:00"


def test_smhi_days_and_yellow_values(write):
    header = (
        "Från Datum Tid (UTC);Till Datum Tid (UTC);Representativt dygn;Vindhastighet;Kvalitet\n"
    )
    rows = [
        f"2024-01-0{day} 06:00:01;2024-01-0{day + 1} 06:00:00;2024-01-0{day};{day};{flag}"
        for day, flag in ((1, "G"), (2, "Y"))
    ]
    readings = read(write(SMHI + header + "\n".join(rows)))
    assert readings.times.astype(str).tolist() == ["2024-01-01", "2024-01-02"]
    assert readings.provisional["Vindhastighet"].tolist() == [[False, True]]


def test_cpcb_blocks_and_compass_points_and_preliminary_tides(write):
    form = FORMATS["cpcb"]
    later = (
        form.text([3, 4])
        .replace("NO2", "SO2")
        .replace("Station,", "From,01-03-2024T00:00:00Z,\nStation,")
    )
    readings = read(write(form.text([1, 2]) + later))
    assert {name: v.tolist() for name, v in readings.values.items()} == {
        "NO2": [[1, 2]],
        "SO2": [[3, 4]],
    }
    assert read(write(FORMATS["prsa"].text([1, 2]))).values["wd"].tolist() == [[202.5, 202.5]]
    tides = (
        FORMATS["coops"]
        .text([1, 2, 3])
        .replace("0,v", "0,p", 1)
        .replace("2.0,0.01,0,0,0", "2.0,0.01,0,0,1")
    )
    assert read(write(tides)).provisional["Water Level"].tolist() == [[True, True, False]]


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_with_no_rows_or_a_word_for_a_number_is_named(write, name):
    form = FORMATS[name]
    with pytest.raises(InputError, match="no rows"):
        read(write(form.header))
    broken = form.text([1.5, 2.5, 77.25]).replace("77.25", "7x").replace("77,25", "7x")
    assert re.search(r"no number left out: '7x' in row \d+", " ".join(read(write(broken)).notes))


def test_a_start_and_an_end_alone_are_not_fluxnet(write):
    rows = "2024-01-01 00:00,2024-01-01 01:00,230\n2024-01-01 01:00,2024-01-01 02:00,1.#QNAN\n"
    record = read(write("Timestamp_Start,Timestamp_End,Volts\n" + rows))
    assert (record.files[0][1], list(record.values)) == ("table", ["Volts"])
