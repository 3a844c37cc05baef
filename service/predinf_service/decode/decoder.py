"""Turns one MQTT message into readings, under the user's rules."""

import math
from collections import OrderedDict
from collections.abc import Callable, Container
from functools import lru_cache

import msgspec

from .direct import direct_readings
from .documents import MAX_POSITIONS, Descriptor, Document, Field, Record
from .keys import Role, objection, role_of
from .limits import MAX_MAGNITUDE, MAX_NAME_BYTES, MAX_PAYLOAD_BYTES, MAX_SYMBOL_LENGTH, name_fault
from .memory import NamingField, TopicMemory, decode_memory, encode_memory
from .numbers import split_unit
from .own import device_key, echoed_entity, is_own_message, is_own_topic
from .payloads import Nested, read_payload
from .results import Decoded, Moved, Reading, Reason, Refusal, Separated, Skip
from .rules import Rules, StreamRule
from .senders import Senders
from .times import read_time
from .topics import data_topic, presence_words, topic_fault
from .turns import Label, Message, Observation, Turns, find_naming_field, label_types
from .units import tidy_unit, unit_in_name
from .values import read_value

CACHED_NAMES = 32_768
"""Decisions are kept for this many topics, and as many fields; the least recently used go."""

_POSITIONS = frozenset(map(str, range(MAX_POSITIONS)))


class _Plan(msgspec.Struct, frozen=True, gc=False):
    """All that follows from a field's name, whatever its value."""

    stream: str
    rule: StreamRule
    fault: Reason | None
    role: Role
    included: bool
    presence: frozenset[str]
    plain: bool
    """Any finite number here is a reading."""
    label_types: tuple[type, ...]
    unit: str


class _Route(msgspec.Struct, frozen=True, gc=False):
    """All that follows from a topic, whatever its payload."""

    direct: str = ""  # The stream that it feeds, if it is under `in/`.
    fault: Reason | None = None
    birth_of: str = ""
    entity: tuple[str, str] | None = None


class Decoder:
    """Decodes messages under one set of rules, and learns how each topic names its sensors.

    `streams` is a live view of the existing names, and `stored` gives what `memory` last gave for
    a topic. After each message, act on `corrections` before its readings, and empty that list.
    """

    def __init__(
        self,
        rules: Rules,
        prefix: str = "predinf",
        streams: Container[str] = (),
        stored: Callable[[str], bytes] = lambda topic: b"",
    ) -> None:
        self.rules = rules
        self.corrections: list[Moved | Separated] = []
        self.changed_topics: set[str] = set()  # Their `memory` is new.
        self._exists: Callable[[str], bool] = lambda name: self.rules.renamed(name) in streams
        self._prefix, self._stored = prefix, stored
        self._memories: OrderedDict[str, TopicMemory] = OrderedDict()
        self._turns = Turns(CACHED_NAMES)
        self._devices: dict[str, None] = {}
        self._route = lru_cache(CACHED_NAMES)(self._make_route)
        self._plan = lru_cache(CACHED_NAMES)(self._make_plan)

    def set_rules(self, rules: Rules) -> None:
        self.rules = rules
        self._route.cache_clear()
        self._plan.cache_clear()

    def decode(
        self, topic: str, payload: bytes, retained: bool = False, time: float = math.nan
    ) -> Decoded:
        """The readings in a message, and what was skipped. No payload makes it raise."""
        if len(topic) > MAX_NAME_BYTES:
            return Decoded([], [_skip(topic, Reason.NAME_TOO_LONG)])
        route = self._route(topic)
        fault = Reason.OWN_OUTPUT if route.entity and self._is_echo(*route.entity) else route.fault
        if not fault and retained:
            fault = Reason.RETAINED if payload else Reason.EMPTY
        try:
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise Refusal(Reason.TOO_LARGE)
            if route.birth_of:
                self._note_birth(route.birth_of, payload)
            if fault:
                raise Refusal(fault)
            if route.direct:
                return direct_readings(route.direct, payload)
            return self._decode(topic, (time, payload))
        except Refusal as refusal:
            return Decoded([], [Skip(route.direct or topic, fault or refusal.reason)])

    def decode_record(self, payload: bytes, time: float = math.nan) -> Decoded:
        """The same for a JSON record that has no topic. Its streams are named by its keys alone."""
        try:
            return self._decode("", (time, payload))
        except Refusal as refusal:
            return Decoded([], [Skip("a record", refusal.reason)])

    def _decode(self, topic: str, message: Message) -> Decoded:
        labels: list[tuple[str, Label]] = []
        decoded = self._select(topic, self._fields(topic, message), labels)
        trial = self._turns.note(topic, labels, message) if labels else None
        if trial and self._separate(topic, trial):
            return self._select(topic, self._fields(topic, message), [])
        return decoded

    def _fields(self, topic: str, message: Message) -> list[Field]:
        time, payload = message
        if topic.startswith("spBv1.0/") and not payload.startswith(b"{"):
            from .sparkplug import sparkplug_fields  # protobuf is slow to import, and seldom needed

            return sparkplug_fields(topic, payload, self._memory(topic).metrics)
        content = read_payload(topic, payload)
        return (
            self._named(topic, content.document, time) if isinstance(content, Nested) else content
        )

    def _named(self, topic: str, document: Document, time: float) -> list[Field]:
        if topic and isinstance(document, dict) and is_own_message(document):
            raise Refusal(Reason.OWN_OUTPUT)
        senders = Senders(topic, self._memory(topic), self._exists)
        try:
            return senders.fields(document, time)
        finally:
            if senders.changed:
                self.changed_topics.add(topic)
                self.corrections += [self._moved(topic, *move) for move in senders.moves]

    def _moved(self, topic: str, old: str, new: str) -> Moved:
        return Moved(topic, self.rules.renamed(old), self.rules.renamed(new))

    def _separate(self, topic: str, messages: list[Message]) -> bool:
        """Looks for a field that names the sensors of these messages, and from then on uses it."""
        observations = [each for message in messages for each in self._observe(topic, message)]
        if not (naming := find_naming_field(observations)):
            return False
        memory = self._memory(topic)
        known, (parent, _, last) = memory.naming_fields, naming.path.rpartition("/")
        is_sender = parent in memory.senders or any(each.path == parent for each in known)
        if naming.path != topic and last in _POSITIONS and not is_sender:
            naming = NamingField(parent, naming.key, in_list=True)
        if naming in known:
            return False

        def read() -> list[tuple[float, list[Reading]]]:
            return [(m[0], self._select(topic, self._fields(topic, m), [])[0]) for m in messages]

        old = {reading.stream for _, readings in read() for reading in readings}
        known.append(naming)
        again = read()
        mixed = old - {reading.stream for _, readings in again for reading in readings}
        earlier = [(time, [r for r in each if r.stream not in old]) for time, each in again[:-1]]
        self.corrections.append(Separated(topic, mixed, earlier))
        self.changed_topics.add(topic)
        self._turns.forget(topic)
        return True

    def _observe(self, topic: str, message: Message) -> list[Observation]:
        records: dict[int, Observation] = {}
        for name, raw, context in self._fields(topic, message):
            if len(name) <= MAX_NAME_BYTES:
                plan = self._plan(topic, name)
                labels, readings = records.setdefault(id(context.record), Observation({}, {}))
                if (label := _label(plan, raw)) is not None:
                    labels[name] = label
                if not plan.fault and type(value := _judge(plan, raw)) is not Reason:
                    readings[name] = value
        return list(records.values())

    def _note_birth(self, topic: str, payload: bytes) -> None:
        from .sparkplug import read_birth

        memory, metrics = self._memory(topic), read_birth(payload)
        if metrics != memory.metrics:
            self.corrections += [
                self._moved(topic, f"{topic}/{alias}", f"{topic}/{name}")
                for alias, (name, _) in metrics.items()
                if alias != name and self._exists(f"{topic}/{alias}")
            ]
            memory.metrics = metrics
            self.changed_topics.add(topic)

    def _memory(self, topic: str) -> TopicMemory:
        memories = self._memories
        if topic in memories:
            memories.move_to_end(topic)
        else:
            stored = self._stored(topic)
            memories[topic] = decode_memory(stored) if stored else TopicMemory()
            if len(memories) > CACHED_NAMES:
                memories.popitem(last=False)
        return memories[topic]

    def memory(self, topic: str) -> bytes:
        """What must be stored for this topic to be read in the same way after a restart."""
        memory = self._memory(topic)
        return b"" if memory == TopicMemory() else encode_memory(memory)

    def reload(self, topic: str) -> None:
        """What is stored for this topic is newer than what we remember."""
        self._memories.pop(topic, None)

    def restart(self) -> None:
        """The same messages are about to come again."""
        self._turns = Turns(CACHED_NAMES)

    def expect_echoes(self, stream: str) -> None:
        """Home Assistant may pass on the entities that were made for this stream."""
        if len(self._devices) >= 2 * CACHED_NAMES:
            self._devices.clear()
        self._devices[device_key(stream)] = None

    def _is_echo(self, device: str, entity: str) -> bool:
        if entity == "predictability":  # Only ours have one, so it gives away the device.
            self.expect_echoes(device)
        return device in self._devices

    def wants(self, topic: str, stream: str) -> bool:
        """Whether the rules still let this topic feed this stream."""
        route = self._route(topic)
        if route.entity and self._is_echo(*route.entity):
            return False
        if route.fault or route.direct:
            return not route.fault and route.direct == stream
        sources = [old + stream.removeprefix(new) for old, new in self.rules.rename.items()]
        return any(
            self.rules.renamed(name) == stream and not self._make_plan(topic, name).fault
            for name in (stream, *sources)
            if name.startswith(topic)
        )

    def _select(self, topic: str, fields: list[Field], labels: list[tuple[str, Label]]) -> Decoded:
        """The readings among the fields. Those that might name a sensor are added to `labels`."""
        readings: list[Reading] = []
        skips: list[Skip] = []
        for name, raw, context in fields:
            if len(name) > MAX_NAME_BYTES:
                skips.append(_skip(name, Reason.NAME_TOO_LONG))
                continue
            plan = self._plan(topic, name)
            time, unit = context.time, context.unit or plan.unit
            if plan.plain and (type(raw) is float or type(raw) is int) and abs(raw) < MAX_MAGNITUDE:
                readings.append(Reading(plan.stream, float(raw), time, True, context.stamp, unit))
                continue
            if plan.label_types and (label := _label(plan, raw)) is not None:
                labels.append((name, label))
            value = plan.fault or _judge(plan, raw)
            if plan.rule.timestamp:
                time = _time(context.record, plan.rule.timestamp)
                if time is None and type(value) is not Reason:
                    value = Reason.BAD_TIME
            if type(value) is float and type(raw) is str and (written := split_unit(raw.strip())):
                unit = tidy_unit(written[1]) or unit
            if type(value) is not Reason:
                unit = unit if type(value) is float else ""
                readings.append(Reading(plan.stream, value, time, True, context.stamp, unit))
                continue
            skips.append(Skip(plan.stream, value))
            if value is Reason.MISSING:
                readings.append(Reading(plan.stream, None, time, True, context.stamp))
        if not readings and (event := self._event(topic, fields)):
            return Decoded([event], [skip for skip in skips if skip.name != event.stream])
        if len(readings) > 1 and len({reading.stream for reading in readings}) < len(readings):
            # A batch of samples: they arrive together, but none is a radio's repeat.
            readings = [msgspec.structs.replace(each, merge_repeats=False) for each in readings]
        return Decoded(readings, skips if fields else [Skip(topic, Reason.EMPTY)])

    def _event(self, topic: str, fields: list[Field]) -> Reading | None:
        """A `type` only labels the readings beside it. With none, it is itself what happened."""
        for name, raw, _ in fields:
            if name == f"{topic}/type" and type(value := read_value(raw)) is str:
                plan = self._plan(topic, name)
                return None if plan.fault or plan.rule.timestamp else Reading(plan.stream, value)
        return None

    def _make_route(self, topic: str) -> _Route:
        if topic.startswith(f"{self._prefix}/in/"):
            name = topic.removeprefix(f"{self._prefix}/in/")
            stream = self.rules.renamed(name)
            return _Route(
                stream, Reason.EXCLUDED if self.rules.excludes(name) else name_fault(stream)
            )
        if topic.startswith(f"{self._prefix}/"):
            own = is_own_topic(self._prefix, topic)
            return _Route(fault=Reason.OWN_OUTPUT if own else Reason.RESERVED)
        birth_of = "" if data_topic(topic) == topic else data_topic(topic)
        fault = None if self.rules.includes_under(topic) else topic_fault(topic)
        entity = None if topic in self.rules.include else echoed_entity(topic)
        return _Route("", fault, birth_of, entity)

    def _make_plan(self, topic: str, field: str) -> _Plan:
        name = field if topic else field[1:]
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
        key = name.rpartition("/")[2]
        types = () if name == topic else label_types(key)
        plain = role is Role.READING and not fault and not rule.timestamp and int not in types
        return _Plan(stream, rule, fault, role, included, presence, plain, types, unit_in_name(key))


def _label(plan: _Plan, raw: object) -> Label | None:
    """The value, if it could be the name of a sensor. A number in quotes is as a number."""
    if type(raw) is Descriptor:
        raw = raw.raw
    if type(raw) is int and int in plan.label_types:
        return raw
    if type(raw) is str and plan.label_types:
        value = read_value(raw)
        if (
            type(value) is str
            or value is Reason.IDENTIFIER
            or (type(value) is float and int in plan.label_types)
        ):
            return raw
    return None


def _judge(plan: _Plan, raw: object) -> float | str | Reason:
    """The reading that a raw value gives in this stream, or why it gives none."""
    if type(raw) is Descriptor:
        if not plan.included:
            return Reason.METADATA
        raw = raw.raw
    value = read_value(raw, plan.rule.decimal)
    if (plan.included or plan.rule.kind == "symbol") and type(raw) is str:
        value = _as_symbol(plan, raw.strip(), value)
    if type(value) is Reason:
        return value
    if plan.presence and type(value) is str and value.lower() in plan.presence:
        return Reason.AVAILABILITY
    return value if plan.role is Role.READING else objection(plan.role, value) or value


def _as_symbol(plan: _Plan, text: str, value: float | str | Reason) -> float | str | Reason:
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
