"""Logs in which several sensors share a topic, or one report makes several messages."""

import json
import random

import pytest

START = 1_773_480_000


@pytest.fixture
def counts(values):
    def counts(messages, every=5.0):
        lines = (f"{START + every * i:.3f} t {json.dumps(m)}\n" for i, m in enumerate(messages))
        return {name: len(found) for name, found in values("".join(lines), "a.log").items()}

    return counts


def walks(levels, count, seed, order="in turn"):
    """Each sensor's name and reading, as they wander about their levels."""
    rng, now, names = random.Random(seed), dict(levels), list(levels)
    for index in range(count):
        name = names[index % len(names)] if order == "in turn" else rng.choice(names)
        now[name] += rng.gauss(0, 0.1)
        yield name, round(now[name], 2)


SHAPES = {
    "opc ua": (lambda n, v: {"NodeId": n, "Value": {"Value": v}}, "t/{}/Value/Value"),
    "opc ua list": (lambda n, v: [{"NodeId": n, "Value": {"Value": v}}], "t/{}/Value/Value"),
    "nested name": (lambda n, v: {"Boiler": {"name": n, "value": v}}, "t/Boiler/{}/value"),
    "senml unit": (lambda n, v: [{"bt": START}, {"n": "x", "u": n, "v": v}], "t/x/{}"),
    "radio channel": (lambda n, v: {"model": "M", "id": 7, "channel": n, "c": v}, "t/M/7/{}/c"),
    "room": (lambda n, v: {"room": n, "temp": v}, "t/{}/temp"),
    "unknown key": (lambda n, v: {"fuehler": n, "wert": v}, "t/{}/wert"),
    "name in a sibling": (lambda n, v: {"dev": {"id": n}, "data": {"x": v}}, "t/{}/data/x"),
    "nested key": (lambda n, v: {"bus": {"probe": n, "x": v}}, "t/bus/{}/x"),
    "list in any order": (lambda n, v: [{"probe": n, "x": v}], "t/{}/x"),
}


@pytest.mark.parametrize("order", ["in turn", "at random"])
@pytest.mark.parametrize(("message", "name"), SHAPES.values(), ids=SHAPES)
def test_sensors_that_take_turns_are_apart_from_their_first_reading(counts, message, name, order):
    readings = list(walks({"north": 5, "south": 21, "west": 55}, 60, seed=1, order=order))
    expected = {name.format(n): sum(m == n for m, _ in readings) for n, _ in readings}
    assert counts(message(n, v) for n, v in readings) == expected


@pytest.mark.parametrize("key", ["id", "idx", "node"])
def test_sensors_numbered_in_order_are_told_from_a_counter_by_their_readings(counts, key):
    sensors = walks({1: 5, 2: 21, 3: 55, 4: 9}, 60, seed=2)
    assert counts({key: n, "x": v} for n, v in sensors) == {f"t/{n}/x": 15 for n in (1, 2, 3, 4)}
    for wrap in (4, 256, 10_000):
        one = enumerate(walks({"": 20}, 600, seed=3))
        found = counts({key: index % wrap, "x": v} for index, (_, v) in one)
        assert found["t/x"] == 600


def compass(rng, index):
    degrees = rng.randrange(360)
    return {"from_the": ["N", "NE", "E", "SE", "S", "SW", "W", "NW"][degrees // 45], "x": degrees}


NOT_NAMES = {
    "plug": lambda rng, i: {"state": ["ON", "OFF"][i % 2], "x": [100, 0][i % 2] + rng.random()},
    "odd key": lambda rng, i: {"pumpe": ["on", "off"][i % 2], "x": [100, 0][i % 2] + rng.random()},
    "long stays": lambda rng, i: {"zone": "ab"[i // 9 % 2], "x": i // 9 % 2 * 50 + rng.random()},
    "fixed values": lambda rng, i: {"lamp": ["red", "green"][i % 2], "x": [30, 25][i % 2]},
    "radio hops": lambda rng, i: {"channel": rng.choice([11, 15, 20]), "x": rng.gauss(0, 1)},
    "event ids": lambda rng, i: {"id": f"e{i // 6}{i % 2}", "x": i % 2 + rng.gauss(0, 1)},
    "compass": compass,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("message", NOT_NAMES.values(), ids=NOT_NAMES)
def test_a_state_or_a_word_that_follows_from_the_reading_names_no_sensor(counts, message, seed):
    rng = random.Random(seed)
    assert counts(message(rng, index) for index in range(600))["t/x"] == 600


@pytest.mark.parametrize("spread", [0.004, 0.3])
def test_in_a_burst_of_cached_state_the_last_value_stands(values, spread):
    rng, state, lines, truth = random.Random(0), {"a": 0.0, "b": 0.0, "c": 0.0}, [], []
    for report in range(60):
        for index, key in enumerate("abc"):
            state |= {key: round(rng.gauss(20, 1), 1), "linkquality": rng.randrange(255)}
            lines.append(f"{START + 600 * report + spread * index:.3f} z {json.dumps(state)}\n")
        truth.append(dict(state))
    found = values("".join(lines), "a.log")
    for key in state:
        assert found[f"z/{key}"][-56:] == [each[key] for each in truth[-56:]]
        assert len(found[f"z/{key}"]) <= 66


def test_true_readings_sent_in_bunches_all_count(values):
    rng = random.Random(0)
    sent = [{"a": rng.randrange(50), "b": rng.randrange(50), "battery": 90} for _ in range(300)]
    times = (START + 60 * (index // 3) + index % 3 / 100 for index in range(300))
    found = values("".join(f"{t} z {json.dumps(m)}\n" for t, m in zip(times, sent, strict=True)))
    assert found["z/a"] == [each["a"] for each in sent]


def test_senml_times_count_from_now_and_come_in_order(read):
    pack = [{"bn": "s", "bu": "Cel", "t": -5, "v": 2}, {"t": -10, "v": 1}, {"v": 3}]
    [series] = read(f"{START} t {json.dumps(pack)}\n", "a.log").series
    assert (series.values.tolist(), series.unit) == ([1, 2, 3], "°C")
    assert (series.times - START).tolist() == [-10, -5, 0]
