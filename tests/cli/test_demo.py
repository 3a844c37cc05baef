import re
import signal
from collections import Counter
from itertools import islice
from random import Random

import pytest

from predinf_service.demo.sensors import CHANGE_AFTER_READINGS, FAULT_AFTER_READINGS, SENSORS
from tests.support.network import fetch, fetch_json, is_listening
from tests.support.programs import error_line, run_predinf
from tests.support.site import Site, settle
from tests.support.waiting import wait_until


@pytest.fixture
def start_demo(start_predinf, tmp_path):
    def start(*options):
        # Settings meant for a real daemon must not reach the demo's.
        env = {"TMPDIR": tmp_path, "PREDINF_STATE": tmp_path / "real", "PREDINF_PREFIX": "other"}
        demo = start_predinf("demo", *options, env=env)
        found = demo.wait_until(lambda: re.search(r"(http://\S+:(\d+)) .*:(\d+);", demo.output))
        demo.url, ports = found[1], [int(found[2]), int(found[3])]
        assert all(map(is_listening, ports))
        demo.left_nothing = lambda: not (any(map(is_listening, ports)) or any(tmp_path.iterdir()))
        return demo

    return start


def test_the_demo_finds_the_machines_and_the_change(start_demo):
    demo = start_demo("--rate", 400)
    assert fetch(demo.url)[0] == 200
    demo.wait_for_output("demo/valve  ALARM")

    def found_the_true_machines():
        rows = fetch_json(f"{demo.url}/api/streams")["streams"]
        true = {"demo/coin": 1, "demo/door": 2, "demo/press": 2, "demo/signal": 3}
        return true.items() <= {row["stream"]: row["states"] for row in rows}.items()

    demo.wait_until(found_the_true_machines)
    assert "demo/fridge/temperature" in demo.output
    assert demo.stop(signal.SIGINT) == 0
    assert demo.left_nothing()
    assert "Traceback" not in demo.output


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_demo(start_demo, ending):
    demo = start_demo()
    demo.stop(ending)
    wait_until(demo.left_nothing)


def test_the_sensors_run_alone_and_outlast_a_broker_restart(start_mosquitto, start_predinf):
    broker = start_mosquitto(users={"sensors": "word"})
    login = {"PREDINF_USERNAME": "sensors", "PREDINF_PASSWORD": "word"}
    sensors = start_predinf("demo", "--sensors-only", "--broker", broker.url, env=login)
    for restart in (True, False):
        with broker.subscribe("#", login=("sensors", "word")) as heard:
            sensors.wait_until(lambda: len({m.topic for m in heard.messages}) == len(SENSORS))
        if restart:
            broker.restart()
    assert sensors.stop() == 0


def test_a_broker_is_not_silently_ignored():
    assert "--sensors-only" in error_line(run_predinf("demo", "--broker", "mqtt://127.0.0.1:1"))


def test_the_valves_change_keeps_its_frequencies():
    readings = SENSORS[-1].payloads(Random(0))
    before, after = (list(islice(readings, CHANGE_AFTER_READINGS)) for _ in range(2))
    for part in (before, after):
        assert Counter(part)["open"] / len(part) == pytest.approx(1 / 3, abs=0.04)
    assert "openopen" not in "".join(before)
    assert "openopen" in "".join(after)


def test_the_appliances_have_modes_a_link_and_a_fault_that_stays_open():
    engine = Site().engine
    appliances = {s.name: s.payloads(Random(s.name)) for s in SENSORS if not s.direct}
    for reading in range(FAULT_AFTER_READINGS + 300):
        time = 1.8e9 + reading / 5
        for topic, payloads in appliances.items():
            engine.ingest(topic, next(payloads).encode(), False, time)
        if reading % 25 == 0:
            settle(engine, time, paused=False)
            while job := engine.links.next_job(time):
                engine.links.finish(job, job.run())
    streams = {name: tracked.stream for name, tracked in engine.streams.items()}
    assert [mode.name for mode in streams["demo/fridge/power"].modes] == ["off", "on"]
    assert len(streams["demo/washer/power"].modes) == 4
    alarms = {name: stream.incident for name, stream in streams.items() if stream.incident}
    assert list(alarms) == ["demo/freezer/temperature"]
    assert alarms["demo/freezer/temperature"].n < FAULT_AFTER_READINGS + 100
    room = ("demo/room/heater", "demo/room/temperature")
    assert room in [(link["source"], link["target"]) for link in engine.links.listing()]
