"""The kinds of object that several sorts of state file hold."""

from fieldcast.data.clock import Clock
from fieldcast.data.transforms import Power, Transform
from fieldcast.data.variables import Bounds, Conventions
from fieldcast.gp.network import Process
from fieldcast.kernels.spectral import Kernel
from fieldcast.models.calibration import Calibration, ErrorShape
from fieldcast.store.schema import kind

CLOCK = kind("clock", Clock, "first microseconds months day_of_month zone is_local is_binned")
CONVENTIONS = kind("conventions", Conventions, "units stamps")
BOUNDS = kind("bounds", Bounds, "lowest highest")
TRANSFORMS = (
    kind("identity_transform", Transform, "name"),
    kind("power_transform", Power, "name exponent knee top"),
)
PROCESS = (
    kind("process", Process, "kernel noise levels shifts"),
    kind("kernel", Kernel, "name weights factors means variances delays phases"),
)
CALIBRATION = (
    kind("calibration", Calibration, "lowest highest centres coefficients shapes"),
    kind("error_shape", ErrorShape, "sorted_errors median"),
)
