"""Simulated sensors, each with a pattern that is known, so that what is learned can be judged."""

import asyncio
import itertools
import json
import random
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import aiomqtt

CHANGE_AFTER_READINGS = 1_200
_CHANGE_BACK_AFTER_READINGS = 18_000


def _door(chance: random.Random) -> Iterator[str]:
    """The Golden Mean process."""
    while True:
        if chance.random() < 0.5:
            yield "open"
        yield "shut"


def _press(chance: random.Random, rest: str = "idle", work: str = "stroke") -> Iterator[str]:
    """The Even process."""
    while True:
        yield from [rest] if chance.random() < 0.5 else [work, work]


def _valve(chance: random.Random) -> Iterator[str]:
    """Both patterns are open a third of the time, so no threshold could tell them apart."""
    yield from itertools.islice(_door(chance), CHANGE_AFTER_READINGS)
    for pattern in itertools.cycle([_press(chance, "open", "shut"), _door(chance)]):
        yield from itertools.islice(pattern, _CHANGE_BACK_AFTER_READINGS)


def _signal(chance: random.Random) -> Iterator[str]:
    while True:
        yield from ("red", "green")
        while chance.random() < 0.6:
            yield "green"
        yield "amber"


def _coin(chance: random.Random) -> Iterator[str]:
    while True:
        yield chance.choice(("heads", "tails"))


def _fridge(chance: random.Random) -> Iterator[str]:
    """A thermostat that starts the compressor at 6 °C and stops it at 3 °C."""
    degrees, cooling = 4.0, False
    while True:
        degrees += (-0.5 if cooling else 0.25) + chance.gauss(0, 0.03)
        cooling = degrees > (3 if cooling else 6)
        watts = chance.gauss(90, 2) if cooling else chance.gauss(2, 0.1)
        yield json.dumps({"temperature": round(degrees, 2), "power": round(watts, 1)})


class Sensor(NamedTuple):
    name: str
    truth: str
    payloads: Callable[[random.Random], Iterator[str]]
    # Symbols come far faster than a real sensor's, and would pass for radio repeats elsewhere.
    direct: bool = True


SENSORS = (
    Sensor("demo/coin", "no pattern", _coin),
    Sensor("demo/door", "never open twice", _door),
    Sensor("demo/fridge", "a thermostat", _fridge, direct=False),
    Sensor("demo/press", "paired strokes", _press),
    Sensor("demo/signal", "traffic light", _signal),
    Sensor("demo/valve", "door, then press", _valve),
)


class Simulation:
    """It carries on where it was after a lost connection."""

    def __init__(self, prefix: str, rate: float) -> None:
        self._period = 1 / rate
        self._sources = [
            (f"{prefix}/in/{name}" if direct else name, payloads(random.Random(name)))
            for name, _, payloads, direct in SENSORS
        ]
        self.readings = 0

    async def publish(self, client: aiomqtt.Client) -> None:
        while True:
            due = time.monotonic() + self._period
            for topic, payloads in self._sources:
                await client.publish(topic, next(payloads), qos=1)
            self.readings += 1
            await asyncio.sleep(due - time.monotonic())
