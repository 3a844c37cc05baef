"""A recording gives the same groups in `analyze` as it did in the daemon."""

import json
import random

from click.testing import CliRunner

from predinf_service.cli.analyze import analyze
from tests.daemon.driving import make_engine

START, MINUTES = 1.8e9, 900


def recording():
    """The gateway is away for an hour. Later a pump, which has nothing to do with it, fails."""
    noise = random.Random(0)
    for minute in range(MINUTES):
        time = START + 60 * minute
        if minute in (600, 660):
            yield time, "z/bridge/state", "offline" if minute == 600 else "online"
        for index in range(5) if not 600 <= minute < 660 else ():
            fields = {
                "power": round(noise.gauss(50, 1), 1),
                "current": round(noise.gauss(2, 0.1), 2),
            }
            yield time + 10 * index + 1, f"z/plug{index}", json.dumps(fields)
        yield (
            time + 55,
            "cellar/pump",
            str(round(noise.gauss(500 if 800 <= minute < 810 else 10, 1), 1)),
        )


def partition(incidents):
    groups = {}
    for each in incidents:
        if each["severity"] == "alarm":
            groups.setdefault(each["group"], set()).add(each["stream"])
    return sorted(map(sorted, groups.values()))


def test_an_outage_is_one_group_and_a_fault_is_another(tmp_path):
    (tmp_path / "log").write_text("".join(f"{t:.0f} {topic} {p}\n" for t, topic, p in recording()))
    found = json.loads(CliRunner().invoke(analyze, [str(tmp_path / "log"), "--json"]).stdout)
    outage = ["z", *(f"z/plug{i}/{field}" for i in range(5) for field in ("current", "power"))]
    assert partition(found["incidents"]) == [["cellar/pump"], outage]
    reasons = [each["reason"] for each in found["groups"] if each["severity"] == "alarm"]
    assert reasons[0] == "5 devices under z went silent. z went offline."

    engine, now = make_engine(), START
    for time, topic, payload in recording():
        while (now := now + 5) < time:
            engine.tick(now)
            if (survey := engine.incidents.survey(now)) and (answer := engine.answer(survey)):
                engine.incidents.review(survey, answer, now)
        engine.ingest(topic, payload.encode(), False, now := time)
    live = [each.describe() for each in engine.incidents.history.incidents.values()]
    assert partition(live) == partition(found["incidents"])
    told = [json.loads(p.payload) for p in engine.take_outbox() if p.topic == "predinf/incident"]
    assert [each["event"] for each in told] == ["start", "end", "start", "end"]
