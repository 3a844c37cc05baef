"""Simulated sensors, each with a pattern that is known, so that what is learned can be judged.

An appliance's hour passes in seconds here. Lengths are in readings, and the comments' times are
those at the default rate.
"""

import asyncio
import itertools
import json
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import aiomqtt

CHANGE_AFTER_READINGS = 1_200
_CHANGE_BACK_AFTER_READINGS = 18_000
APPLIANCE_PERIOD = 6  # An appliance reports once for this many symbols.
FAULT_AFTER_READINGS, FAULT_READINGS = 450, 900  # After 90 s, for 3 min.
_SOUND_READINGS = 9_000
_WASHER = ((0, 25), (2_000, 15), (200, 25), (600, 12))  # Watts, and for how long.
_HEATER_LAG = 5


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


def valve(chance: random.Random) -> Iterator[str]:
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


def _watts(usual: float, chance: random.Random) -> str:
    return f"{usual * chance.gauss(1, 0.015):.1f} W"


def _fridge(chance: random.Random) -> Iterator[str]:
    """A thermostat that starts the compressor at 6 °C and stops it at 3 °C."""
    degrees, cooling = 4.0, False
    while True:
        degrees += (-0.25 if cooling else 0.12) + chance.gauss(0, 0.03)
        cooling = degrees > (3 if cooling else 6)
        watts = _watts(90 if cooling else 2, chance)
        yield json.dumps({"temperature": f"{degrees:.2f} °C", "power": watts})


def _washer(chance: random.Random) -> Iterator[str]:
    """It rests, heats, washes and spins."""
    for watts, length in itertools.cycle(_WASHER):
        for _ in range(round(length * chance.gauss(1, 0.08))):
            yield json.dumps({"power": _watts(watts, chance)})


def _freezer(chance: random.Random) -> Iterator[str]:
    """Its door is left open, and it grows warmer until that is shut."""
    degrees, sound = -18.0, FAULT_AFTER_READINGS
    while True:
        for target, pace, length in ((-18, 0.1, sound), (15, 0.003, FAULT_READINGS)):
            for _ in range(length):
                degrees += pace * (target - degrees)
                yield json.dumps({"temperature": f"{chance.gauss(degrees, 0.1):.2f} °C"})
        sound = _SOUND_READINGS


def _room(chance: random.Random) -> Iterator[str]:
    """A heater that is switched at random, and a temperature that follows it a little later."""
    degrees, heater = 20.0, deque([False] * _HEATER_LAG)
    while True:
        heater.append(heater[-1] != (chance.random() < 0.1))
        degrees += 0.2 * (18 + 4 * heater.popleft() - degrees) + chance.gauss(0, 0.05)
        state = "on" if heater[-1] else "off"
        yield json.dumps({"heater": state, "temperature": f"{degrees:.2f} °C"})


class Sensor(NamedTuple):
    name: str
    truth: str
    payloads: Callable[[random.Random], Iterator[str]]
    # Symbols come far faster than a real sensor's, and would pass for radio repeats elsewhere.
    direct: bool = True


SENSORS = (
    Sensor("demo/coin", "no pattern", _coin),
    Sensor("demo/door", "never open twice", _door),
    Sensor("demo/freezer", "its door is left open", _freezer, direct=False),
    Sensor("demo/fridge", "a thermostat", _fridge, direct=False),
    Sensor("demo/press", "paired strokes", _press),
    Sensor("demo/room", "a heater and what it warms", _room, direct=False),
    Sensor("demo/signal", "traffic light", _signal),
    Sensor("demo/washer", "a programme of four steps", _washer, direct=False),
    Sensor("demo/valve", "door, then press", valve),
)


class Simulation:
    """It carries on where it was after a lost connection."""

    def __init__(self, prefix: str, rate: float) -> None:
        self._period = 1 / rate
        self._sources = [
            (f"{prefix}/in/{name}" if direct else name, direct, payloads(random.Random(name)))
            for name, _, payloads, direct in SENSORS
        ]
        self.readings = 0

    async def publish(self, client: aiomqtt.Client) -> None:
        while True:
            due = time.monotonic() + self._period
            for topic, direct, payloads in self._sources:
                if direct or self.readings % APPLIANCE_PERIOD == 0:
                    await client.publish(topic, next(payloads), qos=1)
            self.readings += 1
            await asyncio.sleep(due - time.monotonic())
