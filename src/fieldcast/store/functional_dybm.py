"""The schema of a saved `FunctionalDyBM`, and the kinds that it shares with a forecaster."""

from fieldcast.online.paper.dybm import Dybm
from fieldcast.online.paper.kernel import GivenKernel, Matern, Rbf
from fieldcast.online.paper.learner import Learner, Running
from fieldcast.online.paper.rules import LeastSquares, RmsProp
from fieldcast.online.paper.scaled import ScaledDybm, Units
from fieldcast.online.paper.settings import Settings, Wishes
from fieldcast.online.paper.uncertainty import Uncertainty
from fieldcast.store.schema import Schema, kind

SCALED_DYBM = (
    kind("scaled_dybm", ScaledDybm, "machine units bound"),
    kind("dybm_units", Units, "origin lengths centre spread"),
    kind("dybm", Dybm, "functional anchors kernel decays memory rule last_points"),
    kind("rbf", Rbf, "gamma noise"),
    kind("matern", Matern, "gamma noise order"),
    kind("rmsprop", RmsProp, "rates weights mean_squares"),
    kind(
        "least_squares",
        LeastSquares,
        "rates penalties inverse_gram ridge shared_gram shared_moments",
    ),
)

FUNCTIONAL_DYBM = Schema(
    Learner,
    (
        kind(
            "functional_dybm",
            Learner,
            "wishes dimensions record steps is_warm usual_remoteness running",
        ),
        kind(
            "dybm_wishes",
            Wishes,
            "model optimizer kernel length_scale anchors lags decays noise rate sphere standardize "
            "warm_up seed",
        ),
        kind("running_dybm", Running, "settings scaled uncertainty cuts_leaps"),
        kind("dybm_settings", Settings, "kernel length_scale anchors lags decays noise rate"),
        kind(
            "dybm_uncertainty",
            Uncertainty,
            "counts squared_errors unexplained surprises amplitude mean_square age silence",
        ),
        kind("given_kernel", GivenKernel, "variance noise"),
        *SCALED_DYBM,
    ),
)
