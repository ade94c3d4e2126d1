"""One name and one unit for each variable."""

import numpy as np
import pandas as pd
import pytest
from helpers import read
from sample_tables import HOURS, OZONE, PPB, table

from fieldcast import Forecaster, InputError
from fieldcast.api.stream import Stream
from fieldcast.data.units import conversion
from fieldcast.data.variables import variable_key
from fieldcast.options.verbs import StreamOptions


@pytest.mark.parametrize(
    ("species", "source", "value", "target", "expected"),
    [
        ("no2", "ppb", 1, "µg/m³", 1.9125),
        ("o3", "Parts per million", 0.001, "ugm-3", 1.9953),
        ("co", "mg/m3", 1.1644, "ppm", 1),
        ("so2", "ppb", 1, "ug m-3", 2.6633),
        ("", "°F", 212, "degree celsius", 100),
        ("", "Deg C", 0, "K", 273.15),
        ("", "knots", 1, "km/h", 1.852),
        ("", "miles/hour", 1, "ms-1", 0.44704),
        ("", "inHg", 29.9213, "mbar", 1013.25),
        ("", "cfs", 1, "m3/s", 0.0283168),
        ("", "in", 1, "mm", 25.4),
        ("", "counts", 3, "Counts", 3),
    ],
)
def test_conversions(species, source, value, target, expected):
    factor, offset = conversion("x", species, source, target)
    assert value * factor + offset == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("name", "unit"), [("pm25", "ppb"), ("o3", "furlongs"), ("o3", "degC")])
def test_units_with_no_rule_between_them_are_refused(name, unit):
    with pytest.raises(InputError, match=f"'{name}' comes in .*no rule"):
        read([table(name=name, unit="ug/m3"), table("b", name=name, unit=unit)])


def test_names_that_are_one_variable_and_names_that_are_not():
    assert {variable_key(name) for name in ("PM2.5", "pm25", "pm2_5 (µg/m³)")} == {"pm25"}
    assert len({variable_key(name) for name in ("PM1.0", "PM10", "PM10.0", "T (north)", "T")}) == 5
    both = table(name="T (C)", **{"T (F)": OZONE * 1.8 + 32})
    assert list(read(both).values) == ["T (C)", "T (F)"]
    assert list(read(both, variables="t (f)").values) == ["T (F)"]


def test_a_forecaster_converts_later_readings_to_its_own_conventions(tmp_path, write):
    Forecaster().fit(
        table(times=HOURS[:150], values=OZONE[:150], unit="ug/m3"), stamps="start"
    ).save(tmp_path / "s")
    expected = Forecaster().fit(table(unit="ug/m3")).predict()
    later = table(
        times=HOURS[150:] + HOURS.freq, values=OZONE[150:] * PPB, name="Ozone", unit="ppb"
    )
    updated = Forecaster.load(tmp_path / "s").update(later, stamps="end").predict()
    pd.testing.assert_frame_equal(updated, expected, rtol=1e-3)

    rows, lines = [], later.to_csv(index=False).encode().splitlines()
    Stream(StreamOptions(state=tmp_path / "s", stamps="end"), rows.extend, len).follow(lines)
    assert rows[-1][:3] == (str(expected["time"].item()), "a", "o3")
    assert rows[-1][3][0] == pytest.approx(expected["value"].item(), rel=1e-3)


def test_a_stream_takes_the_options_and_leaves_out_a_unit_that_it_cannot_convert():
    lines = [
        "Zeit;Ort;x;unit",
        "1.3.24 0h;a;1;m",
        "1.3.24 1h;a;150;cm",
        "1.3.24 1h;b;leer;m",
        "1.3.24 2h;a;2;K",
    ]
    options = StreamOptions(
        date_format="%d.%m.%y %Hh", missing="leer", columns={"time": "Zeit", "station": "Ort"}
    )
    rows, messages = [], []
    Stream(options, rows.extend, messages.append).follow(map(str.encode, lines))
    assert rows[-1][:2] == ("2024-03-01 02:00:00", "a")
    assert 1 < rows[-1][3][0] < 2
    assert messages == [
        "line 5: 'x' comes in K and in m, and no rule converts between them; left out."
    ]


def test_a_gas_is_converted_at_the_temperature_that_its_unit_states():
    ppb = table(values=np.full(200, 10.0), unit="ppb")
    mass = table("b", values=np.full(200, 19.618), unit="Micrograms/cubic meter (25 C)")[:50]
    assert read([ppb, mass]).values["o3"][1, 0] == pytest.approx(10, abs=0.002)
