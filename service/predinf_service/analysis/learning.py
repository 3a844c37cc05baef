"""Runs one series through a stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from predinf_service.decode import StreamRule
from predinf_service.errors import UserError
from predinf_service.files import Series
from predinf_stream import AlarmEvent, Steps, Stream

CHUNK = 32_768
"""Readings between two moves of the progress bar."""

Listener = Callable[[Series, Steps], None]
"""Is given each chunk of a series, with its results."""


class Incident(msgspec.Struct):
    """An alarm from its start to its end, which is None while it is open."""

    stream: str
    kind: str
    reason: str
    reading: int
    start: float | None
    end: float | None = None
    open: bool = True


@dataclass(frozen=True)
class Learned:
    """A stream that has seen a whole series."""

    name: str
    stream: Stream
    events: list[AlarmEvent]

    def incidents(self) -> list[Incident]:
        found: dict[str, Incident] = {}
        for event in self.events:
            if event.event == "start":
                found[event.id] = Incident(self.name, event.kind, event.reason, event.n, event.time)
            else:
                found[event.id].end, found[event.id].open = event.time, False
        return list(found.values())


def learn(
    series: Series, rule: StreamRule, sensitivity: float, listeners: Sequence[Listener]
) -> Learned:
    """Scores and learns every reading in order, then searches once more for the machine."""
    events: list[AlarmEvent] = []
    try:
        stream = Stream(rule.kind, sensitivity=sensitivity, bins=rule.bins, step=rule.step)
        for start in range(0, len(series.values), CHUNK):
            chunk = series.part(start, start + CHUNK)
            steps = stream.extend(
                chunk.values, chunk.times, merge_repeats=series.merge_repeats, report_silence=True
            )
            events += stream.take_events()
            for listener in listeners:
                listener(chunk, steps)
    except ValueError as error:
        raise UserError(f"{series.name}: {error}") from None
    stream.refit()
    return Learned(series.name, stream, events)
