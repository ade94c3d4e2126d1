"""One request's body or one of the broker's messages, parsed into readings."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from fieldcast.api.stream_follower import wanted_variables
from fieldcast.data.errors import InputError
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.lines import LineSplitter
from fieldcast.io.live.parser import Parser
from fieldcast.io.live.payloads import BadLine, SeveralDocuments, is_number
from fieldcast.io.live.readings import ReadingsReader
from fieldcast.options.live import ServeOptions
from fieldcast.service.database import Unavailable

MOST_BYTES = 16_000_000
MOST_READINGS = 1_000_000
BLOCK_BYTES = 250_000
MOST_PROBLEMS = 10
LONGEST_PROBLEM = 400


@dataclass(frozen=True)
class Message:
    content: bytes
    station: str | None = None
    variable: str | None = None
    """The station is that of rows that name none, and the variable that of a bare number."""
    topic: str | None = None
    """A message from the broker has one. It cannot be sent back, so its good lines are kept."""
    key: str | None = None
    """What its sender knows it by, if it may come twice."""
    may_be_repeat: bool = False
    is_old: bool = False
    """Whether it was sent at some unknown time before it came."""
    received: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.topic, self.station)).encode() + self.content).hexdigest()


@dataclass
class Parsed:
    readings: Readings
    problems: list[str]
    """What could not be read."""
    notes: list[str]
    stored: int = 0
    """How many of the readings were new."""
    unusable: dict[str, int] = field(default_factory=dict)
    """How many of them the forecasts cannot take, by the reason."""


class MessageReader:
    """Parses one message after another. The variables keep the units that they first had."""

    def __init__(self, options: ServeOptions, units: dict[str, str]) -> None:
        """Start a reader. The `stations` of the options have been opened."""
        self._options = options
        self._noun = "line"
        """What the numbers in messages count: lines, or the rows of one JSON document."""
        self._parsed = Parsed(Readings.of([]), [], [])
        self._reader = ReadingsReader(
            options.stations,
            wanted_variables(options, options.driver),
            options,
            units,
            self._note,
            self._complain,
        )

    @property
    def units(self) -> dict[str, str]:
        return self._reader.units

    def read(self, message: Message, arrival: Callable[[], datetime]) -> Parsed:
        """Return the message's readings in the order of their times, and what was wrong."""
        parsed = self._parsed = Parsed(Readings.of([]), [], [])
        self._reader.begin_message(message.received)
        self._reader.arrival, self._noun = arrival, "line"
        splitter = LineSplitter(self._options)
        parser = Parser(splitter, self._reader, self._complain, message.station)
        parts: list[Readings] = []
        try:
            self._parse(message, parser, parts)
        except (InputError, BadLine) as error:
            parsed.problems.append(str(error).removesuffix(".")[:LONGEST_PROBLEM] + ".")
        except Unavailable:
            raise
        except Exception as error:  # the broker would send it again after every crash
            parsed.problems.append(f"It could not be read: {error!r}"[:LONGEST_PROBLEM])
        readings = Readings.joined([*parts, parser.take()])
        order = np.argsort(readings.ticks, kind="stable")
        parsed.readings = readings[order[~np.isnan(readings.values[order])]]
        if not (len(parsed.readings) or parsed.problems):
            parsed.problems += parsed.notes
        if not parsed.problems and (splitter.lacks_header or not message.content.strip()):
            parsed.problems.append(
                "The first line has no readings. Send CSV rows under a header that names a time "
                "column, JSON or Influx line protocol."
            )
        return parsed

    def _parse(self, message: Message, parser: Parser, parts: list[Readings]) -> None:
        if len(message.content) > MOST_BYTES:
            raise InputError(f"A message may have {MOST_BYTES:,} bytes.")
        text = parser.splitter.decoded(message.content).strip()
        if message.variable and is_number(text):
            parser.read_rows([(("variable", "value"), [message.variable, text])], 1)
            return
        if re.match(r"\{|\[\s*[^A-Za-z]", text):
            try:
                rows, self._noun = parser.splitter.read_json(text), "row"
                for number, row in enumerate(rows, 1):
                    parser.read_rows([row], number)
                    _check_count(self._reader.count)
                return
            except SeveralDocuments:
                pass
        lines = message.content.splitlines()
        size = 1 + BLOCK_BYTES // (1 + max(map(len, lines), default=0))
        for start in range(0, len(lines), size):
            parser.read(lines[start : start + size])
            if len(found := parser.take()):
                parts.append(found)
                _check_count(sum(map(len, parts)))

    def _complain(self, problem: str) -> None:
        problem = problem.replace("line", self._noun, 1)
        if len(self._parsed.problems) >= MOST_PROBLEMS:
            raise InputError("The rest was not read.")
        self._parsed.problems.append(problem.replace("; left out.", ".")[:LONGEST_PROBLEM])

    def _note(self, note: str) -> None:
        if len(self._parsed.notes) < MOST_PROBLEMS:
            self._parsed.notes.append(note[:LONGEST_PROBLEM])


def _check_count(readings: int) -> None:
    if readings > MOST_READINGS:
        raise InputError(f"A message may have {MOST_READINGS:,} readings. Send it in parts.")
