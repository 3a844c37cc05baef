"""Finds, by its behaviour, a field that names which sensor a message is from.

Its few values take turns, and each has readings of its own: a reading is nearer to the last one
with the same value than to the message just before. A plug's state can look like that too, so a
field must not read like a state, and one that does not read like a name needs stronger evidence.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import NamedTuple, TypeAlias

from .keys import Role, key_role, snake_case
from .memory import NamingField

Label: TypeAlias = str | int
Message: TypeAlias = tuple[float, bytes]

MAX_TRIAL_MESSAGES = 256
MAX_TRIAL_BYTES = 32_000_000
"""For the messages of all trials together. Past it, the oldest trial is given up."""
LARGEST_LAST_MESSAGE = 4_000
_FEWEST_RETURNS = 8
_STANDARD_ERRORS = 3.3
_FAR_APART = 8

_THING = (
    "device|dev|sensor|entity|station|machine|asset|meter|node|probe|slave|channel|ch|room|zone"
    "|location|loc|site|host|tag|point|metric|item|camera|address|addr|mac|eui|serial|idx"
)
_NAME_KEY = re.compile(rf"id|(display_?|friendly_?)?name|(.*_)?({_THING})(_?(id|name|no|number))?")
_STATE_KEY = re.compile(
    r"(^|_)(state|status|mode|action|event|result|reason|quality|level|trend|direction|dir"
    r"|condition|error|alarm|power|switch|relay|tariff|colou?r|step|stage|program|preset"
    r"|seq|sequence|cnt|counter)(_?(\d+|name|id|code))?$"
)
_STATE_WORD = re.compile(
    r"on|off|true|false|yes|no|open(ed)?|closed?|idle|standby|(in)?active|run(ning)?|stop(ped)?"
    r"|(heat|cool)(ing)?|(dis)?charging|high|low|up|down|ok|good|bad|day|night",
    re.IGNORECASE,
)


def label_types(key: str) -> tuple[type, ...]:
    """The types of value with which a field of this key might name a sensor."""
    words, role = snake_case(key), key_role(key)
    if _STATE_KEY.search(words) or role in (Role.CLOCK, Role.MAYBE_TIME):
        return ()
    return (str, int) if role is Role.IDENTIFIER or _NAME_KEY.fullmatch(words) else (str,)


class Observation(NamedTuple):
    """One record: its fields that might be names, and its readings."""

    labels: dict[str, Label]
    readings: dict[str, float | str]


@dataclass(slots=True)
class _Trial:
    """The messages since a field first changed, which are learned again if it names sensors."""

    messages: list[Message]
    seen: set[tuple[str, Label]]
    returns: int = 0
    review_at: int = _FEWEST_RETURNS


@dataclass(slots=True)
class _Topic:
    labels: dict[str, Label] = field(default_factory=dict)
    last: Message | None = None
    failures: int = 0
    resting: int = 0


class Turns:
    """Says when a topic's recent messages are worth a look by `find_naming_field`."""

    def __init__(self, most_topics: int) -> None:
        self._topics: dict[str, _Topic] = {}
        self._trials: dict[str, _Trial] = {}
        self._most_topics, self._bytes = most_topics, 0

    def note(self, topic: str, labels: list[tuple[str, Label]], message: Message) -> list[Message]:
        """The messages to review, ending with this one; or none."""
        if (state := self._topics.get(topic)) is None:
            if len(self._topics) >= self._most_topics:
                self._topics.clear()
            state = self._topics[topic] = _Topic()
        if state.resting:
            state.resting -= 1
            return []
        trial, known = self._trials.get(topic), state.labels
        for name, label in labels:
            if (before := known.get(name, label)) != label:
                trial = trial or self._start(topic, state.last)
                trial.returns += (name, label) in trial.seen
                trial.seen.add((name, before))
            known[name] = label
        if len(known) > MAX_TRIAL_MESSAGES + len(labels):
            known.clear()
        state.last = message if len(message[1]) <= LARGEST_LAST_MESSAGE else None
        return self._extend(topic, state, trial, message) if trial else []

    def _start(self, topic: str, last: Message | None) -> _Trial:
        self._bytes += len(last[1]) if last else 0
        trial = self._trials[topic] = _Trial([last] if last else [], set())
        return trial

    def _extend(self, topic: str, state: _Topic, trial: _Trial, message: Message) -> list[Message]:
        trial.messages.append(message)
        self._bytes += len(message[1])
        while self._bytes > MAX_TRIAL_BYTES:
            self._close(next(iter(self._trials)))
        if len(trial.messages) >= MAX_TRIAL_MESSAGES:
            self._close(topic)
            if trial.returns < _FEWEST_RETURNS:
                return []
            state.failures += 1
            state.resting, state.last = MAX_TRIAL_MESSAGES * min(state.failures - 1, 16), None
            return trial.messages
        # Short trials, repeated for months, would succeed by chance in the end.
        if state.failures or trial.returns < trial.review_at:
            return []
        trial.review_at = trial.returns + max(2, trial.returns // 4)
        return trial.messages

    def _close(self, topic: str) -> None:
        if trial := self._trials.pop(topic, None):
            self._bytes -= sum(len(payload) for _, payload in trial.messages)

    def forget(self, topic: str) -> None:
        self._close(topic)
        self._topics.pop(topic, None)


def find_naming_field(observations: list[Observation]) -> NamingField | None:
    """Of the fields that name sensors, the one that tells the most apart, and text before ids."""
    values: defaultdict[str, dict[Label, None]] = defaultdict(dict)
    for labels, _ in observations:
        for name, label in labels.items():
            values[name][label] = None

    def preference(name: str) -> tuple[int, bool]:
        return -len(values[name]), type(next(iter(values[name]))) is int

    for name in sorted((name for name in values if len(values[name]) > 1), key=preference):
        if not any(_STATE_WORD.fullmatch(str(label)) for label in values[name]):
            rows = [(each.labels[name], each.readings) for each in observations if name in each[0]]
            if reading := _separated_reading(name, [row for row, _ in groupby(rows)]):
                path = name.rpartition("/")[0]
                while not reading.startswith(f"{path}/") and "/" in path:
                    path = path.rpartition("/")[0]
                return NamingField(path, name[len(path) :])
    return None


def _separated_reading(name: str, rows: list[tuple[Label, dict[str, float | str]]]) -> str | None:
    """A field of which each value of the field `name` has readings of its own."""
    labels = [label for label, _ in rows]
    if not _take_turns(labels):
        return None
    named = bool(_NAME_KEY.fullmatch(snake_case(name.rpartition("/")[2])))
    series: defaultdict[str, list[tuple[Label, float | str]]] = defaultdict(list)
    for label, readings in rows:
        for reading, value in readings.items():
            if reading != name:
                series[reading].append((label, value))
    shared = {key: pairs for key, pairs in series.items() if len({p[0] for p in pairs}) > 1}
    numeric = {
        key: numbers
        for key, pairs in shared.items()
        if (numbers := [(label, value) for label, value in pairs if isinstance(value, float)])
    }
    if named and not numeric:  # States are too coarse to show whose they are.
        return None if _counts_up(labels) else next(iter(shared), None)
    return next((key for key, pairs in numeric.items() if _has_own_readings(pairs, named)), None)


def _take_turns(labels: list[Label]) -> bool:
    """Whether the same values keep coming back, and none but the commonest stays for long."""
    runs = [(label, len(list(run))) for label, run in groupby(labels)]
    commonest = Counter(labels).most_common(1)[0][0]
    recent = labels[-max(len(labels) // 3, 1) :]
    earlier = set(labels[: -len(recent)])
    return (
        len(runs) - len(set(labels)) >= _FEWEST_RETURNS
        and median(length for label, length in runs if label != commonest) <= 2
        and fmean(label in earlier for label in recent) >= 0.9
    )


def _counts_up(labels: list[Label]) -> bool:
    steps = [type(a) is int and b == a + 1 for a, b in pairwise(labels)]
    return fmean(steps) > 0.7


def _has_own_readings(pairs: list[tuple[Label, float]], named: bool) -> bool:
    last: dict[Label, float] = dict(pairs[:1])
    own, other = [], []
    for (label_before, before), (label, value) in pairwise(pairs):
        if label != label_before and label in last:
            own.append(abs(value - last[label]))
            other.append(abs(value - before))
        last[label] = value
    nearer = sum(a < b for a, b in zip(own, other, strict=True))
    farther = sum(a > b for a, b in zip(own, other, strict=True))
    if nearer - farther <= _STANDARD_ERRORS * math.sqrt(nearer + farther):
        return False
    if named:
        return nearer >= 2 * farther
    # A word that is worked out from the reading, such as a compass point, comes at random times
    # and has neighbours that are close.
    far_apart = sorted(other)[len(other) // 4] >= _FAR_APART * fmean(own)
    regular = _in_rotation(label for label, _ in pairs)
    return nearer >= 9 * farther and any(own) and (far_apart or regular)


def _in_rotation(labels: Iterable[Label]) -> bool:
    """Whether nine turns in ten come as long after the last as that one did."""
    places: defaultdict[Label, list[int]] = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    waits = ([b - a for a, b in pairwise(each)] for each in places.values())
    steady = [a == b for each in waits for a, b in pairwise(each)]
    return bool(steady) and fmean(steady) >= 0.9
