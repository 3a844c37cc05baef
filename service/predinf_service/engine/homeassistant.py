"""Home Assistant's MQTT discovery: the messages and their pace. No I/O and no clock.

Each chosen stream adds a few entities to its real device. They read a retained topic of their
own, not the predictions, which may be msgpack and come too fast for Home Assistant's recorder.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from predinf_service.decode import matches
from predinf_service.incidents.devices import split_device
from predinf_stream import Stream
from predinf_stream.machine.epsilon import EpsilonMachine

from .summary import StreamInfo
from .tracked import Tracked

STREAMS_A_SECOND = 10
SECONDS_BETWEEN_VALUES = 10
_COUNTDOWN_SECONDS = 60
_LONGEST_STATE = 255
# Zigbee2MQTT sends bare numbers, but always in these units.
_ZIGBEE_UNITS = {"temperature": "°C", "humidity": "%", "pressure": "hPa", "battery": "%"}
_ZIGBEE_UNITS |= {"power": "W", "current": "A", "energy": "kWh"}

Message = tuple[str, bytes]


class _Shape(NamedTuple):
    """What decides a stream's entities."""

    numeric: bool
    unit: str
    has_modes: bool


@dataclass(slots=True)
class _Told:
    """What Home Assistant last heard of a stream."""

    time: float = -math.inf
    shape: _Shape | None = None
    n: int = 0
    incident: object = None


class Discovery:
    def __init__(
        self, filters: Sequence[str], prefix: str, discovery_prefix: str = "homeassistant"
    ) -> None:
        self._filters = filters
        self._prefix = prefix
        self._discovery_prefix = discovery_prefix
        self._told: dict[str, _Told] = {}
        self._withdrawn: dict[str, None] = {}
        self._next_turn = -math.inf
        self._origin = {"name": "predinf", "sw_version": version("predinf-stream")}

    def announce(self, name: str) -> None:
        if self._is_chosen(name):
            self._withdrawn.pop(name, None)
            self._told[name] = _Told()

    def withdraw(self, name: str) -> None:
        if self._is_chosen(name):
            self._told.pop(name, None)
            self._withdrawn[name] = None

    def take(self, now: float, streams: Mapping[str, Tracked]) -> list[Message]:
        """The messages due, to be retained: removals first, then incidents, then the stalest."""
        if 0 < self._next_turn - now <= 1:
            return []
        self._next_turn = math.floor(now) + 1
        removed = list(self._withdrawn)[:STREAMS_A_SECOND]
        messages = [(topic, b"") for name in removed for topic in self._topics(name)]
        for name in removed:
            del self._withdrawn[name]
        for name in self._due(now, streams)[: STREAMS_A_SECOND - len(removed)]:
            messages += self._tell(streams[name], now)
        return messages

    def _is_chosen(self, name: str) -> bool:
        return any(matches(chosen, name) for chosen in self._filters)

    def _due(self, now: float, streams: Mapping[str, Tracked]) -> list[str]:
        for name in self._told.keys() - streams.keys():  # Handed to another worker.
            del self._told[name]
        due = []
        for name, told in self._told.items():
            info = streams[name].info()
            urgent, waited = _incident_id(info) != told.incident, abs(now - told.time)
            counts_down = info.mode and waited >= _COUNTDOWN_SECONDS and not streams[name].is_packed
            if urgent or counts_down or (info.n != told.n and waited >= SECONDS_BETWEEN_VALUES):
                due.append((not urgent, told.time, name))
        return [name for *_, name in sorted(due)]

    def _tell(self, tracked: Tracked, now: float) -> list[Message]:
        name, stream = tracked.name, tracked.stream
        config_topic, state_topic = self._topics(name)
        shape = _Shape(stream.kind == "number", _unit(tracked), bool(stream.modes))
        state = _state(stream, max(0.0, now - tracked.last_seen))
        messages = [(state_topic, msgspec.json.encode(state))]
        if shape != self._told[name].shape:
            messages.append((config_topic, msgspec.json.encode(self._config(tracked, shape))))
        self._told[name] = _Told(now, shape, stream.n, _incident_id(stream))
        return messages

    def _id(self, name: str) -> str:
        # An id may hold only letters, digits, _ and -. A hash keeps "a/b" apart from "a_b".
        return "predinf_" + hashlib.sha256(f"{self._prefix}\0{name}".encode()).hexdigest()[:16]

    def _topics(self, name: str) -> tuple[str, str]:
        device = self._id(name)
        config_topic = f"{self._discovery_prefix}/device/{device}/config"
        return config_topic, f"{self._prefix}/entities/{device}"

    def _config(self, tracked: Tracked, shape: _Shape) -> dict[str, Any]:
        """Home Assistant puts the entities of all configs with one identifier on one device."""
        own_id, (_, state_topic) = self._id(tracked.name), self._topics(tracked.name)
        device, field = split_device(tracked.name, tracked.topic)
        measured = {"state_class": "measurement"}
        entities: dict[str, dict[str, Any]] = {
            "problem": {
                "platform": "binary_sensor",
                "device_class": "problem",
                "json_attributes_topic": state_topic,
                "json_attributes_template": "{{ value_json.incident | tojson }}",
            },
            "expected": {"platform": "sensor", **(measured if shape.numeric else {})},
            "predictability": {"platform": "sensor", "unit_of_measurement": "%", **measured},
        }
        if shape.numeric and shape.unit:
            entities["expected"]["unit_of_measurement"] = shape.unit
        if shape.has_modes:
            duration = {"device_class": "duration", "unit_of_measurement": "s"}
            entities["mode"] = {"platform": "sensor"}
            entities["time_left"] = {"platform": "sensor", **duration}
        for key, entity in entities.items():
            label = f"{field} {key}".replace("_", " ").replace("/", " ").strip()
            entity["name"] = label[0].upper() + label[1:]
            entity["unique_id"] = f"{own_id}_{key}"
            entity["value_template"] = f"{{{{ value_json.{key} }}}}"
        return {
            "device": {
                "identifiers": [self._id(device)],
                "name": device,
                "manufacturer": "predinf",
            },
            "origin": self._origin,
            "availability_topic": f"{self._prefix}/status",
            "state_topic": state_topic,
            "components": entities,
        }


def _incident_id(stream: Stream | StreamInfo) -> object:
    return stream.incident.id if stream.incident else None


def _unit(tracked: Tracked) -> str:
    is_zigbee = tracked.topic.startswith("zigbee2mqtt/")
    field = tracked.name.rpartition("/")[2]
    return tracked.stream.unit or (_ZIGBEE_UNITS.get(field, "") if is_zigbee else "")


def _state(stream: Stream, idle: float) -> dict[str, Any]:
    left = None if stream.time is None else stream.time_left(stream.time + idle)
    incident = stream.incident
    ready = stream.status == "ready"
    return {
        "problem": "ON" if incident else "OFF",
        "incident": {"kind": incident and incident.kind, "reason": incident and incident.reason},
        "expected": _expected(stream),
        "predictability": round(100 * predictability(stream.machine)) if ready else None,
        "mode": stream.mode,
        "time_left": round(left.expected) if left else None,
    }


def _expected(stream: Stream) -> float | str | None:
    prediction = stream.predict()
    if prediction.expected is not None and prediction.interval:
        return _rounded(prediction.expected, prediction.interval[1] - prediction.interval[0])
    if stream.kind == "number":
        return None
    chances = prediction.probabilities
    return max(chances, key=chances.__getitem__)[:_LONGEST_STATE] if chances else None


def _rounded(value: float, band: float) -> float:
    """Digits beyond a tenth of the band's width are noise."""
    digits = -math.floor(math.log10(band / 10)) if band > 1e-6 * abs(value) else 6
    return round(value, digits) + 0.0


def predictability(machine: EpsilonMachine) -> float:
    """The share of the uncertainty about one symbol that knowing the past removes."""
    shares: defaultdict[str, float] = defaultdict(float)
    for state, symbol, probability, _ in machine.edges:
        shares[symbol] += machine.stationary[state] * probability
    uncertainty = -sum(share * math.log2(share) for share in shares.values() if share > 0)
    return max(0.0, 1 - machine.entropy_rate / uncertainty) if uncertainty > 1e-9 else 1.0
