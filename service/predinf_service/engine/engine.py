"""Takes messages and the time, and keeps the table of streams."""

import math
from collections.abc import Iterable

import msgspec

from predinf_service.common.health import Counters
from predinf_service.common.publication import Publication
from predinf_service.config.settings import SECONDS_PER_DAY, Learning
from predinf_service.decode import Decoder, Reading
from predinf_service.decode.availability import read_availability
from predinf_service.engine.homeassistant import Discovery
from predinf_service.incidents.availability import last_heard
from predinf_service.incidents.manager import IncidentManager
from predinf_service.incidents.records import (
    AvailabilityReport,
    Label,
    Report,
    Survey,
    SurveyAnswer,
)
from predinf_stream import AlarmEvent
from predinf_stream.refit.job import Fit

from .outputs import Outputs
from .records import (
    Configured,
    Created,
    Estimated,
    FoundSilent,
    Interrupted,
    Learned,
    LearnedMany,
    Record,
    Refitted,
    Removed,
)
from .replay import create, learn_many, take_events
from .reporter import Reporter
from .skipped import MERGED, TOO_MANY_STREAMS, UNUSABLE_VALUE, SkipTable
from .table import BULK_READINGS, StreamTable
from .tracked import Tracked
from .work import EstimateResult, Need, Work, WorkQueue

_CHECKS_PER_TICK = 2_000
_BRIEF_OUTAGE_SECONDS = 15.0
# Ticks further apart than this mean that the clock was set, or the machine slept.
_LONGEST_TICK_SECONDS = 30.0


class Engine:
    """Call `ingest` for each message and `tick` each second, then the `take_*` methods.

    Set `coalesce_predictions` while messages are queuing up: each stream then gets one prediction
    for all its messages since the last `take_publications`.
    """

    def __init__(self, settings: Learning, keeps_incidents: bool = True) -> None:
        """A worker's engine keeps no incidents, and puts its reports of them in the outbox."""
        self.settings = settings
        self.counters = Counters()
        self.skipped = SkipTable()
        self.coalesce_predictions = False
        self._table = StreamTable(settings.max_streams)
        self.streams, self.large_packed = self._table.streams, self._table.large_packed
        self._work = WorkQueue()
        self._decoder = Decoder(settings.rules, settings.prefix, self.streams)
        self._outputs = Outputs(settings.prefix, settings.output)
        self._discovery = Discovery(
            settings.home_assistant, settings.prefix, settings.home_assistant_prefix
        )
        self.incidents = (
            IncidentManager(settings.prefix, settings.output) if keeps_incidents else None
        )
        self._reporter = Reporter(self._report)
        self._heard_until: float | None = None
        self._journal: list[Record] = []
        self._removed: list[Tracked] = []
        self._unpredicted: dict[Tracked, tuple[float, float, float]] = {}
        self._listening_since: float | None = None
        self._last_tick = 0.0
        self._outages, self._last_gap = 0, -1

    def ingest(
        self,
        topic: str,
        payload: bytes,
        retained: bool,
        time: float,
        late: bool = False,
        complete: bool = False,
    ) -> None:
        """`late`: it waited in a backlog. `complete`: an outage lost nothing before it."""
        self.counters.messages += 1
        readings, skips = self._decoder.decode(topic, payload, retained)
        if not readings and (
            said := read_availability(topic, payload, retained, self.settings.rules)
        ):
            self._report(AvailabilityReport(*said, time), time)
        for name, reason in skips:
            self.skipped.add(name, reason)
        for reading in readings:
            tracked = self.streams.get(reading.stream) or self._admit(reading, topic, time)
            if tracked is None:
                continue
            if tracked.outages_seen != self._outages:
                # A backlog loses nothing, but a long wait in it is not the sensor's doing.
                held_up = late and time - tracked.last_seen > _BRIEF_OUTAGE_SECONDS
                after_gap = tracked.outages_seen < self._last_gap
                self._bridge_outage(tracked, complete and not (held_up or after_gap))
            try:
                self._learn(tracked, reading, time, late)
            except ValueError:
                self.skipped.add(tracked.name, UNUSABLE_VALUE)

    def _admit(self, reading: Reading, topic: str, time: float) -> Tracked | None:
        if reading.value is None or reading.value == []:
            return None
        if self._table.full:
            if (evicted := self._table.eviction_candidate(time)) is None:
                self.skipped.add(reading.stream, TOO_MANY_STREAMS)
                return None
            self.skipped.add(evicted.name, TOO_MANY_STREAMS)
            self._remove(evicted, "evicted")
        rule = self.settings.rules.for_stream(reading.stream)
        record = Created(
            reading.stream, topic, time, rule.kind, rule.bins, rule.step, self.settings.sensitivity
        )
        self._journal.append(record)
        tracked = self.adopt(Tracked(record.name, create(record), topic, time))
        tracked.outages_seen = self._outages
        return tracked

    def _bridge_outage(self, tracked: Tracked, complete: bool) -> None:
        tracked.outages_seen = self._outages
        if not complete:
            tracked.stream.interrupt()
            self._journal.append(Interrupted(tracked.name))

    def _learn(self, tracked: Tracked, reading: Reading, arrived: float, late: bool) -> None:
        name, value, own_time, merge_repeats = reading
        stream, time = tracked.stream, arrived if own_time is None else own_time
        before = stream.n
        if isinstance(value, list):
            if not value:
                return
            last_step = learn_many(stream, tracked.history, value, arrived)
            self._journal.append(LearnedMany(name, msgspec.msgpack.encode(value), arrived))
            tracked.pack_after_use = len(value) >= BULK_READINGS
            self._predict(tracked, time, *last_step)
        else:
            # A backlog arrives all at once, which would make true repeats look like a radio's.
            merge_repeats = merge_repeats and not (late and own_time is None)
            step = stream.update(value, time, merge_repeats=merge_repeats)
            self._journal.append(Learned(name, value, time, merge_repeats))
            tracked.pack_after_use = False
            surprise, score = step.surprise_bits, step.anomaly_score
            if step.learned:
                expected, interval = self._predict(tracked, time, surprise, score)
                tracked.history.record(time, value, surprise, score, expected, interval)
            elif value is None:
                tracked.history.record(time, None, surprise, score)
            else:
                self.skipped.add(name, MERGED)
        self.counters.readings += (learned := stream.n - before)
        tracked.unsaved += learned or 1
        tracked.last_seen = arrived
        self._work.active[name] = tracked
        if tracked.is_new:
            self._table.promote(tracked)
        if events := take_events(stream, tracked.history, time):
            self._raise(tracked, events, arrived)
        if tracked in self._reporter.following:
            self._reporter.follow(tracked, arrived)
        if tracked.pack_after_use:
            self._table.mark_used(tracked)

    def _predict(
        self, tracked: Tracked, time: float, surprise: float, score: float
    ) -> tuple[float | None, tuple[float, float] | None]:
        if self.coalesce_predictions and not tracked.pack_after_use:
            self._unpredicted[tracked] = (time, surprise, score)
            return None, None
        self._unpredicted.pop(tracked, None)
        return self._outputs.predict(tracked, time, surprise, score)

    def _raise(self, tracked: Tracked, events: list[AlarmEvent], now: float) -> None:
        for event in events:
            self.counters.alarms[event.kind] += event.event == "start" and event.severity == "alarm"
        self._reporter.note(tracked, events, now)

    def _report(self, report: Report, now: float) -> None:
        if self.incidents:
            self.incidents.report(report, now)
        else:
            self._outputs.forward(report)

    def label(self, name: str, alarm_id: str, label: Label, now: float) -> bool:
        """Whether the stream could learn from the label."""
        return False

    def answer(self, survey: Survey) -> SurveyAnswer | None:
        """None while readings may be on their way to us."""
        if self._heard_until is None or self._last_tick - self._heard_until > _BRIEF_OUTAGE_SECONDS:
            return None
        streams = self.streams.values() if survey.offline else ()
        times = ((t.name, t.last_seen) for t in streams if not t.is_new)
        infos = (
            (name, self.streams[name].info()) for name in survey.troubled & self.streams.keys()
        )
        open_ids = {name: start.id for name, i in infos if (start := i.incident or i.notice)}
        return SurveyAnswer(last_heard(survey.offline, times), open_ids)

    def interrupt(self) -> None:
        """The source is down: that is one fault, and no sensor is blamed for its silence."""
        self._listening_since = self._heard_until = None
        self._outages += 1

    def note_gap(self) -> None:
        """Messages may be missing here, so each stream's history breaks before its next reading."""
        self._outages += 1
        self._last_gap = self._outages

    def resume(self, now: float) -> None:
        self._listening_since = self._last_tick = now

    def republish(self) -> None:
        """Send every retained message again, a few at a time: the broker may have lost them."""
        self._work.unpublished.update(self.streams)
        for name in self.streams:
            self._discovery.announce(name)

    def tick(self, now: float, seen_until: float = math.inf, sent_until: float = math.inf) -> None:
        """We have been given all that arrived before `seen_until`, and all that was sent to the
        source before `sent_until` has arrived. No sensor is called silent beyond either.
        """
        self._work.review(min(now, seen_until))
        if self.incidents:
            self.incidents.tick(now)
        if self._listening_since is None:
            return
        if not 0 <= now - self._last_tick <= _LONGEST_TICK_SECONDS:
            self._listening_since = now
        self._last_tick = now
        heard = self._heard_until = min(now, seen_until, sent_until)
        for tracked in (turn := self._table.next_round_robin(_CHECKS_PER_TICK)):
            self._check(tracked, heard, heard - self._listening_since)
        self._reporter.tick(turn, now)
        self._table.pack_idle(turn, heard)
        for topic, payload in self._discovery.take(now, self.streams):
            self._outputs.publications.append(Publication(topic, payload, qos=1, retain=True))

    def _check(self, tracked: Tracked, now: float, listened: float) -> None:
        """Only time during which we were listening counts against a stream."""
        idle, limit = now - tracked.last_seen, self.settings.expire_after
        if idle >= limit and listened >= min(limit, SECONDS_PER_DAY):
            self._remove(tracked, "expired", now)
            return
        if (timeout := tracked.silence_timeout()) is not None and min(idle, listened) > timeout:
            stream = tracked.stream
            stream.check_silence(time := (stream.time or 0.0) + idle)
            self._note(tracked, FoundSilent(tracked.name, time))
            self._raise(tracked, take_events(stream, tracked.history, now), now)

    def next_work(self, needs: Iterable[Need] = Need) -> Work | None:
        return self._work.next(needs)

    def finish(self, work: Work, result: Fit | EstimateResult, seconds: float, now: float) -> None:
        tracked = work.tracked
        if not self._table.holds(tracked):
            return
        if isinstance(result, EstimateResult):
            if result.estimate is not tracked.estimate:
                tracked.note_estimate(result.estimate, now)
                self._note(tracked, Estimated(tracked.name, result.estimate, now))
            self._outputs.model(tracked, result.machine)
        else:
            tracked.stream.adopt(result)
            self._note(tracked, Refitted(tracked.name, result))
            self.counters.refits += 1
            self.counters.refit_seconds += seconds
        self._work.finished(tracked, result)
        self._table.mark_used(tracked)

    def _note(self, tracked: Tracked, record: Record) -> None:
        self._journal.append(record)
        tracked.unsaved += 1

    def forget(self, name: str, now: float | None = None) -> bool:
        """Drop a stream for good, with its retained topics. False if there is none."""
        if tracked := self.streams.get(name):
            self._remove(tracked, "forgotten", now)
        return tracked is not None

    def _remove(self, tracked: Tracked, why: str, now: float | None = None) -> None:
        if start := (info := tracked.info()).incident or info.notice:
            reason = f"The stream was {why}, so this is no longer watched."
            time = now or tracked.last_seen
            end = msgspec.structs.replace(start, event="end", time=time, reason=reason, n=info.n)
            self._raise(tracked, [end], time)
        if tracked.estimate:
            self._outputs.clear(tracked)
        self._discovery.withdraw(tracked.name)
        self.release(tracked.name)
        self._journal.append(Removed(tracked.name))
        self._removed.append(tracked)
        self.counters.removals[why] += 1

    def release(self, name: str) -> None:
        """Drop a stream from memory only, as when another worker takes it over."""
        self._work.discard(name)
        if tracked := self._table.remove(name):
            self._reporter.remove(tracked)
            self._unpredicted.pop(tracked, None)

    def adopt(self, tracked: Tracked) -> Tracked:
        """Put a new or restored stream in the table."""
        if tracked.info().sensitivity != self.settings.sensitivity:
            tracked.configure(record := Configured(tracked.name, self.settings.sensitivity))
            self._note(tracked, record)
        tracked.n_at_pause = tracked.estimate.n if tracked.estimate else 0
        self._table.add(tracked)
        self._reporter.add(tracked)
        if not tracked.history.reported:
            self._reporter.note_past(tracked, tracked.last_seen)
            tracked.history.reported = True
            tracked.unsaved += 1
        self._work.active[tracked.name] = tracked
        self._discovery.announce(tracked.name)
        return tracked

    def save(self, name: str) -> bytes:
        tracked = self.streams[name]
        tracked.unsaved = 0
        return tracked.to_bytes()

    def load(self, blob: bytes) -> Tracked:
        """Raises ValueError if the blob is damaged."""
        return self.adopt(Tracked.from_bytes(blob))

    def take_publications(self) -> list[Publication]:
        """Predictions and retained results. Losing them in a crash does no lasting harm."""
        if self._unpredicted:
            unpredicted, self._unpredicted = self._unpredicted, {}
            for tracked, last_step in unpredicted.items():
                self._outputs.predict(tracked, *last_step)
        taken, self._outputs.publications = self._outputs.publications, []
        return taken

    def take_outbox(self) -> list[Publication]:
        """Alarms, and the clearing of retained topics. Store them with the state, then send."""
        taken, self._outputs.outbox = self._outputs.outbox, []
        return self.incidents.take_outbox() + taken if self.incidents else taken

    def take_journal(self) -> list[Record]:
        taken, self._journal = self._journal, []
        return taken

    def take_removed(self) -> list[Tracked]:
        taken, self._removed = self._removed, []
        return taken

    @property
    def unstored(self) -> bool:
        """Whether there is anything for the store."""
        return bool(
            self._journal or self.has_urgent_changes or (self.incidents and self.incidents.rows)
        )

    @property
    def has_urgent_changes(self) -> bool:
        """Whether that includes an alarm or a removal."""
        return bool(
            self._outputs.outbox or self._removed or (self.incidents and self.incidents.urgent)
        )
