"""Drives an engine as the daemon does, with made-up time."""

import json

from predinf_service.config.settings import Learning
from predinf_service.decode import Rules
from predinf_service.engine import Engine

DAY = 86_400.0


def make_engine(rules=None, **settings):
    engine = Engine(Learning(rules or Rules(), **settings))
    engine.resume(0.0)
    return engine


def regularly(engine, topic, values, start=0.0, every=10.0):
    """Returns the time at which the next reading is due."""
    for index, value in enumerate(values):
        engine.ingest(topic, str(value).encode(), False, start + index * every)
    return start + len(values) * every


def catch_up(engine, now):
    while work := engine.next_work():
        engine.finish(work, work.run(), 0.0, now)


def pass_time(engine, start, seconds):
    for second in range(seconds):
        engine.tick(start + second)
        catch_up(engine, start + second)
    return start + seconds


def alarms(engine):
    return [json.loads(each.payload) for each in engine.take_outbox() if "/alarm/" in each.topic]
