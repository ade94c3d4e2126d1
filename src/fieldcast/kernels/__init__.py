"""Covariance in time and space, as pure functions of parameters."""

from fieldcast.kernels.named import csm, gcsm, gcsm_c, gcsm_cc, matern_lmc, mosm, se_lmc, sm, sm_lmc
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum

__all__ = [
    "Kernel",
    "Sum",
    "csm",
    "gcsm",
    "gcsm_c",
    "gcsm_cc",
    "matern_lmc",
    "mosm",
    "se_lmc",
    "sm",
    "sm_lmc",
]
