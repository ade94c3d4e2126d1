"""The schema of the state that `Forecaster` and `fieldcast stream` share."""

from dataclasses import replace

from fieldcast.models.forecast.aggregation import Aggregation
from fieldcast.models.forecast.driver_values import DriverValues
from fieldcast.models.forecast.drivers import Drivers
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.forecast.monitor import Monitor
from fieldcast.models.forecast.quiet import QuietHours
from fieldcast.models.forecast.scale import Scale
from fieldcast.models.forecast.stations import LastReadings
from fieldcast.models.forecast.trend import Trend
from fieldcast.models.forecast.variable import Settings, VariableForecaster
from fieldcast.online.calibration import OnlineCalibration
from fieldcast.online.engine import Batch
from fieldcast.online.field.cycles import Cycles, Harmonics
from fieldcast.online.field.drivers import Correction, DriverModel
from fieldcast.online.field.intake import Intake
from fieldcast.online.field.interpolator import Interpolator
from fieldcast.online.field.intervals import Intervals
from fieldcast.online.field.journal import Forecasts, Journal
from fieldcast.online.field.lead_risks import LeadRisks
from fieldcast.online.field.memory import Memory
from fieldcast.online.field.model import FieldModel
from fieldcast.online.field.phases import Phases
from fieldcast.online.field.regression import Regression, SiteRegression
from fieldcast.online.field.sites import Sites
from fieldcast.online.paper.engine import PaperEngine
from fieldcast.store.common import BOUNDS, CLOCK, CONVENTIONS, TRANSFORMS
from fieldcast.store.functional_dybm import SCALED_DYBM
from fieldcast.store.schema import Schema, kind

_NETWORK = (
    kind(
        "forecast_model",
        ForecastModel,
        "clock settings bounds names positions variables measures nameless step conventions "
        "kinds ordered steps_taken drivers",
        measures="has_reported",
    ),
    kind("forecast_settings", Settings, "model horizon step_hours seed learns_maps"),
    kind(
        "variable_forecaster",
        VariableForecaster,
        "name settings bounds record age is_warm scale engine chosen_at reviewed step last trend "
        "quiet_hours aggregation monitor drivers",
        record="latest",
    ),
    kind("drivers", Drivers, "named unnamed values"),
    kind(
        "driver_values",
        DriverValues,
        "name component is_amount stations positions moments sources values period",
    ),
    kind("last_readings", LastReadings, "values points"),
    kind(
        "trend",
        Trend,
        "sums block_steps steps rises falls is_followed slopes variances doubts risen",
    ),
    kind("quiet_hours", QuietHours, "highest day ceilings"),
    kind("aggregation", Aggregation, "is_amount may_be_total held rises last paces"),
    kind("monitor", Monitor, "values repeats usual faults"),
    kind("batch", Batch, "stations points values"),
    kind(
        "scale", Scale, "transform quantity centre unit usual_range is_informed", quantity="bounds"
    ),
    kind(
        "online_calibration", OnlineCalibration, "leads weights curvature counts steps ages stretch"
    ),
)
_DEFAULT_ENGINE = (
    kind(
        "field_engine",
        FieldModel,
        "leads level_rate sites memory phases cycles intake regression site_regression intervals "
        "lead_risks "
        "driver_model interpolator journal learns_maps time learned_at unread most_roaming",
    ),
    kind("sites", Sites, "points owners radius"),
    kind(
        "site_memory",
        Memory,
        "past offset errors spread readings silence suspicion doubted born oddness",
    ),
    kind("cycles", Cycles, "day tide recent_tide week year amplitudes strengths"),
    kind("harmonics", Harmonics, "angles memory least_steps gram moments energy steps"),
    kind("intake", Intake, "extremes gram moments shares age"),
    kind("regression", Regression, "leads gram moments squares steps weights"),
    kind("interpolator", Interpolator, "calibration gram mix"),
    kind("phases", Phases, "offsets priors kept values differences distances weights"),
    kind("site_regression", SiteRegression, "sums counts weights"),
    kind("lead_risks", LeadRisks, "by_lead by_phase period"),
    kind("intervals", Intervals, "moving still"),
    kind("driver_model", DriverModel, "step_hours corrections"),
    kind("correction", Correction, "looks_ahead regression without_each intervals losses"),
    replace(
        kind("journal", Journal, "times counts states features risks signals forecasts"),
        tidied=Journal.compacted,
    ),
    kind("issued_forecasts", Forecasts, "changes shared centre guess"),
)
_PAPER_ENGINE = (
    kind("paper_engine", PaperEngine, "scaled spread calibration sensors issued"),
    *SCALED_DYBM,
)

FORECAST_MODEL = Schema(
    ForecastModel,
    (*_NETWORK, *_DEFAULT_ENGINE, *_PAPER_ENGINE, CLOCK, CONVENTIONS, BOUNDS, *TRANSFORMS),
)
