"""The engine's side of links: it feeds the linker, journals what changes, and raises the alarms.

What is kept of a stream's links lives beside the stream, so none of this unpacks one.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import msgspec

from predinf_stream.links.model import Found
from predinf_stream.links.online import Linker, SearchJob
from predinf_stream.links.search import strongest_first
from predinf_stream.links.watch import Forecast

from .records import Followed, LinkAlarm, Record, Relinked
from .tracked import Tracked


class LinkKeeper:
    """`note` journals a record. Only streams whose topics have the same `group` are linked."""

    def __init__(
        self, streams: Mapping[str, Tracked], note: Callable[[Tracked, Record], None]
    ) -> None:
        self._streams, self._note, self._linker = streams, note, Linker()
        self.group: Callable[[str], Hashable] = lambda topic: None
        self.remove, self.next_job = self._linker.remove, self._linker.next_job
        self.record = self._linker.record

    def add(self, tracked: Tracked) -> None:
        self._linker.add(tracked.name, tracked.links, self.group(tracked.topic))

    def forecast(self, tracked: Tracked, time: float) -> tuple[Forecast | None, float | None]:
        """For a reading that has come: what `observe` takes, and the stream's `given`."""
        forecast = self._linker.forecast(tracked.name, time)
        return forecast, self._linker.given(tracked.name, forecast)

    def next_given(self, tracked: Tracked) -> float | None:
        return self._linker.next_given(tracked.name) if tracked.links else None

    def observe(
        self, tracked: Tracked, value: float | str | None, time: float, forecast: Forecast | None
    ) -> None:
        """Call once the stream has learned the reading, and before its events are taken."""
        evidence, event, replaced = self._linker.observe(tracked.name, value, time, forecast)
        self._note(tracked, Followed(tracked.name, value, time, evidence))
        if replaced:
            self._note_state(tracked)
        if event:
            event.apply(tracked.stream, time)
            self._note(tracked, LinkAlarm(tracked.name, event, time))

    def finish(self, job: SearchJob, results: dict[str, Found]) -> None:
        for name in self._linker.adopt(job, results):
            self._note_state(self._streams[name])

    def _note_state(self, tracked: Tracked) -> None:
        state = tracked.links = self._linker.states.get(tracked.name)
        self._note(tracked, Relinked(tracked.name, state.to_bytes() if state else b""))

    def listing(self, stream: str | None = None) -> list[dict[str, Any]]:
        """As in /api/links: all links, or those to and from one stream."""
        broken = dict(self._linker.links())
        return [
            msgspec.structs.asdict(link) | {"broken": broken[link]}
            for link in strongest_first(broken)
            if stream in (None, link.source, link.target)
        ]


def replay_links(tracked: Tracked, records: Iterable[Followed | Relinked]) -> None:
    for record in records:
        if isinstance(record, Relinked):
            tracked.load_links(record.state)
        elif tracked.links:
            tracked.links.note(record.value, record.time, record.evidence)
