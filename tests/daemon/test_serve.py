"""`predinf serve` as a process, against a real mosquitto."""

import json
import resource
import signal
import socket
from contextlib import ExitStack
from itertools import pairwise

import pytest

from benchmarks.kills import survive
from predinf_service.store.database import open_database
from predinf_service.store.recovery import Recovery
from predinf_stream import processes
from predinf_stream.machine.limits import BREAK
from tests.support.daemon import Served
from tests.support.network import fetch
from tests.support.programs import error_line, run_predinf
from tests.support.waiting import DEADLINE_SECONDS, wait_until


@pytest.fixture
def serve(compiled_kernels, tmp_path):
    with ExitStack() as daemons:

        def start(broker, *options, state="state", **more):
            served = daemons.enter_context(Served(broker.url, tmp_path / state, *options, **more))
            daemons.callback(lambda: print(served.output))
            return served

        yield start


def last(subscription, topic):
    return json.loads((subscription.payloads(topic) or [b"{}"])[-1])


def test_symbols_in_and_the_true_machines_out(mosquitto, serve):
    served, truths = (
        serve(mosquitto).ready(),
        {"golden": processes.golden_mean(), "even": processes.even()},
    )
    with mosquitto.subscribe("predinf/#", qos=0) as out:
        mosquitto.publish(("golden", symbol) for symbol in truths["golden"].sample(10_000, seed=1))
        mosquitto.publish([("predinf/in/even", json.dumps(truths["even"].sample(10_000, seed=2)))])
        for name, truth in truths.items():
            topic = f"predinf/information/{name}"
            wait_until(lambda topic=topic: last(out, topic).get("n") == 10_000, "the last estimate")
            found = last(out, topic)["predictive_information"]
            assert found == pytest.approx(truth.excess_entropy, abs=0.03)
            assert served.metric(f'predinf_predictive_information_bits{{stream="{name}"}}') == found
            edges = last(out, f"predinf/machine/{name}")["edges"]
            learned = sorted((edge["symbol"], edge["probability"]) for edge in edges)
            expected = sorted((edge.symbol, edge.probability) for edge in truth.edges)
            assert learned == [(symbol, pytest.approx(p, abs=0.03)) for symbol, p in expected]
            assert last(out, f"predinf/prediction/{name}")["n"] == 10_000
        assert served.counts() == {"golden": 10_000, "even": 10_000}

        assert fetch(f"{served.url}/api/stream?name=even", "DELETE")[0] == 200
        wait_until(
            lambda: out.payloads("predinf/machine/even")[-1] == b"", "its topics are cleared"
        )
        assert served.stop() == 0
        wait_until(lambda: out.payloads("predinf/status") == [b"online", b"offline"])
    assert serve(mosquitto).ready().counts() == {"golden": 10_000}


def test_kills_under_load_lose_nothing_and_count_nothing_twice(compiled_kernels):
    sent, counted, _ = survive(kills=3, version="5")
    assert sent.total() > 100
    assert counted == sent


def test_a_hole_in_the_brokers_queue_is_reported_and_not_learned_across(start_mosquitto, serve):
    broker, cycle = start_mosquitto("max_queued_messages 100"), ["red", "green", "amber"] * 300
    served = serve(broker).ready()
    broker.publish(("predinf/in/light", symbol) for symbol in cycle[:600])
    served.wait_for("light", 600)
    assert served.stop() == 0
    broker.publish(("predinf/in/light", symbol) for symbol in cycle[600:750])
    served = serve(broker).ready()
    served.wait_for("light", 700)
    broker.publish(("predinf/in/light", symbol) for symbol in cycle[750:])
    served.wait_for("light", 850)
    assert served.metric('predinf_dropped_total{reason="broker"}') == 50
    assert "max_queued_messages" in served.output
    assert served.stop() == 0
    with open_database(served.state) as database:
        [snapshot] = [tracked.stream.snapshot() for tracked in Recovery(database)]
    pairs = {pair for pair in pairwise(snapshot.window.tolist()) if BREAK not in pair}
    assert len(pairs) == 3


def test_a_full_disk_pauses_learning_and_loses_nothing(mosquitto, serve):
    served = serve(mosquitto).ready()
    # Growth past this size fails as it does on a full disk. The log's file stays well below it.
    resource.prlimit(served.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    mosquitto.publish([("predinf/in/a", '"x"')] * 100)
    served.unready("the disk may be full")
    mosquitto.publish([("predinf/in/a", '"x"')] * 100)
    assert served.metric('predinf_failures_total{reason="storage"}') >= 1
    resource.prlimit(served.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    served.ready().wait_for("a", 200)
    served.kill()
    mosquitto.publish([("predinf/in/end", "1")])
    (served := serve(mosquitto)).wait_for("end", 1)
    assert served.counts()["a"] == 200


def test_backup_while_running_and_restore(mosquitto, serve, tmp_path):
    served = serve(mosquitto).ready()
    mosquitto.publish([("predinf/in/a", json.dumps(["x", "y"] * 100))])
    served.wait_for("a", 200)
    assert run_predinf("backup", tmp_path / "copy", "--state", served.state).returncode == 0
    second = run_predinf(
        "serve", "--broker", mosquitto.url, "--state", served.state, "--http", ":0"
    )
    assert "another predinf is already using" in error_line(second)
    served.kill()
    assert run_predinf("restore", tmp_path / "copy", "--state", tmp_path / "new").returncode == 0
    assert serve(mosquitto, state="new").ready().counts() == {"a": 200}


def test_systemd_is_told_the_password_stays_secret_and_idling_writes_nothing(
    start_mosquitto, serve, tmp_path_factory
):
    broker, path = start_mosquitto(users={"me": "hunter2"}), tmp_path_factory.mktemp("n") / "s"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(path))
        systemd.settimeout(DEADLINE_SECONDS)
        env = {"NOTIFY_SOCKET": path, "PREDINF_USERNAME": "me", "PREDINF_PASSWORD": "hunter2"}
        served = serve(broker, "--log-level", "debug", env=env).ready()
        assert systemd.recv(1_000) == b"READY=1"
        files = {file: file.stat().st_mtime_ns for file in served.state.iterdir()}
        broker.stop(signal.SIGKILL)
        served.unready("connection refused")
        while b"connection refused" not in (message := systemd.recv(1_000)):
            assert message.startswith(b"WATCHDOG=1")
    assert files == {file: file.stat().st_mtime_ns for file in served.state.iterdir()}
    pages = [fetch(served.url + page)[1] for page in ("/metrics", "/readyz", "/api/status")]
    assert served.stop() == 0
    assert "hunter2" not in "".join([*pages, served.output])


def test_a_crowded_broker_mixes_nothing_and_shuts_no_live_sensor_out(mosquitto, serve):
    served = serve(mosquitto, "--max-streams", "5").ready()
    mosquitto.publish((f"ble/{address}", -70 - i) for address in range(6) for i in range(12))
    turns = ({"probe": "ab"[i % 2], "x": i % 7 + 50 * (i % 2)} for i in range(40))
    mosquitto.publish([("predinf/kitchen", "21"), *(("t", json.dumps(each)) for each in turns)])
    mosquitto.publish([("predinf/in/gaps", json.dumps([1, None] * 6_000))] * 2)
    served.wait_for("gaps", 6_000)
    assert served.metric('predinf_skipped_total{reason="under our prefix but not in/"}') == 1
    assert {"t/a/x", "t/b/x"} <= served.counts().keys() and "t/x" not in served.counts()
