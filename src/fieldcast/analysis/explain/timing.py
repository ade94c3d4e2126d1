"""A network's periods and delays, from its readings alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import gap_durations, interpolate
from fieldcast.data.record import Grid
from fieldcast.gp.delays import Lead, find_leads, find_slow_leads, order_stations
from fieldcast.gp.grid.start import levels_and_scales
from fieldcast.gp.periods import find_periods, sharpen_period

CALENDAR_HOURS = (24, 168, 8766)
FALSE_ALARMS = 1e-4
"""A false line costs a fill little, but misleads a reader."""
MOST_RESAMPLED_STEPS = 100_000
FEWEST_SUPPORTING_SPELLS = 5
"""A delay's evidence must be spread over so many spells, or over half of a short record's."""
FALSE_ORDERS = 0.01
"""The chance that any of a network's delays is called clear, if none is real."""


def describe_timing(
    grid: Grid, values: Array, stations: Sequence[str], level: float
) -> dict[str, Any]:
    """Return `periods`, `delays`, `leads` and `slow_changes`, in plain types."""
    levels, scales = levels_and_scales(values)
    anomalies, steps = (values - levels) / scales, 1.0
    if not grid.is_regular:
        anomalies, steps = _resampled(anomalies, grid.offsets())
    hours = grid.step.hours

    def in_units(amount: float) -> dict[str, float]:
        count = float(amount * steps)
        units = {"steps": count, "hours": count * hours, "days": count * hours / 24}
        return {name: float(f"{each:.6g}") for name, each in units.items()}

    def described(leads: Sequence[Lead]) -> list[dict[str, Any]]:
        # The earliest and the latest are picked from all the pairs, so chance has that many tries.
        pairs = max(len(stations) * (len(stations) - 1) // 2, 1)
        found = []
        for lead in leads:
            shares = np.array([(1 + level) / 2, 1 - FALSE_ORDERS / 2 / pairs])
            reach, chance = special.stdtrit(len(lead.influence) - 1, shares) * lead.error
            found.append(
                {
                    "leader": stations[lead.first],
                    "follower": stations[lead.second],
                    "delay": in_units(lead.delay),
                    "lower": in_units(lead.delay - reach),
                    "upper": in_units(lead.delay + reach),
                    "clear": bool(lead.delay > max(reach, chance)),
                }
            )
        return found

    periods = find_periods(
        anomalies, [span / hours / steps for span in CALENDAR_HOURS], FALSE_ALARMS
    )
    leads = _recurring(find_leads(anomalies))
    forwards = [
        lead if lead.delay >= 0 else Lead(lead.second, lead.first, -lead.delay, -lead.influence)
        for lead in leads
    ]
    slow_changes = None
    if slow := find_slow_leads(anomalies, leads):
        slow_changes = {
            "averaged_over": in_units(slow[0]),
            "delays": described(order_stations(_recurring(slow[1]), len(stations))),
        }
    return {
        "periods": [in_units(sharpen_period(anomalies, each)) for each in periods],
        "delays": described(order_stations(leads, len(stations))),
        "leads": described(sorted(forwards, key=lambda lead: -lead.delay)),
        "slow_changes": slow_changes,
    }


def ranked_delays(delays: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Return the delays that may be put in order: the clear ones, with their leaders' own."""
    leaders = {each["leader"] for each in delays if each["clear"]}
    return [each for each in delays if each["clear"] or each["follower"] in leaders]


def _recurring(leads: list[Lead]) -> list[Lead]:
    """Return the leads that many spells bear out. One shower's track says nothing of the next's."""
    kept = [
        lead
        for lead in leads
        if lead.support >= min(FEWEST_SUPPORTING_SPELLS, len(lead.influence) / 2)
    ]
    # Where most pairs rest on a few events, the others have the same events and more noise.
    return kept if 2 * len(kept) > len(leads) else []


def _resampled(values: Array, times: Array) -> tuple[Array, float]:
    """Return the values at the stations' usual spacing, and that spacing. Long holes stay holes."""
    observed = np.isfinite(values)
    spacing = np.median([np.median(np.diff(times[row])) for row in observed])
    spacing = max(float(spacing), times[-1] / MOST_RESAMPLED_STEPS)
    regular = np.arange(0, times[-1], spacing)
    result = np.array([np.interp(regular, times, row) for row in interpolate(values, times)])
    holes = gap_durations(observed, times)[:, np.searchsorted(times, regular)] > 5 * spacing
    return np.where(holes & ~holes.all(axis=1, keepdims=True), np.nan, result), spacing
