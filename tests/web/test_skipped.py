import tomllib

import msgspec
import pytest

from predinf_service.config.settings import Learning
from predinf_service.decode import Reason, Rules
from predinf_service.engine import Engine
from predinf_service.web.skipped import describe_skipped


def run(topic, payload, **rules):
    engine = Engine(Learning(msgspec.convert(rules, Rules)))
    engine.ingest(topic, payload.encode(), False, 5.0)
    return engine


@pytest.mark.parametrize(
    ("topic", "payload", "rules"),
    [
        ("lamp/set", '{"brightness": 3}', {}),
        ("lamp/availability", "online", {}),
        ("lamp/status", "online", {}),
        ("z/bridge/health", '{"load": 1}', {}),
        ("lamp/config", '{"limit": 1}', {}),
        ("$SYS/broker/load", "1.5", {}),
        ("homie/lamp/$state", "ready", {}),
        ("lamp", '{"uptime": 12}', {}),
        ("lamp", '{"serial": "AB12"}', {}),
        ("lamp", '{"version": "1.2.3"}', {}),
        ("lamp", '{"error": "the door of the drum could not be locked"}', {}),
        ("lamp", '{"a+b": {"uptime": 12}}', {}),
        ("meter", '{"power": "1,234"}', {}),
        ("lamp", '{"uptime": 12}', {"rename": {"lamp": "hall/light"}}),
        ("lamp", "1", {"exclude": ["#"]}),
        ("predinf/in/lamp", "1", {"exclude": ["#"]}),
    ],
)
def test_the_rule_that_is_advised_has_it_learned(topic, payload, rules):
    before = run(topic, payload, **rules)
    [row] = describe_skipped(before)["skipped"]
    assert not before.streams
    assert run(topic, payload, **rules | tomllib.loads(row["rule"])).streams


def test_every_reason_has_advice():
    engine = Engine(Learning(Rules()))
    for reason in Reason:
        engine.skipped.add("name", reason, 0.0)
    assert describe_skipped(engine)["advice"].keys() == set(Reason)


@pytest.mark.parametrize(
    ("topic", "payload", "samples"),
    [
        ("a", '{"b": {"serial": "X1"}, "serial": "Y2"}', ['"X1"', '"Y2"']),
        ("a", '{"cut": 1', ['{"cut": 1']),
        ("a", '{"hidden": 1, "serial": "X1"}', [None, '"X1"']),
        ("lock/set", "1234", [None]),
        ("a", '{"token": "0123456789abcdef0123456789abcdef"}', [None]),
        ("a", '{"password": "hunter2", ', [None]),
    ],
)
def test_a_sample_is_the_fields_own_value_and_never_a_secret(topic, payload, samples):
    rows = describe_skipped(run(topic, payload, exclude=["a/hidden"]))["skipped"]
    assert [(row["sample"], row["time"]) for row in rows] == [(each, 5.0) for each in samples]
