import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import arrays

from fieldcast.data.gaps import gap_lengths, steps_to_reading, within_span


@given(arrays(bool, (3, 12)))
def test_gap_shapes_agree_with_plain_loops(observed):
    for row, seen in enumerate(observed):
        readings = np.flatnonzero(seen)
        for step in range(12):
            before = max((at for at in readings if at <= step), default=-1)
            after = min((at for at in readings if at >= step), default=12)
            assert gap_lengths(~observed)[row, step] == max(after - before - 1, 0)
            assert within_span(observed)[row, step] == (before >= 0 and after < 12)
            if readings.size:
                assert steps_to_reading(observed)[row, step] == np.abs(readings - step).min()
