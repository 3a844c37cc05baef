import json
import re

import pytest

from predinf_service.config.settings import Learning
from predinf_service.decode import Rules
from predinf_service.engine import Engine, Tracked
from predinf_service.engine.homeassistant import STREAMS_A_SECOND, Discovery, predictability
from predinf_stream import Stream, processes
from tests.support.network import fetch, free_port
from tests.support.site import daily_cycle
from tests.support.waiting import wait_until


def table(**values):
    streams = {name: Tracked(name, Stream(), name, 0.0) for name in values}
    for name, readings in values.items():
        streams[name].stream.extend(readings)
    return streams


def announced(streams, filters=("#",)):
    discovery = Discovery(filters, "predinf")
    for name in streams:
        discovery.announce(name)
    return discovery


def entities(messages):
    """What Home Assistant would show for the one device in these messages."""
    retained = {topic: json.loads(payload) for topic, payload in messages}
    (config,) = [body for topic, body in retained.items() if topic.endswith("/config")]
    state = retained[config["state_topic"]]
    return {
        entity["name"]: state[re.fullmatch(r"{{ value_json\.(\w+) }}", entity["value_template"])[1]]
        for entity in config["components"].values()
    }


def test_the_config_has_what_device_discovery_requires():
    streams = table(**{"a/b": ["on"], "a_b": [1.5], "é {{ 1 }}": ["on"]})
    configs = {t: json.loads(p) for t, p in announced(streams).take(0, streams) if "/config" in t}
    assert {config["device"]["name"] for config in configs.values()} == set(streams)
    ids = set()
    for topic, config in configs.items():
        assert re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic)
        assert config["origin"]["name"] and config["device"]["identifiers"]
        assert config["availability_topic"] == "predinf/status"
        parts = list(config["components"].values())
        assert [part["platform"] for part in parts] == ["binary_sensor", "sensor", "sensor"]
        ids |= {part["unique_id"] for part in parts}
    assert len(ids) == 9


def test_a_symbol_stream_shows_its_likeliest_symbol():
    streams = table(washer=["wash", "rinse", "spin"] * 300)
    shown = entities(announced(streams).take(0, streams))
    assert shown == {"Problem": "OFF", "Expected": "wash", "Predictability": 100}


def test_a_devices_fields_share_one_device_with_units_rounded_values_and_modes():
    topic = "zigbee2mqtt/fridge"
    streams = {
        f"{topic}/{field}": Tracked(f"{topic}/{field}", Stream(), topic, 0.0)
        for field in ("power", "probe")
    }
    power, probe = (tracked.stream for tracked in streams.values())
    watts = ([90.0] * 15 + [0.0] * 30) * 40 + [90.0] * 5
    power.extend(watts, [60.0 * (i - len(watts) + 1) + 1e9 for i in range(len(watts))])
    probe.unit = "°F"
    probe.extend(daily_cycle(500))
    discovery = announced(streams)
    messages = discovery.take(0, streams)
    configs = [json.loads(payload) for name, payload in messages if name.endswith("/config")]
    assert configs[0]["device"] == configs[1]["device"] and configs[0]["device"]["name"] == topic
    assert [each["components"]["expected"]["unit_of_measurement"] for each in configs] == [
        "W",
        "°F",
    ]
    shown = entities(messages[:2]) | entities(messages[2:])
    assert shown["Probe expected"] == round(shown["Probe expected"], 2)
    assert shown["Power mode"] == power.mode and 540 <= shown["Power time left"] <= 720
    [(_, later)] = discovery.take(300, streams)
    assert json.loads(later)["time_left"] == pytest.approx(shown["Power time left"] - 300, abs=30)


def test_an_incident_goes_out_at_once_and_other_values_wait():
    streams = table(tank=daily_cycle(1500))
    discovery, tank = announced(streams), streams["tank"].stream
    assert 16 < entities(discovery.take(0, streams))["Expected"] < 24
    tank.update(tank.value)
    assert discovery.take(1, streams) == []
    assert len(discovery.take(10, streams)) == 1
    assert discovery.take(100, streams) == []
    tank.update(tank.value)
    discovery.take(101, streams)
    tank.extend([90.0, 91.0])
    ((_, payload),) = discovery.take(102, streams)
    state = json.loads(payload)
    assert (state["problem"], state["incident"]["reason"]) == ("ON", tank.incident.reason)


def test_only_chosen_streams_are_announced_and_at_a_steady_pace():
    streams = table(**{f"home/{i}": ["on"] for i in range(25)}, other=["on"])
    discovery = announced(streams, ["home/+"])
    counts = [len(discovery.take(now, streams)) // 2 for now in (0, 0.5, 1, 2, 3)]
    assert counts == [STREAMS_A_SECOND, 0, STREAMS_A_SECOND, 5, 0]


def test_a_sleeping_stream_with_no_news_is_left_asleep():
    streams = table(door=["on"])
    discovery = announced(streams)
    discovery.take(0, streams)
    streams["door"].pack()
    assert (discovery.take(100, streams), streams["door"].is_packed) == ([], True)


@pytest.mark.parametrize("prefix", ["homeassistant", "ha", "house/discovery"])
def test_the_daemon_does_not_learn_its_own_announcements(prefix):
    engine = Engine(Learning(Rules(), home_assistant=("#",), home_assistant_prefix=prefix))
    engine.resume(0.0)
    engine.ingest("door", b"open", False, 0.0)
    engine.tick(1.0)
    sent = engine.take_publications()
    assert any(message.topic.startswith(f"{prefix}/device/") for message in sent)
    for message in sent:
        engine.ingest(message.topic, message.payload, False, 1.0)
    assert list(engine.streams) == ["door"]


def test_a_stream_handed_to_another_worker_keeps_its_entities():
    streams = table(door=["on"])
    assert announced(streams).take(0, {}) == []


@pytest.mark.parametrize(
    ("machine", "share"), [(processes.coin(), 0), (processes.golden_mean(), 1 - (2 / 3) / 0.9183)]
)
def test_predictability(machine, share):
    assert predictability(machine) == pytest.approx(share, abs=1e-3)


def test_entities_appear_on_the_broker_and_go_when_forgotten(mosquitto, start_predinf, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    daemon = start_predinf(
        *("serve", "--broker", mosquitto.url, "--state", tmp_path, "--http", url),
        *("--home-assistant", "home/#", "--output", "msgpack"),
    )
    daemon.wait_until(lambda: fetch(url + "/readyz")[0] == 200)
    with mosquitto.subscribe("#") as heard:

        def ours():
            about_entities = re.compile("homeassistant/|predinf/entities/").match
            return {m.topic: m.payload for m in heard.messages if about_entities(m.topic)}

        mosquitto.publish([("home/door", "open"), ("shed/door", "open")])
        wait_until(lambda: len(ours()) == 2)
        assert entities(ours().items())["Expected"] == "open"
        assert fetch(url + "/api/stream?name=home/door", "DELETE")[0] == 200
        wait_until(lambda: list(ours().values()) == [b"", b""])
    assert len(json.loads(fetch(url + "/api/streams")[1])["streams"]) == 1
