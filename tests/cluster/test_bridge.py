import asyncio
import json

import pytest

from predinf_service.cluster.bridge import carry
from predinf_service.cluster.log import LogWriter
from predinf_service.cluster.sessions import BridgeSession
from predinf_service.cluster.settings import Nats, Shape
from predinf_service.config.settings import Broker
from predinf_stream.machine.limits import BREAK
from tests.support.cluster import stored_streams
from tests.support.network import fetch_json
from tests.support.programs import error_line, run_predinf
from tests.support.waiting import DEADLINE_SECONDS, wait_until


class Crash(Exception):
    pass


def crash(deployment, monkeypatch, version, reached):
    """Run a bridge here, until its first round has reached some partitions and no further."""
    append = LogWriter.append

    async def append_to_some(writer, partition, batch):
        if partition in reached:
            await append(writer, partition, batch)

    def die(*_):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(LogWriter, "append", append_to_some)
        patch.setattr(BridgeSession, "note_logged", die)
        asyncio.run(
            asyncio.wait_for(
                carry(
                    asyncio.Event(),
                    broker=Broker("127.0.0.1", deployment.broker.port, version=version),
                    filters=["#"],
                    client_id=None,
                    take_direct=False,
                    prefix="predinf",
                    nats=Nats((deployment.nats.url,)),
                    shape=Shape(),
                ),
                DEADLINE_SECONDS,
            )
        )


def test_crashes_between_logging_and_acknowledging_count_nothing_twice(deployment, monkeypatch):
    worker, expected = deployment.worker(), {f"s{index}": 0 for index in range(10)}
    for version in ("5", "3.1.1"):
        assert deployment.connected_bridge("--mqtt-version", version).stop() == 0
        # Equal readings, so that only their packet ids tell them from redeliveries.
        deployment.broker.publish((f"predinf/in/{name}", "on") for name in [*expected] * 30)
        expected = {name: n + 30 for name, n in expected.items()}
        for reached in ({0}, set(), {0, 1}, {2}):
            crash(deployment, monkeypatch, version, reached)
        bridge = deployment.connected_bridge("--mqtt-version", version)
        deployment.broker.publish((f"predinf/in/{name}", "last") for name in expected)
        expected = {name: n + 1 for name, n in expected.items()}
        worker.wait_until(lambda: all_end_with_last(worker, expected))  # noqa: B023
        assert worker.counts() == expected
        assert bridge.stop() == 0
    assert worker.metric("predinf_redeliveries_total") > 0

    # At QoS 0 a bridge's absence may have lost readings, so no transition is learned across it.
    deployment.connected_bridge()
    deployment.broker.publish([("predinf/in/s0", "on")] * 2, qos=0)
    worker.wait_for("s0", expected["s0"] + 2)
    assert worker.stop() == 0
    window = stored_streams(deployment.nats)["s0"].snapshot().window
    assert [code == BREAK for code in window[-3:]] == [True, False, False]


def test_no_transition_is_learned_across_a_hole_in_the_brokers_queue(deployment):
    broker, cycle = deployment.broker, [("predinf/in/a", word) for word in ["x", "y", "z"] * 20]
    broker.configure("max_queued_messages 10")
    broker.restart()
    worker = deployment.worker()
    assert deployment.connected_bridge().stop() == 0
    broker.publish(cycle[:30])
    deployment.connected_bridge()
    broker.publish(cycle[30:])
    worker.wait_for("a", 40)
    assert worker.stop() == 0
    window = stored_streams(deployment.nats)["a"].snapshot().window
    assert [index for index, code in enumerate(window[-41:]) if code == BREAK] == [10]


def all_end_with_last(worker, expected):
    rows = fetch_json(f"{worker.url}/api/streams")["streams"]
    return sum(r["value"] == "last" and r["n"] >= expected[r["stream"]] for r in rows) == len(
        expected
    )


def test_a_full_log_holds_the_bridge_back_and_loses_nothing(deployment):
    bridge = deployment.connected_bridge("--log-megabytes", 1)
    padded = json.dumps(["on", "off"]) + " " * 20_000
    deployment.broker.publish((f"predinf/in/s{index % 5}", padded) for index in range(200))
    bridge.wait_for_output("the log is full")
    worker = deployment.worker()
    worker.wait_until(lambda: worker.counts() == {f"s{index}": 80 for index in range(5)})
    assert "the log fault is over" in bridge.output


def test_bridges_split_the_filters_and_only_one_carries_the_direct_topics(deployment):
    worker = deployment.worker()
    first = deployment.connected_bridge("--subscribe", "a/#")
    deployment.connected_bridge("--subscribe", "b/#")
    arguments = ("bridge", "--broker", deployment.broker.url, *deployment.options)
    overlapping = run_predinf(*arguments, "--subscribe", "+/door")
    assert overlapping.returncode == 1
    assert "messages would count twice" in overlapping.stderr

    topics = ("predinf/in/direct", "a/door", "b/door")
    deployment.broker.publish((topic, f"state{index}") for index in range(7) for topic in topics)
    expected = {"direct": 7, "a/door": 7, "b/door": 7}
    worker.wait_until(lambda: worker.counts().keys() == expected.keys())
    wait_until(lambda: worker.bridge_total("predinf_bridge_messages_total") >= 21)
    wait_until(lambda: worker.counts() == expected)

    # With its filters changed it is a new bridge, and inherits the direct topics.
    first.stop()
    assert "predinf/in/#" in deployment.connected_bridge("--subscribe", "c/#").output


def test_a_second_bridge_with_the_same_name_ends_the_first(deployment):
    first = deployment.connected_bridge()
    deployment.connected_bridge()

    def has_ended():
        deployment.broker.publish([("door", "open")])
        return not first.running

    wait_until(has_ended)
    assert first.wait() == 1
    assert "another bridge has taken over" in first.output


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--nats", "http://127.0.0.1:1", "nats:// or tls://"),
        ("--nats", "nats://user:hunter2@127.0.0.1:port", "bad host or port"),
        ("--nats", "", "nats://HOST:PORT"),
        ("--nats-username", "user", "password"),
        ("--cluster", "a.b", "letters"),
        ("--partitions", "0", "--partitions"),
    ],
)
def test_a_bad_option_gets_one_line(option, value, cause):
    line = error_line(run_predinf("bridge", option, value))
    assert cause in line
    assert "hunter2" not in line


def test_a_cluster_keeps_the_shape_it_was_created_with(deployment):
    deployment.connected_bridge()
    arguments = ("bridge", "--broker", deployment.broker.url, "--nats", deployment.nats.url)
    for option, value, cause in (
        ("--partitions", 5, "created with --partitions 4, not 5"),
        ("--prefix", "other", "created with --prefix predinf, not other"),
        ("--log-megabytes", 1_000_000, "too little storage"),
    ):
        result = run_predinf(*arguments, option, value)
        assert result.returncode == 1
        assert cause in result.stderr.splitlines()[-1]
