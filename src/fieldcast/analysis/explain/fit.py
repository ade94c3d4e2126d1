"""Explain each variable of a network: its periods, delays, couplings, spectra and components."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_limits

from fieldcast.analysis.explain.decomposition import Anatomy, dissect, split_series
from fieldcast.analysis.explain.timing import describe_timing
from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import NormalDistribution
from fieldcast.data.progress import Share, in_turn
from fieldcast.data.wording import listed
from fieldcast.gp.network import KernelGP, Process
from fieldcast.gp.pointwise import MOST_EXACT_READINGS
from fieldcast.models.fill.solvers import choose_solver
from fieldcast.options.verbs import ExplainOptions
from fieldcast.screening.screen import ScreenedRecord
from fieldcast.screening.spells import odd_sensors

MOST_STATIONS = 40
MOST_CELLS = 10_000_000
ROUNDS = 5


@dataclass(frozen=True)
class Explained:
    """One variable's explanation. Series are stations by steps, in the variable's own unit."""

    summary: dict[str, Any]
    values: Array
    band: Array
    """The posterior mean and the interval's two ends."""
    series: dict[str, Array]
    process: Process
    anatomy: Anatomy
    frequencies: Array
    """The frequencies of `spectrum`, in cycles a step."""
    spectrum: Array
    """Frequencies by stations by stations, with the noise and the delays."""


def explain_record(
    record: ScreenedRecord, options: ExplainOptions
) -> tuple[dict[str, Explained], list[str]]:
    """Return the explanation of each variable that has one, and notes."""
    notes, chosen = list(record.notes), {}
    for name, values in record.values.items():
        notes += [f"{name}: {remark}" for remark in _what_is_left_out(record, name)]
        if (rows := explained_stations(record, name)).any():
            if choose_solver(options.model, record.grid, values[rows]).name == "vecchia":
                raise InputError(
                    f"The times keep to no step, and {name} has over {MOST_EXACT_READINGS:,} "
                    "readings. Average the readings with `step`, such as `step='1h'`."
                )
            chosen[name] = rows
    if not chosen:
        raise InputError(f"There is nothing to explain. {' '.join(notes)}")
    if sum(rows.sum() for rows in chosen.values()) * len(record.times) > MOST_CELLS:
        raise InputError(
            f"Stations times steps times variables is over the limit of {MOST_CELLS:,}. Choose "
            "one with `variables`, or split the record."
        )
    results: dict[str, Explained] = {}
    with threadpool_limits(1, "blas"):
        for name, report in in_turn(list(chosen), options.progress):
            results[name] = _explain(record, name, chosen[name], options, report)
    return results, notes


def _what_is_left_out(record: ScreenedRecord, name: str) -> Iterator[str]:
    if record.variables[name].is_direction:
        yield "left out, as a direction has no spectrum."
        return
    unusable = record.unusable[name]
    for why in sorted(set(unusable.values())):
        yield f"left out ({why}): {listed([each for each in unusable if unusable[each] == why])}."
    if (count := record.usable(name).sum()) > MOST_STATIONS:
        yield f"only the {MOST_STATIONS} of {count:,} stations with most readings are explained."


def explained_stations(record: ScreenedRecord, name: str) -> Mask:
    """Mark the usable stations with most readings. A direction has none to explain."""
    rows = record.usable(name) & (not record.variables[name].is_direction)
    ranked = np.argsort(-np.isfinite(record.values[name]).sum(axis=1) * rows, kind="stable")
    return rows & np.isin(np.arange(len(rows)), ranked[:MOST_STATIONS])


def _explain(
    record: ScreenedRecord, name: str, rows: Mask, options: ExplainOptions, progress: Share
) -> Explained:
    values, trusted = record.values[name][rows].astype(float), record.trusted(name)[rows]
    stations = [station for station, kept in zip(record.stations, rows, strict=True) if kept]
    variable, level = record.variables[name], options.level
    timing = describe_timing(record.grid, trusted, stations, level)
    solver = choose_solver(options.model, record.grid, trusted)
    build = solver.builder(record.grid.part(np.flatnonzero(rows), slice(None)))
    gp = cast(KernelGP, build(trusted, options.seed))  # as the model is always a named kernel
    for done in range(ROUNDS):
        progress(0.8 * done / ROUNDS)
        gp.learn()
    moments = gp.predict()
    distribution = NormalDistribution(moments.centre, moments.spread, variable.bounds.clip)
    band = distribution.quantiles(np.array([0.5, (1 - level) / 2, (1 + level) / 2]))
    spreads = np.nanstd(trusted, axis=1)
    spreads[spreads == 0] = 1
    periods = [period["steps"] for period in timing["periods"]]
    anatomy = dissect(gp, spreads, periods, record.step.hours)
    series = split_series(gp, anatomy, values)
    summary = {
        "unit": variable.unit,
        "stations": stations,
        "model": options.model,
        "solver": solver.name,
        **timing,
        "odd_sensors": odd_sensors(record, name),
        "variance_shares": _shares(series, trusted, spreads),
    }
    band = np.where(np.isnan(values), band, values)
    return Explained(summary, values, band, series, gp.process(), anatomy, *_spectrum(gp))


def _shares(series: dict[str, Array], values: Array, spreads: Array) -> dict[str, float]:
    """Return each series' covariance with the readings, so that the shares add up to 1."""
    centred = (values - np.nanmean(values, axis=1, keepdims=True)) / spreads[:, None]
    total = np.nansum(centred**2) + 1e-300
    return {
        name: round(float(np.nansum(centred * part / spreads[:, None]) / total), 4)
        for name, part in series.items()
    }


def _spectrum(gp: KernelGP) -> tuple[Array, Array]:
    process, frequencies = gp.process(), gp.frequencies[1:]
    spacing = 0.5 / frequencies[-1]
    folded = sum(process.kernel.spectrum(frequencies - alias / spacing) for alias in (0, 1))
    turn = np.exp(-2j * np.pi * frequencies[:, None] * process.shifts[:, 0])
    density = folded + np.diag(process.noise) * spacing
    return frequencies, density * turn[:, :, None] * turn[:, None].conj()
