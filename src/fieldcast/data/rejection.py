"""The flags that a reading can get, and the user's rules for which readings count as gaps."""

import operator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError

VERDICTS = {
    "excluded": "fail",
    "code": "fail",
    "impossible": "fail",
    "frozen": "fail",
    "spike": "suspect",
    "offset": "suspect",
    "gain": "suspect",
    "drift": "suspect",
    "clock": "suspect",
    "erratic": "suspect",
    "unlike": "suspect",
}
"""Each kind of flag, with its verdict: `fail` where no real signal looks so."""
FLAGS = ("", *VERDICTS)
"""An array of flags holds places in this list, so 0 is a reading with no flag."""


def flagged_as(flags: Array, *kinds: str) -> Mask:
    return np.isin(FLAGS, kinds)[flags]


@dataclass(frozen=True)
class Exclusion:
    """A spell that the user wants left out. An empty field sets no limit."""

    station: str
    variable: str
    start: str
    end: str
    """Both times are in ISO 8601. One with no offset is on the clock of the readings."""

    def covers(self, times: pd.DatetimeIndex) -> Mask:
        inside = np.ones(len(times), bool)
        for text, compare in ((self.start, operator.ge), (self.end, operator.le)):
            if not text:
                continue
            limit = pd.Timestamp(text)
            if limit.tz and not times.tz:
                raise InputError(
                    f"`exclude` has the time {limit}, with an offset, but the readings have no "
                    "time zone. Name theirs with `timezone`."
                )
            inside &= compare(times if limit.tz else times.tz_localize(None), limit)
        return inside


@dataclass(frozen=True)
class Rejection:
    """What the options `reject` and `exclude` say. It travels with a record."""

    reject: str = "fail"
    exclusions: tuple[Exclusion, ...] = ()

    def rejected(self, flags: Array) -> Mask:
        """Mark the flags whose readings count as gaps."""
        verdicts = {"none": (), "fail": ("fail",), "suspect": ("fail", "suspect")}[self.reject]
        kinds = [kind for kind, verdict in VERDICTS.items() if verdict in verdicts]
        return flagged_as(flags, "excluded", *kinds)

    def continued_by(self, later: "Rejection") -> "Rejection":
        """Join a saved model's rules with a later call's, whose `reject` wins if it was given."""
        reject = self.reject if later.reject == Rejection.reject else later.reject
        return Rejection(reject, tuple(dict.fromkeys(self.exclusions + later.exclusions)))
