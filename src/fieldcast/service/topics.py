"""The topics to listen to, and the station and the variable that a topic names."""

import re
from collections.abc import Sequence

from fieldcast.data.errors import InputError
from fieldcast.io.live.payloads import is_number

PLACEHOLDERS = {"{station}": "(?P<station>[^/]*)", "{variable}": "(?P<variable>[^/]*)"}
NO_STATION = {
    "",
    "sensor",
    "sensors",
    "state",
    "data",
    "up",
    "tele",
    "telemetry",
    "readings",
    "json",
}
"""Levels that say what a message is, and not whose."""
TASMOTAS_OTHER = re.compile(
    r"(.*/)?(tasmota/discovery|cmnd|stat)/.*|(.*/)?tele/(.*/)?(STATE|LWT|INFO\d|RESULT|UPTIME)"
)
"""A Tasmota device's messages about itself, whose uptime and signal are no readings."""


class Topics:
    def __init__(self, patterns: Sequence[str]) -> None:
        """Take MQTT's filters, in which `{station}` and `{variable}` may stand for a `+`."""
        self.filters = [re.sub(r"\{(station|variable)\}", "+", each) for each in patterns]
        for pattern, own in zip(patterns, self.filters, strict=True):
            is_valid = re.fullmatch(r"(([^/+#{}\0]*|\+)/)*([^/+#{}\0]*|\+|#)", own) and own
            if not is_valid or max(map(pattern.count, PLACEHOLDERS)) > 1:
                raise InputError(
                    f"'{pattern}' is not a topic. Write it like tele/+/SENSOR, sensors/# or "
                    "air/{station}/{variable}."
                )
        self._patterns = [_as_regex(each) for each in patterns if "{" in each]

    def names(self, topic: str, payload: bytes) -> tuple[str | None, str | None] | None:
        """Return a message's station and variable as far as its topic tells, or None to skip it."""
        if not payload:  # it only clears what the broker has retained
            return None
        found = next(filter(None, (each.fullmatch(topic) for each in self._patterns)), None)
        if not found and TASMOTAS_OTHER.fullmatch(topic):
            return None
        given = found.groupdict() if found else {}
        variable = given.get("variable")
        levels = [each for each in topic.split("/") if each.casefold() not in NO_STATION]
        if not variable and len(payload) < 100 and is_number(payload.decode("latin1").strip()):
            variable = levels[-1] if levels and levels[-1] != given.get("station") else "value"
        others = [each for each in levels if each != variable]
        return given.get("station") or (others[-1] if others else None), variable


def _as_regex(pattern: str) -> re.Pattern[str]:
    wildcards = PLACEHOLDERS | {"+": "[^/]*"}
    levels = pattern.removesuffix("/#").split("/")
    rest = "(/.*)?" if pattern.endswith("/#") else ""
    return re.compile("/".join(wildcards.get(each) or re.escape(each) for each in levels) + rest)
