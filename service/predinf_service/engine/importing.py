"""Teaches a stream from an export. It learns on a copy, so live readings need not wait."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np

from predinf_service.decode.units import LONGEST_UNIT
from predinf_service.incidents.records import EventReport, Place, Report
from predinf_stream import Stream
from predinf_stream.kernel import Floats

from .excerpts import Excerpt
from .history import History
from .records import Record, Refitted
from .replay import replay, take_events
from .reporter import Reporter
from .tracked import Tracked

Span = tuple[float, float]

_CHUNK = 100  # Few enough that the readings around an incident are still in the history's ring.
_SLACK_SECONDS = 1.0  # An export's clock is not quite ours.
_MOST_SPANS = 32


class Export(msgspec.Struct, forbid_unknown_fields=True):
    """One stream's recorded readings, or a part of them."""

    topic: str
    place: Place
    times: list[float]
    values: list[float | str | None]
    merge_repeats: bool = False
    unit: Annotated[str, msgspec.Meta(max_length=LONGEST_UNIT)] = ""

    def __post_init__(self) -> None:
        if not 0 < len(self.times) == len(self.values):
            raise ValueError("each reading needs one time")
        if not np.isfinite(self.times).all():
            raise ValueError("each time must be a number")


@dataclass(eq=False)
class ImportJob:
    """`run` touches nothing that the engine changes, so another thread may call it."""

    name: str
    export: Export
    original: Tracked | None
    start: bytes
    """The stream to begin from."""
    skip: list[Span]
    """Times that it has learned already."""
    live: Span | None = None
    later: Excerpt = field(default_factory=Excerpt)
    """Live readings to learn again after the export."""
    meanwhile: list[Record] = field(default_factory=list)
    """The original's journal since the job began."""
    reports: list[Report] = field(default_factory=list)
    history: History = field(default_factory=History)
    added: int = 0
    is_afresh: bool = False

    @property
    def span(self) -> Span:
        return min(self.export.times), max(self.export.times)

    @property
    def incidents(self) -> int:
        return sum(isinstance(r, EventReport) and r.event.event == "start" for r in self.reports)

    def run(self) -> Stream:
        """Raises ValueError if the readings do not suit the stream."""
        stream = Stream.from_bytes(self.start)
        stream.restore_incident(None)
        copy = Tracked(self.name, stream, self.export.topic, 0.0, self.history)
        reporter = Reporter(lambda report, _: self.reports.append(report))
        times = np.array(self.export.times)
        for first, last in _runs(~_within(times, self.skip)):
            stream.interrupt(until=self.export.times[first])
            self._learn(copy, reporter, first, last)
        stream.interrupt()
        if self.later.time:
            stream.extend(self.later.value, self.later.time)
        if stream.refit_due:
            stream.refit(full=False)
        return stream

    def _learn(self, copy: Tracked, reporter: Reporter, first: int, last: int) -> None:
        stream, export = copy.stream, self.export
        for at in range(first, last, _CHUNK):
            part = slice(at, min(at + _CHUNK, last))
            values, times = export.values[part], export.times[part]
            steps = stream.extend(
                values, times, merge_repeats=export.merge_repeats, report_silence=True
            )
            copy.history.record_many(times, values, steps.surprise_bits, steps.anomaly_score)
            copy.last_seen, events = times[-1], take_events(stream, copy.history, times[-1])
            if part.stop == last and (start := stream.incident or stream.notice):
                reason = "The imported readings end here."
                events.append(
                    msgspec.structs.replace(
                        start, event="end", time=times[-1], reason=reason, n=stream.n
                    )
                )
                stream.restore_incident(None)
            # What happened while the stream was live is in the history already.
            fresh = [e for e in events if e.event == "end" or not self._was_live(e.time or 0.0)]
            reporter.note(copy, fresh, copy.last_seen, imported_from=export.place)
            if copy in reporter.following:
                reporter.follow(copy, copy.last_seen)
            if stream.refit_due:
                stream.refit(full=False)
        reporter.tick([copy], math.inf)
        reporter.following.clear()

    def _was_live(self, time: float) -> bool:
        return self.live is not None and self.live[0] <= time <= self.live[1]

    def catch_up(self, stream: Stream, present: Tracked | None) -> None:
        """Give the result the readings that came meanwhile, and the incident that is open now."""
        replay(stream, History(), (r for r in self.meanwhile if not isinstance(r, Refitted)))
        info = present.info() if present else None
        stream.restore_incident((info.incident or info.notice) if info else None)


def plan_import(name: str, export: Export, tracked: Tracked | None, blank: Stream) -> ImportJob:
    """A stream learns best in order. So it starts afresh if that loses nothing: if the export
    and the readings that we still have cover its whole life. Otherwise it adds what it lacks.
    """
    if tracked is None:
        return ImportJob(
            name, export, None, blank.to_bytes(), [], added=len(export.times), is_afresh=True
        )
    stream, reception, history = tracked.stream, tracked.reception, tracked.history
    kept = history.excerpt(0, history.rows_recorded)
    live = _live_span(tracked, kept)
    known = [*reception.imported, *([live] if live else [])]
    times = np.array(export.times)
    job = ImportJob(name, export, tracked, stream.to_bytes(), known, live)
    job.added = int(np.count_nonzero(~_within(times, known)))
    first, last = job.span
    unit = reception.unit
    if export.unit and unit and export.unit != unit:
        raise ValueError(f"the file is in {export.unit}, but the live readings are in {unit}")
    if tracked.info().kind == "number" and not any(type(v) is float for v in export.values):
        raise ValueError("the live readings are numbers, but the file has none")
    if live and first < live[0] and not (reception.imported or reception.is_labelled):
        if sum(value is not None for value in kept.value) >= stream.n:
            job.start, job.skip, job.later = blank.to_bytes(), [(live[0], math.inf)], kept
            job.added, job.is_afresh = int(np.count_nonzero(times < live[0])), True
        elif (
            kept.time
            and kept.time[0] <= last
            and len(times) - job.added >= _kept_until(kept, last, stream.n)
        ):
            after = int(np.searchsorted(kept.time, last + _SLACK_SECONDS))
            job.start, job.skip, job.is_afresh = blank.to_bytes(), [], True
            job.later = Excerpt(kept.time[after:], kept.value[after:])
    return job


def _kept_until(kept: Excerpt, time: float, n: int) -> int:
    """How many of a stream's `n` readings had come by then."""
    return n - sum(each > time + _SLACK_SECONDS for each in kept.time)


def _live_span(tracked: Tracked, kept: Excerpt) -> Span | None:
    if tracked.awaits_first_reading:
        return None
    # Format 1 did not note a stream's first reading, but did note its first estimate.
    first = tracked.reception.first_seen or min(tracked.history.information()["time"], default=0.0)
    if kept.time and not tracked.reception.imported:
        first = min(first, kept.time[0])  # Its own clock may be behind ours.
    return first - _SLACK_SECONDS, tracked.last_seen + _SLACK_SECONDS


def _within(times: Floats, spans: Sequence[Span]) -> np.ndarray:
    inside = np.zeros(len(times), bool)
    for first, last in spans:
        inside |= (first <= times) & (times <= last)
    return inside


def _runs(chosen: np.ndarray) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def merge_spans(spans: Sequence[Span]) -> tuple[Span, ...]:
    """Past a limit the oldest are joined, gaps too: better to skip a reading than repeat it."""
    merged: list[Span] = []
    for index, (first, last) in enumerate(sorted(spans)):
        if merged and (first <= merged[-1][1] or len(spans) - index >= _MOST_SPANS):
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)
