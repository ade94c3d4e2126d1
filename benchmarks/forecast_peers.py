"""statsforecast's models on each history: forecast_peers.py HISTORIES.npy OUT.npy HORIZON"""

import sys

import numpy as np
from statsforecast.models import MSTL, AutoETS

histories, horizon = np.load(sys.argv[1]), int(sys.argv[3])
forecasts = [
    [[model.forecast(history, horizon)["mean"] for history in station] for station in histories]
    for model in (AutoETS(season_length=24), MSTL(season_length=24))
]
np.save(sys.argv[2], np.moveaxis(forecasts, -1, 1))
