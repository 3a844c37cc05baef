"""The engine's side of links: it feeds the linker, journals what changes, and raises the alarms.

What is kept of a stream's links lives beside the stream, so none of this unpacks one.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import msgspec

from predinf_service.decode import Outcome
from predinf_stream.links.model import Found, Link
from predinf_stream.links.online import Linker, SearchJob
from predinf_stream.links.search import strongest_first
from predinf_stream.symbolise.readings import Reading

from .importing import Export
from .records import Followed, LinkAlarm, Record, Relinked
from .tracked import Tracked

_IMPORTED_READINGS = 20_000
_IMPORT_PAUSE_SECONDS = 10.0


class LinkKeeper:
    """`note` journals a record. Only streams whose topics have the same `group` are linked."""

    def __init__(
        self, streams: Mapping[str, Tracked], note: Callable[[Tracked, Record], None]
    ) -> None:
        self._streams, self._note, self._linker = streams, note, Linker()
        self.group: Callable[[str], Hashable] = lambda topic: None
        self.remove, self.record = self._linker.remove, self._linker.record
        self.recorded = self._linker.recorded
        self._imported_at = -math.inf

    def add(self, tracked: Tracked) -> None:
        self._linker.add(tracked.name, tracked.links, self.group(tracked.topic))

    def sources_first(
        self, readings: Iterable[tuple[Tracked, Outcome]]
    ) -> Iterable[tuple[Tracked, Outcome]]:
        """A message's readings, so that a target's forecast can use the others."""
        if not self._linker.states:
            return readings
        return sorted(readings, key=lambda each: bool(each[0].links and each[0].links.found.model))

    def observe(self, tracked: Tracked, value: Reading, time: float) -> None:
        """Call once the stream has learned the reading, and before its events are taken."""
        if not (state := tracked.links):
            return
        evidence, event, replaced = self._linker.observe(tracked.name, value, time)
        is_number = tracked.stream.kind == "number"
        state.given = state.next_given(self._linker.states) if is_number else None
        self._note(tracked, Followed(tracked.name, value, time, evidence, state.given))
        if replaced:
            self._note_state(tracked)
        if event:
            event.apply(tracked.stream, time)
            self._note(tracked, LinkAlarm(tracked.name, event, time))

    def note_import(
        self, tracked: Tracked, export: Export, recorded: list[tuple[float, Reading]], now: float
    ) -> None:
        """The stream has been added anew. `recorded` is what was recorded of it before."""
        latest = slice(-_IMPORTED_READINGS, None)
        readings = dict(zip(export.times[latest], export.values[latest], strict=True))
        for time, value in sorted((readings | dict(recorded)).items()):
            self.record(tracked.name, value, time)
        self._note_state(tracked)
        self._imported_at = now

    def next_job(self, now: float) -> SearchJob | None:
        """An import comes a stream at a time, and its sources may still be on their way."""
        importing = 0 <= now - self._imported_at < _IMPORT_PAUSE_SECONDS
        return None if importing else self._linker.next_job(now)

    def finish(self, job: SearchJob, results: dict[str, Found]) -> None:
        for name in self._linker.adopt(job, results):
            self._note_state(self._streams[name])

    def _note_state(self, tracked: Tracked) -> None:
        state = tracked.links = self._linker.states.get(tracked.name)
        self._note(tracked, Relinked(tracked.name, state.to_bytes() if state else b""))

    def listing(self, stream: str | None = None) -> list[dict[str, Any]]:
        """As in /api/links: all links, or those to and from one stream."""
        return self.listing_job(stream)()

    def listing_job(self, stream: str | None) -> Callable[[], list[dict[str, Any]]]:
        """Another thread may call the result."""
        return partial(_describe, list(self._linker.links()), stream)


def _describe(links: list[tuple[Link, bool]], stream: str | None) -> list[dict[str, Any]]:
    chosen = [(link, b) for link, b in links if stream in (None, link.source, link.target)]
    broken = {link for link, is_broken in chosen if is_broken}
    return [
        dict(msgspec.structs.asdict(link), broken=link in broken)
        for link in strongest_first(link for link, _ in chosen)
    ]


def replay_links(tracked: Tracked, records: Iterable[Followed | Relinked]) -> None:
    for record in records:
        if isinstance(record, Relinked):
            tracked.load_links(record.state)
        elif tracked.links:
            tracked.links.note(record.value, record.time, record.evidence)
            tracked.links.given = record.given
