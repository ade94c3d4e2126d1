"""The schema of a map model's state."""

from fieldcast.gp.field import Field
from fieldcast.gp.spatial_prior import SpatialPrior
from fieldcast.kernels.spatial import LocationKernels, Locations
from fieldcast.models.map.model import MapModel
from fieldcast.models.map.online import OnlineMap
from fieldcast.models.map.spectral import ErrorClues, SpectralMap
from fieldcast.store.common import CALIBRATION
from fieldcast.store.forecast_model import FORECAST_MODEL
from fieldcast.store.schema import Schema, kind

MAP_MODEL = Schema(
    MapModel,
    (
        kind("map_model", MapModel, "spectral online"),
        kind("online_map", OnlineMap, "name first_step covariates rehearsed current"),
        kind(
            "spectral_map",
            SpectralMap,
            "first_step covariates transform bounds field clues calibration",
        ),
        kind(
            "error_clues", ErrorClues, "fill_spreads level level_spread error_sizes shares_observed"
        ),
        kind("spatial_field", Field, "kernels mean loadings priors left_out"),
        kind("location_kernels", LocationKernels, "stations reaches centres spreads"),
        kind("locations", Locations, "positions covariates"),
        kind("spatial_prior", SpatialPrior, "kernels weights nuggets"),
        *CALIBRATION,
        *FORECAST_MODEL.kinds,
    ),
)
