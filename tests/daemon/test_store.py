"""The state folder: what is committed comes back exactly, and damage costs as little as it can."""

import contextlib
import json
import random
import sqlite3
import stat

import pytest

from predinf_service.common.errors import UserError
from predinf_service.common.health import Health
from predinf_service.engine import Tracked, table
from predinf_service.engine import tracked as tracked_module
from predinf_service.store import backup as backups
from predinf_service.store import planner as planner_module
from predinf_service.store.database import open_database
from predinf_service.store.planner import CommitPlanner
from predinf_stream import processes
from tests.daemon import fuzz
from tests.daemon.driving import make_engine, pass_time, regularly

pytestmark = pytest.mark.usefixtures("compiled_kernels")


class Run:
    """One life of a daemon, less the network. Leaving the `with` is a crash: nothing is saved."""

    def __init__(self, database, **settings):
        self.engine = make_engine(**settings)
        self.database, self.planner = database, CommitPlanner(self.engine, database)
        list(self.planner.recover(Health(self.engine.counters)))

    def commit(self, receipts=b""):
        self.database.commit(self.planner.prepare(receipts, saving_seconds=10))
        self.planner.committed()

    def checkpoint(self):
        self.planner.save_everything()
        self.commit()

    def state(self):
        """What is said of each stream, which may be asleep, and then the whole of it."""
        streams = self.engine.streams.items()
        return {name: (tracked.summary(), tracked.to_bytes()) for name, tracked in streams}


@contextlib.contextmanager
def running(folder, **settings):
    with open_database(folder) as database:
        yield Run(database, **settings)


def sql(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.fixture
def folder(tmp_path):
    """Two streams, each with a checkpoint at 200 readings and 50 more in the journal."""
    with running(tmp_path) as run:
        for name in "ab":
            regularly(run.engine, name, ["on", "off"] * 100)
        run.checkpoint()
        for name in "ab":
            regularly(run.engine, name, ["on", "off"] * 25, start=2_000)
        run.commit()
    return tmp_path


def counts(folder):
    with running(folder) as run:
        found = {name: tracked.stream.n for name, tracked in run.engine.streams.items()}
        return found, run.engine.counters.failures["damage"]


def traffic(engine, chance, now):
    """A few minutes of everything that can happen to a stream."""
    for _ in range(chance.randrange(40, 120)):
        engine.ingest("door", chance.choice([b"open", b"shut", b"shut"]), False, now)
        level = chance.gauss(20, 1) + 50 * (chance.random() < 0.003)
        reading = {"level": None if chance.random() < 0.02 else round(level, 2)}
        engine.ingest("tank", json.dumps(reading).encode(), False, now, late=chance.random() < 0.1)
        now = pass_time(engine, now, 2)
    burst = processes.even().sample(300, seed=chance.randrange(100))
    engine.ingest("predinf/in/burst", json.dumps(burst).encode(), False, now)
    engine.ingest("predinf/in/timed", b'{"value": 1, "time": %d}' % (1.7e9 + now), False, now)
    if chance.random() < 0.3:
        engine.forget(chance.choice(["burst", "timed"]))
        engine.ingest("predinf/in/burst", b'"0"', False, now)
    return pass_time(engine, now, chance.choice([3, 400]))


@pytest.mark.parametrize("journal_readings", [300, 1_000_000])
def test_after_a_crash_every_stream_is_exactly_as_it_was(tmp_path, monkeypatch, journal_readings):
    monkeypatch.setattr(planner_module, "JOURNAL_READINGS", journal_readings)
    monkeypatch.setattr(planner_module, "JOURNAL_READINGS_PER_STREAM", 1)
    chance, now, before, raised = random.Random(journal_readings), 0.0, {}, 0
    for _ in range(4):
        with running(tmp_path) as run:
            assert run.state() == before
            assert len(run.planner.undelivered) >= raised
            for _ in range(2):
                now = traffic(run.engine, chance, now)
                run.commit()
            before, raised = run.state(), raised + run.engine.counters.alarms.total()
            regularly(run.engine, "door", ["never stored"], start=now)
    assert raised
    assert bool(sql(tmp_path, "SELECT name FROM streams")) == (journal_readings == 300)


def test_the_journal_stays_short_beside_a_stream_that_never_speaks_again(tmp_path, monkeypatch):
    monkeypatch.setattr(planner_module, "JOURNAL_READINGS", 500)
    with running(tmp_path) as run:
        regularly(run.engine, "once", ["a"])
        for turn in range(40):
            regularly(run.engine, "busy", ["a", "b"] * 50, start=1_000 * turn)
            run.commit(receipts=b"%8d" % turn)
    assert len(sql(tmp_path, "SELECT batch FROM journal")) <= 6
    with running(tmp_path) as run:
        assert run.planner.receipts == b"%8d" % 39
    assert counts(tmp_path) == ({"once": 1, "busy": 4_000}, 0)


def test_large_sleepers_leave_memory_and_come_back_the_same(tmp_path, monkeypatch):
    def feed(engine, seeds):
        for seed in seeds:
            burst = json.dumps(processes.even().sample(300, seed)).encode()
            engine.ingest(f"predinf/in/{seed % 3}", burst, False, 0.0, complete=True)

    feed(awake := make_engine(), range(12))
    monkeypatch.setattr(table, "PACK_ABOVE_STREAMS", 1)
    monkeypatch.setattr(tracked_module, "LARGE_CHECKPOINT_BYTES", 0)
    for first in (0, 6):
        with running(tmp_path) as run:
            for seed in range(first, first + 6):
                feed(run.engine, [seed])
                run.commit()
            sleepers = [tracked for tracked in run.engine.streams.values() if tracked.is_packed]
            assert [tracked.state.checkpoint for tracked in sleepers] == [b"", b""]
    with running(tmp_path) as run:
        assert all(run.engine.save(name) == awake.save(name) for name in "012")


def test_an_alarm_stays_in_the_outbox_until_it_is_delivered(folder):
    with running(folder) as run:
        pass_time(run.engine, 2_500, 1_000)
        run.commit()
    with running(folder) as run:
        (first, _), second, of_the_group = run.planner.undelivered
        assert json.loads(second[1].payload)["kind"] == "silent"
        assert run.engine.streams["a"].summary().incident.kind == "silent"
        run.planner.delivered.append(first)
        run.commit()
    with running(folder) as run:
        assert run.planner.undelivered == [second, of_the_group]


def test_a_new_sensitivity_reaches_saved_streams(folder):
    with running(folder, sensitivity=2.0) as run:
        regularly(run.engine, "a", ["on", "on"], start=2_500)
        run.commit()
        before = run.state()
    assert {Tracked.from_bytes(blob).stream.sensitivity for _, blob in before.values()} == {2.0}
    with running(folder, sensitivity=2.0) as run:
        assert run.state() == before


def test_a_damaged_stream_costs_only_itself_and_is_kept_aside(folder):
    sql(folder, "UPDATE streams SET state = substr(state, 1, 99) WHERE name = 'a'")
    assert counts(folder) == ({"b": 250}, 1)
    assert sql(folder, "SELECT name, length(content) FROM damaged") == [("a", 99)]
    assert counts(folder) == ({"b": 250}, 0)


def test_a_damaged_batch_costs_only_its_readings(folder):
    sql(folder, "UPDATE journal SET records = x'00' WHERE batch = (SELECT max(batch) FROM journal)")
    assert counts(folder) == ({"a": 200, "b": 200}, 1)
    assert counts(folder) == ({"a": 200, "b": 200}, 0)


def test_any_change_to_a_checkpoint_fails_its_checksum():
    chance, original = random.Random(0), fuzz.checkpoints()[0]
    for blob in {fuzz.spoiled(chance, original) for _ in range(500)} - {original} | {b"", b"\1"}:
        with pytest.raises(ValueError, match="checksum"):
            Tracked.from_bytes(blob)


def test_damage_behind_a_sound_checksum_is_refused_or_harmless():
    assert set(fuzz.fuzz(400)) == {"refused", "afresh", "working"}


def from_a_newer_library(folder):
    [(blob,)] = sql(folder, "SELECT state FROM streams WHERE name = 'a'")
    sql(folder, "UPDATE streams SET state = ? WHERE name = 'a'", fuzz.sealed(b"\x01\x63", blob[6:]))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("state.db")}


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: sql(folder, "PRAGMA user_version = 3"), "newer version"),
        (from_a_newer_library, "newer version"),
        (lambda folder: sql(folder, "PRAGMA application_id = 7"), "not predinf's"),
        (lambda folder: (folder / "state.db").write_bytes(b"text" * 5_000), "damaged"),
    ],
)
def test_a_database_that_is_not_ours_to_use_is_left_alone(folder, spoil, words):
    spoil(folder)
    before = contents(folder)
    with pytest.raises(UserError, match=words):
        counts(folder)
    assert contents(folder) == before


def test_one_writer_at_a_time_and_files_for_the_owner_alone(tmp_path):
    with running(tmp_path / "new") as run:
        run.commit()
        with pytest.raises(UserError, match="another predinf is already using"):
            counts(tmp_path / "new")
        for path in (tmp_path / "new", *(tmp_path / "new").iterdir()):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_backup_restores_and_what_it_replaces_is_kept(folder, tmp_path_factory):
    backup = tmp_path_factory.mktemp("backups") / "odd name?#%.db"
    with running(folder) as run:
        backups.back_up(folder, backup)
        regularly(run.engine, "later", ["x"])
        run.commit()
        with pytest.raises(UserError, match="another predinf"):
            backups.restore(backup, folder)
    with pytest.raises(UserError, match="already exists"):
        backups.back_up(folder, backup)
    replaced = backups.restore(backup, folder).replaced
    assert counts(folder) == ({"a": 250, "b": 250}, 0)
    assert counts(replaced) == ({"a": 250, "b": 250, "later": 1}, 0)
    assert [stat.S_IMODE(path.stat().st_mode) for path in backup.parent.iterdir()] == [0o600]


@pytest.mark.parametrize("keep", [0, 100, 12_288])
def test_a_backup_that_is_cut_short_replaces_nothing(folder, tmp_path_factory, keep):
    backup = tmp_path_factory.mktemp("backups") / "backup.db"
    backups.back_up(folder, backup)
    backup.write_bytes(backup.read_bytes()[:keep])
    with pytest.raises(UserError, match=r"damaged|no state"):
        backups.restore(backup, folder)
    assert counts(folder) == ({"a": 250, "b": 250}, 0)
