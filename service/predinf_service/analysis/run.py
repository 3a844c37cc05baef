"""Reads a file, learns its streams, and gives the results in the forms asked for."""

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
from rich.console import Console

from predinf_service import render
from predinf_service.decode import matches
from predinf_service.engine import Skipped, summarise
from predinf_service.errors import UserError
from predinf_service.files import Options, Series, read_file
from predinf_service.history import History
from predinf_service.web import views
from predinf_service.web.report import Subject, render_report
from predinf_stream import Steps

from .learning import Incident, Listener, learn
from .progress import progress
from .readings import ReadingsWriter

_WARNINGS_SHOWN = 10
_ROWS_SHOWN = 50


@dataclasses.dataclass(frozen=True)
class Request:
    """What the user wants of a file."""

    streams: tuple[str, ...]
    sensitivity: float
    as_json: bool
    details: bool
    hierarchy: dict[str, int] | None
    html: Path | None
    readings: Path | None


def analyze(path: Path | None, options: Options, request: Request) -> None:
    """`path` is None for standard input."""
    _require_distinct(path, request.html, request.readings)
    notices = Console(stderr=True, highlight=False, soft_wrap=True)
    contents = read_file(path, options)
    _warn(contents.warnings, notices)
    chosen = _choose(contents.series, request.streams)
    skipped = [Skipped(name, reason, count) for (name, reason), count in contents.skipped.items()]
    with ExitStack() as stack:
        # Both are opened first, so that a bad path costs no wait.
        html = request.html and stack.enter_context(_writing(request.html))
        with ExitStack() as running:
            listeners = [
                running.enter_context(progress(sum(len(s.values) for s in chosen), notices))
            ]
            if request.readings:
                listeners.append(ReadingsWriter(running.enter_context(_writing(request.readings))))
            results = [_learn(series, options, request, listeners) for series in chosen]
        subjects = [subject for subject, _ in results]
        if html:
            html.write(render_report(path.name if path else "stdin", subjects, skipped).encode())
    incidents = sorted((i for _, found in results for i in found), key=lambda i: i.start or 0.0)
    if request.as_json:
        streams = [_as_json(subject, request) for subject in subjects]
        document = {"streams": streams, "incidents": incidents, "skipped": skipped}
        sys.stdout.buffer.write(msgspec.json.encode(document) + b"\n")
    else:
        _print(Console(highlight=False), subjects, incidents, skipped, request)


def _require_distinct(*paths: Path | None) -> None:
    given = [path for path in paths if path]
    for index, path in enumerate(given):
        for other in given[:index]:
            exist = path.exists() and other.exists()
            if path.resolve() == other.resolve() or (exist and path.samefile(other)):
                raise UserError(f"writing to {path} would overwrite {other}")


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
        console.print(f"predinf: and {len(warnings) - _WARNINGS_SHOWN:,} more warnings")


def _choose(series: list[Series], wanted: tuple[str, ...]) -> list[Series]:
    def selects(pattern: str, name: str) -> bool:
        return pattern == name or matches(pattern, name)

    for pattern in wanted:
        if not any(selects(pattern, each.name) for each in series):
            names = ", ".join(each.name for each in series[:20])
            raise UserError(f"--stream {pattern}: no such stream among {names}")
    return [s for s in series if not wanted or any(selects(pattern, s.name) for pattern in wanted)]


def _learn(
    series: Series, options: Options, request: Request, listeners: list[Listener]
) -> tuple[Subject, list[Incident]]:
    history = History(len(series.values))
    done = 0

    def remember(chunk: Series, steps: Steps) -> None:
        nonlocal done
        numbers = np.arange(done, done + len(chunk.values)) + 1.0
        done += len(numbers)
        history.record_many(
            numbers if chunk.times is None else chunk.times,
            chunk.values,
            steps.surprise_bits,
            steps.anomaly_score,
            (steps.expected, steps.low, steps.high),
        )

    rule = options.rules.for_stream(series.name)
    learned = learn(
        series, rule, request.sensitivity, [*listeners, *[remember] * bool(request.html)]
    )
    for event in learned.events if request.html else ():
        history.note_alarm(event)
    stream = learned.stream
    return Subject(
        summarise(series.name, stream, time=stream.time), stream, history
    ), learned.incidents()


def _describe(subject: Subject) -> dict[str, Any]:
    """As /api/stream, but without the readings and alarms, which are given in full elsewhere."""
    detail = views.describe(subject.summary, subject.stream, History())
    return detail | {"mean_surprise_bits": subject.stream.mean_surprise_bits}


def _hierarchy(subject: Subject, request: Request) -> dict[str, Any] | None:
    if request.hierarchy is None:
        return None
    try:
        return views.describe_hierarchy(subject.stream.snapshot(), **request.hierarchy)
    except UserError as error:
        raise UserError(f"{subject.summary.stream}: {error}") from None


def _as_json(subject: Subject, request: Request) -> dict[str, Any]:
    detail = _describe(subject)
    for key in ("recent", "alarms", "information_history"):
        del detail[key]
    hierarchy = _hierarchy(subject, request)
    return detail | ({"hierarchy": hierarchy} if hierarchy else {})


def _print(
    console: Console,
    subjects: list[Subject],
    incidents: list[Incident],
    skipped: list[Skipped],
    request: Request,
) -> None:
    if len(subjects) == 1 or request.details or request.hierarchy is not None:
        for subject in subjects:
            render.print_stream(console, _describe(subject), _hierarchy(subject, request))
            console.print()
    if len(subjects) > 1:
        console.print(render.streams_table(msgspec.to_builtins(s.summary) for s in subjects))
        console.print()
    if skipped:
        console.print(render.skipped_table(msgspec.to_builtins(skipped[:_ROWS_SHOWN])))
        if len(skipped) > _ROWS_SHOWN:
            console.print(f"and {len(skipped) - _ROWS_SHOWN:,} more, which --json lists")
        console.print()
    console.print(f"{len(incidents) or 'No'} incident{'s' * (len(incidents) != 1)}", style="bold")
    if incidents:
        rows = ((_when(each), each.stream, each.kind, each.reason) for each in incidents)
        console.print(render.table("When (UTC)|Stream|Kind|Reason", rows))


def _when(incident: Incident) -> str:
    if incident.start is None:
        return f"reading {incident.reading:,}"
    return f"{render.moment(incident.start)} to {render.moment(incident.end) or 'the end'}"
