import random

import pytest

from predinf_service.incidents.records import StreamLabel
from tests.daemon.driving import alarms, make_engine, regularly
from tests.daemon.test_store import running

WEEK = 7 * 144


def weeks_then_a_surge(engine, start, weeks=3):
    noise = random.Random(start)
    values = [round(noise.gauss(20, 0.5), 1) for _ in range(weeks * WEEK)]
    values[-60:-50] = [round(noise.gauss(40, 0.5), 1) for _ in range(10)]
    return regularly(engine, "tank", values, start, every=600.0)


def label_of_first_alarm(engine, verdict):
    first = next(each for each in engine.incidents.history.incidents.values() if each.is_alarm)
    return StreamLabel(first.stream, first.alarm_id, first.reported_at, verdict)


@pytest.mark.parametrize(("verdict", "events"), [("normal", []), ("fault", ["start", "end"])])
def test_a_label_decides_whether_the_like_alarms_after_a_crash(tmp_path, verdict, events):
    with running(tmp_path) as run:
        now = weeks_then_a_surge(run.engine, 1.8e9)
        assert run.engine.label(label_of_first_alarm(run.engine, verdict), now)
        run.commit()
    with running(tmp_path) as run:
        weeks_then_a_surge(run.engine, now, weeks=2)
        assert [each["event"] for each in alarms(run.engine)] == events


def test_a_label_does_not_reach_a_later_stream_of_the_same_name():
    engine = make_engine()
    now = weeks_then_a_surge(engine, 1.8e9)
    old = label_of_first_alarm(engine, "normal")
    engine.forget("tank", now)
    assert not engine.label(old, weeks_then_a_surge(engine, now))
