"""The cycles' filters against their definitions in time."""

import numpy as np
import pandas as pd

from fieldcast.online.field.cycles import Cycles


def test_cycle_filters_equal_lags_traces_and_leads():
    def signal(times):
        return np.cos(2 * np.pi * times / 24 + 1) + 0.5 * np.sin(2 * np.pi * times / 8)

    cycles, times = Cycles.start(1.0), np.arange(480)
    cycles.learn(times, signal(times)[:, None], signal(times)[:, None])
    waves = cycles.waves(np.array([5]), 2, [0.2])
    found = (waves.gains @ (np.exp(479j * waves.angles) * waves.amplitudes[:, 0])).real
    trace = pd.Series(signal(times)).ewm(alpha=0.2).mean().iloc[-1]
    expected = [signal(479) - signal(478), signal(479) - trace, signal(484) - signal(479)]
    np.testing.assert_allclose(found, expected, atol=0.01)
