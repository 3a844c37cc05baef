"""Streams that release 0.1.0 saved open whole, and carry on without an alarm."""

import json
import zlib
from pathlib import Path

import msgspec
import pytest

from predinf_stream import Stream
from tests.upgrade.streams.make import SAVED_AT, facts, series

FOLDER = Path(__file__).parent / "streams"
FACTS = json.loads(zlib.decompress((FOLDER / "facts.json.zlib").read_bytes()))


def opened(name):
    path = FOLDER / f"{name.replace(' ', '_')}.zlib"
    return Stream.from_bytes(zlib.decompress(path.read_bytes()))


@pytest.mark.parametrize("name", FACTS)
def test_it_opens_whole_and_is_saved_in_format_2(name):
    stored = opened(name).to_bytes()
    assert msgspec.msgpack.decode(stored)["version"] == 2
    assert facts(opened(name)) == facts(Stream.from_bytes(stored)) == FACTS[name]


@pytest.mark.parametrize("name", FACTS)
def test_the_upgrade_raises_no_alarm_and_the_open_incident_ends(name):
    stream, (_, values, times) = opened(name), series()[name]
    open_before = [(stream.incident.id, "end")] if stream.incident else []
    stream.take_events()
    stream.extend(values[SAVED_AT:], None if times is None else times[SAVED_AT:])
    assert [(event.id, event.event) for event in stream.take_events()] == open_before
    assert bool(open_before) == (name in ("in alarm", "silent"))


def test_an_upgraded_stream_notices_a_fault_at_once():
    stream = opened("room")
    assert stream.update(60.0, stream.time + 300).alarm
