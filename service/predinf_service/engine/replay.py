"""Applies journal entries to a stream. Live arrays of readings take the same path."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import msgspec

from predinf_service.history import Alarm
from predinf_stream import Stream

from .records import (
    Created,
    Estimated,
    FoundSilent,
    Interrupted,
    Learned,
    LearnedMany,
    Record,
    Refitted,
)
from .tracked import Tracked


def create(record: Created) -> Tracked:
    stream = Stream(
        record.kind,
        auto_refit=False,
        sensitivity=record.sensitivity,
        bins=record.bins,
        step=record.step,
    )
    return Tracked(record.name, stream, record.topic, record.time)


def learn_many(tracked: Tracked, record: LearnedMany) -> tuple[float, float]:
    """Returns the last reading's surprise and score. The readings have an order but no times."""
    steps = tracked.stream.extend(record.values)
    tracked.history.record_many(
        record.time, record.values, steps.surprise_bits, steps.anomaly_score
    )
    tracked.last_seen = record.time
    return float(steps.surprise_bits[-1]), float(steps.anomaly_score[-1])


def take_alarms(tracked: Tracked, events: Iterable[Any], now: float) -> list[Alarm]:
    alarms = [msgspec.convert(event, Alarm, from_attributes=True) for event in events]
    alarms = [a if a.time is not None else msgspec.structs.replace(a, time=now) for a in alarms]
    for alarm in alarms:
        tracked.history.note_alarm(alarm)
    return alarms


def _learn_run(tracked: Tracked, run: Sequence[Learned]) -> None:
    values, times = [record.value for record in run], [record.time for record in run]
    steps = tracked.stream.extend(values, times, merge_repeats=run[0].merge_repeats)
    tracked.history.record_many(times, values, steps.surprise_bits, steps.anomaly_score)
    tracked.last_seen = run[-1].arrived or run[-1].time


def _run_key(record: Record) -> bool | None:
    return record.merge_repeats if type(record) is Learned else None


def replay(tracked: Tracked, records: Iterable[Record]) -> None:
    """Alarms are raised again but not published: they were stored along with the entries."""
    for merge_repeats, run in groupby(records, _run_key):
        if merge_repeats is not None:
            _learn_run(tracked, list(run))  # type: ignore[arg-type]
            take_alarms(tracked, tracked.stream.take_events(), tracked.last_seen)
            continue
        for record in run:
            match record:
                case LearnedMany():
                    learn_many(tracked, record)
                case Refitted():
                    tracked.stream.adopt(record.fit)
                case FoundSilent():
                    tracked.stream.check_silence(record.time)
                case Estimated():
                    tracked.note_estimate(record.estimate, record.time)
                    tracked.rested_at = record.estimate.n
                case Interrupted():
                    tracked.stream.interrupt()
            take_alarms(tracked, tracked.stream.take_events(), tracked.last_seen)
