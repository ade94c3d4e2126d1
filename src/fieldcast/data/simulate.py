"""A seeded, simulated air-quality network, with the truth behind its gaps."""

import numpy as np
import pandas as pd
from scipy import fft

from fieldcast.data.arrays import Array
from fieldcast.data.places import distances_km
from fieldcast.data.record import Grid, Record
from fieldcast.data.timegrid import Step


def simulate_network(stations: int = 12, steps: int = 1440, seed: int = 0) -> tuple[Record, Record]:
    """Return hourly PM2.5 with gaps, and the same record without them.

    Episodes drift in from the west over a daily cycle, local weather and each sensor's noise.
    """
    rng = np.random.default_rng(seed)
    positions = np.round(rng.uniform([48.0, 11.0], [48.4, 11.6], (stations, 2)), 4)
    hours = np.arange(steps)
    regional = _red_noise(rng, 1, steps + 4, memory=40)[0]
    arrival = 4 * (positions[:, 1:] - 11.0) / 0.6
    episodes = np.interp(hours + 4 - arrival, np.arange(steps + 4), regional)
    nearby = np.linalg.cholesky(np.exp(-distances_km(positions) / 25) + 1e-6 * np.eye(stations))
    log_values = (
        rng.normal(3.0, 0.2, (stations, 1))
        + 0.55 * episodes
        + rng.uniform(0.1, 0.3, (stations, 1)) * np.sin(2 * np.pi * (hours - 2) / 24)
        + 0.2 * nearby @ _red_noise(rng, stations, steps, memory=6)
        + rng.normal(0, 0.06, (stations, steps))
    )
    truth = np.round(np.exp(log_values), 1)

    seen = np.where(rng.random(truth.shape) < 0.02, np.nan, truth)
    for row in seen:
        for start in rng.integers(0, steps, 1 + steps // 200):
            row[start : start + int(np.exp(rng.uniform(0.7, 4.6)))] = np.nan
    for start in rng.integers(0, steps, 1 + steps // 500):
        seen[:, start : start + rng.integers(2, 10)] = np.nan

    grid = Grid(
        times=pd.date_range("2024-01-01", periods=steps, freq="h"),
        step=Step(pd.Timedelta(hours=1)),
        stations=tuple(f"sim{number + 1:0{len(str(stations))}}" for number in range(stations)),
        values={"pm25": truth},
        positions=positions,
    )
    complete = Record.of(grid)
    return complete.with_values({"pm25": seen}), complete


def _red_noise(rng: np.random.Generator, rows: int, steps: int, memory: float) -> Array:
    """Return series of unit variance that forget over about `memory` steps."""
    gain = (1 + (2 * np.pi * memory * fft.rfftfreq(2 * steps)) ** 2) ** -0.7
    noise: Array = fft.irfft(fft.rfft(rng.standard_normal((rows, 2 * steps))) * gain)[:, :steps]
    noise /= np.sqrt(np.mean(gain**2))
    return noise
