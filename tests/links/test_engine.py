"""Links in the daemon: found beside the loop, used, watched, and exact across a crash."""

import json

import numpy as np
import pytest

from predinf_service.common.health import Health
from predinf_service.engine.importing import Export
from predinf_service.incidents.records import Place
from predinf_service.store.database import open_database
from predinf_service.store.planner import CommitPlanner
from tests.daemon.driving import alarms, make_engine
from tests.support.daemon import Served
from tests.support.linked import breaking, clock
from tests.support.network import fetch
from tests.support.programs import error_line, run_predinf
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("compiled_kernels")

STREAMS, TIMES = breaking("numbers", 1000, 850, seed=3), clock(1000)


def feed(engine, start, stop):
    for at in range(start, stop):
        for name, values in STREAMS.items():
            payload, time = str(values[at]).encode(), float(TIMES[at])
            engine.ingest(f"plant/{name}", payload, False, time, complete=True)
        while job := engine.links.next_job(0.0):
            engine.links.finish(job, job.run())


def link_alarms(engine):
    return [alarm for alarm in alarms(engine) if alarm["kind"] == "link"]


@pytest.fixture(scope="module")
def unbroken_run(compiled_kernels):
    feed(engine := make_engine(), 0, 1000)
    return engine, link_alarms(engine)


def test_a_broken_link_is_one_alarm_that_names_both(unbroken_run):
    engine, [alarm] = unbroken_run
    assert (alarm["stream"], alarm["event"]) == ("plant/target", "start")
    assert TIMES[850] < alarm["time"] < TIMES[950]
    assert "plant/target has not followed plant/source" in alarm["reason"]
    [link] = engine.links.listing("plant/source")
    assert link | {"bits": 0} == {
        "source": "plant/source",
        "target": "plant/target",
        "lag": 900,
        "bits": 0,
        "broken": True,
    }


@pytest.mark.parametrize("checkpoint_at", [None, 600])
def test_crashes_before_and_after_the_alarm_change_nothing(unbroken_run, tmp_path, checkpoint_at):
    raised = []
    for start, stop in ((0, 862), (862, 960), (960, 1000)):
        with open_database(tmp_path) as database:
            planner = CommitPlanner(engine := make_engine(), database)
            list(planner.recover(Health(engine.counters)))
            assert all(tracked.is_packed for tracked in engine.streams.values())
            if checkpoint_at and not start:
                feed(engine, 0, start := checkpoint_at)
                planner.save_everything()
                database.commit(planner.prepare(b"", saving_seconds=10))
            feed(engine, start, stop)
            database.commit(change := planner.prepare(b"", saving_seconds=10))
            raised += [json.loads(p.payload) for _, p in change.outbox if "/alarm/" in p.topic]
    whole, expected = unbroken_run
    assert [alarm for alarm in raised if alarm["kind"] == "link"] == expected
    for name, tracked in whole.streams.items():
        assert engine.streams[name].links.to_bytes() == tracked.links.to_bytes()
        assert engine.streams[name].stream.predict() == tracked.stream.predict()
        assert engine.streams[name].stream.incident == tracked.stream.incident


def test_the_published_forecast_uses_a_source_in_the_same_message():
    source, noise = np.random.default_rng(0).normal(size=(2, 700))
    target, engine, expected = 3 * np.roll(source, 1) + noise, make_engine(), []
    for at in range(700):
        payload = json.dumps({"b": target[at], "a": source[at]}).encode()
        engine.ingest("p", payload, False, float(TIMES[at]))
        if job := engine.links.next_job(0.0):
            engine.links.finish(job, job.run())
        [published] = [p for p in engine.take_publications() if p.topic.endswith("prediction/p/b")]
        expected.append(json.loads(published.payload).get("expected"))
    assert np.std(target[601:] - expected[600:-1]) < 0.6 * np.std(target)
    assert alarms(engine) == []


def test_a_search_wakes_no_stream():
    engine = make_engine()
    for at in range(300):
        for name, values in STREAMS.items():
            engine.ingest(name, str(values[at]).encode(), False, float(TIMES[at]))
    for tracked in engine.streams.values():
        tracked.pack()
    job = engine.links.next_job(0.0)
    engine.links.finish(job, job.run())
    assert len(engine.links.listing()) == 1
    assert all(tracked.is_packed for tracked in engine.streams.values())


def test_forgetting_the_source_ends_the_alarm():
    feed(engine := make_engine(), 0, 960)
    engine.forget("plant/source")
    assert engine.links.listing() == []
    engine.ingest("plant/target", b"0", False, float(TIMES[960]))
    assert link_alarms(engine)[-1]["reason"] == "plant/source is no longer watched."


def test_imported_history_is_searched_once_all_of_it_has_come():
    engine, now = make_engine(), float(TIMES[800])
    for name in ("target", "source"):
        assert engine.links.next_job(now) is None
        export = Export(name, Place(name, name), TIMES[:800].tolist(), STREAMS[name][:800].tolist())
        job = engine.begin_import(name, export)
        engine.finish_import(job, job.run(), now)
        engine.end_import()
    search = engine.links.next_job(now + 60)
    engine.links.finish(search, search.run())
    assert [link["source"] for link in engine.links.listing()] == ["source"]


def test_only_streams_of_one_group_are_linked():
    engine = make_engine()
    engine.links.group = lambda topic: topic
    feed(engine, 0, 300)
    assert engine.links.listing() == []


def test_the_daemon_lists_its_links(mosquitto, tmp_path):
    with Served(mosquitto.url, tmp_path) as served:
        address = served.ready().url.removeprefix("http://")
        assert "No links so far" in run_predinf("links", "--http", address).stdout
        rows = list(zip(*STREAMS.values(), strict=True))[:600]
        mosquitto.publish(("p", json.dumps({"a": a, "b": b})) for a, b in rows)
        wait_until(lambda: json.loads(fetch(f"{served.url}/api/links")[1])["links"], "a link")
        shown = run_predinf("links", "p/b", "--http", address).stdout
        assert shown.splitlines()[2].split()[:2] == ["p/a", "p/b"]
        assert "no stream named 'p/c'" in error_line(run_predinf("links", "p/c", "--http", address))
