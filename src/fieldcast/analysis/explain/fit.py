"""Explain each variable of a network: its periods, delays, couplings, spectra and components."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from threadpoolctl import threadpool_limits

from fieldcast.analysis.explain.decomposition import Anatomy, dissect, split_series
from fieldcast.analysis.explain.timing import describe_timing
from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress, in_turn
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.wording import listed
from fieldcast.gp.network import KernelGP
from fieldcast.gp.process import Process
from fieldcast.kernels.components import KernelName, form_of
from fieldcast.models.fill.solvers import MOST_EXACT_READINGS, choose_solver
from fieldcast.screening.oddities import find_oddities
from fieldcast.screening.rules import find_spikes, unusable_stations
from fieldcast.tasks.requests import check_level

MOST_STATIONS = 40
MOST_CELLS = 10_000_000
ROUNDS = 5


@dataclass(frozen=True)
class Explained:
    """One variable. Series are stations by steps, in the variable's own unit."""

    summary: dict[str, Any]
    values: Array
    band: Array
    """The posterior mean and the interval's two ends."""
    series: dict[str, Array]
    process: Process
    anatomy: Anatomy
    frequencies: Array
    """In cycles a step."""
    spectrum: Array
    """Frequencies by stations by stations, with the noise and the delays."""


def explain_readings(
    readings: Readings, model: KernelName, level: float, seed: int, progress: Progress | None
) -> tuple[dict[str, Explained], list[str]]:
    """Each variable that can be explained, and notes."""
    form_of(model)
    check_level(level)
    if seed < 0:
        raise InputError("The seed cannot be negative.")
    notes, chosen = list(readings.notes), {}
    for name, values in readings.values.items():
        rows, remarks = _choose_stations(readings, name, values)
        notes += [f"{name}: {remark}" for remark in remarks]
        if rows.any():
            if choose_solver(model, readings, values[rows]).name == "vecchia":
                raise InputError(
                    f"The times keep to no step, and {name} has over {MOST_EXACT_READINGS:,} "
                    "readings. Average the readings with --step, such as --step 1h."
                )
            chosen[name] = rows
    if not chosen:
        raise InputError(f"There is nothing to explain. {' '.join(notes)}")
    if sum(rows.sum() for rows in chosen.values()) * len(readings.times) > MOST_CELLS:
        raise InputError(
            f"Stations times steps times variables is over the limit of {MOST_CELLS:,}. Choose "
            "one --variable, or split the record."
        )
    results: dict[str, Explained] = {}
    with threadpool_limits(1, "blas"):
        for name, report in in_turn(list(chosen), progress):
            results[name] = _explain(readings, name, chosen[name], model, level, seed, report)
    return results, notes


def _choose_stations(readings: Readings, name: str, values: Array) -> tuple[Array, list[str]]:
    rows = np.ones(len(values), bool)
    if judge_quantity(name, values).is_direction:
        return ~rows, ["left out, as a direction has no spectrum."]
    unusable = unusable_stations(values)
    rows[list(unusable)] = False
    notes = [
        f"left out ({why}): "
        f"{listed([readings.stations[row] for row in unusable if unusable[row] == why])}."
        for why in sorted(set(unusable.values()))
    ]
    if rows.sum() > MOST_STATIONS:
        notes.append(
            f"only the {MOST_STATIONS} of {rows.sum():,} stations with most readings are explained."
        )
    return best_covered(values, rows, MOST_STATIONS), notes


def best_covered(values: Array, rows: Mask, count: int) -> Mask:
    """Of those rows, the ones with most readings."""
    ranked = np.argsort(-np.isfinite(values).sum(axis=1) * rows, kind="stable")
    return rows & np.isin(np.arange(len(rows)), ranked[:count])


def _explain(
    readings: Readings,
    name: str,
    rows: Array,
    model: KernelName,
    level: float,
    seed: int,
    progress: Callable[[float], None],
) -> Explained:
    values = readings.values[name][rows].astype(float)
    trusted = np.where(find_spikes(values), np.nan, values)
    stations = [station for station, kept in zip(readings.stations, rows, strict=True) if kept]
    timing = describe_timing(readings, trusted, stations, level)
    solver = choose_solver(model, readings, trusted)
    gp = solver.builder(readings, rows)(trusted, seed)
    for done in range(ROUNDS):
        progress(0.8 * done / ROUNDS)
        gp.learn()
    prediction = gp.predict()
    quantity = judge_quantity(name, trusted)
    reach = special.ndtri((1 + level) / 2) * prediction.spread * np.array([0, -1, 1])[:, None, None]
    band = np.clip(prediction.centre + reach, quantity.lowest, quantity.highest)

    spreads = np.nanstd(trusted, axis=1)
    spreads[spreads == 0] = 1
    periods = [period["steps"] for period in timing["periods"]]
    anatomy = dissect(gp, spreads, periods, readings.step.hours)
    series = split_series(gp, anatomy, values)
    summary = {
        "unit": readings.conventions.units.get(name, ""),
        "stations": stations,
        "model": model,
        "solver": solver.name,
        **timing,
        "odd_sensors": find_oddities(readings, name),
        "variance_shares": _shares(series, trusted, spreads),
    }
    band = np.where(np.isnan(values), band, values)
    return Explained(summary, values, band, series, gp.process(), anatomy, *_spectrum(gp))


def _shares(series: dict[str, Array], values: Array, spreads: Array) -> dict[str, float]:
    """Each series' covariance with the readings, so that the shares add up to 1."""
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
