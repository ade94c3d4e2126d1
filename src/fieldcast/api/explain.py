"""`fieldcast.explain`: what a network is made of, and the object that holds the answer."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldcast.analysis.explain.fit import explain_record
from fieldcast.analysis.explain.output import components_table, details
from fieldcast.analysis.explain.sketch import sketch_of
from fieldcast.api.reporting import Call, own_backtest
from fieldcast.api.verb import REPORT_SUFFIXES, Result, as_frame, container_of, verb
from fieldcast.data.estimates import Request
from fieldcast.data.progress import Progress
from fieldcast.io.read.record import Data, read
from fieldcast.io.write.files import TABLE_SUFFIXES, check_suffix, check_targets, write_table
from fieldcast.options.shared import FilePath
from fieldcast.options.verbs import ExplainOptions
from fieldcast.report import sentences
from fieldcast.screening.screen import screen
from fieldcast.store.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (*TABLE_SUFFIXES, ".json", ".pdf", *REPORT_SUFFIXES)


class Explanation:
    """The periods, delays, couplings, spectra and components that `fieldcast.explain` found.

    Its attribute `summary` holds the periods, delays and shares of variance, in plain types.

    Parameters
    ----------
    data : path, frame or dataset, or a list of them
        The record to explain.
    options : ExplainOptions
        The keywords of `fieldcast.explain`, which is the way to make one.

    Examples
    --------
    >>> import fieldcast
    >>> explanation = fieldcast.explain(fieldcast.example_network())
    >>> list(explanation.components().columns)
    ['time', 'station', 'variable', 'component', 'value']
    >>> explanation.save("details.json")
    """

    def __init__(self, data: Data, options: ExplainOptions) -> None:
        self._record = record = screen(read(data, options))
        self._results, notes = explain_record(record, options)
        self._container, self._call = container_of(data), Call.of("explain", data, options)
        self._test = replace(own_backtest("fill", options, "auto"), progress=None)
        self.summary: dict[str, Any] = {
            "level": options.level,
            "step": str(record.step),
            "regular": record.is_regular,
            "variables": {name: result.summary for name, result in self._results.items()},
            "notes": notes,
        }

    def __repr__(self) -> str:
        lines = [f"Explanation of {sentences.of_record(self._record)}"]
        for name, summary in self.summary["variables"].items():
            found = [sentences.of_periods(summary), *sentences.of_delays(summary)]
            lines.append(
                " ".join([f"{name}:", *found, sentences.of_oddities(summary["odd_sensors"])])
            )
        return "\n".join(lines)

    def details(self) -> dict[str, Any]:
        """Give everything that was found.

        Returns
        -------
        dict
            The summary, with each variable's couplings, spectra and series as NumPy arrays.
        """
        hours = self._record.step.hours
        variables = {
            name: each.summary | details(each, hours) for name, each in self._results.items()
        }
        times = list(self._record.times.astype(str))
        return self.summary | {"variables": variables, "times": times}

    def components(self) -> Result:
        """Split each series into parts that add up to its readings.

        Returns
        -------
        table, in the container that the data came in
            `time`, `station`, `variable`, `component` and `value`.
        """
        table = components_table(self._record, self._results)
        if self._container == "xarray":
            return table.set_index(["variable", "component", "station", "time"]).to_xarray()
        return as_frame(table, self._container)

    def figures(self) -> dict[tuple[str, str], "Figure"]:
        """Draw every figure.

        Returns
        -------
        dict
            Matplotlib figures, by variable and kind.
        """
        return dict(self._figures(self._results))

    def overview(self, variable: str) -> "Figure":
        """Draw the figure that `fieldcast.plot` gives.

        Parameters
        ----------
        variable : str
            The variable's name, as the summary has it.

        Returns
        -------
        matplotlib.figure.Figure
            The delays if there are any, and otherwise the spectra.
        """
        return next(figure for _, figure in self._figures([variable]))

    def save(self, path: FilePath, progress: Progress | None = None) -> None:
        """Write the report, the details, the figures or the components.

        Parameters
        ----------
        path : path
            A name that ends in .html, .json, .pdf or a table's suffix, in that order of contents.
        progress : function, optional
            It is called with the part in hand and the share of a report done.

        Returns
        -------
        None
        """
        target = Path(path)
        check_targets([target], self._call.paths)
        check_suffix(target, SUFFIXES)
        if (suffix := target.suffix.lower()) in REPORT_SUFFIXES:
            self._call.write(
                target,
                self._record,
                Request(self.summary["level"]),
                replace(self._test, progress=progress),
                sketches={name: sketch_of(result) for name, result in self._results.items()},
                notes=self.summary["notes"],
            )
        elif suffix == ".json":
            encoder = json.JSONEncoder(default=np.ndarray.tolist, allow_nan=False)
            with replacing(target) as file:
                file.writelines(piece.encode() for piece in encoder.iterencode(self.details()))
        elif suffix == ".pdf":
            from fieldcast.report.explanation import write_pdf

            write_pdf((figure for _, figure in self._figures(self._results)), target)
        else:
            write_table(components_table(self._record, self._results), target)

    def _figures(self, names: Iterable[str]) -> Iterator[tuple[tuple[str, str], "Figure"]]:
        from fieldcast.report.explanation import draw_explanation

        for name in names:
            for kind, figure in draw_explanation(
                name, self._results[name], self._record, self.summary["level"]
            ):
                yield (name, kind), figure


@verb(ExplainOptions)
def explain(data: Data, options: ExplainOptions) -> Explanation:
    """Find each variable's periods, who leads whom, and how the stations are coupled.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Explanation
        The findings, which can be printed, drawn and saved.

    Examples
    --------
    >>> import fieldcast
    >>> explanation = fieldcast.explain(fieldcast.example_network(steps=400))
    >>> round(explanation.summary["variables"]["pm25"]["periods"][0]["hours"])
    24
    """
    for output in options.output:
        check_suffix(Path(output), SUFFIXES)
    explanation = Explanation(data, options)
    for output in options.output:
        explanation.save(output, options.progress)
    return explanation
