"""Feeds accepted readings to their streams, and journals and publishes what follows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from predinf_service.common.health import Counters
from predinf_service.decode import Outcome, Reason, Sample
from predinf_stream import AlarmEvent

from .links import LinkKeeper
from .listening import time_in_backlog
from .outputs import Outputs
from .records import Interrupted, Learned, LearnedMany, Record, Touched
from .replay import learn_many, take_events
from .reporter import Reporter
from .skipped import UNUSABLE_VALUE, SkipTable
from .table import BULK_READINGS, StreamTable
from .tracked import Tracked
from .work import WorkQueue

_ARRAY_STEP = 2_000


@dataclass
class Feeder:
    """With `coalesce` set, predictions wait for `predict_waiting`, one for each stream."""

    _table: StreamTable
    _journal: list[Record]
    _outputs: Outputs
    _reporter: Reporter
    _work: WorkQueue
    _skipped: SkipTable
    _counters: Counters
    coalesce: bool = False
    unpredicted: dict[Tracked, tuple[float, float, float]] = field(default_factory=dict)
    holding: set[Tracked] = field(default_factory=set)  # Their bursts may yet replace a reading.

    def __post_init__(self) -> None:
        self.links = LinkKeeper(self._table.streams, self.note)

    def note(self, tracked: Tracked, record: Record) -> None:
        self._journal.append(record)
        tracked.unsaved += 1

    def break_history(self, tracked: Tracked) -> None:
        tracked.stream.interrupt()
        self._journal.append(Interrupted(tracked.name))

    def learn_outcome(self, tracked: Tracked, outcome: Outcome) -> None:
        entries = len(self._journal)
        for each in outcome:
            if type(each) is not Sample:
                self._skipped.add(tracked.name, str(each), tracked.last_seen)
                continue
            try:
                self._learn(tracked, each)
            except ValueError:
                self._skipped.add(tracked.name, UNUSABLE_VALUE, tracked.last_seen)
        if tracked.reception.held:
            self.holding.add(tracked)
        if len(self._journal) == entries:
            self.note(tracked, Touched(tracked.name))

    def _learn(self, tracked: Tracked, sample: Sample) -> None:
        stream, value, known = tracked.stream, sample.value, sample.time
        if known is None:
            known = time_in_backlog(tracked)
        elif tracked.reception.lost_time:  # The pause since the last known time is not real.
            self.break_history(tracked)
        tracked.reception.lost_time = known is None
        before, time = stream.n, tracked.last_seen if known is None else known
        given, merge = self.given(tracked), sample.merge_repeats
        if source := tracked.input and self._table.streams.get(tracked.input):
            # The same answer to a fresh input is no radio's repeat.
            fresh = source.topic != tracked.topic and source.last_seen >= (stream.time or 0.0)
            merge = merge and not fresh
        step = stream.update(value, known, given=given, merge_repeats=merge)
        self._journal.append(Learned(tracked.name, value, time, merge, known is not None, given))
        if known is not None and (step.learned or value is None):
            self.links.record(tracked.name, value, known)
            if tracked.links:
                self.links.observe(tracked, value, known)
        tracked.pack_after_use = False
        surprise, score = step.surprise_bits, step.anomaly_score
        if step.learned:
            expected, interval = self._predict(tracked, time, surprise, score)
            tracked.history.record(time, value, surprise, score, expected, interval)
        elif value is None:
            tracked.history.record(time, None, surprise, score)
        else:
            self._skipped.add(tracked.name, Reason.MERGED, tracked.last_seen)
        self._after_learning(tracked, stream.n - before, time)

    def learn_array(self, tracked: Tracked, values: list[Any], arrived: float) -> Iterator[None]:
        tracked.note_arrival(arrived)
        for start in range(0, len(values), _ARRAY_STEP):
            if start:
                yield
                if tracked.name not in self._table.streams:
                    return
                tracked = self._table.streams[tracked.name]  # An import may have replaced it.
            stream, before, part = tracked.stream, tracked.n, values[start : start + _ARRAY_STEP]
            given, packed = self.given(tracked), msgspec.msgpack.encode(part)
            last_step = learn_many(stream, tracked.history, part, arrived, given)
            self._journal.append(LearnedMany(tracked.name, packed, arrived, given))
            tracked.pack_after_use = len(values) >= BULK_READINGS
            if start + _ARRAY_STEP >= len(values):
                self._predict(tracked, arrived, *last_step)
            self._after_learning(tracked, stream.n - before, arrived)

    def given(self, tracked: Tracked) -> float | str | None:
        """The input for its next reading: the one that a rule names, or else its links'."""
        if source := tracked.input and self._table.streams.get(tracked.input):
            return source.value
        return tracked.links.given if tracked.links else None

    def _after_learning(self, tracked: Tracked, learned: int, time: float) -> None:
        self._counters.readings += learned
        tracked.unsaved += learned or 1
        self._work.active[tracked.name] = tracked
        if tracked.is_new and tracked.n > 1:
            self._table.promote(tracked)
        if events := take_events(tracked.stream, tracked.history, time):
            self.report_events(tracked, events, tracked.last_seen)
        if tracked in self._reporter.following:
            self._reporter.follow(tracked, tracked.last_seen)
        if tracked.pack_after_use:
            self._table.mark_used(tracked)

    def _predict(
        self, tracked: Tracked, time: float, surprise: float, score: float
    ) -> tuple[float | None, tuple[float, float] | None]:
        if self.coalesce and not tracked.pack_after_use:
            self.unpredicted[tracked] = (time, surprise, score)
            return None, None
        self.unpredicted.pop(tracked, None)
        return self._outputs.predict(tracked, self.given(tracked), time, surprise, score)

    def predict_waiting(self) -> None:
        unpredicted, self.unpredicted = self.unpredicted, {}
        for tracked, last_step in unpredicted.items():
            self._outputs.predict(tracked, self.given(tracked), *last_step)

    def report_events(self, tracked: Tracked, events: list[AlarmEvent], now: float) -> None:
        for event in events:
            self._counters.alarms[event.kind] += (
                event.event == "start" and event.severity == "alarm"
            )
        self._reporter.note(
            tracked, events, now, tracked.links.strong_sources if tracked.links else ()
        )
