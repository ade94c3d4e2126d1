"""Chronos-2's forecasts, in its own environment: chronos_peer.py GIVEN.npz MADE.npz"""

import sys
import time

import numpy as np
import torch
from chronos import Chronos2Pipeline
from series import PROBABILITIES

CONTEXT = 1024

torch.set_num_threads(1)  # more threads only add to its CPU time
pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
given = np.load(sys.argv[1])
values, forecasts, seconds = given["values"].astype(np.float32), [], []
for origin in given["origins"]:
    started = time.process_time()
    (found,), _ = pipeline.predict_quantiles(
        [values[:, : origin + 1][:, -CONTEXT:]],
        prediction_length=int(given["horizon"]),
        quantile_levels=PROBABILITIES.round(1).tolist(),
    )
    seconds.append(time.process_time() - started)
    forecasts.append(found.numpy().transpose(2, 0, 1))
np.savez(sys.argv[2], quantiles=np.stack(forecasts, axis=1), seconds=np.median(seconds))
