"""Writes format_1.tar.xz, with release 0.1.0's own code. From a checkout of commit 3985927:

    PYTHONPATH=.:service python -P PATH/TO/make_service_fixtures.py

The archive holds a state folder as a crash left it, a backup, the contents of a cluster's
JetStream streams, and what that release itself reads back from each.
"""

import asyncio
import json
import math
import random
import shutil
import tarfile
import tempfile
from pathlib import Path

import msgspec
from nats.js.errors import NotFoundError
from predinf_service.health import Health

from predinf_service.cluster import checkpoints, sessions
from predinf_service.mqtt.receipts import Receipts, receipt_for
from predinf_service.store import ledger
from predinf_service.store.database import open_database
from predinf_service.store.folder import back_up
from predinf_stream import processes
from tests.daemon.driving import catch_up, make_engine
from tests.support import cluster
from tests.support.jetstream import NatsCluster
from tests.support.mosquitto import Mosquitto
from tests.support.programs import run_predinf
from tests.support.waiting import wait_until

START, EVERY = 1_750_000_000.0, 60.0
CHECKPOINT_AT, END = 700, 1_300
FILTERS = ["home/#", "predinf/in/#", "predinf/status"]
DOOR = "home/hall/door"


def messages():
    """For each minute, its (topic, payload) pairs."""
    noise = random.Random(0)
    # The door's pattern changes after the checkpoint, so its machine is in the journal alone.
    door = processes.golden_mean().sample(750, 0) + processes.even().sample(END - 750, 0)
    for i in range(END):
        wave = 20 + 3 * math.sin(i / 8)
        found = {DOOR: ("shut", "open")[int(door[i])]}
        level = wave + noise.gauss(0, 0.2) + 40 * (i in (450, 451, 1_000, 1_001))
        found["home/tank"] = json.dumps({"level": round(level, 2)})
        if i < 600:  # Silent before the checkpoint.
            found["home/attic/probe"] = f"{wave + noise.gauss(0, 0.2):.2f}"
        if i < 1_100:  # Silent after it.
            found["home/cellar/pump"] = ("on", "off", "off")[i % 3]
        # This release lets a run of nulls pass, where a later detector would not.
        humidity = None if i >= END - 60 else round(50 + noise.gauss(0, 1), 1)
        found["home/bath"] = json.dumps({"humidity": humidity})
        if i > CHECKPOINT_AT:  # Never checkpointed, and out of range at the end.
            heat = 60 + noise.gauss(0, 0.5) + 30 * (i in (1_100, 1_101) or i >= END - 4)
            found["home/boiler/heat"] = f"{heat:.2f}"
        if i in (800, 900):
            found["predinf/in/even"] = json.dumps(processes.even().sample(1_500, i))
        if i < 800:
            found["home/old/lamp"] = "on"
        yield found.items()


def describe(tracked):
    stream = tracked.stream
    return {
        "n": stream.n,
        "kind": stream.kind,
        "alphabet": stream.alphabet,
        "edges": sorted(map(tuple, stream.machine.edges)),
        "incident": stream.incident,
        "alarms": tracked.history.alarms,
        "predictive_information": tracked.summary().predictive_information,
    }


def write_folder(scratch, out):
    with open_database(scratch) as database:
        engine = make_engine()
        engine.resume(START)
        book, receipts = ledger.Ledger(engine, database), Receipts()
        database.remember_filters(FILTERS)
        for i, pairs in enumerate(messages()):
            now = START + i * EVERY
            for topic, payload in pairs:
                engine.ingest(topic, payload.encode(), False, now, whole=True)
            for second in (2, 21, 41):
                engine.tick(now + second)
                catch_up(engine, now + second)
            if i == 850:
                engine.forget("home/old/lamp", now)
            if i == CHECKPOINT_AT:
                book.save_everything()
            if i == END - 1:  # The broker has not confirmed the last acknowledgement.
                receipts.accept(receipt_for(7, DOOR, dict(pairs)[DOOR].encode()), False)
            if book.urgent or i % 20 == 19:
                change = book.prepare(receipts.save(receipts.accepted), saving_seconds=10)
                database.commit(change)
                if i < END - 10:
                    book.delivered += [key for key, _ in change.outbox]
            if i == END - 50:  # Keeps the archive small.
                database._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copytree(scratch, out / "folder", ignore=shutil.ignore_patterns("*-shm"))
        back_up(scratch, out / "backup.db")
    with open_database(scratch) as database:
        book = ledger.Ledger(engine := make_engine(), database)
        list(book.recover(Health(engine.counters)))
        return {
            "streams": {name: describe(tracked) for name, tracked in engine.streams.items()},
            "client_id": database.client_id,
            "filters": FILTERS,
            "receipts": book.receipts.hex(),
            "outbox": [[each.topic, each.payload.decode()] for _, each in book.undelivered],
        }


async def dump_cluster(layout):
    jetstream, dump, streams = layout.connection.jetstream, [], {}
    for partition in range(layout.placement.partitions):
        head, revision = await checkpoints._read_head(layout, partition)
        stored = checkpoints.Checkpoints(layout, partition, head, revision)
        for slot in head.slots:
            for tracked in map(checkpoints.read_stream, (await stored.read(slot)).streams):
                streams[tracked.name] = describe(tracked)
    for info in await jetstream.streams_info():
        held = []
        for sequence in range(1, info.state.last_seq + 1):
            try:
                message = await jetstream.get_msg(info.config.name, sequence)
                held.append((message.subject, message.data or b""))
            except NotFoundError:
                held.append(None)
        dump.append({"config": info.config.as_dict(), "messages": held})
    session = await sessions.BridgeSession.open(layout, None, ["home/#"])
    return dump, {"streams": streams, "client_id": session.saved.client_id}


def write_cluster(scratch, state, out):
    with (
        Mosquitto(scratch / "broker") as broker,
        NatsCluster(scratch / "nats") as nats,
        cluster.Deployment(broker, nats, "--partitions", 4, "--lease-seconds", 2) as deployment,
    ):
        moved = run_predinf("migrate", "--state", state, "--subscribe=home/#", *deployment.options)
        assert moved.returncode == 0, moved.stderr
        worker, bridge = deployment.worker(), deployment.connected_bridge("--subscribe=home/#")
        broker.publish([("home/garden/gate", "open")])
        worker.wait_for("home/garden/gate", 1)
        assert worker.stop() == 0
        # These stay in the log, for the next release to learn.
        with broker.subscribe("predinf/status") as heard:
            broker.publish([("predinf/in/home/garden/gate", '["shut", "open", "shut"]')])
            wait_until(lambda: nats.nodes[0].streams()["predinf_log"]["state"]["messages"])
            assert bridge.stop() == 0
            wait_until(lambda: b"offline" in heard.payloads("predinf/status"))
        dump, expected = asyncio.run(cluster.with_layout(nats, dump_cluster))
    (out / "cluster.msgpack").write_bytes(msgspec.msgpack.encode(dump))
    return expected | {"in_the_log": {"home/garden/gate": 3}}


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (out := scratch / "out").mkdir()
        expected = {"folder": write_folder(scratch / "state", out)}
        expected["cluster"] = write_cluster(scratch, scratch / "state", out)
        (out / "expected.json").write_bytes(msgspec.json.encode(expected))
        with tarfile.open(Path(__file__).with_name("format_1.tar.xz"), "w:xz") as archive:
            for path in sorted(out.iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    main()
