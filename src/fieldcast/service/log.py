"""The service's messages, and what is wrong with it at present."""

import threading
import time
from collections import deque

from fieldcast.data.wording import counted
from fieldcast.io.live.readings import Report
from fieldcast.options.declare import with_flags
from fieldcast.service.database import now_as_text

KEPT_MESSAGES = 20
LINES_A_MINUTE = 200
"""A network that is all late would otherwise fill the disk with messages."""


class Log:
    def __init__(self, report: Report) -> None:
        self.problems: dict[str, str] = {}
        """What ails each part that is not working. It is replaced, and never changed in place."""
        self._report = report
        self._latest = deque[dict[str, str]](maxlen=KEPT_MESSAGES)
        self._minute, self._lines = 0, 0
        self._lock = threading.Lock()

    @property
    def latest(self) -> list[dict[str, str]]:
        with self._lock:
            return [each | {"text": with_flags(each["text"])} for each in reversed(self._latest)]

    def say(self, text: str, is_urgent: bool = False) -> None:
        with self._lock:
            self._latest.append({"time": now_as_text(), "text": text})
            if (minute := int(time.monotonic() / 60)) != self._minute:
                if self._lines > LINES_A_MINUTE:
                    self._report(f"{counted(self._lines - LINES_A_MINUTE, 'message')} not shown.")
                self._minute, self._lines = minute, 0
            self._lines += not is_urgent
            if is_urgent or self._lines <= LINES_A_MINUTE:
                self._report(text)

    def set_problem(self, part: str, problem: str | None) -> None:
        """Note that a part has failed, or with None that it works. A change is reported."""
        problem = problem and with_flags(problem)
        with self._lock:
            if self.problems.get(part) == problem:
                return
            others = {key: each for key, each in self.problems.items() if key != part}
            self.problems = others | {part: problem} if problem else others
        self.say(problem or f"The {part} is working again.", is_urgent=True)
