"""The schema of a saved fill model."""

from fieldcast.data.record import Grid
from fieldcast.data.rejection import Exclusion, Rejection
from fieldcast.data.timegrid import Step
from fieldcast.data.transforms import Intermittent
from fieldcast.gp.direction import DirectionParameters
from fieldcast.gp.grid.conditioned import GridParameters
from fieldcast.gp.grid.coupled import CoupledSpectrum
from fieldcast.gp.grid.shared import SharedSpectrum
from fieldcast.gp.grid.tiles import Tile, TiledParameters
from fieldcast.gp.pointwise import PointwiseParameters
from fieldcast.kernels.bands import Bands
from fieldcast.models.fill.corrector import Corrector, Featuriser
from fieldcast.models.fill.driven.held import HeldDrivers
from fieldcast.models.fill.driven.model import Blend, DrivenModel, Responses
from fieldcast.models.fill.driven.response import Form, Gates, Response, Scaling, Term
from fieldcast.models.fill.evidence import Kinship
from fieldcast.models.fill.gap_model import Fills, GapModel, Link
from fieldcast.models.fill.mixture import Mixture
from fieldcast.models.fill.model import FillModel, Part, StepDraws
from fieldcast.models.fill.perceptron import Perceptron
from fieldcast.models.protocol import Choice
from fieldcast.store.common import BOUNDS, CALIBRATION, CONVENTIONS, PROCESS, TRANSFORMS
from fieldcast.store.schema import Schema, kind

_NETWORK = (
    kind(
        "fill_model",
        FillModel,
        "choice may_correct grid conventions bounds parts gathering_step kinds rejection "
        "step_draws drivers",
    ),
    kind("step_draws", StepDraws, "keys draws"),
    kind("rejection", Rejection, "reject exclusions"),
    kind("exclusion", Exclusion, "station variable start end"),
    kind("choice", Choice, "name seed"),
    kind("grid", Grid, "times step stations values positions is_regular"),
    kind("step", Step, "duration months"),
    kind("fill_part", Part, "model fills"),
    kind("fills", Fills, "rows columns centre scale group gp_spread floor ceiling"),
    kind(
        "gap_model",
        GapModel,
        "stations steps link gp corrector companions mixture driven line_shares calibration "
        "sensor_values decimals summary",
    ),
    kind("mixture", Mixture, "factors furthest doubt"),
    kind("link", Link, "transform bounds plausible is_direction"),
    kind("intermittent_transform", Intermittent, "name exponent knee top jump"),
)
_GAUSSIAN_PROCESS = (
    kind("grid_parameters", GridParameters, "levels scales delays spectrum"),
    kind("tiled_parameters", TiledParameters, "tiles parts"),
    kind("tile", Tile, "rows earlier size"),
    kind("shared_spectrum", SharedSpectrum, "bands basis weights"),
    kind("coupled_spectrum", CoupledSpectrum, "bands basis densities"),
    kind("bands", Bands, "length knots shapes centres widths"),
    kind("pointwise_parameters", PointwiseParameters, "process"),
    kind("direction_parameters", DirectionParameters, "parts"),
    *PROCESS,
)
_DRIVERS = (
    kind("held_drivers", HeldDrivers, "names grid units kinds"),
    kind("driven_model", DrivenModel, "responses gp blend seed"),
    kind("driven_blend", Blend, "share factor widening"),
    kind("responses", Responses, "names form cycles worth stations"),
    kind("response_form", Form, "are_amounts delays memory"),
    kind("response", Response, "scaling limits gates first stages second"),
    kind("response_term", Term, "scaling slopes"),
    kind("gates", Gates, "scaling weights"),
    kind("scaling", Scaling, "means spreads"),
)
_CORRECTION = (
    kind("corrector", Corrector, "featuriser standard members floor share narrowing"),
    kind("featuriser", Featuriser, "transform levels units kinship weights"),
    kind("kinship", Kinship, "weights unlikeness patterns"),
    kind("perceptron", Perceptron, "sizes vector"),
)

FILL_MODEL = Schema(
    FillModel,
    (
        *_NETWORK,
        *_GAUSSIAN_PROCESS,
        *_DRIVERS,
        *_CORRECTION,
        *CALIBRATION,
        *TRANSFORMS,
        CONVENTIONS,
        BOUNDS,
    ),
)
