import json

import pytest
from rich.console import Console

from predinf_service.terminal import render
from tests.support.appliances import fridge, report
from tests.support.network import fetch
from tests.support.site import Site


@pytest.fixture(scope="module")
def kitchen():
    """The fridge has just switched on."""
    with Site() as site:
        values, _ = report([*fridge(20), (0, 2100), (95, 120)], every=60)
        site.feed("fridge", values.tolist(), every=60)
        site.feed("new", [1.5])
        yield site


def test_a_stream_is_described_with_its_modes(kitchen):
    detail = kitchen.get("/api/stream", name="fridge")
    off, on = detail["modes"]
    assert (off["name"], off["level"], off["next"]) == ("off", 0, {"on": 1})
    assert on["duration_interval"][0] < 900 < on["duration_interval"][1]
    assert detail["mode"] == "on"
    assert detail["time_left"]["expected"] == pytest.approx(840, abs=90)
    assert kitchen.get("/api/stream", name="new")["modes"] == []


def test_forecasts_ahead(kitchen):
    soon, later = (kitchen.get("/api/forecast", name="fridge", after=s) for s in (300, 1800))
    assert (soon["expected"], later["expected"]) == (pytest.approx(95, abs=3), 0)
    assert sum(later["probabilities"].values()) + later["new_symbol"] == pytest.approx(1)
    crossing = kitchen.get("/api/forecast", name="fridge", until=25)
    assert crossing["time_until"] == crossing["time_left"]
    unknown = kitchen.get("/api/forecast", name="new", after=60, until=2)
    assert (unknown["expected"], unknown["time_until"]) == (None, None)


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ({"name": "fridge", "after": "-1"}, 400, "after"),
        ({"name": "fridge", "after": "nan"}, 400, "after"),
        ({"name": "fridge", "after": "soon"}, 400, "after"),
        ({"name": "fridge", "until": "warm"}, 400, "'warm' is not one"),
        ({"name": "fridge", "until": "inf"}, 400, "'inf' is not one"),
        ({"name": "oven", "after": "60"}, 404, "no stream named 'oven'"),
    ],
)
def test_a_bad_forecast_query_is_told_why(kitchen, query, status, cause):
    code, text = fetch(kitchen.address("/api/forecast", **query))
    assert code == status
    assert cause in json.loads(text)["error"]


def test_the_terminal_reads_out_the_modes(kitchen):
    detail = kitchen.get("/api/stream", name="fridge") | {"unit": "W"}
    detail["forecast"] = kitchen.get("/api/forecast", name="fridge", after=1800, until=25)
    console = Console(width=120, record=True)
    render.print_stream(console, detail)
    text = console.export_text()
    for part in ("off, 0 W, about 33 min (", ") → on", "on, with about 1", "In 30 min", "Until 25"):
        assert part in text


def test_the_mode_and_its_time_left_are_published_with_the_prediction(kitchen):
    engine = kitchen.engine
    time = engine.streams["fridge"].stream.time + 60
    kitchen.call(engine.ingest, "predinf/in/fridge", b"95.0", False, time)
    sent = {each.topic: each.payload for each in kitchen.call(engine.take_publications)}
    message = json.loads(sent["predinf/prediction/fridge"])
    low, high = message["time_left"]["interval"]
    assert message["mode"] == "on"
    assert low < message["time_left"]["expected"] < high < 1200
