"""Takes messages and the time, and keeps the table of streams."""

import dataclasses
import math
from collections.abc import Iterable

import msgspec

from predinf_service.common.health import Counters
from predinf_service.common.publication import Publication
from predinf_service.config.settings import SECONDS_PER_DAY, Learning
from predinf_service.decode import (
    Decoder,
    Moved,
    Reading,
    Reason,
    Reception,
    Rules,
    matches,
    receive,
)
from predinf_service.decode.availability import read_availability
from predinf_service.engine.homeassistant import Discovery
from predinf_service.incidents.availability import last_heard
from predinf_service.incidents.manager import IncidentManager
from predinf_service.incidents.records import (
    AvailabilityReport,
    Report,
    StreamLabel,
    Survey,
    SurveyAnswer,
)
from predinf_stream import Stream
from predinf_stream.refit.job import Fit

from .feeder import Feeder
from .importing import Export, ImportJob, merge_spans, plan_import
from .listening import BRIEF_WAIT_SECONDS, Listening
from .memories import TopicMemories
from .options import StreamOptions
from .outputs import Outputs
from .records import (
    Configured,
    Created,
    Estimated,
    FoundSilent,
    Labelled,
    Record,
    Refitted,
    Remembered,
    Removed,
    Touched,
)
from .replay import configure, create, take_events
from .reporter import Reporter
from .skipped import TOO_MANY_STREAMS, SkipTable
from .table import StreamTable
from .tracked import Tracked
from .work import EstimateResult, Need, Work, WorkQueue

_CHECKS_PER_TICK = 2_000
_STALE = [Reason.STALE]


class Engine:
    """Call `ingest` for each message and `tick` each second, then the `take_*` methods.

    Set `coalesce_predictions` while messages are queuing up: each stream then gets one prediction
    for all its messages, from the first `take_publications` without `hold_predictions`.
    """

    def __init__(self, settings: Learning, keeps_incidents: bool = True) -> None:
        """A worker's engine keeps no incidents, and puts its reports of them in the outbox."""
        self.settings = settings
        self.counters = Counters()
        self.skipped = SkipTable()
        self.hold_predictions = False
        self._table = StreamTable(settings.max_streams, f"{settings.prefix}/in/")
        self.streams, self.large_packed = self._table.streams, self._table.large_packed
        self._work = WorkQueue()
        self._memories = TopicMemories()
        self._decoder = Decoder(
            settings.rules, settings.prefix, self.streams, self._memories.stored
        )
        self._outputs = Outputs(settings.prefix, settings.output)
        self._discovery = Discovery(
            settings.home_assistant, settings.prefix, settings.home_assistant_prefix
        )
        self.incidents = (
            IncidentManager(settings.prefix, settings.output) if keeps_incidents else None
        )
        self._reporter = Reporter(self._report)
        self._journal: list[Record] = []
        parts = self._outputs, self._reporter, self._work, self.skipped, self.counters
        self._feeder = Feeder(self._table, self._journal, *parts)
        self.links, self.given = self._feeder.links, self._feeder.given
        self._removed: list[Tracked] = []
        self._import: ImportJob | None = None
        self._import_from = 0
        self._listening = Listening()
        self._outages, self._last_gap = 0, -1

    @property
    def coalesce_predictions(self) -> bool:
        return self._feeder.coalesce

    @coalesce_predictions.setter
    def coalesce_predictions(self, coalesce: bool) -> None:
        self._feeder.coalesce = coalesce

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
        for _ in self.ingest_in_steps(topic, payload, retained, time, late, complete):
            pass

    def ingest_in_steps(
        self, topic: str, payload: bytes, retained: bool, time: float, late: bool, complete: bool
    ) -> Iterable[None]:
        """As `ingest`, but a long array is learned only as the result is iterated.

        Until that is done, ingest nothing else and store nothing.
        """
        self.counters.messages += 1
        readings, skips = self._decoder.decode(topic, payload, retained, time)
        if not readings and (
            said := read_availability(topic, payload, retained, self.settings.rules)
        ):
            self._report(AvailabilityReport(*said, time), time)
        if skips:
            self.skipped.add_message(skips, time, topic, payload)
        if self._decoder.corrections:
            self._correct()
        return self._receive(topic, readings, time, late, complete)

    def _receive(
        self, topic: str, readings: list[Reading], arrived: float, late: bool, complete: bool
    ) -> Iterable[None]:
        streams, owners, receptions = self.streams, [], []
        if len(readings) > 1 or (readings and readings[0].stream not in streams):
            readings = self._admitted(readings, topic, arrived)
        for reading in readings:
            owners.append(tracked := streams[reading.stream])
            receptions.append(tracked.reception)
            if tracked.outages_seen != self._outages:
                self._bridge_outage(tracked, arrived, complete)
        if readings and isinstance(values := readings[0].value, list):
            return self._feeder.learn_array(owners[0], values, arrived)
        outcomes = zip(owners, receive(readings, receptions, arrived, late), strict=True)
        for tracked, outcome in self.links.sources_first(outcomes) if owners[1:] else outcomes:
            if outcome != _STALE:
                tracked.note_arrival(arrived)
            if tracked.reception.unit != tracked.unit:
                self._configure(tracked)
            self._feeder.learn_outcome(tracked, outcome)
            self._memories.offer(tracked, self._decoder)
        return ()

    def _admitted(self, readings: list[Reading], topic: str, time: float) -> list[Reading]:
        """Those that have a stream. An input in the same message counts as having come before."""
        streams = self.streams
        for reading in readings:
            if reading.stream not in streams:
                self._admit(reading, topic, time)
        kept = (reading for reading in readings if reading.stream in streams)
        return sorted(kept, key=lambda reading: streams[reading.stream].input is not None)

    def _admit(self, reading: Reading, topic: str, time: float) -> None:
        name = reading.stream
        if reading.value is None or reading.value == []:
            return
        if self._table.full:
            if (evicted := self._table.eviction_candidate(name, time)) is None:
                self.skipped.add(name, TOO_MANY_STREAMS, time)
                self._table.turn_away(name, time)
                return
            self.skipped.add(evicted.name, TOO_MANY_STREAMS, time)
            self._remove(evicted, "evicted")
            self._table.turn_away(evicted.name, evicted.reception.first_seen)
        self._create(name, topic, time, Reception(first_seen=time))

    def _create(
        self, name: str, topic: str, time: float, reception: Reception, learned: bytes = b""
    ) -> None:
        record = self._creation(name, topic, time, learned)
        self._journal.append(record)
        tracked = self.adopt(Tracked(name, create(record), topic, time, reception=reception))
        tracked.outages_seen = self._outages

    def _creation(self, name: str, topic: str, time: float, learned: bytes = b"") -> Created:
        rule, sensitivity = self.settings.rules.for_stream(name), self.settings.sensitivity
        return Created(name, topic, time, rule.kind, rule.bins, rule.step, sensitivity, learned)

    def _correct(self) -> None:
        """A topic has proved to be shared, or has named its metrics."""
        corrections, self._decoder.corrections = self._decoder.corrections, []
        for correction in corrections:
            if isinstance(correction, Moved):
                self._move(correction)
                continue
            for name in sorted(correction.streams & self.streams.keys()):
                self._remove(self.streams[name], "renamed")
            for time, readings in correction.messages:
                self._receive(correction.topic, readings, time, late=False, complete=True)

    def _move(self, move: Moved) -> None:
        """What a stream has learned goes with it, unless its new name has other rules."""
        topic, old, new = move
        if old == new or (tracked := self.streams.get(old)) is None:
            return
        stream, rules = tracked.stream, map(self.settings.rules.for_stream, (old, new))
        self._remove(tracked, "renamed")
        alike = len({(rule.kind, rule.bins, rule.step) for rule in rules}) == 1
        if alike and new not in self.streams and self._decoder.wants(topic, new):
            stream.restore_incident(None)
            self._create(new, topic, tracked.last_seen, tracked.reception, stream.to_bytes())
            self.streams[new].outages_seen = tracked.outages_seen

    def _bridge_outage(self, tracked: Tracked, arrived: float, complete: bool) -> None:
        if not complete or tracked.outages_seen < self._last_gap:
            self._feeder.learn_outcome(tracked, tracked.reception.release())
            self._feeder.break_history(tracked)
            # A stream with a `step` needs times, so its backlog is taken to start on the beat.
            starts_backlog = complete and arrived - tracked.last_seen > BRIEF_WAIT_SECONDS
            has_step = self.settings.rules.for_stream(tracked.name).step
            tracked.reception.lost_time = not (starts_backlog and has_step)
        tracked.outages_seen = self._outages

    def _report(self, report: Report, now: float) -> None:
        if self.incidents:
            self.incidents.report(report, now)
        else:
            self._outputs.forward(report)

    def label(self, given: StreamLabel, now: float) -> bool:
        """Whether the stream could learn from the label."""
        if (tracked := self.streams.get(given.name)) is None:
            return False
        reception = tracked.reception
        if given.reported_at < (reception.rebuilt_at or reception.first_seen):
            return False  # It was an earlier stream of this name, and ids start again.
        learned = tracked.stream.label(given.alarm_id, given.label)
        reception.is_labelled |= learned
        self._feeder.note(tracked, Labelled(given.name, given.alarm_id, given.label, now))
        self._feeder.report_events(tracked, take_events(tracked.stream, tracked.history, now), now)
        return learned

    def begin_import(self, name: str, export: Export) -> ImportJob:
        """Run the job, pass its result to `finish_import`, and in any case call `end_import`."""
        tracked, blank = self.streams.get(name), create(self._creation(name, export.topic, 0.0))
        configure(blank, self._configuration(name, tracked.unit if tracked else export.unit))
        job = plan_import(name, export, tracked, blank)
        self._import, self._import_from = job, len(self._journal)
        return job

    def finish_import(self, job: ImportJob, stream: Stream, now: float) -> None:
        """Raises ValueError if the stream cannot take the result."""
        name, old = job.name, self.streams.get(job.name)
        if job.original not in (None, old):
            raise ValueError("it was removed or moved during the import")
        if old is None and self._table.full:
            raise ValueError("there is no room for another stream; see --max-streams")
        self._tap_journal()
        job.catch_up(stream, old)
        reception = Reception(now, unit=job.export.unit)
        tracked = (
            dataclasses.replace(old, state=stream, estimate=None)
            if old
            else Tracked(name, stream, job.export.topic, 0.0, job.history, reception=reception)
        )
        if old is None or old.awaits_first_reading:
            tracked.last_seen = max(tracked.last_seen, min(job.span[1], now - 1))
            tracked.reception.first_seen = now
        if job.is_afresh:
            tracked.reception.rebuilt_at = now
        tracked.reception.imported = merge_spans([*tracked.reception.imported, job.span])
        recorded = self.links.recorded(name)
        self.release(name)
        self._feeder.note(tracked, self._creation(name, tracked.topic, now, stream.to_bytes()))
        self.adopt(tracked)
        self.links.note_import(tracked, job.export, recorded, now)
        for report in job.reports:
            self._report(report, now)

    def end_import(self) -> None:
        self._import = None

    def _tap_journal(self) -> None:
        if job := self._import:
            job.meanwhile += (r for r in self._journal[self._import_from :] if r.name == job.name)
        self._import_from = 0

    def answer(self, survey: Survey) -> SurveyAnswer | None:
        """None while readings may be on their way to us."""
        if self._listening.lag > BRIEF_WAIT_SECONDS:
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
        self._listening.stop()
        self._outages += 1

    def note_gap(self) -> None:
        """Messages may be missing here, so each stream's history breaks before its next reading."""
        self._outages += 1
        self._last_gap = self._outages

    def resume(self, now: float) -> None:
        self._listening.start(now)

    def republish(self) -> None:
        """Send every retained message again, a few at a time: the broker may have lost them."""
        self._work.unpublished.update(self.streams)
        for name in self.streams:
            self._discovery.announce(name)

    def tick(self, now: float, seen_until: float = math.inf, sent_until: float = math.inf) -> None:
        """We have been given all that arrived before `seen_until`, and all that was sent to the
        source before `sent_until` has arrived. No sensor is called silent beyond either.
        """
        seen, heard = min(now, seen_until), min(now, seen_until, sent_until)
        holding, self._feeder.holding = self._feeder.holding, set()
        for tracked in holding:
            if tracked.reception.held and self._table.holds(tracked):
                self._feeder.learn_outcome(tracked, tracked.reception.release(seen))
        self._work.review(seen)
        if self.incidents:
            self.incidents.tick(now)
        if not self._listening.advance(now, heard):
            return
        for tracked in (turn := self._table.next_round_robin(_CHECKS_PER_TICK)):
            self._check(tracked, now, heard)
        self._reporter.tick(turn, now)
        self._table.pack_idle(turn, heard)
        for topic, payload in self._discovery.take(now, self.streams):
            self._outputs.publications.append(Publication(topic, payload, qos=1, retain=True))

    def _check(self, tracked: Tracked, now: float, heard: float) -> None:
        """Only time during which we were listening counts against a stream."""
        must_store = self._listening.count_wait(tracked, now, heard)
        waited, idle = tracked.reception.waited, heard - tracked.last_seen
        limit = self.settings.expire_after
        if idle >= limit and waited >= min(limit, SECONDS_PER_DAY):
            self._remove(tracked, "expired", heard)
            return
        timeout = tracked.silence_timeout()
        if must_store and (timeout is not None or waited < 2 * SECONDS_PER_DAY):
            self._feeder.note(tracked, Touched(tracked.name))
        if timeout is not None and waited > timeout and self._is_wanted(tracked):
            stream = tracked.stream
            stream.check_silence(time := (stream.time or 0.0) + max(idle, waited))
            self._feeder.note(tracked, FoundSilent(tracked.name, time))
            self._feeder.report_events(tracked, take_events(stream, tracked.history, heard), heard)

    def _is_wanted(self, tracked: Tracked) -> bool:
        """A stream that new settings have cut off is not silent. It only waits to expire."""
        if tracked.is_wanted is None:
            filters = (*self.settings.subscriptions, f"{self.settings.prefix}/in/#")
            subscribed = any(matches(each, tracked.topic) for each in filters)
            tracked.is_wanted = subscribed and self._decoder.wants(tracked.topic, tracked.name)
        return tracked.is_wanted and not tracked.awaits_first_reading

    def next_work(self, needs: Iterable[Need] = Need) -> Work | None:
        return self._work.next(needs)

    def finish(self, work: Work, result: Fit | EstimateResult, seconds: float, now: float) -> None:
        tracked = work.tracked
        if not self._table.holds(tracked):
            return
        if isinstance(result, EstimateResult):
            if result.estimate is not tracked.estimate:
                tracked.note_estimate(result.estimate, now)
                self._feeder.note(tracked, Estimated(tracked.name, result.estimate, now))
            self._outputs.model(tracked, result.machine)
        else:
            tracked.stream.adopt(result)
            self._feeder.note(tracked, Refitted(tracked.name, result))
            self.counters.refits += 1
            self.counters.refit_seconds += seconds
        self._work.finished(tracked, result)
        self._table.mark_used(tracked)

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
            self._feeder.report_events(tracked, [end], time)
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
        self.links.remove(name)
        if tracked := self._table.remove(name):
            self._reporter.remove(tracked)
            self._feeder.unpredicted.pop(tracked, None)
            self._memories.release(tracked, self._decoder)

    def adopt(self, tracked: Tracked) -> Tracked:
        """Put a new or restored stream in the table."""
        self._configure(tracked)
        tracked.n_at_pause = tracked.estimate.n if tracked.estimate else 0
        tracked.checked_at = self._listening.seconds
        self._table.add(tracked)
        self._reporter.add(tracked)
        self.links.add(tracked)
        if not tracked.history.reported:
            self._reporter.note_past(tracked, tracked.last_seen)
            tracked.history.reported = True
            tracked.unsaved += 1
        self._memories.adopt(tracked, self._decoder)
        if self.settings.home_assistant:
            self._decoder.expect_echoes(tracked.name)
        if tracked.reception.held:
            self._feeder.holding.add(tracked)
        self._work.active[tracked.name] = tracked
        self._discovery.announce(tracked.name)
        return tracked

    def _configuration(self, name: str, unit: str) -> Configured:
        settings, rule = self.settings, self.settings.rules.for_stream(name)
        options = StreamOptions.chosen(rule, settings.timezone, unit)
        return Configured(name, rule.sensitivity or settings.sensitivity, options)

    def _configure(self, tracked: Tracked) -> None:
        tracked.unit, rule = tracked.reception.unit, self.settings.rules.for_stream(tracked.name)
        tracked.input, tracked.choices = rule.input_of(tracked.name), rule.suggest
        info, record = tracked.info(), self._configuration(tracked.name, tracked.unit)
        if (info.sensitivity, info.options) != (record.sensitivity, record.options):
            tracked.configure(record)
            self._feeder.note(tracked, record)

    def set_rules(self, rules: Rules) -> None:
        """As after a restart with these rules."""
        self.settings = dataclasses.replace(self.settings, rules=rules)
        self._decoder.set_rules(rules)
        for tracked in self.streams.values():
            tracked.is_wanted = None
            self._configure(tracked)

    def save(self, name: str) -> bytes:
        tracked = self.streams[name]
        tracked.unsaved = 0
        return tracked.to_bytes()

    def load(self, blob: bytes) -> Tracked:
        """Raises ValueError if the blob is damaged."""
        return self.adopt(Tracked.from_bytes(blob))

    def take_publications(self) -> list[Publication]:
        """Predictions and retained results. Losing them in a crash does no lasting harm."""
        if not self.hold_predictions:
            self._feeder.predict_waiting()
        taken, self._outputs.publications = self._outputs.publications, []
        return taken

    def take_outbox(self) -> list[Publication]:
        """Alarms, and the clearing of retained topics. Store them with the state, then send."""
        taken, self._outputs.outbox = self._outputs.outbox, []
        return self.incidents.take_outbox() + taken if self.incidents else taken

    def take_journal(self) -> list[Record]:
        for keeper in self._memories.take_changed(self._decoder):
            self._feeder.note(keeper, Remembered(keeper.name, keeper.topic_memory))
        self._tap_journal()
        taken = self._journal.copy()
        self._journal.clear()
        return taken

    def take_removed(self) -> list[Tracked]:
        taken, self._removed = self._removed, []
        return taken

    @property
    def unstored(self) -> bool:
        """Whether there is anything for the store."""
        incidents = self.incidents and self.incidents.rows
        return bool(
            self._journal or self.has_urgent_changes or incidents or self._decoder.changed_topics
        )

    @property
    def has_urgent_changes(self) -> bool:
        """Whether that includes an alarm or a removal."""
        return bool(
            self._outputs.outbox or self._removed or (self.incidents and self.incidents.urgent)
        )
