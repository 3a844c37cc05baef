"""A full table after a crash: the restart, and the memory with its streams asleep and awake.

Learning each stream would take most of an hour, so the state folder holds copies of two.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks import rig
from benchmarks.daemon import AHEAD, waves
from benchmarks.report import Row
from predinf_service.config.settings import Learning
from predinf_service.decode import Rules
from predinf_service.engine import Engine, Tracked, warm_up
from predinf_service.engine.records import InfoCached, Learned
from predinf_service.store.database import Change, open_database
from predinf_service.store.planner import JOURNAL_READINGS_PER_STREAM
from predinf_stream import processes
from tests.support.site import feed

EVERY = 60.0
IN_THE_JOURNAL = JOURNAL_READINGS_PER_STREAM // 2  # A slow reading has a note beside it.


def write_state(folder: Path, streams: int, sources: list[list]) -> None:
    """Even streams are the first source, and odd ones the second. The journal is full."""
    engine, start = Engine(Learning(Rules())), time.time() - EVERY * (IN_THE_JOURNAL + 1)
    for kind, values in enumerate(sources):
        feed(engine, str(kind), values[:-IN_THE_JOURNAL], every=EVERY, until=start)
    originals = [Tracked.from_bytes(engine.save(name)) for name in "01"]

    def checkpoint(index: int) -> tuple[str, bytes]:
        tracked = originals[index % 2]
        tracked.name, tracked.topic = str(index), f"predinf/in/{index}"
        return tracked.name, tracked.to_bytes()

    with open_database(folder) as database:
        database.commit(Change(1, [], b"", 0, checkpoints=list(map(checkpoint, range(streams)))))
        for turn in range(1, IN_THE_JOURNAL + 1):
            now, records = start + EVERY * turn, []
            for kind, values in enumerate(sources):
                tracked, value = engine.streams[str(kind)], values[turn - 1 - IN_THE_JOURNAL]
                engine.ingest(tracked.topic, json.dumps(value).encode(), False, now)
                note = InfoCached("", tracked.info(), now, turn, tracked.reception)
                for record in (Learned("", value, now, False), note):
                    records += [replace(record, name=str(i)) for i in range(kind, streams, 2)]
            database.commit(Change(turn + 1, records, b"", 0))


def memory(work: str, pid: int) -> Row:
    most = rig.megabytes(pid, "VmHWM")
    return Row(work, f"{most:,.0f} MB at most", target="1,000 MB", met=most <= 1_000)


def run(shared: Path, quick: bool) -> Iterator[Row]:
    warm_up()
    streams, each = (1_000, 1_000) if quick else (10_000, 10_000)
    sources = [processes.even().sample(each, seed=0), [x for [x] in waves(1, each)]]
    with rig.broker() as mosquitto:
        write_state(mosquitto.folder / "state", streams, sources)
        began = time.perf_counter()
        with rig.serve(mosquitto).ready() as served:
            took = time.perf_counter() - began
            assert list(served.counts().values()) == [each] * streams
            yield Row(
                f"A restart with {streams:,} streams of {each:,} readings, half of them numbers",
                f"{took:.1f} s, {rig.cpu_seconds(served.pid):.1f} CPU-seconds",
                target="5 s",
                met=took < 5,
            )
            yield memory("Their memory while packed", served.pid)
            last = [json.dumps(values[-1]).encode() for values in sources]
            messages = ((f"predinf/in/{index}", last[index % 2]) for index in range(streams))
            rig.Probe(mosquitto.port).in_step(messages, AHEAD)
            yield memory("The same once every one has had a reading", served.pid)
