"""Containers, globs, standard input and the limits on size."""

import gzip
import io
import json
import zipfile

import numpy as np
import pytest
import xarray as xr
from helpers import read
from sample_tables import CSV, LONG, STATIONS, TIMES, VALUES, assert_record, workbook

from fieldcast import InputError
from fieldcast.io.read import sources


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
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


def test_a_glob_is_expanded_and_its_matches_are_safe_from_the_output(run, write, tmp_path):
    for name, part in (("a[1].csv", LONG[:3]), ("b.csv", LONG[3:])):
        write(part.to_csv(index=False), name)
    assert_record(read(str(tmp_path / "*.csv")))
    assert read(tmp_path / "a[1].csv").stations == STATIONS[:1]
    code, _, error = run("fill", tmp_path / "*.csv", "-o", tmp_path / "b.csv")
    assert (code, "overwrite an input" in error) == (2, True)
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "*.tsv")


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


def test_an_archives_only_member_needs_no_suffix(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("export", CSV)
    assert_record(read(path))


def test_a_json_document_holds_one_array_of_readings(write):
    rows = '[{"time": "2024-01-01", "temp": 1},\n{"time": "2024-01-02", "temp": 2}]'
    record = read(write(f'{{"site": {{"tags": [1], "rows": {rows}}}}}', "a.json"))
    assert record.values["temp"].tolist() == [[1, 2]]
    with pytest.raises(InputError, match=r"one array.*has /a"):
        read(write(f'{{"a": {rows}, "b": {rows}}}', "a.json"))


def test_inner_objects_of_json_are_columns(write):
    rows = [{"time": f"2024-01-0{day}", "air": {"temp": day}, "missing": 0} for day in (1, 2)]
    assert list(read(write(json.dumps(rows), "a.json")).values) == ["air.temp"]


def test_each_station_in_json_may_hold_its_own_readings(write):
    rows = [{"time": f"2024-01-0{day}", "temp": day} for day in (1, 2)]
    record = read(write(json.dumps([{"station": name, "log": rows} for name in "ab"]), "a.json"))
    assert (record.stations, record.values["temp"].tolist()) == (("a", "b"), [[1, 2], [1, 2]])
