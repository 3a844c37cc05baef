import asyncio
import json

import pytest

from predinf_service.cluster.checkpoints import Checkpoints, SlotContents
from predinf_service.common.publication import Publication
from predinf_stream import processes
from tests.support.cluster import always_gone, stored_streams, with_layout
from tests.support.daemon import Served
from tests.support.network import fetch_json
from tests.support.programs import error_line, run_predinf
from tests.support.waiting import wait_until


def direct(name, symbols):
    return f"predinf/in/{name}", json.dumps([f"s{symbol}" for symbol in symbols])


# So small that a stream's state and the API's answers must travel in pieces.
@pytest.mark.parametrize("nats", ["max_payload: 8KB"], indirect=True)
def test_results_reach_mqtt_and_any_worker_speaks_for_the_fleet(deployment):
    broker, names = deployment.broker, [f"door/{index}" for index in range(12)]
    first, second = deployment.worker(), deployment.worker()
    bridge = deployment.connected_bridge()
    with broker.subscribe("predinf/#") as heard:
        broker.publish([("zigbee/bridge/config", "")])
        broker.publish(direct(name, "01") for name in names[1:])
        golden_mean = processes.golden_mean().sample(3_000, 0)
        broker.publish(direct(names[0], golden_mean[i : i + 1_000]) for i in (0, 1_000, 2_000))
        broker.publish([direct("too/large", golden_mean)])
        wait_until(lambda: 0 < len(first.counts()) == len(names) - len(second.counts()) < 12)
        wait_until(lambda: heard.payloads("predinf/machine/door/0"))
        information = wait_until(lambda: heard.payloads("predinf/information/door/0"))
        assert json.loads(information[0])["states"] == 2
        broker.publish([direct(names[0], processes.even().sample(1_000, 0))])

        alarm = json.loads(wait_until(lambda: heard.payloads("predinf/alarm/door/0"))[0])
        assert (alarm["stream"], alarm["event"]) == ("door/0", "start")
        wait_until(lambda: b'"n":4000' in heard.payloads("predinf/prediction/door/0")[-1])

        elsewhere = first if "door/0" in second.counts() else second
        ask = lambda *arguments: run_predinf(*arguments, "--http", elsewhere.url)  # noqa: E731
        listed = json.loads(ask("streams", "--json").stdout)
        assert [row["stream"] for row in listed["streams"]] == names
        paged = fetch_json(f"{elsewhere.url}/api/fleet/streams?offset=9&limit=2&reverse=true")
        assert [row["stream"] for row in paged["streams"]] == ["door/2", "door/1"]
        top = json.loads(ask("streams", "--json", "--sort", "n", "--limit", 1).stdout)
        assert ([row["n"] for row in top["streams"]], top["total"]) == ([4_000], 12)
        assert "zigbee/bridge/config" in ask("streams", "--skipped").stdout
        shown = ask("show", "door/0", "--json").stdout
        assert (json.loads(shown)["n"], len(shown) > 8_192) == (4_000, True)
        wait_until(lambda: elsewhere.bridge_total("predinf_bridge_dropped_total") == 1)
        assert "no stream named" in error_line(ask("show", "absent"))

        assert ask("forget", "door/0").returncode == 0
        wait_until(lambda: heard.payloads("predinf/machine/door/0")[-1] == b"")

    # Its readings are still in the log, and the takeover must not bring it back.
    (first if elsewhere is second else second).kill()
    bridge.kill()
    wait_until(lambda: elsewhere.metric("predinf_worker_partitions") == 4)
    wait_until(lambda: elsewhere.counts() == dict.fromkeys(names[1:], 2))
    wait_until(lambda: elsewhere.bridge_total("predinf_bridge_ready") == 0)
    assert "it is not running" in ask("streams").stderr


def test_a_daemons_state_and_its_queue_move_into_the_cluster(deployment, tmp_path):
    broker, state = deployment.broker, tmp_path / "state"
    expected = {"fridge/power": 1, "fridge/state": 1, "hall/door": 2_000}
    with Served(broker.url, state) as daemon:
        daemon.ready()
        broker.publish([("fridge", '{"power": 80.5, "state": "cooling"}')])
        broker.publish([direct("hall/door", processes.golden_mean().sample(2_000, 0))])
        wait_until(lambda: daemon.counts() == expected)
        migrate = ("migrate", "--state", state, *deployment.options)
        assert "already using" in error_line(run_predinf(*migrate))
        assert daemon.stop() == 0
    broker.publish([("fridge", '{"power": 2.5, "state": "idle"}'), direct("hall/door", "111")])

    assert "Copied 3 streams" in run_predinf(*migrate).stdout
    assert {name: each.n for name, each in stored_streams(deployment.nats).items()} == expected
    assert "Left 3 as they are" in run_predinf(*migrate).stdout

    worker, _ = deployment.worker(), deployment.bridge()
    worker.wait_until(
        lambda: worker.counts() == {"fridge/power": 2, "fridge/state": 2, "hall/door": 2_003}
    )
    assert "stop the cluster's workers" in error_line(run_predinf(*migrate))


def test_a_successor_sends_the_saved_alarm_and_sets_a_damaged_stream_aside(deployment):
    alarm = Publication("predinf/alarm/door", b'{"event":"start"}', qos=1)

    async def die_before_sending(layout):
        checkpoints = await Checkpoints.claim(layout, 0, "dead", always_gone)
        saved = await checkpoints.stage(5, SlotContents([b"not a stream"], [alarm]), 0)
        await checkpoints.commit({5: saved}, 0, {})

    deployment.connected_bridge()
    asyncio.run(with_layout(deployment.nats, die_before_sending))
    with deployment.broker.subscribe("predinf/alarm/#") as heard:
        worker = deployment.worker().ready()
        assert wait_until(lambda: heard.payloads(alarm.topic)) == [alarm.payload]
    assert "partition 0 is damaged" in worker.output
    assert fetch_json(f"{worker.url}/api/fleet/status")["missing"] == []
    assert asyncio.run(with_layout(deployment.nats, lambda layout: layout.states.keys("damaged.>")))
