"""The schema of a map model's state."""

from fieldcast.models.map.kernels import LocationKernels, Locations
from fieldcast.models.map.kriging import Covariance, Kriging
from fieldcast.models.map.model import MapModel, Tile
from fieldcast.models.map.online import OnlineMap
from fieldcast.models.map.stations import Outlook, StationValues
from fieldcast.models.map.surface import Surface
from fieldcast.store.common import CALIBRATION
from fieldcast.store.forecast_model import FORECAST_MODEL
from fieldcast.store.schema import Schema, kind

MAP_MODEL = Schema(
    MapModel,
    (
        kind("map_model", MapModel, "surfaces online"),
        kind("map_tile", Tile, "surface core"),
        kind("online_map", OnlineMap, "name first_step covariates rehearsed current"),
        kind(
            "surface",
            Surface,
            "first_step covariates transform bounds kriging past usual calibration outlook",
        ),
        kind("station_values", StationValues, "anomalies spreads error_sizes shares_observed"),
        kind("outlook", Outlook, "forecaster live numbers persistence"),
        kind("kriging", Kriging, "kernels levels of_levels of_anomalies plain"),
        kind("spatial_covariance", Covariance, "weights nuggets precision"),
        kind("location_kernels", LocationKernels, "stations ranges centres spreads"),
        kind("locations", Locations, "positions covariates"),
        *CALIBRATION,
        *FORECAST_MODEL.kinds,
    ),
)
