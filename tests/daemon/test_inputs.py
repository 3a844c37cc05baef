"""Streams whose rule names an input."""

import json

import msgspec
import numpy as np
import pytest

from predinf_service.decode import Rules, StreamRule
from predinf_service.engine.history import History
from predinf_service.engine.records import Record
from predinf_service.engine.replay import create, replay
from predinf_stream import Transducer
from tests.daemon.driving import catch_up, make_engine

RULE = StreamRule("tanks/+/level", input="tanks/+/valve/set", suggest=("open", "shut"))
ANSWER = {"open": "high", "shut": "low"}
COMMANDS = np.random.default_rng(0).choice(["open", "shut"], 300).tolist()


def published(engine, kind):
    topic = f"predinf/{kind}/tanks/a/level"
    return [each.payload for each in engine.take_publications() if each.topic == topic]


def drive(engine, commands, start=0.0, every=10.0):
    """The level follows the command before last."""
    for t, (before, command) in enumerate(zip(["shut", *commands], commands, strict=False)):
        now = start + every * t
        engine.ingest("tanks/a/valve/set", command.encode(), False, now)
        engine.ingest("tanks/a/level", ANSWER[before].encode(), False, now + every / 2)
        if t % 20 == 0:
            engine.tick(now + every)
            catch_up(engine, now + every)


@pytest.mark.parametrize("every", [10.0, 0.01])
def test_a_command_topic_drives_its_stream_however_fast(every):
    engine = make_engine(Rules(streams=(RULE,)))
    drive(engine, COMMANDS, every=every)
    truth = Transducer((old, new, ANSWER[old], 1, new) for old in ANSWER for new in ANSWER)
    assert engine.streams["tanks/a/level"].n == 300
    assert truth.match(Transducer.from_json(published(engine, "transducer")[-1]))
    engine.forget("tanks/a/level")
    cleared = {each.topic for each in engine.take_outbox() if not each.payload}
    assert "predinf/transducer/tanks/a/level" in cleared


def test_suggestions_stay_under_our_prefix_and_come_only_on_request():
    engine = make_engine(Rules(streams=(RULE,)))
    drive(engine, ["open"] * 5)
    assert all(each.topic.startswith("predinf/") for each in engine._outputs.publications)
    last = json.loads(published(engine, "suggestion")[-1])
    assert last == {"stream": "tanks/a/level", "n": 5, "input": "shut"}
    engine.set_rules(Rules(streams=(msgspec.structs.replace(RULE, suggest=()),)))
    drive(engine, ["open"] * 5, start=100.0)
    assert not published(engine, "suggestion")


def test_an_input_in_the_same_message_counts_whatever_its_place():
    engine = make_engine(Rules(streams=(StreamRule("tank/level", input="tank/valve"),)))
    for t, command in enumerate(COMMANDS[:50]):
        payload = json.dumps({"level": ANSWER[command], "valve": command}).encode()
        engine.ingest("tank", payload, False, 10.0 * t)
    edges = engine.streams["tank/level"].stream.transducer.edges
    assert {(edge.input, edge.symbol) for edge in edges} == set(ANSWER.items())


def test_the_journal_and_a_checkpoint_give_back_the_stream_and_its_input():
    engine = make_engine(Rules(streams=(RULE,)))
    drive(engine, COMMANDS[:200])
    engine.ingest("predinf/in/tanks/a/level", b'["high", "low"]', False, 2000.0)
    journal = msgspec.msgpack.encode(engine.take_journal())
    entries = msgspec.msgpack.decode(journal, type=list[Record])
    created, *rest = [entry for entry in entries if entry.name == "tanks/a/level"]
    replay(rebuilt := create(created), History(), rest)
    assert rebuilt.to_bytes() == engine.streams["tanks/a/level"].stream.to_bytes()
    restarted = make_engine(Rules(streams=(RULE,)))
    for name in engine.streams:
        restarted.load(engine.save(name))
    for each in engine, restarted:
        each.ingest("tanks/a/level", b"high", False, 2010.0)
    ours, theirs = (each.streams["tanks/a/level"].stream for each in (engine, restarted))
    assert ours.transducer.to_dict() == theirs.transducer.to_dict() != rebuilt.transducer.to_dict()


@pytest.mark.parametrize(
    "fields", [{"suggest": ("a",)}, {"input": "a/#"}, {"input": "+/+"}, {"input": ""}]
)
def test_a_wrong_rule_is_refused(fields):
    with pytest.raises(ValueError, match=r"input|filter"):
        Rules(streams=(StreamRule("+/level", **fields),))
