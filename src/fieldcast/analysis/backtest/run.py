"""Backtest every variable of a network, and lay the scores out as a table."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.analysis.backtest.plans import PLANS, Plan, Unscorable
from fieldcast.analysis.backtest.scores import Trials, score_groups, time_blocks
from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress, Share, ignore_progress, in_turn
from fieldcast.data.record import Record
from fieldcast.gp.device import on_device
from fieldcast.options.verbs import BacktestOptions
from fieldcast.screening.screen import ScreenedRecord


@dataclass(frozen=True)
class Backtest:
    table: pd.DataFrame
    summary: dict[str, Any]


Job = tuple[str, Any]
"""A variable, and one of its folds."""
Spread = Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], Iterator[tuple[int, Any]]]
"""Runs a function on what is shared and each job, and gives each job's number and outcome."""


def backtest_record(
    record: ScreenedRecord, options: BacktestOptions, spread: Spread | None = None
) -> Backtest:
    """Score every variable that can be scored. The folds run here, unless `spread` is given."""
    plan = PLANS[options.task](
        record, replace(options, progress=None, stations=None)
    )  # sent to workers
    jobs, tables, variables, notes = list[Job](), [], {}, list(record.notes)
    for name in record.values:
        try:
            jobs += [(name, fold) for fold in plan.folds(name)]
        except Unscorable as reason:
            notes.append(f"{name}: not scored, as {reason}.")
    for name, every in _gathered((plan, options.device), jobs, options.progress, spread):
        if not len((trials := every.answered()).steps):
            notes.append(f"{name}: not scored, as it has too few readings to hide any.")
            continue
        table = _score(trials, plan, record, options)
        tables.append(table.assign(variable=name)[["variable", *table.columns]])
        variables[name] = {
            "unit": record.variables[name].unit,
            "cases": len(trials.steps),
            "readings": trials.count_readings(),
            "tied_share": _tied_share(record, name),
            "not_estimated": len(every.steps) - len(trials.steps),
            "scores": _overall(table),
        }
    if not tables:
        raise InputError(" ".join(["There is nothing to backtest.", *notes]))
    summary = {
        "task": options.task,
        "design": plan.description,
        "level": options.level,
        "step": str(record.step),
        "variables": variables,
        "notes": notes,
    }
    return Backtest(pd.concat(tables, ignore_index=True), summary)


def _gathered(
    shared: tuple[Plan, str],
    jobs: Sequence[Job],
    progress: Progress | None,
    spread: Spread | None,
) -> Iterator[tuple[str, Trials]]:
    """Yield each variable's trials, in the jobs' order wherever they ran."""
    turns = in_turn([name for name, _ in jobs], progress)
    if spread:
        finished = {}
        for (number, outcome), _ in zip(spread(_run_job, shared, jobs), turns, strict=True):
            if isinstance(outcome, BaseException):
                raise (
                    outcome
                    if isinstance(outcome, InputError)
                    else InputError(f"A fold failed on the workers: {outcome!r}")
                )
            finished[number] = outcome
        outcomes = (finished.pop(number) for number in range(len(jobs)))
    else:
        outcomes = (
            _run_job(shared, job, report) for job, (_, report) in zip(jobs, turns, strict=True)
        )
    for name, count in Counter(name for name, _ in jobs).items():
        yield name, Trials.joined(list(islice(outcomes, count)))


def _run_job(shared: tuple[Plan, str], job: Job, progress: Share = ignore_progress) -> Trials:
    with on_device(shared[1]), threadpool_limits(1, "blas"):
        return shared[0].trials(*job, progress)


def _tied_share(record: Record, name: str) -> float:
    """Return the share of the readings that have the commonest value, as dry hours do."""
    return round(float(pd.Series(record.values[name].ravel()).value_counts(True).iloc[0]), 4)


def _overall(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Return the scores that each method has over all the trials, in plain types."""
    rows = table[table["by"] == "all"].drop(columns=["by", "group", "cases"]).set_index("method")
    return {
        str(method): {str(score): float(each) for score, each in row.dropna().items()}
        for method, row in rows.iterrows()
    }


def _score(trials: Trials, plan: Plan, record: Record, options: BacktestOptions) -> pd.DataFrame:
    spells = time_blocks(trials.steps, plan.shortest_block)
    # A map misses a station by much the same at all times, so its stations are what is sampled.
    blocks = trials.stations if options.task == "map" else spells
    tables = []
    for by, (groups, names), own_blocks in (
        ("all", (np.zeros(len(spells), int), ["all"]), blocks),
        (plan.reach, plan.classes(trials.reach), blocks),
        ("station", (trials.stations, list(record.stations)), spells),
    ):
        table = score_groups(trials, groups, own_blocks, options.level, options.seed)
        table["group"] = pd.array(names, "str").take(table["group"].to_numpy())
        tables.append(table.assign(by=by)[["by", *table.columns]])
    return pd.concat(tables, ignore_index=True)
