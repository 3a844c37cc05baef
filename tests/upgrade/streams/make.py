"""Saves streams in format 1. Run it with commit 3985927 on PYTHONPATH; the tests use its series."""

import json
import zlib
from pathlib import Path

import numpy as np

from predinf_stream import Stream, processes

COUNT, SAVED_AT = 6000, 4000
TICKS = np.arange(COUNT)
TIMES = 1.7e9 + 300.0 * TICKS


def series():
    """By name: the settings, the readings and their times. The first `SAVED_AT` are saved."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=COUNT)
    symbols = list(processes.even().sample(COUNT, seed=0))
    weekend = TICKS // 288 % 7 >= 5
    load = np.repeat([0, 110] * 300, rng.integers(9, 12, 600) * np.resize([2, 1], 600))[:COUNT]
    held = np.resize([20.0, 600.0], COUNT) * rng.lognormal(0, 0.3, COUNT)
    return {
        "symbols": ({}, symbols, None),
        "labels": ({"sensitivity": 2.0}, list(map(int, symbols)), TIMES),
        "room": ({}, np.round(20 + 5 * np.sin(TICKS * 2 * np.pi / 288) + noise / 2, 1), TIMES),
        "office": ({}, np.round(20 + 8 * (TICKS % 288 < 100) * ~weekend + noise / 2, 1), TIMES),
        "fridge": ({}, np.round(load * (1 + noise / 50), 1), TIMES),
        "counter": ({}, np.cumsum(rng.poisson(10, COUNT)), TIMES),
        "door": ({}, ["open", "closed"] * (COUNT // 2), 1.7e9 + np.cumsum(held) - held),
        "stepped": ({"step": 200.0, "bins": 3}, noise, TIMES),
        "in alarm": ({}, 20 + noise + 30 * (abs(TICKS - 4000) < 4), TIMES),
        "silent": ({}, 20 + noise, TIMES + 4000 * (TICKS >= SAVED_AT)),
    }


def facts(stream):
    incident = stream.incident
    return {
        "n": stream.n,
        "value": stream.value,
        "time": stream.time,
        "sensitivity": stream.sensitivity,
        "mean_surprise_bits": stream.mean_surprise_bits,
        "alphabet": list(stream.alphabet),
        "state": stream.state,
        "edges": [list(edge) for edge in stream.machine.edges],
        "counts": sorted([*edge, n] for edge, n in stream.snapshot().edge_counts.items()),
        "incident": incident and [incident.id, incident.kind, incident.time, incident.reason],
        "events": [[event.id, event.event, event.reason] for event in stream.take_events()],
    }


if __name__ == "__main__":
    folder, known = Path(__file__).parent, {}
    for name, (settings, values, times) in series().items():
        stream = Stream(**settings)
        stream.extend(values[:SAVED_AT], None if times is None else times[:SAVED_AT])
        if name == "silent":
            stream.check_silence(stream.time + 3000)
        (folder / f"{name.replace(' ', '_')}.zlib").write_bytes(zlib.compress(stream.to_bytes(), 9))
        known[name] = facts(stream)
    (folder / "facts.json.zlib").write_bytes(zlib.compress(json.dumps(known).encode(), 9))
