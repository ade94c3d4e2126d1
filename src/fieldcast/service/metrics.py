"""The service's state and its alerts, as Prometheus reads them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fieldcast.service.alerts import KINDS
from fieldcast.service.parts import Parts

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
COUNTERS = {
    "readings_stored": "Readings in the database.",
    "readings_left_out": "Stored readings that were too late, off the step or far from the rest.",
    "messages_refused": "Requests and messages that could not be read whole.",
}
GAUGES = {
    "readings_waiting": "Stored readings that the forecasts have not had yet.",
    "stations": "Stations and places that have a forecast.",
}
PARTS = ("database", "broker", "forecaster", "state file")


@dataclass
class _Collector(Collector):
    parts: Parts

    def collect(self) -> Iterator[Metric]:
        health, alerts = self.parts.health(), self.parts.learner.alerts.open
        for name, meaning in COUNTERS.items():
            yield CounterMetricFamily(f"fieldcast_{name}", meaning, health[name])
        for name, meaning in GAUGES.items():
            yield GaugeMetricFamily(f"fieldcast_{name}", meaning, health[name])

        problems = GaugeMetricFamily(
            "fieldcast_problem", "1 if a part has failed.", labels=["part"]
        )
        for part in PARTS:
            problems.add_metric([part], part in health["problems"])
        totals = GaugeMetricFamily("fieldcast_alerts", "Open alerts.", labels=["kind"])
        counts = Counter(kind for kind, _, _ in alerts)
        for kind in KINDS:
            totals.add_metric([kind], counts[kind])
        labels = ["kind", "variable", "station"]
        each_alert = GaugeMetricFamily("fieldcast_alert", "1 for each open alert.", labels=labels)
        for key in alerts:
            each_alert.add_metric(key, 1)
        yield from (problems, totals, each_alert)


def metrics_text(parts: Parts) -> bytes:
    return generate_latest(_Collector(parts))
