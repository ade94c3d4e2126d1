"""The kinds of object that several sorts of state file hold."""

from fieldcast.data.clock import Clock
from fieldcast.data.conventions import Conventions
from fieldcast.data.quantities import Quantity
from fieldcast.data.transforms import Power, Transform
from fieldcast.gp.process import Process
from fieldcast.kernels.spectral import Kernel
from fieldcast.store.schema import kind

CLOCK = kind("clock", Clock, "first microseconds months day_of_month zone is_local is_binned")
CONVENTIONS = kind("conventions", Conventions, "units stamps")
BOUNDS = kind("bounds", Quantity, "lowest highest")
TRANSFORMS = (
    kind("identity_transform", Transform, "name"),
    kind("power_transform", Power, "name exponent knee top"),
)
PROCESS = (
    kind("process", Process, "kernel noise levels shifts"),
    kind("kernel", Kernel, "name weights factors means variances delays phases"),
)
