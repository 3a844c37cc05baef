import json
import threading

import pytest

from predinf_service.web import views
from tests.support.network import fetch


def names(listing):
    return [row["stream"] for row in listing["streams"]]


def test_streams_are_listed_by_name_with_the_public_fields(home):
    listing = home.get("/api/streams")
    assert names(listing) == ["attic/temperature", "even", "hall/door", "new", "tank/level"]
    assert (listing["total"], listing["learning"], listing["incidents"]) == (5, 1, 1)
    door = listing["streams"][2]
    assert (door["n"], door["status"], door["states"]) == (3000, "ready", 2)
    assert door["predictive_information"] == pytest.approx(0.252, abs=0.04)
    assert door["entropy_rate"] == pytest.approx(2 / 3, abs=0.04)
    assert listing["streams"][-1]["value"] == 91


def test_search_sort_and_paging(home):
    assert names(home.get("/api/streams", sort="attention", limit=1)) == ["tank/level"]
    assert names(home.get("/api/streams", sort="n", offset=3)) == ["attic/temperature", "new"]
    found = home.get("/api/streams", search="EVE", limit=1)
    assert (names(found), found["matched"], found["total"]) == (["even"], 2, 5)


def test_a_stream_in_detail(home):
    door = home.get("/api/stream", name="hall/door")
    assert door["state"] in [state["id"] for state in door["machine"]["states"]]
    assert len(door["machine"]["edges"]) == 3
    prediction = door["prediction"]
    assert sum(prediction["next"].values()) + prediction["new_symbol"] == pytest.approx(1)
    assert door["recent"]["value"][-1] == door["value"]
    assert door["entropy_curve"]["subextensive"][-1] == pytest.approx(0.252, abs=0.05)
    assert door["information_history"]["n"][-1] == 3000


def test_a_sleeping_stream_is_described_as_it_was_awake(site):
    site.feed("door", ["open", "shut"] * 50)
    awake = site.get("/api/stream", name="door")
    site.call(site.engine.streams["door"].pack)
    assert site.get("/api/stream", name="door") == awake


def test_the_band_was_predicted_before_each_reading(home):
    tank = home.get("/api/stream", name="tank/level")
    recent = tank["recent"]
    assert recent["value"][-2] == 90
    assert recent["low"][-2] < recent["expected"][-2] < recent["high"][-2] < 30
    assert tank["alarms"][-1]["reason"] == tank["incident"]["reason"]


@pytest.mark.parametrize(
    "values", [["on"], [21.5], [0.0] * 50, [1e20, -1e20] * 30, [1e29], [1, "x", 2]]
)
def test_awkward_streams_can_be_described(site, values):
    site.feed("odd", values)
    assert site.get("/api/stream", name="odd")["n"] == site.engine.streams["odd"].n
    assert fetch(site.address("/api/hierarchy", name="odd"))[0] in (200, 400)


def test_the_best_model_of_at_most_k_states_says_what_it_gives_up(home):
    lengths = {"name": "even", "past": 3, "future": 2}
    two, three = (home.get("/api/hierarchy", **lengths, states=k) for k in (2, 3))
    assert three["best_states"] == 3
    assert (two["model"]["states"], len(two["model"]["groups"])) == (2, 2)
    assert two["model"]["gives_up"] > three["model"]["gives_up"] + 0.01


def test_skipped_topics_come_with_their_reason(home):
    found = home.get("/api/skipped")
    [row] = found["skipped"]
    assert row.items() >= {"name": "lamp/set", "reason": "command topic", "count": 1}.items()
    assert found["totals"] == {"command topic": 1}


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/stream", 400, "name"),
        ("/api/stream?name=absent", 404, "'absent'"),
        ("/api/stream?name=%ff%00", 404, "no stream"),
        ("/api/streams?limit=-1", 400, "limit"),
        ("/api/streams?sort=colour", 400, "colour"),
        ("/api/streams?limti=3", 400, "limti"),
        ("/api/hierarchy?name=even&states=0", 400, "states"),
        ("/api/hierarchy?name=even&past=99999999999", 400, "past"),
        ("/static/..%2fserver.py", 404, "Not Found"),
    ],
)
def test_a_bad_request_gets_one_line_that_names_the_cause(home, path, status, cause):
    answered, text = fetch(home.url + path)
    error = json.loads(text)["error"]
    assert (answered, cause in error, "\n" in error) == (status, True, False), error


def test_forgetting_takes_a_stream_out_of_the_list_and_the_metrics(site):
    name = "a b/c?d=e&f%20é"
    site.feed(name, ["on", "off"])
    assert fetch(site.address("/api/stream", name=name), "DELETE")[0] == 200
    assert fetch(site.address("/api/stream", name=name), "DELETE")[0] == 404
    assert site.get("/api/streams")["streams"] == []
    assert "stream=" not in fetch(site.url + "/metrics")[1]


def test_readiness_follows_the_daemons_problem(site):
    assert fetch(site.url + "/readyz")[0] == 200
    site.call(site.runtime.health.report, "connection", "the broker is away")
    assert fetch(site.url + "/readyz") == (503, "the broker is away\n")
    assert fetch(site.url + "/healthz")[0] == 200


def test_slow_work_does_not_hold_up_the_loop(site, monkeypatch):
    site.feed("door", ["on", "off"])
    measure, began, may_end = views.measure, threading.Event(), threading.Event()

    def held_up(*measured):
        began.set()
        may_end.wait(90)
        return measure(*measured)

    monkeypatch.setattr(views, "measure", held_up)
    viewer = threading.Thread(target=site.get, args=["/api/stream"], kwargs={"name": "door"})
    viewer.start()
    assert began.wait(90)
    assert names(site.get("/api/streams")) == ["door"]
    may_end.set()
    viewer.join()
