"""The schema of a saved `MultiTaskGP`."""

from fieldcast.gp.exact.estimator import FittedGP, Naming
from fieldcast.gp.exact.points import Points
from fieldcast.kernels.sums import Sum
from fieldcast.store.common import PROCESS, TRANSFORMS
from fieldcast.store.schema import Schema, kind

MULTITASK_GP = Schema(
    FittedGP,
    (
        kind("multitask_gp", FittedGP, "process transform naming points values"),
        kind("naming", Naming, "tasks origin has_zone"),
        kind("points", Points, "inputs tasks noise"),
        kind("kernel_sum", Sum, "parts"),
        *PROCESS,
        *TRANSFORMS,
    ),
)
