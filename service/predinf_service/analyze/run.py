"""Learns a file's streams, and gives the results in the forms asked for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from rich.console import Console

from predinf_service.common.errors import UserError
from predinf_service.engine import Skipped
from predinf_service.files import FileContents, Options, Series
from predinf_service.files.series import choose_series
from predinf_service.incidents.records import AvailabilityReport
from predinf_service.terminal import render
from predinf_service.web.report import Report, render_report

from .incidents import find_incidents
from .learning import LearningPlan, learn
from .links import find_links
from .output import Findings, print_json, print_text
from .progress import progress
from .readings import ReadingsWriter
from .recording import Recording, on_the_axis

_WARNINGS_SHOWN = 10
_MANY_STREAMS = 20
_BANDED = 200_000
"""Forecasts are slow to get, and on a longer series their band is too fine to see."""


@dataclass(frozen=True)
class Request:
    """What the user wants of a file."""

    streams: tuple[str, ...]
    sensitivity: float
    as_json: bool
    details: bool
    hierarchy: dict[str, int] | None
    html: Path | None
    readings: Path | None


def analyze(path: Path | None, contents: FileContents, options: Options, request: Request) -> None:
    """`path` is None for standard input."""
    _check_outputs(path, request.html, request.readings)
    options = replace(options, timezone=contents.timezone)
    notices = Console(stderr=True, highlight=False, soft_wrap=True)
    chosen = choose_series(contents.series, request.streams)
    skipped = [Skipped(name, reason, count) for (name, reason), count in contents.skipped.items()]
    _warn(contents.warnings, notices)
    recordings = {series.name: Recording(series) for series in chosen if request.html}
    with ExitStack() as stack:
        listeners = [stack.enter_context(progress(sum(len(s.values) for s in chosen), notices))]
        if request.readings:
            listeners.append(ReadingsWriter(stack.enter_context(_writing(request.readings))))
        if request.html:
            listeners.append(lambda chunk: recordings[chunk.series.name](chunk))
        links = find_links(chosen)
        results = [
            learn(
                each,
                _plan(each, options, request, len(chosen)),
                listeners,
                links.replayed.get(each.name),
            )
            for each in chosen
        ]
    events = [(series, each.events) for series, each in zip(chosen, results, strict=True)]
    incidents = find_incidents(
        events, [AvailabilityReport(*each) for each in contents.availability], links.sources()
    )
    if request.html:
        subjects = [recordings[r.summary.stream].finish(r, contents.elapsed) for r in results]
        placed = on_the_axis(incidents, recordings)
        report = Report(
            path.name if path else "standard input",
            subjects,
            contents.timezone,
            placed.incidents,
            placed.groups,
            skipped=skipped,
            warnings=contents.warnings,
            links=links.rows,
        )
        with _writing(request.html) as file:
            file.write(render_report(report).encode(errors="replace"))
    findings = Findings(results, incidents, links, skipped, request.hierarchy)
    if request.as_json:
        print_json(findings, contents.warnings)
    else:
        print_text(findings, request.details)


def _check_outputs(source: Path | None, *outputs: Path | None) -> None:
    """Finds a bad path before the work is done, and never writes over the input."""
    taken = [source] if source else []
    for path in filter(None, outputs):
        if not path.parent.is_dir():
            raise UserError(f"cannot write {path}: there is no folder {path.parent}")
        for other in taken:
            exist = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (exist and path.samefile(other)):
                raise UserError(f"writing {path} would overwrite {other}")
        taken.append(path)


@contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("wb") as file:
            yield file
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


def _warn(warnings: list[str], console: Console) -> None:
    for warning in warnings[:_WARNINGS_SHOWN]:
        console.print(render.plain(f"predinf: warning: {warning}"))
    if len(warnings) > _WARNINGS_SHOWN:
        console.print(f"predinf: {len(warnings) - _WARNINGS_SHOWN:,} more, which --json lists")


def _plan(series: Series, options: Options, request: Request, streams: int) -> LearningPlan:
    return LearningPlan(
        options.rules.for_stream(series.name),
        request.sensitivity,
        options.timezone,
        with_forecasts=bool(request.readings or (request.html and len(series.values) <= _BANDED)),
        with_stops=bool(request.html),
        is_one_of_many=streams > _MANY_STREAMS,
    )
