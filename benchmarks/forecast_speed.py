"""A year of hours at 36 stations, 24 ahead: python benchmarks/forecast_speed.py DATA"""

import argparse
import timeit
from pathlib import Path

from against_release import aqi36
from common import print_header, print_row, read

import fieldcast
from fieldcast.data.estimates import Request
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
readings, stations = aqi36(parser.parse_args().data)
record = read(readings, stations=stations)


def model_alone():
    model = ForecastModel.fit(record, Choice(), horizon=24, learns_maps=False)
    model.predict(Leads(24)).estimates(Request())


def whole_call():
    fieldcast.forecast(readings, stations=stations, horizon=24)


print_header("what", "seconds, best of 3")
for name, job in (("the model", model_alone), ("with reading and screening", whole_call)):
    print_row(name, f"{min(timeit.repeat(job, number=1, repeat=3)):.2f}")
