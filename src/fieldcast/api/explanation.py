"""What a network is made of: `explain`, and its result."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.analysis.explain.fit import Explained, explain_readings
from fieldcast.analysis.explain.output import components_table, details
from fieldcast.analysis.explain.sketch import sketch_of
from fieldcast.api.reporting import SUFFIXES, Call, survey_of
from fieldcast.api.results import Result, container_of, delivered
from fieldcast.data.atomic import replacing
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.data.readings import Readings
from fieldcast.gp.device import Device, takes_device
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import Reading, ReadOptions
from fieldcast.io.read.record import Data, read
from fieldcast.io.write.files import check_output, write_table
from fieldcast.kernels.components import KernelName
from fieldcast.report import sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Explanation:
    def __init__(
        self,
        readings: Readings,
        results: dict[str, Explained],
        notes: list[str],
        level: float,
        seed: int,
        container: str,
        call: Call,
    ) -> None:
        self._readings, self._results, self._container = readings, results, container
        self._seed, self._call = seed, call
        self.summary: dict[str, Any] = {
            "level": level,
            "step": str(readings.step),
            "regular": readings.is_regular,
            "variables": {name: result.summary for name, result in results.items()},
            "notes": notes,
        }
        """Periods, delays and shares of variance, in plain types."""

    def __repr__(self) -> str:
        lines = [f"Explanation of {sentences.of_record(self._readings)}"]
        for name, summary in self.summary["variables"].items():
            found = [sentences.of_periods(summary), *sentences.of_delays(summary)]
            lines.append(
                " ".join([f"{name}:", *found, sentences.of_oddities(summary["odd_sensors"])])
            )
        return "\n".join(lines)

    def details(self) -> dict[str, Any]:
        """The summary, with each variable's couplings, spectra and series as NumPy arrays."""
        hours = self._readings.step.hours
        variables = {
            name: result.summary | details(result, hours) for name, result in self._results.items()
        }
        return self.summary | {
            "variables": variables,
            "times": list(self._readings.times.astype(str)),
        }

    def components(self) -> Result:
        """`time`, `station`, `variable`, `component` and `value`."""
        table = components_table(self._readings, self._results)
        if self._container == "xarray":
            return table.set_index(["variable", "component", "station", "time"]).to_xarray()
        return delivered(table, self._container)

    def figures(self) -> dict[tuple[str, str], "Figure"]:
        """Matplotlib figures, by variable and kind."""
        return dict(self._figures(self._results))

    def overview(self, variable: str) -> "Figure":
        """The figure that `fieldcast.plot` gives: the delays if there are any, else the spectra."""
        return next(figure for _, figure in self._figures([variable]))

    def save(self, path: str | os.PathLike[str], progress: Progress | None = None) -> None:
        """`.html` for the report, `.json` for the details, `.pdf` for the figures, or a table for
        the components."""
        target = Path(path)
        check_explanation_output(target, self._call.paths)
        if target.suffix.lower() in SUFFIXES:
            level, notes = self.summary["level"], tuple(self.summary["notes"])
            sketches = {name: sketch_of(result) for name, result in self._results.items()}
            test = BacktestOptions.brief("fill", level, {}, self._seed)
            survey = survey_of(
                self._readings, Question(level), test, sketches=sketches, notes=notes
            )
            self._call.write(survey, progress, target)
        elif target.suffix.lower() == ".json":
            text = json.JSONEncoder(default=np.ndarray.tolist, allow_nan=False).iterencode(
                self.details()
            )
            with replacing(target) as file:
                file.writelines(piece.encode() for piece in text)
        elif target.suffix.lower() == ".pdf":
            from fieldcast.report.explanation import write_pdf

            write_pdf((figure for _, figure in self._figures(self._results)), target)
        else:
            write_table(components_table(self._readings, self._results), target)

    def _figures(self, names: Iterable[str]) -> Iterator[tuple[tuple[str, str], "Figure"]]:
        from fieldcast.report.explanation import draw_explanation

        for name in names:
            for kind, figure in draw_explanation(
                name, self._results[name], self._readings, self.summary["level"]
            ):
                yield (name, kind), figure


def check_explanation_output(path: Path, inputs: Iterable[Path]) -> None:
    check_output(path, inputs, (".json", ".pdf", *SUFFIXES))


@takes_device
def explain(
    data: Data,
    *,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    level: float = 0.9,
    step: str | None = None,
    model: KernelName = "gcsm-cc",
    seed: int = 0,
    device: Device = "cpu",
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Explanation:
    """The periods, delays, couplings, spectra and components of each variable."""
    call = Call.of("explain", locals())
    readings = read(
        data, stations=stations, variables=variables, step=step, options=ReadOptions.of(**reading)
    )
    return Explanation(
        readings,
        *explain_readings(readings, model, level, seed, progress),
        level,
        seed,
        container_of(data),
        call,
    )
