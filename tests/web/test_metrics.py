import subprocess
import threading

from prometheus_client.parser import text_string_to_metric_families

from predinf_service.web import metrics
from tests.support.network import fetch
from tests.support.programs import need_program
from tests.support.site import daily_cycle

ODD_NAME = 'a"} 1 {b=\\n\\/é'


def scrape(site):
    status, text = fetch(site.url + "/metrics")
    assert status == 200
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_say_what_the_api_says(home):
    samples = scrape(home)
    for row in home.get("/api/streams")["streams"]:
        expected = {
            "predictive_information_bits": row["predictive_information"],
            "entropy_rate_bits": row["entropy_rate"],
            "causal_states": row["states"],
            "anomaly_score": row["anomaly_score"],
            "readings_total": row["n"],
            "incident_open": row["stream"] == "tank/level",
            "stream_learning": row["stream"] == "new",
        }
        found = {name: samples[f"predinf_{name}", row["stream"]] for name in expected}
        assert found == expected
    assert samples["predinf_learned_total",] == 9005
    assert samples["predinf_incidents",] == samples["predinf_streams_learning",] == 1
    assert samples["predinf_skipped_total", "command topic"] == 1


def test_the_reading_its_forecast_the_mode_and_the_incident_are_exported(site):
    site.feed("fridge/power", ([90.0] * 15 + [0.0] * 30) * 40 + [90.0] * 3, every=60)
    site.feed("tank", [*daily_cycle(1500), 90.0], every=60)
    samples = scrape(site)
    low, expected, high = (
        samples[f"predinf_expected_{k}", "tank"] for k in ("low", "value", "high")
    )
    assert 15 < low < expected < high < 25 and samples["predinf_value", "tank"] == 90
    mode = site.engine.streams["fridge/power"].stream.mode
    assert samples["predinf_mode_info", mode, "fridge/power"] == 1
    [alarm] = site.get("/api/incidents", stream="tank", open="true")["incidents"]
    described = "predinf_incident_info", alarm["group"], alarm["kind"], "alarm", "tank"
    paging = "predinf_group_alarms", alarm["group"], alarm["kind"], "tank"
    assert samples[described] == samples[paging] == 1
    assert fetch(site.address("/api/ack", id=alarm["id"]), "POST")[0] == 200
    assert scrape(site).keys() & {described, paging} == {described}


def test_series_grow_with_streams_and_with_nothing_else(site):
    site.feed("first", ["on"])
    before = len(scrape(site))
    site.feed("first", [f"symbol {i}" for i in range(50)])
    for index in range(50):
        site.call(site.engine.ingest, f"lamp{index}/set", b"ON", False, 0.0)
    assert len(scrape(site)) == before
    for index in range(1200):
        site.call(site.engine.ingest, f"sensor/{index}", b"1", False, 0.0)
    assert len(scrape(site)) == before + 12 * 1200


def test_the_loop_goes_on_while_a_snapshot_is_formatted(site, monkeypatch):
    def format_late(snapshot):
        assert threading.current_thread() is not loop_thread
        site.feed("door", ["shut"])
        return generate_latest(snapshot)

    loop_thread, generate_latest = site.call(threading.current_thread), metrics.generate_latest
    site.feed("door", ["open"])
    monkeypatch.setattr(metrics, "generate_latest", format_late)
    samples = scrape(site)
    assert samples["predinf_readings_total", "door"] == samples["predinf_learned_total",] == 1
    assert site.get("/api/fleet/streams")["streams"][0]["n"] == 2


def test_promtool_objects_only_to_measuring_information_in_bits(site):
    site.feed(ODD_NAME, ["on"])
    assert scrape(site)["predinf_readings_total", ODD_NAME] == 1
    checked = subprocess.run(
        [need_program("promtool"), "check", "metrics"],
        input=fetch(site.url + "/metrics")[1],
        capture_output=True,
        text=True,
    )
    assert sorted(checked.stderr.splitlines()) == [
        f'predinf_{name}_bits use base unit "bytes" instead of "bits"'
        for name in ("entropy_rate", "predictive_information")
    ]
