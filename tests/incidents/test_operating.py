"""What an operator does, against a real broker, for a daemon and for a cluster."""

import json
import signal
import time
from contextlib import ExitStack

import pytest

from tests.support.cluster import Deployment, Worker
from tests.support.daemon import Served
from tests.support.jetstream import NatsCluster
from tests.support.network import fetch, fetch_json
from tests.support.programs import error_line, run_predinf
from tests.support.receiver import SECRET, Receiver
from tests.support.waiting import wait_until

CYCLE = ["red", "green", "amber"]


@pytest.fixture
def phone():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(params=["daemon", "cluster"])
def start(request, mosquitto, phone, tmp_path, compiled_kernels):
    """A function that starts the daemon, or one more worker."""
    (tmp_path / "urls").write_text(phone.url)
    (tmp_path / "predinf.toml").write_text('notify_file = "urls"')
    options = ["--config", tmp_path / "predinf.toml", "--log-level", "debug"]
    with ExitStack() as stack:
        if request.param == "daemon":
            state = tmp_path / "state"
            yield lambda: stack.enter_context(Served(mosquitto.url, state, *options)).ready()
            return
        nats = stack.enter_context(NatsCluster(tmp_path / "nats"))
        shape = ["--partitions", 4, "--lease-seconds", 2]
        cluster = stack.enter_context(Deployment(mosquitto, nats, *shape))
        cluster.connected_bridge()
        yield lambda: stack.enter_context(Worker(*cluster.options, *options)).ready()


def send(broker, name, values):
    broker.publish([(f"predinf/in/{name}", json.dumps(values))])


def alarms(server):
    return fetch_json(f"{server.url}/api/incidents?severity=alarm")["incidents"]


def test_from_a_fault_to_the_phone_and_back_through_a_crash(start, mosquitto, phone):
    server, phone.status = start(), 503

    def ask(*arguments):
        result = run_predinf(*arguments, "--http", server.url)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with mosquitto.subscribe("predinf/#") as heard:
        assert "muted until" in ask("mute", "shed", "--for", "2h")
        for name in ("yard/light", "shed/light"):
            send(mosquitto, name, CYCLE * 500)
            send(mosquitto, name, ["red", "amber", "amber", "red", "red"])
        wait_until(lambda: phone.refused and len(alarms(server)) == 2)
        started = json.loads(wait_until(lambda: heard.payloads("predinf/incident"))[0])
        assert started["streams"] == ["yard/light"]
        assert ask("ack", started["id"]).startswith("Acknowledged")
        assert SECRET not in server.output

        server.kill()
        phone.status = 200
        server = start()
        assert started["reason"] in wait_until(lambda: phone.messages)[0]["message"]
        send(mosquitto, "yard/light", CYCLE * 60)
        wait_until(lambda: len(phone.messages) == 2)
        assert phone.titles() == ["predinf: alarm", "predinf: alarm over"]
        told = {json.loads(each)["event"] for each in heard.payloads("predinf/incident")}
        assert told == {"start", "end"} and not heard.payloads("predinf/alarm/shed/light")

    found = {each["stream"]: each for each in alarms(server)}
    yard = found["yard/light"]
    assert (yard["acknowledged"], yard["open"], found["shed/light"]["muted"]) == (True, False, True)
    readings = fetch_json(f"{server.url}/api/incident?id={yard['id']}")["readings"]["value"]
    assert "red amber amber red red" in " ".join(readings) and len(readings) > 60
    labelled = json.loads(
        fetch(f"{server.url}/api/fleet/label?id={yard['id']}&label=fault", "POST")[1]
    )
    assert labelled["learned"] == [yard["id"]]
    listed = ask("incidents")
    assert started["id"] in listed and "acknowledged" in listed and "shed is muted" in listed
    assert "no incident" in error_line(run_predinf("ack", "nothing", "--http", server.url))
    foreign = {"Origin": "http://elsewhere.example"}
    assert fetch(f"{server.url}/api/mutes?filter=%23&seconds=60", "POST", foreign)[0] == 403


def test_an_import_under_rules_read_on_sighup_survives_a_crash(start, phone, tmp_path):
    server, now = start(), int(time.time())
    config = tmp_path / "predinf.toml"
    for text, said in [("[rename", "stay as they were"), ('[rename]\nold = "new"', "rules in")]:
        config.write_text(text)
        server.send(signal.SIGHUP)
        server.wait_for_output(said)
    lights = CYCLE * 7_000
    lights[20_000] = "blue"
    lines = (
        f"{now - 60 * (len(lights) - i)} old/light {light}\n" for i, light in enumerate(lights)
    )
    (tmp_path / "log").write_text("".join(lines))

    for said in ("21,000 readings learned, new", "0 readings learned, 21,000 known already"):
        result = run_predinf("import", tmp_path / "log", "--http", server.url)
        assert result.stdout.startswith(f"new/light: {said}"), result.stderr
        if "new" in said:
            server.kill()
            server = start()
    assert server.counts() == {"new/light": 21_000}
    [old] = wait_until(lambda: alarms(server))
    assert (old["start"], old["imported"], phone.messages) == (now - 60_000, True, [])
