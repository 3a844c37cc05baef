import json

import msgspec
import pytest

from predinf_service.decode import Decoder, Reading, Reason, Rules, matches


def decode(config, topic, payload):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return Decoder(msgspec.toml.decode(config, type=Rules)).decode(topic, text.encode())


def values(*arguments):
    return {reading.stream: reading.value for reading in decode(*arguments).readings}


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("a/#", "a", True),
        ("a/+/c", "a/b/c", True),
        ("#", "$SYS/x", True),
        ("a/+", "a/b/c", False),
        ("a/b/#", "a", False),
    ],
)
def test_filters(pattern, name, expected):
    assert matches(pattern, name) is expected


def test_exclude_is_counted_and_include_overrides_it():
    config = 'exclude = ["#"]\ninclude = ["t/a"]'
    assert decode(config, "t", {"a": 1, "b": 2}) == (
        [Reading("t/a", 1, None, True)],
        [("t/b", Reason.EXCLUDED)],
    )
    assert not values(config, "predinf/in/s", "1")


def test_include_overrides_the_built_in_rules_for_those_names_only():
    config = 'include = ["+/set/level", "t/id", "t/max", "t/ip", "d/status", "predinf/#"]'
    assert values(config, "lamp/set", {"level": 1, "hue": 2}) == {"lamp/set/level": 1}
    fields = {"id": 4, "max": 9, "ip": "192.0.2.1"}
    assert values(config, "t", {"value": 1, "min": 0, **fields}) == {
        f"t/{key}": value for key, value in {"value": 1, **fields}.items()
    }
    assert values(config, "d/status", "online") == {"d/status": "online"}
    assert not values(config, "predinf/prediction/x", {"n": 1})


def test_rename_replaces_the_longest_run_of_whole_levels():
    config = '[rename]\n"a" = "x"\n"a/b" = "y"'
    assert values(config, "a", {"b": {"c": 1}, "bb": 2}) == {"y/c": 1, "x/bb": 2}
    assert values(config, "predinf/in/a", "1") == {"x": 1}


def test_stream_rules_go_by_the_new_name():
    config = '[rename]\n"a" = "x"\n[[streams]]\nmatch = "x/#"\nkind = "symbol"\nbins = 4'
    assert values(config, "a", {"seat": "12A", "level": "1.0"}) == {"x/seat": "12A", "x/level": 1}
    rules = msgspec.toml.decode(config, type=Rules)
    assert (rules.for_stream("x/seat").bins, rules.for_stream("a").bins) == (4, None)


@pytest.mark.parametrize(("mark", "value"), [(",", 1.234), (".", 1234)])
def test_decimal_settles_an_ambiguous_comma(mark, value):
    assert values(f'[[streams]]\nmatch = "#"\ndecimal = "{mark}"', "t", "1,234") == {"t": value}


@pytest.mark.parametrize(
    ("field", "payload"),
    [
        ("at", {"at": "2026-03-14T10:26:40+01:00", "v": 1}),
        ("at", {"at": "2026-03-14 09:26:40", "v": 1}),
        ("params/ts", {"params": {"ts": 1773480400000}, "v": 1}),
        ("ts", {"ts": 5, "samples": [{"ts": 1773480400, "v": 1}]}),
        ("time", "m v=1 1773480400000000000"),
        ("t", [{"bt": 1773480390, "t": 10, "n": "a", "v": 1}]),
    ],
)
def test_timestamp_field(field, payload):
    [reading] = decode(f'[[streams]]\nmatch = "#"\ntimestamp = "{field}"', "t", payload).readings
    assert (reading.value, reading.time) == (1, 1773480400)


def test_a_reading_without_its_timestamp_is_skipped():
    decoded = decode('[[streams]]\nmatch = "#"\ntimestamp = "at"', "t", {"v": 1})
    assert decoded == ([], [("t/v", Reason.BAD_TIME)])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('exclude = ["a/#/b"]', "not an MQTT filter"),
        ('include = ["a+"]', "not an MQTT filter"),
        ('[rename]\na = ""', "cannot rename"),
        ('[[streams]]\nmatch = "a"\nbins = 1', "bins"),
        ('[[streams]]\nmatch = "a"\nbin = 4', "unknown field `bin`"),
    ],
)
def test_bad_rules_name_the_cause(config, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.toml.decode(config, type=Rules)
