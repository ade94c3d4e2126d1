"""Short names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Real or complex numbers, in single or double precision."""

Mask = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]
