"""All the figures of an explained variable."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from fieldcast.analysis.explain.fit import Explained
from fieldcast.data.atomic import replacing
from fieldcast.data.record import Record
from fieldcast.report.couplings import draw_couplings, draw_cross_terms, draw_structure
from fieldcast.report.style import as_text
from fieldcast.report.timing import draw_components, draw_delays, draw_fit, draw_spectra


def draw_explanation(
    name: str, result: Explained, record: Record, level: float
) -> Iterator[tuple[str, Figure]]:
    """Yield the kind and the figure, for each kind of figure that has something to show."""
    hours = record.step.hours
    several = len(result.summary["stations"]) > 1
    has_delays = bool(result.summary["delays"])
    has_cross_terms = bool(result.anatomy.strongest_pairs(1))
    kinds: dict[str, tuple[bool, Callable[[str, Explained], Figure]]] = {
        "delays": (has_delays, partial(draw_delays, level=level)),
        "spectra": (True, partial(draw_spectra, hours=hours)),
        "components": (True, partial(draw_components, times=record.times)),
        "fit": (True, partial(draw_fit, times=record.times, level=level)),
        "couplings": (several, draw_couplings),
        "cross terms": (has_cross_terms, partial(draw_cross_terms, hours=hours)),
        "structure": (several, draw_structure),
    }
    shown = [as_text(station) for station in result.summary["stations"]]
    delays = [
        each | {role: as_text(each[role]) for role in ("leader", "follower")}
        for each in result.summary["delays"]
    ]
    result = replace(result, summary=result.summary | {"stations": shown, "delays": delays})
    for kind, (wanted, draw) in kinds.items():
        if wanted:
            yield kind, draw(as_text(name), result)


def write_pdf(figures: Iterable[Figure], path: Path) -> None:
    """Write the figures to a PDF, one a page, with no date, so that reruns give the same file."""
    with replacing(path) as file, PdfPages(file, metadata={"CreationDate": None}) as pages:
        for figure in figures:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                pages.savefig(figure)
