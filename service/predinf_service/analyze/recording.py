"""What the HTML report needs of a series, gathered while it is learned."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from predinf_service.engine.history import History
from predinf_service.engine.summary import readable_machine
from predinf_service.files import Series
from predinf_service.web.report import Subject
from predinf_stream import AlarmEvent

from .incidents import FileIncidents
from .learning import AnalyzedStream, Chunk

Json = dict[str, Any]


class Recording:
    """A listener. Where the file has no times, the page's axis counts readings, gaps included."""

    def __init__(self, series: Series) -> None:
        self._timed = series.times is not None
        self._history = History(len(series.values))
        self._learned = np.zeros(len(series.values), bool)
        self._machines: list[tuple[int, Json | None]] = [(0, None)]
        self.spans: dict[str, Json] = {}
        """The `start` and `end` of each incident that has no times, by the stream's own id."""

    def __call__(self, chunk: Chunk) -> None:
        stream, part, start, steps, (expected, low, high) = chunk
        times = np.arange(len(part.values)) + start + 1 if part.times is None else part.times
        self._history.record_many(
            times, part.values, steps.surprise_bits, steps.anomaly_score, (expected, low, high)
        )
        self._learned[start : start + len(part.values)] = steps.learned
        found = stream.information()
        bits, interval = found.predictive_information, found.interval
        self._history.note_information(times[-1], stream.n, bits, interval)
        self._machines.append((stream.n, readable_machine(stream)))

    def finish(self, result: AnalyzedStream, elapsed: bool) -> Subject:
        events = result.events if self._timed else list(self._placed(result.events))
        machines = {}
        for event in events:
            if not self._timed:
                self.spans.setdefault(event.id, {})[event.event] = event.time
            if event.severity == "alarm":
                self._history.note_alarm(event)
            before = max(bisect_left(self._machines, event.n, key=lambda each: each[0]) - 1, 0)
            if event.event == "start" and (machine := self._machines[before][1]):
                machines[event.id] = machine
        subject = Subject(result.summary, result.stream, self._history, "count", machines)
        return subject._replace(axis="elapsed" if elapsed else "date") if self._timed else subject

    def _placed(self, events: Iterable[AlarmEvent]) -> Iterable[AlarmEvent]:
        """An event counts the readings learned by then. A silence lies after the last of them."""
        places = np.concatenate([[0], np.flatnonzero(self._learned) + 1, [len(self._learned)]])
        for event in events:
            place = places[min(event.n, len(places) - 1)]
            if event.kind == "silent":
                following = places[min(event.n + 1, len(places) - 1)]
                place = place + 1 if event.event == "start" else following
            yield msgspec.structs.replace(event, time=float(place))


def on_the_axis(found: FileIncidents, recordings: Mapping[str, Recording]) -> FileIncidents:
    """Gives a start and an end to the incidents and groups that have no times."""
    incidents = [
        each | recordings[each["stream"]].spans[each["alarm_id"]] if each["start"] is None else each
        for each in found.incidents
    ]
    members: dict[str, list[Json]] = {}
    for each in incidents:
        members.setdefault(each["group"], []).append(each)

    def span(group: Json) -> Json:
        main = [each for each in members[group["id"]] if each["severity"] == group["severity"]]
        end = None if group["open"] else max(each["end"] for each in main)
        return {"start": min(each["start"] for each in main), "end": end}

    groups = [each | span(each) if each["start"] is None else each for each in found.groups]
    return FileIncidents(incidents, groups)
