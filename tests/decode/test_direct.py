"""Readings sent to predinf/in/."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from predinf_service.decode import Decoder, Reading, Reason, Rules

ENCODINGS = pytest.mark.parametrize("encode", [msgspec.json.encode, msgspec.msgpack.encode])


def decode(payload, topic="predinf/in/s"):
    return Decoder(Rules()).decode(topic, payload)


@ENCODINGS
@given(st.lists(st.text(min_size=1, max_size=8) | st.floats(-1e9, 1e9), min_size=1))
def test_an_array_arrives_whole_and_unmerged(encode, values):
    assert decode(encode(values)) == ([Reading("s", values, None, False)], [])


@ENCODINGS
@pytest.mark.parametrize(
    "value", ["1", "nan", "unknown", " a ", "21.5 °C", 0, 32, 34, 91, 150, -40, 2.5]
)
def test_one_reading_is_taken_as_it_is(encode, value):
    assert decode(encode(value)) == ([Reading("s", value, None, False)], [])


@ENCODINGS
def test_a_bad_item_is_a_gap_and_costs_nothing_else(encode):
    readings, skips = decode(encode([1, None, True, [2], "x" * 300, float("nan"), "a"]))
    assert readings[0].value == [1, None, "true", None, None, None, "a"]
    assert {skip.reason for skip in skips} == {Reason.MISSING, Reason.LIST, Reason.TEXT}


@ENCODINGS
def test_readings_with_their_own_times(encode):
    items = [{"value": 1, "time": 1773480400}, {"value": "a", "time": "2026-03-14T09:26:41Z"}]
    readings, skips = decode(encode([*items, {"value": 2, "time": "noon"}, {"other": 1}]))
    assert readings == [Reading("s", 1, 1773480400, False), Reading("s", "a", 1773480401, False)]
    assert {skip.reason for skip in skips} == {Reason.BAD_TIME, Reason.NOT_A_READING}


@pytest.mark.parametrize(
    ("payload", "value"), [(b"1", 1), (b"open", "open"), (b"true", "true"), (b"null", None)]
)
def test_typed_by_hand(payload, value):
    assert decode(payload).readings[0].value == value


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", Reason.EMPTY),
        (b"[]", Reason.EMPTY),
        (b'["a",', Reason.MALFORMED),
        (b"\x93\x01", Reason.BINARY),
    ],
)
def test_refused(payload, reason):
    assert decode(payload) == ([], [("s", reason)])


def test_the_name_is_not_judged_but_must_exist():
    assert decode(b"1", "predinf/in/set/id").readings[0].stream == "set/id"
    assert decode(b"1", "predinf/in/") == ([], [("predinf/in/", Reason.BAD_NAME)])


def test_the_prefix_is_an_option():
    decoder = Decoder(Rules(), "site/p")
    assert decoder.decode("site/p/in/s", b"1").readings[0].stream == "s"
    assert decoder.decode("site/p/status", b"1").skips[0].reason is Reason.OWN_OUTPUT
    assert decoder.decode("site/pump", b"1").readings
