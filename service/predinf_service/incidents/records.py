"""An incident, and the reports from which the history of incidents is made."""

from hashlib import blake2b
from typing import Any, Literal

import msgspec

from predinf_stream import AlarmEvent

Label = Literal["normal", "fault"]

OUTAGES = ("silent", "offline")


class Place(msgspec.Struct, frozen=True, gc=False):
    """Where a stream sits in the fleet."""

    device: str
    quantity: str
    model: int = 0
    """Equal for devices that have the same fields."""
    peers: int = 1
    """The streams of this quantity on the devices beside it."""
    neighbours: int = 1
    """The streams under its first topic level."""


class Clues(msgspec.Struct, frozen=True, gc=False):
    """What tells whether two incidents are one event."""

    place: Place
    cadence: float = 0.0
    direction: int = 0
    """1 if the readings rose, and -1 if they fell."""
    onset: tuple[float, float] | None = None
    """For an outage, the times between which it began."""
    linked: tuple[str, ...] = ()
    """Streams that predict this one."""


class Incident(msgspec.Struct, gc=False, omit_defaults=True):
    """One stream's trouble, from its start to its end."""

    id: str
    stream: str
    kind: str
    severity: str
    reason: str
    start: float
    alarm_id: str
    """The stream's own name for it, which another stream may use too."""
    clues: Clues
    reading: int | None = None
    end: float | None = None
    end_reason: str | None = None
    group: str = ""
    acknowledged: bool = False
    label: Label | None = None
    muted: bool = False
    imported: bool = False
    published: bool = False
    """Its start went out on the alarm topic, so its end must too."""
    reported_at: float = 0.0
    """By our clock, where `start` is by the stream's."""

    @property
    def is_alarm(self) -> bool:
        return self.severity == "alarm"

    def describe(self) -> dict[str, Any]:
        """As the API and `analyze --json` give it."""
        shown = msgspec.structs.asdict(self)
        del shown["clues"], shown["published"], shown["reported_at"]
        return shown | {"device": self.clues.place.device, "open": self.end is None}


class EventReport(msgspec.Struct, tag="event", gc=False):
    """An incident has started or ended."""

    stream: str
    event: AlarmEvent
    time: float
    clues: Clues
    imported: bool = False
    published: bool = False
    """An earlier release has already sent this start."""

    def incident(self) -> Incident:
        event = self.event
        return Incident(
            short_hash(f"{self.stream}\0{event.id}\0{self.time}"),
            self.stream,
            event.kind,
            event.severity,
            event.reason,
            self.time,
            event.id,
            self.clues,
            event.n,
            imported=self.imported,
        )


class ExcerptReport(msgspec.Struct, tag="excerpt", gc=False):
    """Some of the readings around an incident. It replaces an earlier one of the same part."""

    stream: str
    alarm_id: str
    part: str
    readings: bytes


class AvailabilityReport(msgspec.Struct, tag="availability", gc=False):
    """A device or a gateway has said that it is online, or that it is not."""

    device: str
    online: bool
    time: float


Report = EventReport | ExcerptReport | AvailabilityReport


class StreamLabel(msgspec.Struct, forbid_unknown_fields=True):
    """A label on its way to the incident's stream."""

    name: str
    alarm_id: str
    reported_at: float
    label: Label


class Survey(msgspec.Struct):
    """What the manager needs to know of the streams."""

    offline: set[str]
    troubled: set[str]


class SurveyAnswer(msgspec.Struct):
    last_heard: dict[str, float]
    """For each offline device that has learned streams, the time of their last reading."""
    open_ids: dict[str, str]
    """For each troubled stream that is still so, its own id for the incident."""


EXCERPT_PARTS = ("before", "after", "end", "machine")


def short_hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=5).hexdigest()
