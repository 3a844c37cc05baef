"""Finds the recent incidents that belong to the same event as a new one.

A wrong match hides a second fault behind the first one's message, so every rule is bounded in time.
"""

from collections.abc import Iterator

from predinf_stream.phrases import DAY

from .devices import parent, prefixes, root, words
from .records import Incident

_Key = tuple[object, ...]

_KEPT_FOR_A_KEY = 32
_CROWD = 4  # So many devices at once are no coincidence, whatever they measure.
_NEAR_READINGS, _NEAR_SECONDS = 12, 3.0


class Relations:
    """An index of the incidents whose groups are still open."""

    def __init__(self) -> None:
        self._recent: dict[_Key, dict[str, Incident]] = {}

    def add(self, incident: Incident) -> None:
        for key, name in _entries(incident):
            recent = self._recent.setdefault(key, {})
            recent.pop(name, None)
            recent[name] = incident
            if len(recent) > _KEPT_FOR_A_KEY:
                del recent[next(iter(recent))]

    def remove(self, incident: Incident) -> None:
        for key, name in _entries(incident):
            if self._recent.get(key, {}).get(name) is incident:
                del self._recent[key][name]
                if not self._recent[key]:
                    del self._recent[key]

    def same_event(self, new: Incident) -> list[Incident]:
        return self._same_outage(new) if new.clues.onset else list(self._same_fault(new))

    def explaining_outage(self, new: Incident) -> Incident | None:
        """An outage of this device or its gateway, which goes on or has only just ended."""
        keys = [("offline", name) for name in prefixes(new.stream)]
        for outage in self._under(*keys, ("device out", new.clues.place.device)):
            is_fresh = outage.end is None or new.start - outage.end <= new.clues.cadence / 2
            # One dead field does not explain a fault in the others, which still report.
            if is_fresh and ("offline" in (outage.kind, new.kind) or outage.stream == new.stream):
                return outage
        return None

    def _under(self, *keys: _Key) -> list[Incident]:
        return [each for key in keys if key in self._recent for each in self._recent[key].values()]

    def _same_outage(self, new: Incident) -> list[Incident]:
        assert new.clues.onset
        earliest, latest = new.clues.onset

        def at_once(*keys: _Key) -> list[Incident]:
            return [
                other
                for other in self._under(*keys)
                if (onset := other.clues.onset) and onset[0] <= latest and earliest <= onset[1]
            ]

        near = at_once(("out under", _outage_root(new)), ("device out", new.clues.place.device))
        return near + _crowd(new, at_once(("out",)))

    def _same_fault(self, new: Incident) -> Iterator[Incident]:
        clues, place = new.clues, new.clues.place
        tied = self._under(
            ("device", place.device),
            ("linked", new.stream),
            *(("stream", name) for name in clues.linked),
        )
        # Unlike devices that share a word, such as freezer_plug and freezer_probe, watch one thing.
        named = self._under(*_word_keys(place.device))
        tied += (other for other in named if other.clues.place.model != place.model)
        for other in tied:
            still_on = other.end is None or other.end >= new.start
            if _near(new, other) or (still_on and abs(new.start - other.start) < DAY):
                yield other
        peers = self._under(_peer_key(new))
        yield from (other for other in peers if _near(new, other, place.peers))
        others = self._under(("under", root(new.stream)))
        yield from _crowd(new, [other for other in others if _near(new, other, place.neighbours)])


def _near(new: Incident, other: Incident, among: int = 1) -> bool:
    """Among many streams something is always starting, so it must be closer to mean anything."""
    cadence = max(new.clues.cadence, other.clues.cadence)
    reach = min(_NEAR_READINGS * cadence, DAY / max(among, 8))
    return abs(new.start - other.start) <= max(reach, _NEAR_SECONDS)


def _crowd(new: Incident, others: list[Incident]) -> list[Incident]:
    """`others` holds one incident a device."""
    alike = [other for other in others if other.severity == new.severity]
    devices = {each.clues.place.device for each in (new, *alike)}
    return alike if len(devices) >= _CROWD else []


def _outage_root(incident: Incident) -> str:
    """What is offline is a device or a gateway, even if its name has one level."""
    return root(incident.stream + "/" * (incident.kind == "offline"))


def _peer_key(incident: Incident) -> _Key:
    place = incident.clues.place
    return "peers", parent(place.device), place.quantity, incident.clues.direction


def _word_keys(device: str) -> list[_Key]:
    """The first word of a name made of words. In sensor_1 or esp_3fa2 it names no thing."""
    parts = words(device.rpartition("/")[2])
    named = parts and all(part.isalpha() and len(part) > 1 for part in parts[1:])
    return [("word", parent(device), parts[0])] if named else []


def _entries(incident: Incident) -> Iterator[tuple[_Key, str]]:
    """The keys to find it by, each with what it replaces there: its stream's or device's last."""
    stream, device = incident.stream, incident.clues.place.device
    if incident.clues.onset:
        yield ("out",), device
        yield ("out under", _outage_root(incident)), device
        yield ("device out", device), stream
        if incident.kind == "offline":
            yield ("offline", stream), stream
        return
    yield ("under", root(stream)), device
    links = (("linked", name) for name in incident.clues.linked)
    for key in (("stream", stream), ("device", device), _peer_key(incident), *links):
        yield key, stream
    for key in _word_keys(device):
        yield key, stream
