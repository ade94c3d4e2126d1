"""Containers, packings and options: the same record however it is saved."""

import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fieldcast
from fieldcast import InputError
from fieldcast.io.read import delimited, sources
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.record import read
from fieldcast.io.write.files import write_table

TIMES = pd.date_range("2024-01-12 22:00", periods=3, freq="h", name="time")
VALUES = np.array([[1.234, np.nan, 0], [1200, -0.25, 7]])
STATIONS = ("007", "=b")
LONG = (
    pd.DataFrame(VALUES.T, TIMES, STATIONS)
    .melt(var_name="station", value_name="pm25", ignore_index=False)
    .reset_index()
)
CSV = LONG.to_csv(index=False)


def assert_record(readings):
    assert readings.stations == STATIONS
    assert readings.times.tz_localize(None).tolist() == TIMES.tolist()
    np.testing.assert_array_equal(readings.values["pm25"], VALUES)


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell != cell else cell for cell in row])
            for cell in sheet[sheet.max_row]:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(content)
    return content.getvalue()


def netcdf(layout):
    ids, units = {"cf_role": "timeseries_id"}, {"units": "ug m-3"}
    names, flat, times = (
        ("site", np.array(STATIONS, object), ids),
        VALUES.ravel(),
        np.tile(TIMES, 2),
    )
    owners = ("obs", np.repeat([0, 1], 3).astype("i4"), {"instance_dimension": "site"})
    counts = ("site", np.array([3, 3], "i4"), {"sample_dimension": "obs"})
    padded = np.pad(times.reshape(2, 3), ((0, 0), (0, 1)), constant_values=np.datetime64("NaT"))
    variables = {
        "orthogonal": {
            "pm25": (("t", "site", "z"), VALUES.T[:, :, None], units),
            "t": TIMES.values,
        },
        "incomplete": {
            "pm25": (("site", "obs"), np.pad(VALUES, ((0, 0), (0, 1))), units),
            "t": (("site", "obs"), padded),
        },
        "contiguous": {"pm25": ("obs", flat, units), "t": ("obs", times), "size": counts},
        "indexed": {"pm25": ("obs", flat, units), "t": ("obs", times), "owner": owners},
    }[layout]
    return bytes(xr.Dataset(variables | {"name": names}).to_netcdf(engine="netcdf4"))


ROWS = [list(LONG), *LONG.astype(object).to_numpy().tolist()]
RECORDS = json.loads(LONG.assign(time=LONG["time"].astype(str)).to_json(orient="records"))
FILES = {
    "a.csv.gz": lambda: gzip.compress(CSV.encode()),
    "a.zip": lambda: zipped(
        one_csv=LONG[:2].to_csv(),
        two_csv_gz=gzip.compress(LONG[2:].to_csv().encode()),
        README_txt="Read, me.",
        logo_png="x",
    ),
    "a.parquet": LONG.to_parquet,
    "a.jsonl": lambda: "\n\n".join(
        json.dumps(each | {"tags": {"a": [1]}}) for each in RECORDS
    ).encode(),
    "a.json": lambda: json.dumps(RECORDS, indent=1).encode(),
    "a.xlsx": lambda: workbook(
        Notes=[["Made by", "us"]],
        Data=[["Title"], [], *ROWS, ["Total", None, 9]],
        Sites=[["station", "lat", "lon"], ["007", 1, 2]],
    ),
    **{
        f"{layout}.nc": lambda layout=layout: netcdf(layout)
        for layout in ("orthogonal", "incomplete", "contiguous", "indexed")
    },
}


@pytest.mark.parametrize("name", FILES)
def test_each_container_from_a_file_and_from_standard_input(name, tmp_path, monkeypatch):
    content = FILES[name]()
    (tmp_path / name).write_bytes(content)
    assert_record(read(tmp_path / name))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_record(read("-"))


@pytest.mark.parametrize("name", FILES)
def test_a_container_cut_short_is_named(name, tmp_path):
    content = FILES[name]()
    (tmp_path / name).write_bytes(content[: min(len(content) // 2 + 3, 3000)])
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_a_workbooks_own_numbers_are_never_read_with_a_decimal_comma(tmp_path):
    rows = [["time", "a"], *zip(TIMES, [1.234, "2,5", "3,5"], strict=True)]
    (tmp_path / "a.xlsx").write_bytes(workbook(Data=rows))
    with pytest.raises(InputError, match="row 2, column 'a'"):
        read(tmp_path / "a.xlsx")


def test_a_glob_is_expanded_and_its_matches_are_safe_from_the_output(run, write, tmp_path):
    for name, part in (("a[1].csv", LONG[:3]), ("b.csv", LONG[3:])):
        write(part.to_csv(index=False), name)
    assert_record(read(str(tmp_path / "*.csv")))
    assert read(tmp_path / "a[1].csv").stations == STATIONS[:1]
    code, _, error = run("fill", tmp_path / "*.csv", "-o", tmp_path / "b.csv")
    assert (code, "overwrite an input" in error) == (2, True)
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "*.tsv")


def test_options_say_what_the_file_cannot(run, tmp_path):
    table = (
        LONG.assign(time=LONG["time"].dt.strftime("%y%j %Hh"), id=5).astype(object).fillna("défaut")
    )
    path = tmp_path / "a.csv"
    table.set_axis(["Quand", "Où", "pm25", "site"], axis=1).replace(7, -7).assign(
        Où=lambda t: t["Où"].replace("=b", "8")
    ).to_csv(path, index=False, encoding="cp1252")
    options = [
        ("--encoding", "cp1252"),
        ("--column", "time=Quand"),
        ("--date-format", "%y%j %Hh"),
        ("--missing", "défaut"),
    ]
    for count, (option, _) in enumerate(options):  # each message names the option that is lacking
        code, _, error = run("inspect", path, *sum(options[:count], ()))
        assert (code, option in error) == (2, True)
    options += [("--column", "station=où"), ("--missing", "-7")]
    found = json.loads(run("inspect", path, *sum(options, ()), "--json")[1])
    assert (found["stations"], found["first_time"]) == (["007", "8"], str(TIMES[0]))
    assert found["variables"]["pm25"]["readings"] == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"encoding": "nope"}, "not an encoding"),
        ({"columns": {"where": "a"}}, "not a column's role"),
        ({"columns": {"time": "when"}}, "no column 'when'"),
        ({"columns": {"lat": "pm25"}}, "both the lat and the lon"),
        ({"date_format": "%d.%m.%Y"}, "row 2.*does not fit `date_format"),
        ({"date_format": "%Q"}, "`date_format='%Q'"),
        ({"stamps": "middle"}, "start or end"),
    ],
)
def test_a_bad_option_is_named(write, options, words):
    with pytest.raises(InputError, match=words):
        fieldcast.inspect(write(CSV), **options)


def test_named_value_columns_are_one_stations_variables(write):
    path = write("y,m,d,a,b,c\n2024,1,1,1,2,3\n2024,1,2,4,5,6\n")
    readings = read(
        path, options=ReadOptions.of(columns={"time": ["y", "m", "d"], "value": ["a", "c"]})
    )
    assert {name: values.tolist() for name, values in readings.values.items()} == {
        "a": [[1, 4]],
        "c": [[3, 6]],
    }


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace("pm25\n", "pm25\n,,µg/m³\n"),
        CSV + "Mean,,241.6\nSource: our own network\n",
        LONG.assign(time=(LONG["time"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_csv(
            index=False
        ),
        CSV.replace("time,", "date,time,")
        .replace(" ", ",")
        .replace(":00:00", "00")
        .replace(",0000,", ",0,"),
    ],
    ids=["a row of units", "a footer", "a spreadsheet's day numbers", "military time"],
)
def test_what_spreadsheets_add(write, text):
    assert_record(read(write(text)))


def test_netcdf_flags_valid_range_and_zone(tmp_path):
    flags = {"flag_values": np.array([1, 3, 4], "i1"), "flag_meanings": "good suspect bad"}
    about = {"ancillary_variables": "qc", "valid_max": 50.0, "units": "K"}
    variables = {
        "t": ("time", [1, 2, 3, 99.0], about),
        "qc": ("time", np.array([1, 3, 4, 1], "i1"), flags),
    }
    xr.Dataset(variables, {"time": pd.date_range("2024", periods=4, freq="h")}).to_netcdf(
        tmp_path / "a.nc"
    )
    readings = read(tmp_path / "a.nc")
    np.testing.assert_equal(readings.values, {"t": [[1, 2, np.nan, np.nan]]})
    assert readings.provisional["t"].tolist() == [[False, True, False, False]]
    assert (str(readings.times.tz), readings.conventions.units) == ("UTC", {"t": "K"})


def test_a_gridded_dataset_is_refused():
    with pytest.raises(InputError, match="Select stations"):
        read(xr.DataArray(np.ones((3, 2, 2)), {"time": TIMES, "y": [1, 2], "x": [1, 2]}))


NAMES = st.from_regex(r'[=+@-]?[0é北][0-9 ,;"é]{0,4}[1Z]', fullmatch=True)


@settings(max_examples=40)
@given(
    values=arrays(
        float, (3, 6), elements=st.decimals(-90, 1900, places=3).map(float) | st.just(np.nan)
    ),
    names=st.lists(NAMES, min_size=3, max_size=3, unique=True).map(sorted),
    suffix=st.sampled_from([".csv", ".tsv", ".parquet", ".xlsx"]),
    zone=st.sampled_from([None, "UTC", "Asia/Kolkata"]),
    is_wide=st.booleans(),
)
def test_any_written_table_reads_back_equal(tmp_path_factory, values, names, suffix, zone, is_wide):
    values[:, 0] = 1.5
    times = pd.date_range("2024-01-01", periods=6, freq="10min", name="time", tz=zone)
    frame = pd.DataFrame(values.T, times, names).reset_index()
    path = tmp_path_factory.mktemp("tables") / f"table{suffix}"
    write_table(frame if is_wide else frame.melt("time", var_name="station"), path)
    readings = read(path)
    assert (readings.stations, readings.times.tolist()) == (tuple(names), times.tolist())
    np.testing.assert_array_equal(readings.values["value"], values)


@given(
    st.lists(
        st.sampled_from(["1.5", "0.1234567890123456", "-3", "", "NA", "-999", "2e3"]),
        min_size=4,
        max_size=4,
    ),
    st.sampled_from(
        [
            "",
            "\n",
            "# note\n",
            "time,id,x\n",
            ",,\n",
            "{},1.10,<1\n",
            "{},1.10,oops\n",
            "{},1.10\n",
            '{},1.10,"1,5"\n',
            "{},1.10,1,1\n",
        ]
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_large_files_read_as_small_ones_do(tmp_path_factory, cells, oddity, ending):
    times = pd.date_range("2024-01-01", periods=241, freq="h")
    rows = [
        f"{time},{('1.10', '2.0')[at % 2]},{cells[at % 4]}\n" for at, time in enumerate(times[1:])
    ]
    path = tmp_path_factory.mktemp("large") / "a.csv"
    path.write_text(
        "".join(["Title\n", "time,id,x\n", *rows[:220], oddity.format(times[0]), *rows[220:]]),
        newline=ending,
    )

    def outcome():
        try:
            readings = read(path)
        except InputError as error:
            return str(error)
        return readings.stations, readings.times.tolist(), readings.values, readings.notes

    small = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "LARGE_BYTES", 0)
        np.testing.assert_equal(outcome(), small)


@pytest.mark.parametrize(
    ("limit", "name", "words"),
    [
        ("MOST_BYTES", "a.csv.gz", "GB, unpacked"),
        ("MOST_BYTES", "a.zip", "GB, unpacked"),
        ("MOST_DOCUMENT_BYTES", "a.xlsx", "GB, unpacked"),
        ("MOST_ROWS", "a.csv.gz", "rows"),
        ("MOST_ROWS", "a.parquet", "rows"),
        ("MOST_ROWS", "indexed.nc", "rows"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name, words):
    big = {
        "a.csv.gz": lambda: gzip.compress(CSV.encode() * 99),
        "a.zip": lambda: zipped(a_csv=CSV * 99),
    }
    (tmp_path / name).write_bytes((FILES | big)[name]())
    monkeypatch.setattr(sources, limit, 4 if limit == "MOST_ROWS" else 2000)
    with pytest.raises(InputError, match=f"the limit is .*{words}"):
        read(tmp_path / name)


@pytest.mark.parametrize("hours", [3, 60 * 8766])
def test_a_mistyped_year_is_named_beside_any_length_of_record(hours):
    times = pd.date_range(end="2024-01-01", periods=hours, freq="h").append(
        pd.DatetimeIndex(["2204-01-01"])
    )
    with pytest.raises(InputError, match=f"row {hours + 1}: 2204-01-01"):
        read(pd.DataFrame({"a": 1.0}, times))
