"""Applies journal entries to a stream. Live arrays of readings take the same path."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, cast

import msgspec

from predinf_service.engine.history import History
from predinf_stream import AlarmEvent, Stream

from .records import (
    Configured,
    Created,
    FoundSilent,
    Interrupted,
    Labelled,
    Learned,
    LearnedMany,
    LinkAlarm,
    Record,
    Refitted,
)


def create(record: Created) -> Stream:
    if record.stream:
        return Stream.from_bytes(record.stream)
    return Stream(
        record.kind,
        auto_refit=False,
        sensitivity=record.sensitivity,
        bins=record.bins,
        step=record.step,
    )


def configure(stream: Stream, record: Configured) -> None:
    stream.sensitivity = record.sensitivity
    record.options.apply(stream)


def learn_many(
    stream: Stream, history: History, values: list[Any], time: float, given: float | str | None
) -> tuple[float, float]:
    """Returns the last reading's surprise and score. The readings have an order but no times."""
    steps = stream.extend(values, given=None if given is None else [given] * len(values))
    if stream.value is not None:
        stream.heartbeat(time)
    history.record_many(time, values, steps.surprise_bits, steps.anomaly_score)
    return float(steps.surprise_bits[-1]), float(steps.anomaly_score[-1])


def take_events(stream: Stream, history: History, now: float) -> list[AlarmEvent]:
    """The stream's alarms and notices, each with a time. Its own history keeps the alarms."""
    events = stream.take_events(notices=True)
    for index, event in enumerate(events):
        if event.time is None:
            events[index] = event = msgspec.structs.replace(event, time=now)
        if event.severity == "alarm":
            history.note_alarm(event)
    return events


def _learn_run(stream: Stream, history: History, run: Sequence[Learned]) -> None:
    values, times = [record.value for record in run], [record.time for record in run]
    known = [record.time if record.time_known else math.nan for record in run]
    inputs = [record.given for record in run]
    given = None if inputs.count(None) == len(run) else inputs
    steps = stream.extend(values, known, given=given, merge_repeats=run[0].merge_repeats)
    history.record_many(times, values, steps.surprise_bits, steps.anomaly_score)
    take_events(stream, history, times[-1])


def _apply(stream: Stream, history: History, record: Record) -> None:
    match record:
        case LearnedMany():
            values = msgspec.msgpack.decode(record.values)
            learn_many(stream, history, values, record.time, record.given)
            take_events(stream, history, record.time)
        case FoundSilent():
            stream.check_silence(record.time)
            take_events(stream, history, record.time)
        case LinkAlarm():
            record.event.apply(stream, record.time)
            take_events(stream, history, record.time)
        case Labelled():
            stream.label(record.alarm_id, record.label)
            take_events(stream, history, record.time)
        case Refitted():
            stream.adopt(record.fit)
        case Interrupted():
            stream.interrupt()
        case Configured():
            configure(stream, record)


def _run_key(record: Record) -> bool | None:
    return record.merge_repeats if type(record) is Learned else None


def replay(stream: Stream, history: History, records: Iterable[Record]) -> None:
    """Alarms are raised again but not published: they were stored along with the entries."""
    for merge_repeats, run in groupby(records, _run_key):
        if merge_repeats is not None:
            _learn_run(stream, history, cast(list[Learned], list(run)))
        else:
            for record in run:
                _apply(stream, history, record)
