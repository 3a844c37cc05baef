"""Damage to the state folder costs what was damaged, and is always reported."""

import os
import shutil
import sqlite3

import msgspec
import pytest

from predinf_service.common.errors import UserError
from predinf_service.engine import tracked as tracked_module
from predinf_service.store import backup
from predinf_stream import processes
from tests.daemon.driving import pass_time, regularly
from tests.daemon.test_store import counts, running, sql
from tests.support.daemon import Served
from tests.support.programs import error_line, run_predinf

pytestmark = pytest.mark.usefixtures("compiled_kernels")

BATCHES, EACH = 28, 21


def write_journal(run):
    for batch in range(BATCHES):
        for name in "abc":
            regularly(run.engine, name, ["on", "off", "off"] * 7, start=10.0 * EACH * batch)
        run.commit()


@pytest.fixture
def folder(tmp_path):
    with running(tmp_path / "state") as run:
        write_journal(run)
    return tmp_path / "state"


def flipped(blob, place):
    return blob[:place] + bytes([blob[place] ^ 4]) + blob[place + 1 :]


def spoil_batch(folder, batch):
    [(blob,)] = sql(folder, "SELECT records FROM journal WHERE batch = ?", batch)
    sql(folder, "UPDATE journal SET records = ? WHERE batch = ?", flipped(blob, -9), batch)


def spoil_section(folder, name, section):
    [(blob,)] = sql(folder, "SELECT state FROM streams WHERE name = ?", name)
    stream = blob[10 + int.from_bytes(blob[6:10], "little") :]
    body = msgspec.msgpack.decode(stream)["sections"][section][2]
    blob = flipped(blob, blob.index(body) + len(body) // 2)
    sql(folder, "UPDATE streams SET state = ? WHERE name = ?", blob, name)


@pytest.mark.parametrize("batches", [[1], [1, 2, 3], [14], [BATCHES]])
def test_a_flipped_bit_costs_only_that_batchs_readings(folder, batches):
    for batch in batches:
        spoil_batch(folder, batch)
    left = dict.fromkeys("abc", EACH * (BATCHES - len(batches)))
    with running(folder) as run:
        assert {name: each.summary().n for name, each in run.engine.streams.items()} == left
        assert run.engine.counters.failures["damage"] == len(batches)
        assert not any(each.history.alarms for each in run.engine.streams.values())
    assert counts(folder) == (left, 0)


def test_a_stream_that_was_not_in_the_damaged_batch_is_exactly_as_it_was(tmp_path):
    with running(tmp_path) as run:
        for batch, name in enumerate(["even", "other", "even"]):
            symbols = [f"s{symbol}" for symbol in processes.even().sample(400, batch)]
            pass_time(run.engine, regularly(run.engine, name, symbols, start=4_000.0 * batch), 3)
            run.commit()
        before = run.state()["even"]
    spoil_batch(tmp_path, 2)
    with running(tmp_path) as run:
        assert run.state()["even"] == before


def test_a_large_stream_keeps_what_was_replayed_around_a_lost_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(tracked_module, "LARGE_CHECKPOINT_BYTES", 0)
    with running(tmp_path) as run:
        regularly(run.engine, "a", ["on", "off"] * 5, start=-100.0)
        run.checkpoint()
        write_journal(run)
    spoil_batch(tmp_path, BATCHES // 2)
    for _ in range(2):
        with running(tmp_path) as run:
            assert run.engine.streams["a"].stream.n == 10 + EACH * (BATCHES - 1)


def test_no_transition_is_learned_across_the_gap(tmp_path):
    with running(tmp_path) as run:
        for batch, values in enumerate([["on", "off"] * 200, ["on"], ["off", "on"] * 5]):
            regularly(run.engine, "a", values, start=(0, 4_000, 4_010)[batch])
            run.commit()
    spoil_batch(tmp_path, 2)
    with running(tmp_path) as run:
        stream = run.engine.streams["a"].stream
        stream.refit()
        assert (stream.n, len(stream.machine.edges)) == (410, 2)


def test_a_forgotten_stream_does_not_return_when_its_removal_is_lost(folder):
    with running(folder) as run:
        run.engine.forget("b")
        run.commit()
    spoil_batch(folder, BATCHES + 1)
    assert counts(folder) == (dict.fromkeys("ac", EACH * BATCHES), 1)


def test_a_flipped_bit_in_one_section_costs_only_that_stage(folder, caplog):
    with running(folder) as run:
        run.engine.streams["a"].stream.refit()
        edges = list(run.engine.streams["a"].stream.machine.edges)
        run.checkpoint()
    spoil_section(folder, "a", "detector")
    with pytest.raises(UserError, match="the stream a"):
        backup.back_up(folder, folder.parent / "backup.db")
    for reports in (1, 0):
        with running(folder) as run:
            stream = run.engine.streams["a"].stream
            assert (stream.n, list(stream.machine.edges)) == (EACH * BATCHES, edges)
            assert run.engine.counters.failures["damage"] == reports
    assert "the stream a is damaged in its detector section" in caplog.text


def test_backup_refuses_damage_and_restore_names_it(folder):
    target = folder.parent / "backup.db"
    spoil_batch(folder, 1)
    assert "batch 1 of the journal" in error_line(run_predinf("backup", target, "--state", folder))
    assert list(folder.parent.iterdir()) == [folder]
    shutil.copy(folder / "state.db", target)
    result = run_predinf("restore", target, "--state", folder)
    assert (result.returncode, "batch 1 of the journal" in result.stderr) == (0, True)
    assert counts(folder) == (dict.fromkeys("abc", EACH * (BATCHES - 1)), 1)
    backup.back_up(folder, folder.parent / "sound.db")


@pytest.mark.parametrize("place", [12, 200, 0.5, -100, None])
def test_damage_to_the_write_ahead_log_is_reported(tmp_path, caplog, place):
    with running(tmp_path / "live") as run:
        write_journal(run)
        client_id = run.database.client_id
        crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    log = crashed / "state.db-wal"
    if place is None:
        log.unlink()
    else:
        blob = log.read_bytes()
        log.write_bytes(flipped(blob, len(blob) // 2 if place == 0.5 else place))
    with pytest.raises(UserError, match="write-ahead log"):
        backup.back_up(crashed, tmp_path / "backup.db")
    found, reports = counts(crashed)
    assert (found.get("a", 0) < EACH * BATCHES, reports) == (True, 1)
    assert "commits are lost" in caplog.text
    assert counts(crashed) == (found, 0)
    assert sql(crashed, "SELECT client_id FROM session") == [(client_id,)]


def test_a_sound_log_or_a_restored_backup_reports_nothing(tmp_path):
    with running(tmp_path / "live") as run:
        backup.back_up(tmp_path / "live", tmp_path / "early.db")
        write_journal(run)
        crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    assert counts(crashed) == (dict.fromkeys("abc", EACH * BATCHES), 0)
    backup.restore(tmp_path / "early.db", crashed)
    assert counts(crashed) == ({}, 0)


@pytest.mark.parametrize("file", ["state.db", "state.db-wal"])
def test_no_commit_succeeds_once_a_file_is_gone(folder, file):
    with running(folder) as run:
        (folder / file).unlink()
        (folder / file).touch()
        with pytest.raises(sqlite3.Error):
            run.commit()


def test_a_daemon_whose_folder_is_taken_away_says_so_and_loses_nothing(tmp_path, mosquitto):
    with Served(mosquitto.url, tmp_path / "state") as daemon:
        daemon.ready()
        daemon.state.rename(tmp_path / "away")
        mosquitto.publish([("predinf/in/door", "open")])
        daemon.unready("removed or replaced")
        mosquitto.publish([("predinf/in/door", "shut")])
        (tmp_path / "away").rename(daemon.state)
        daemon.ready().wait_for("door", 2)
        assert daemon.stop() == 0
    assert counts(tmp_path / "state") == ({"door": 2}, 0)


@pytest.mark.parametrize("exists", [True, False])
def test_what_root_restores_belongs_to_the_services_user(folder, tmp_path, exists):
    if os.geteuid():
        pytest.skip("needs root")
    user = 10_001
    backup.back_up(folder, tmp_path / "backup.db")
    (home := tmp_path / "home").mkdir()
    state = home / "state" / "predinf"
    if exists:
        shutil.copytree(folder, state, ignore=shutil.ignore_patterns("lock"))
    for path in (home, *home.rglob("*")):
        os.chown(path, user, user)
    backup.restore(tmp_path / "backup.db", state)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in home.rglob("*")} == {(user, user)}
    assert (state / "state.db").stat().st_mode & 0o777 == 0o600
