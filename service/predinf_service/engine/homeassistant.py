"""Home Assistant's MQTT discovery: the messages and their pace. No I/O and no clock.

Each chosen stream is one device with three entities. They read a retained topic of their own,
not the predictions, which may be msgpack and come too fast for Home Assistant's recorder.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Protocol

import msgspec

from predinf_service.decode import matches
from predinf_stream import Stream
from predinf_stream.machine.epsilon import EpsilonMachine

STREAMS_A_SECOND = 10
SECONDS_BETWEEN_VALUES = 10
_LONGEST_STATE = 255

Message = tuple[str, bytes]


class _Info(Protocol):
    @property
    def n(self) -> int: ...

    @property
    def incident(self) -> Any: ...


class HasStream(Protocol):
    @property
    def stream(self) -> Stream: ...

    def info(self) -> _Info:
        """Cheap, where `stream` may have to wake one that is asleep."""


@dataclass(slots=True)
class _Told:
    """What Home Assistant last heard of a stream."""

    time: float = -math.inf
    numeric: bool | None = None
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

    def take(self, now: float, streams: Mapping[str, HasStream]) -> list[Message]:
        """The messages due, to be retained: removals first, then incidents, then the stalest."""
        if 0 < self._next_turn - now <= 1:
            return []
        self._next_turn = math.floor(now) + 1
        removed = list(self._withdrawn)[:STREAMS_A_SECOND]
        messages = [(topic, b"") for name in removed for topic in self._topics(name)]
        for name in removed:
            del self._withdrawn[name]
        for name in self._due(now, streams)[: STREAMS_A_SECOND - len(removed)]:
            messages += self._tell(name, streams[name].stream, now)
        return messages

    def _is_chosen(self, name: str) -> bool:
        return any(matches(chosen, name) for chosen in self._filters)

    def _due(self, now: float, streams: Mapping[str, HasStream]) -> list[str]:
        for name in self._told.keys() - streams.keys():  # Handed to another worker.
            del self._told[name]
        due = []
        for name, told in self._told.items():
            info = streams[name].info()
            urgent = _incident_id(info) != told.incident
            if urgent or (info.n != told.n and abs(now - told.time) >= SECONDS_BETWEEN_VALUES):
                due.append((not urgent, told.time, name))
        return [name for *_, name in sorted(due)]

    def _tell(self, name: str, stream: Stream, now: float) -> list[Message]:
        config_topic, state_topic = self._topics(name)
        numeric = stream.kind == "number"
        messages = [(state_topic, msgspec.json.encode(_state(stream)))]
        if numeric != self._told[name].numeric:
            messages.append((config_topic, msgspec.json.encode(self._config(name, numeric))))
        self._told[name] = _Told(now, numeric, stream.n, _incident_id(stream))
        return messages

    def _id(self, name: str) -> str:
        # An id may hold only letters, digits, _ and -. A hash keeps "a/b" apart from "a_b".
        return "predinf_" + hashlib.sha256(f"{self._prefix}\0{name}".encode()).hexdigest()[:16]

    def _topics(self, name: str) -> tuple[str, str]:
        device = self._id(name)
        config_topic = f"{self._discovery_prefix}/device/{device}/config"
        return config_topic, f"{self._prefix}/entities/{device}"

    def _config(self, name: str, numeric: bool) -> dict[str, Any]:
        device, (_, state_topic) = self._id(name), self._topics(name)
        measured = {"state_class": "measurement"}
        entities: dict[str, dict[str, Any]] = {
            "problem": {
                "platform": "binary_sensor",
                "device_class": "problem",
                "json_attributes_topic": state_topic,
                "json_attributes_template": "{{ value_json.incident | tojson }}",
            },
            "expected": {"platform": "sensor", **(measured if numeric else {})},
            "predictability": {"platform": "sensor", "unit_of_measurement": "%", **measured},
        }
        for key, entity in entities.items():
            entity["name"] = key.capitalize()
            entity["unique_id"] = f"{device}_{key}"
            entity["value_template"] = f"{{{{ value_json.{key} }}}}"
        return {
            "device": {"identifiers": [device], "name": name, "manufacturer": "predinf"},
            "origin": self._origin,
            "availability_topic": f"{self._prefix}/status",
            "state_topic": state_topic,
            "components": entities,
        }


def _incident_id(stream: _Info) -> object:
    return stream.incident.id if stream.incident else None


def _state(stream: Stream) -> dict[str, Any]:
    incident = stream.incident
    ready = stream.status == "ready"
    return {
        "problem": "ON" if incident else "OFF",
        "incident": {"kind": incident and incident.kind, "reason": incident and incident.reason},
        "expected": _expected(stream),
        "predictability": round(100 * predictability(stream.machine)) if ready else None,
    }


def _expected(stream: Stream) -> float | str | None:
    prediction = stream.predict()
    if stream.kind == "number":
        return prediction.expected
    chances = prediction.probabilities
    return max(chances, key=chances.__getitem__)[:_LONGEST_STATE] if chances else None


def predictability(machine: EpsilonMachine) -> float:
    """The share of the uncertainty about one symbol that knowing the past removes."""
    shares: defaultdict[str, float] = defaultdict(float)
    for state, symbol, probability, _ in machine.edges:
        shares[symbol] += machine.stationary[state] * probability
    uncertainty = -sum(share * math.log2(share) for share in shares.values() if share > 0)
    return max(0.0, 1 - machine.entropy_rate / uncertainty) if uncertainty > 1e-9 else 1.0
