"""Turns one MQTT message into readings, under the user's rules."""

from collections.abc import Container
from functools import lru_cache

import msgspec

from .direct import direct_readings
from .documents import Descriptor, Field, Record
from .keys import Role, objection, role_of
from .limits import MAX_MAGNITUDE, MAX_NAME_BYTES, MAX_PAYLOAD_BYTES, MAX_SYMBOL_LENGTH, name_fault
from .payloads import read_payload
from .results import Decoded, Reading, Reason, Refusal, Skip
from .rules import Rules, StreamRule
from .senders import Senders
from .times import read_time
from .topics import presence_words, topic_fault
from .values import read_value

CACHED_NAMES = 32_768
"""Decisions are kept for this many topics, and as many fields; the least recently used go."""


class _Plan(msgspec.Struct, frozen=True, gc=False):
    """All that follows from a field's name, whatever its value."""

    stream: str
    rule: StreamRule
    fault: Reason | None
    role: Role
    included: bool
    presence: frozenset[str]
    plain: bool
    """Any finite number here is a reading, at its arrival time."""


class Decoder:
    """Decodes messages under one set of rules. `streams` is a live view of the existing names."""

    def __init__(self, rules: Rules, prefix: str = "predinf", streams: Container[str] = ()) -> None:
        self.rules = rules
        self._senders = Senders(lambda name: rules.renamed(name) in streams)
        self._own = f"{prefix}/"
        self._inbox = f"{prefix}/in/"
        self._route = lru_cache(CACHED_NAMES)(self._make_route)
        self._plan = lru_cache(CACHED_NAMES)(self._make_plan)

    def decode(self, topic: str, payload: bytes, retained: bool = False) -> Decoded:
        """The readings in a message, and what was skipped. No payload makes it raise."""
        if len(topic) > MAX_NAME_BYTES:
            return Decoded([], [_skip(topic, Reason.NAME_TOO_LONG)])
        direct, fault = self._route(topic)
        if not fault and retained:
            fault = Reason.RETAINED if payload else Reason.EMPTY
        if not fault and len(payload) > MAX_PAYLOAD_BYTES:
            fault = Reason.TOO_LARGE
        if not fault:
            try:
                if direct:
                    return direct_readings(direct, payload)
                content = read_payload(topic, payload)
                if isinstance(content, dict):
                    content = self._senders.fields(topic, content)
                return self.select(topic, content)
            except Refusal as refusal:
                fault = refusal.reason
        return Decoded([], [Skip(direct or topic, fault)])

    def select(self, topic: str, fields: list[Field]) -> Decoded:
        """The readings among the fields of one message."""
        readings: list[Reading] = []
        skips: list[Skip] = []
        for name, raw, record in fields:
            if len(name) > MAX_NAME_BYTES:
                skips.append(_skip(name, Reason.NAME_TOO_LONG))
                continue
            plan = self._plan(topic, name)
            if plan.plain and (type(raw) is float or type(raw) is int) and abs(raw) < MAX_MAGNITUDE:
                readings.append(Reading(plan.stream, float(raw)))
                continue
            value = plan.fault or _judge(plan, raw)
            time = _time(record, plan.rule.timestamp) if plan.rule.timestamp else None
            if time is None and plan.rule.timestamp and type(value) is not Reason:
                value = Reason.BAD_TIME
            if type(value) is not Reason:
                readings.append(Reading(plan.stream, value, time))
                continue
            skips.append(Skip(plan.stream, value))
            if value is Reason.MISSING:
                readings.append(Reading(plan.stream, None, time))
        if not readings and (event := self._event(topic, fields)):
            return Decoded([event], [skip for skip in skips if skip.name != event.stream])
        if len(readings) > 1 and len({reading[0] for reading in readings}) < len(readings):
            # A batch of samples: they arrive together, but none is a radio's repeat.
            readings = [reading._replace(merge_repeats=False) for reading in readings]
        return Decoded(readings, skips if fields else [Skip(topic, Reason.EMPTY)])

    def _event(self, topic: str, fields: list[Field]) -> Reading | None:
        """A `type` only labels the readings beside it. With none, it is itself what happened."""
        for name, raw, _ in fields:
            if name == f"{topic}/type" and type(value := read_value(raw)) is str:
                plan = self._plan(topic, name)
                return None if plan.fault or plan.rule.timestamp else Reading(plan.stream, value)
        return None

    def _make_route(self, topic: str) -> tuple[str, Reason | None]:
        """The stream that a topic feeds directly (or ""), and why to skip the topic (or None)."""
        if topic.startswith(self._inbox):
            name = topic.removeprefix(self._inbox)
            stream = self.rules.renamed(name)
            return stream, Reason.EXCLUDED if self.rules.excludes(name) else name_fault(stream)
        if topic.startswith(self._own):
            return "", Reason.OWN_OUTPUT
        return "", None if self.rules.includes_under(topic) else topic_fault(topic)

    def _make_plan(self, topic: str, name: str) -> _Plan:
        stream, included = self.rules.renamed(name), self.rules.includes(name)
        rule, role = self.rules.for_stream(stream), role_of(topic, name)
        fault = name_fault(stream)
        if included:
            role = Role.READING
        elif not fault:
            fault = Reason.EXCLUDED if self.rules.excludes(name) else topic_fault(topic)
        if not fault and role in (Role.CLOCK, Role.METADATA):
            fault = objection(role, 0.0)
        presence = presence_words(name) if name == topic and not included else frozenset()
        plain = role is Role.READING and not fault and not rule.timestamp
        return _Plan(stream, rule, fault, role, included, presence, plain)


def _judge(plan: _Plan, raw: object) -> float | str | Reason:
    """The reading that a raw value gives in this stream, or why it gives none."""
    if type(raw) is Descriptor:
        if not plan.included:
            return Reason.METADATA
        raw = raw.raw
    value = read_value(raw, plan.rule.decimal)
    if (plan.included or plan.rule.kind == "symbol") and type(raw) is str:
        value = _insist(plan, raw.strip(), value)
    if type(value) is Reason:
        return value
    if plan.presence and type(value) is str and value.lower() in plan.presence:
        return Reason.AVAILABILITY
    return value if plan.role is Role.READING else objection(plan.role, value) or value


def _insist(plan: _Plan, text: str, value: float | str | Reason) -> float | str | Reason:
    """Takes text as a symbol, whatever it looks like, because the user asked for it."""
    if value is Reason.MISSING or len(text) > MAX_SYMBOL_LENGTH:
        return value
    if plan.rule.kind == "symbol":
        return value if type(value) is float and text[-1].isdigit() else text
    return text if type(value) is Reason and value is not Reason.AMBIGUOUS else value


def _time(record: Record, path: str) -> float | None:
    found: object = record
    for key in path.split("/"):
        found = found.get(key) if isinstance(found, dict) else None
    return read_time(found)


def _skip(name: str, reason: Reason) -> Skip:
    return Skip(name[:MAX_NAME_BYTES], reason)
