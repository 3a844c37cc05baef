"""Limits, and the promise that no payload can crash or hang the decoder."""

import json
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from predinf_service.decode import Decoder, Reason, Rules, decoder, limits
from tests.decode.fuzz import check, fuzz

KEYS = st.text(max_size=4) | st.sampled_from(
    ["value", "name", "id", "model", "time", "n", "v", "bn", "bv", "bt", "t", "fields", "tags"]
)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text()
DOCUMENTS = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner), max_leaves=12
)
TOPICS = st.sampled_from(["t", "predinf/in/s", "spBv1.0/g/NDATA/n"])


def decode(payload, topic="t"):
    return Decoder(Rules()).decode(topic, payload)


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def fields(count):
    return json.dumps({f"f{index}": 1 for index in range(count)}).encode()


@pytest.mark.parametrize(
    ("message", "limit", "reason"),
    [
        (lambda size: (b"1".ljust(size),), limits.MAX_PAYLOAD_BYTES, Reason.TOO_LARGE),
        (lambda depth: (nested(depth),), limits.MAX_DEPTH, Reason.TOO_DEEP),
        (lambda count: (fields(count),), limits.MAX_FIELDS, Reason.TOO_MANY_FIELDS),
        (lambda count: (b"m v=1\n" * count,), limits.MAX_FIELDS, Reason.TOO_MANY_FIELDS),
        (lambda size: (b"1", "x" * size), limits.MAX_NAME_BYTES, Reason.NAME_TOO_LONG),
        (lambda size: (b"1", "é" * size), limits.MAX_NAME_BYTES // 2, Reason.NAME_TOO_LONG),
        (lambda count: (b"1", "/".join("x" * count)), limits.MAX_NAME_LEVELS, Reason.NAME_TOO_LONG),
    ],
)
def test_accepted_at_the_limit_and_refused_past_it(message, limit, reason):
    assert decode(*message(limit)).readings
    readings, skips = decode(*message(limit + 1))
    assert (readings, [skip.reason for skip in skips]) == ([], [reason])


@pytest.mark.parametrize("key", ["a\x00", "a\nb", "\x85", "\uffff", "k" * 600])
def test_a_name_that_a_broker_would_refuse_costs_only_its_field(key):
    readings, skips = decode(json.dumps({key: 1, "good": 2}).encode())
    assert [reading.stream for reading in readings] == ["t/good"]
    assert len(skips) == 1


@pytest.mark.parametrize("topic", ["t", "predinf/in/s"])
@pytest.mark.parametrize(
    "unit",
    [
        b"[",
        b'{"a":',
        b"\x91",
        b"\xdc\xff\xff",
        b"\xdd\xff\xff\xff\xff",
        b"a",
        b"a=",
        b"1,",
        b"1 ",
        b'"\\',
        b"a:1 ",
    ],
)
def test_a_megabyte_of_one_fragment_takes_bounded_memory(topic, unit):
    payload = unit * (limits.MAX_PAYLOAD_BYTES // len(unit))
    tracemalloc.start()
    try:
        readings, _ = decode(payload, topic)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all(reading.value is None for reading in readings)
    assert peak < 50 * limits.MAX_PAYLOAD_BYTES


def test_one_off_topics_do_not_grow_memory(monkeypatch):
    monkeypatch.setattr(decoder, "CACHED_NAMES", 50)
    subject = Decoder(Rules())
    tracemalloc.start()
    try:
        for index in range(2000):
            subject.decode(f"{'x' * 200}/{index}", b"1")
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 200_000


@settings(max_examples=300)
@given(TOPICS, DOCUMENTS)
def test_any_document(topic, document):
    check(topic, json.dumps(document).encode())
    check(topic, msgspec.msgpack.encode(document))


@given(st.dictionaries(KEYS, DOCUMENTS, min_size=1))
def test_json_and_msgpack_give_the_same_readings(document):
    assert decode(json.dumps(document).encode()) == decode(msgspec.msgpack.encode(document))


@given(TOPICS | st.text(min_size=1), st.binary() | st.text().map(str.encode))
def test_any_bytes_on_any_topic(topic, payload):
    check(topic, payload)


def test_mutated_device_messages():
    fuzz(10_000)
