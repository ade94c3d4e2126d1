import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.data.quantile import quantile


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=9), st.floats(0, 1))
def test_it_is_numpys(series, share):
    assert quantile(np.array(series), share) == pytest.approx(np.quantile(series, share), abs=1e-8)
