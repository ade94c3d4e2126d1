import errno
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from helpers import long, simulated
from matplotlib import image

import fieldcast

FRAME = long(simulated(3, 200)[0], "pm25")


@pytest.fixture
def source(write):
    return write(FRAME.to_csv(index=False))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_fill_writes_what_python_returns(run, source, tmp_path, suffix):
    output = tmp_path / f"filled{suffix}"
    code, out, err = run("fill", source, "-o", output)
    assert (code, err) == (0, "")
    assert f"pm25: {FRAME['pm25'].isna().sum()} cells filled" in out
    assert "linear interpolation" in out
    written = (
        pd.read_csv(output, parse_dates=["time"]) if suffix == ".csv" else pd.read_parquet(output)
    )
    pd.testing.assert_frame_equal(written, fieldcast.fill(FRAME), check_dtype=False, rtol=1e-12)


def test_options_reach_the_result(run, source, tmp_path):
    output = tmp_path / "filled.csv"
    options = "--json --level 0.8 --draws 2 --max-gap 3h --bounds pm25=:15"
    options += " --model shared --timezone +05:30"
    _, out, _ = run("fill", source, "-o", output, *options.split())
    summary, written = json.loads(out), pd.read_csv(output)
    assert (summary["level"], summary["variables"]["pm25"]["model"]["coupling"]) == (0.8, "shared")
    assert written["time"][0] == "2024-01-01 00:00:00+05:30"
    assert written["draw_2"][~written["observed"]].max() == 15
    assert written["value"].isna().equals(written["gap_steps"] > 3)


def test_inspect(run, write):
    path = write("time,a,b\n2024-01-01,1,\n2024-01-02,2,7\n2024-01-05,-3,\n")
    variable = json.loads(run("inspect", path, "--json")[1])["variables"]["value"]
    assert (variable["readings"], variable["gaps"], variable["outage_steps"]) == (4, 3, 2)
    code, out, _ = run("inspect", path)
    assert code == 0
    assert "5 steps of 1 day" in out
    assert "Unusable (fewer than 3 readings): b" in out


def test_demo_says_it_is_simulated_and_writes_a_table_and_a_picture(run, tmp_path):
    code, out, _ = run("demo", "-o", tmp_path)
    assert code == 0
    assert out.startswith("A simulated network")
    assert pd.read_csv(tmp_path / "simulated_filled.csv")["value"].notna().all()
    assert image.imread(tmp_path / "simulated_filled.png").std() > 0.1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "empty"),
        ("a.parquet", b"", "empty"),
        ("a.parquet", b"time,a\n", "not a readable Parquet"),
        ("a.csv", b"station,pm25\na,1\n", "no time column"),
        ("a.csv", b"time,a\n2024-01-01,1x\n2024-01-02,2y\n", "row 2, column 'a': '1x'"),
        ("a.csv", "time,Malmö\n2024-01-01,1\n".encode("latin-1"), "not UTF-8"),
        ("a.csv", b'time,a\n2024-01-01,"1\n', "quotes"),
        ("a.xlsx", b"PK", "not a readable workbook"),
        ("a.csv", None, "No such file"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    code, out, err = run("fill", tmp_path / name, "-o", tmp_path / "out.csv")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert name in err
    assert cause in err
    assert not (tmp_path / "out.csv").exists()


def test_no_input_is_overwritten_by_any_name(run, source, write, tmp_path):
    stations = write("station,lat,lon\ns000,1,1\n", "stations.csv")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    before = source.read_bytes()
    for output in (source, stations, tmp_path / "soft.csv", tmp_path / "hard.csv"):
        code, _, err = run("fill", source, "--stations", stations, "-o", output)
        assert code == 2
        assert "would overwrite an input" in err
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "cause"), [("out.txt", "must end in"), ("no/out.csv", "does not exist")]
)
def test_a_bad_output_path_is_refused(run, source, tmp_path, name, cause):
    code, _, err = run("fill", source, "-o", tmp_path / name)
    assert code == 2
    assert cause in err


@pytest.mark.parametrize(
    ("failure", "expected"),
    [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)],
)
def test_a_failed_write_leaves_the_earlier_output(
    run, source, write, monkeypatch, failure, expected
):
    output = write("earlier", "filled.csv")

    def fail_halfway(table, file, options):
        file.write(b"time,sta")
        raise failure

    monkeypatch.setattr("pyarrow.csv.write_csv", fail_halfway)
    assert run("fill", source, "-o", output)[0] == expected
    assert output.read_text() == "earlier"
    assert sorted(output.parent.iterdir()) == [output, source]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_output_stays_private(run, source, write):
    output = write("earlier", "filled.csv")
    output.chmod(0o600)
    assert run("fill", source, "-o", output)[0] == 0
    assert output.stat().st_mode & 0o777 == 0o600


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(run, write, tmp_path):
    path = write("time,=1+1,\x1b[2Jx\n2024-01-01,1,\n2024-01-02,2,\n2024-01-03,3,\n")
    _, out, _ = run("fill", path, "-o", tmp_path / "long.csv")
    assert "\\x1b[2Jx" in out
    assert "'=1+1" in pd.read_csv(tmp_path / "long.csv")["station"].tolist()
    run("fill", path, "-o", tmp_path / "wide.csv", "--wide")
    assert "'=1+1" in pd.read_csv(tmp_path / "wide.csv")


def test_progress_goes_to_a_terminals_standard_error(run, source, tmp_path, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    _, out, err = run("fill", source, "-o", tmp_path / "filled.csv")
    assert "Filling pm25" in err
    assert "Filling" not in out


def test_help_needs_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "fieldcast", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "inspect" in result.stdout
    assert "numpy" not in result.stderr
