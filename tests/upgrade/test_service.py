"""What release 0.1.0 stored opens whole, and opening it raises no alarm."""

import asyncio
import json
import random
import re
import tarfile
from pathlib import Path

import msgspec
import paho.mqtt.client as paho
import pytest
from nats import connect
from nats.js import api

from predinf_service.cluster.checkpoints import Checkpoints, read_stream
from predinf_service.cluster.records import FORMAT_VERSION
from predinf_service.store import backup
from predinf_service.store.planner import CommitPlanner
from predinf_stream import Stream
from tests.daemon.driving import alarms, make_engine
from tests.daemon.test_store import running, sql
from tests.support.cluster import Deployment, always_gone, with_layout
from tests.support.daemon import Served
from tests.support.jetstream import NatsCluster
from tests.support.network import fetch_json
from tests.support.programs import run_predinf
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")


@pytest.fixture
def old(tmp_path):
    """See make_service_fixtures.py."""
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


@pytest.fixture
def expected(old):
    return json.loads((old / "expected.json").read_text())


def outline(alarm):
    """A format 1 journal keeps all of a start, but of an end only that it came."""
    details = ("time", "reason") if alarm["event"] == "start" else ()
    return {key: alarm[key] for key in ("id", "event", "kind", *details)}


def assert_whole(streams, expected):
    assert streams.keys() == expected.keys()
    for name, was in expected.items():
        tracked = streams[name]
        assert tracked.summary().n == was["n"], name
        assert tracked.summary().predictive_information == was["predictive_information"], name
        stream = tracked.stream
        assert (stream.n, stream.kind) == (was["n"], was["kind"]), name
        assert list(stream.alphabet) == was["alphabet"], name
        edges = sorted(map(tuple, stream.machine.edges))
        assert edges == [(a, s, pytest.approx(p), b) for a, s, p, b in was["edges"]], name
        incident = msgspec.to_builtins(stream.incident)
        assert (incident and outline(incident)) == (was["incident"] and outline(was["incident"]))
        past = msgspec.to_builtins(tracked.history.alarms)
        assert list(map(outline, past)) == list(map(outline, was["alarms"])), name
        assert stream.take_events(notices=True) == [], name


def assert_in_the_history(incidents, expected):
    """`incidents` are as the API gives them."""
    fields = ("stream", "alarm_id", "kind", "start", "reason", "open")
    starts = [
        (name, each["id"], each["kind"], each["time"], each["reason"], each["id"] == open_id)
        for name, was in expected.items()
        for open_id in [was["incident"] and was["incident"]["id"]]
        for each in was["alarms"]
        if each["event"] == "start"
    ]
    assert starts and sorted(tuple(map(each.get, fields)) for each in incidents) == sorted(starts)


def assert_opens_whole(folder, expected):
    for _ in range(2):  # The second time it is in format 2.
        with running(folder) as run:
            assert_whole(run.engine.streams, expected["streams"])
            history = run.engine.incidents.history.incidents.values()
            assert_in_the_history([each.describe() for each in history], expected["streams"])
            assert run.database.client_id == expected["client_id"]
            assert sorted(run.database.remember_filters([])) == expected["filters"]
            assert run.planner.receipts.hex() == expected["receipts"]
            unsent = [[each.topic, each.payload.decode()] for _, each in run.planner.undelivered]
            assert unsent == expected["outbox"]
            assert not run.engine.take_outbox()
            assert not run.engine.counters.failures
        assert sql(folder, "PRAGMA user_version") == [(2,)]
        assert sql(folder, "SELECT DISTINCT substr(state, 1, 1) FROM streams") == [(b"\2",)]
        assert len(sql(folder, "SELECT batch FROM journal")) == 1


def test_a_crashed_daemons_folder_opens_whole(old, expected):
    assert_opens_whole(old / "folder", expected["folder"])


def test_a_backup_restores_whole(old, expected):
    assert backup.restore(old / "backup.db", old / "restored").damage is None
    assert_opens_whole(old / "restored", expected["folder"])


def test_an_upgrade_that_is_cut_short_is_finished_later(old, expected, monkeypatch):
    def one_stream_then_crash(planner, receipts, saving_seconds):
        if next(turns):
            raise KeyboardInterrupt
        return prepare(planner, receipts, 0)

    prepare, turns = CommitPlanner.prepare, iter([False, False, True])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CommitPlanner, "prepare", one_stream_then_crash)
        with running(old / "folder"):
            pass
    with running(old / "folder") as run:
        assert_whole(run.engine.streams, expected["folder"]["streams"])


def test_a_detector_that_disagrees_with_the_old_journal_changes_no_alarm(
    old, expected, monkeypatch
):
    def alarmed(stream, *arguments, **options):
        steps = extend(stream, *arguments, **options)
        stream.open_incident("surprise", "Only this release minds.", 1.8e9)
        return steps

    extend = Stream.extend
    monkeypatch.setattr(Stream, "extend", alarmed)
    assert_opens_whole(old / "folder", expected["folder"])


def test_normal_readings_end_the_open_incidents_and_start_none(old, expected):
    streams = expected["folder"]["streams"]
    with running(old / "folder") as run:
        engine = make_engine()
        for name in ("home/boiler/heat", "home/cellar/pump"):
            engine.load(run.engine.save(name))
        now = run.engine.streams["home/hall/door"].last_seen
    noise = random.Random(0)
    for i in range(1, 100):
        heat = noise.gauss(60, 0.5)
        engine.ingest("home/boiler/heat", b"%.2f" % heat, False, now + 60 * i)
        engine.ingest("home/cellar/pump", (b"on", b"off", b"off")[i % 3], False, now + 60 * i)
    ended = {streams[name]["incident"]["id"] for name in ("home/boiler/heat", "home/cellar/pump")}
    events = [(each["event"], each["id"]) for each in alarms(engine) if "event" in each]
    assert sorted(events) == sorted(("end", name) for name in ended)


def queue_for(broker, client_id, topic, payload):
    """Give the broker the session that 0.1.0 would have left, with one message waiting."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, client_id, clean_session=False)
    granted = []
    client.on_subscribe = lambda *_: granted.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("home/#", 1)
    wait_until(lambda: client.loop(0.1) or granted)
    client.disconnect()
    broker.publish([(topic, payload)])


def test_the_daemon_resumes_the_brokers_session_and_sends_only_what_was_unsent(
    old, expected, mosquitto
):
    was = expected["folder"]
    counts = {name: each["n"] for name, each in was["streams"].items()}
    queue_for(mosquitto, was["client_id"], "home/hall/door", "open")
    with (
        mosquitto.subscribe("predinf/alarm/#") as heard,
        Served(mosquitto.url, old / "folder", "--subscribe", "home/#") as daemon,
    ):
        daemon.wait_until(lambda: daemon.counts() == counts | {"home/hall/door": 1_301})
        wait_until(lambda: heard.messages)
        assert daemon.stop() == 0
        assert [[each.topic, each.payload.decode()] for each in heard.messages] == was["outbox"]


async def load_cluster(nats, dump):
    client = await connect(nats.url)
    jetstream = client.jetstream()
    for stream in msgspec.msgpack.decode(dump):
        config = api.StreamConfig.from_response(stream["config"])
        await jetstream.add_stream(config)
        filler = re.sub("[*>]", "filler", config.subjects[0])
        for message in stream["messages"]:
            if message:
                await jetstream.publish(*message)
            else:  # Positions in the log are stored, so the numbering must be the same.
                await jetstream.delete_msg(config.name, (await jetstream.publish(filler)).seq)
    await client.close()


async def read_cluster(layout):
    streams = {}
    for partition in range(layout.placement.partitions):
        checkpoints = await Checkpoints.claim(layout, partition, "reader", always_gone)
        for slot in checkpoints.head.slots:
            for tracked in map(read_stream, (await checkpoints.read(slot)).streams):
                assert layout.placement.locate(tracked.topic) == (partition, slot)
                streams[tracked.name] = tracked
        await checkpoints.release()
        head = msgspec.msgpack.decode((await layout.heads.get(str(partition))).value)
        assert head["version"] == FORMAT_VERSION == 2
    log = await layout.connection.jetstream.stream_info(layout.log)
    assert json.loads(log.config.description)["version"] == 2
    return streams


def test_a_cluster_opens_whole_and_carries_on(old, expected, mosquitto):
    was = expected["cluster"]
    counts = {name: each["n"] for name, each in was["streams"].items()}
    queue_for(mosquitto, was["client_id"], "home/hall/door", "open")
    with NatsCluster(old / "nats") as nats, Deployment(mosquitto, nats) as deployment:
        asyncio.run(load_cluster(nats, (old / "cluster.msgpack").read_bytes()))
        assert_whole(asyncio.run(with_layout(nats, read_cluster)), was["streams"])
        for name, more in (was["in_the_log"] | {"home/hall/door": 1}).items():
            counts[name] += more
        with mosquitto.subscribe("predinf/alarm/#") as heard:
            worker, _ = deployment.worker(), deployment.bridge("--subscribe", "home/#")
            worker.wait_until(lambda: worker.counts() == counts)
            past = sum(a["event"] == "start" for s in was["streams"].values() for a in s["alarms"])
            url = f"{worker.ready().url}/api/incidents?severity=alarm"
            worker.wait_until(lambda: fetch_json(url)["matched"] >= past)
            assert_in_the_history(fetch_json(url)["incidents"], was["streams"])
            assert worker.stop() == 0
            assert not heard.messages


def test_migrate_leaves_an_old_folder_in_its_format(old, expected):
    with NatsCluster(old / "nats") as nats:
        result = run_predinf("migrate", "--state", old / "folder", "--nats", nats.url)
        assert "Copied 7 streams" in result.stdout, result.stderr
        assert_whole(asyncio.run(with_layout(nats, read_cluster)), expected["folder"]["streams"])
    assert sql(old / "folder", "PRAGMA user_version") == [(1,)]
