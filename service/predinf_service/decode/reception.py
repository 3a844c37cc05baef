"""Which of a stream's decoded readings are learned, and at what times."""

from collections.abc import Sequence
from copy import copy
from typing import TypeAlias

import msgspec

from .bursts import MOST_MESSAGES, PROOF, Bursts
from .clock import SLACK_SECONDS, DeviceClock
from .numbers import base_unit
from .results import Reading, Reason, Value


class Sample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A reading to learn. Its time is None if it waited in a backlog and gave none of its own."""

    value: Value
    time: float | None
    merge_repeats: bool


Outcome: TypeAlias = list[Sample | Reason]
"""What to learn now, in order, and a reason for each reading that is dropped."""


class Reception(msgspec.Struct, array_like=True, gc=False):
    """How one stream's messages have been arriving. It is stored: add fields only at the end."""

    first_seen: float = 0.0
    waited: float = 0.0  # Seconds for which we have listened since its last reading.
    lost_time: bool = False  # Its last reading had no known time.
    unit: str = ""
    value: Value = None
    held: Sample | None = None  # It stands unless the rest of its burst replaces it.
    bursts: Bursts | None = None
    clock: DeviceClock | None = None
    imported: tuple[tuple[float, float], ...] = ()  # The times that imports have covered.
    is_labelled: bool = False
    rebuilt_at: float = 0.0  # When an import last taught it from nothing.

    def copy(self) -> "Reception":
        bursts, clock = copy(self.bursts), copy(self.clock)
        return msgspec.structs.replace(self, bursts=bursts, clock=clock)

    def release(self, now: float = float("inf")) -> Outcome:
        """The held reading, if its burst is over."""
        if not (held := self.held) or (self.bursts and self.bursts.start <= now < self.bursts.end):
            return []
        self.held = None
        return [held]

    def _in_own_unit(self, value: float, unit: str) -> float:
        """A device that moves between W and kW stays in the one that it began with."""
        (base, size), (own_base, own_size) = base_unit(unit), base_unit(self.unit)
        if self.unit and base == own_base:
            return value * size / own_size
        self.unit = unit
        return value

    def _take(self, reading: Reading, value: Value, message: "_Message") -> Outcome:
        same, self.value = value == self.value, value
        time = moment = reading.time
        if time is None:
            time = moment = None if message.late else message.arrived
            if (stamp := reading.stamp) is not None:
                sent = stamp if reading.merge_repeats else message.newest_stamps[reading.stream]
                clock = self.clock = self.clock or DeviceClock(sent, message.arrived - sent)
                if not message.late:
                    clock.check(sent, message.arrived, message.repeated)
                repeated = message.repeated
                if not reading.merge_repeats:
                    repeated = message.overlapping.get(reading.stream, same)
                stale = clock.is_stale(stamp, message.arrived, repeated, message.late)
                message.overlapping[reading.stream] = stale
                if stale:
                    return [Reason.STALE]
                if (own := clock.place(stamp, message.arrived)) is None:
                    time = time and time - (sent - stamp)
                elif time is None or time - own > SLACK_SECONDS or not reading.merge_repeats:
                    time = moment = own
                elif clock.is_precise(stamp):
                    time = own
        sample = Sample(value, time, reading.merge_repeats and moment is not None)
        if value is None or not reading.merge_repeats:
            return [*self.release(), sample] if self.held else [sample]
        bursts = self.bursts = self.bursts or Bursts()
        if moment is None:
            return [*self.release(), Reason.MERGED if bursts.is_copy_in_backlog(same) else sample]
        continues = bursts.arrive(moment, same)
        if not message.from_cache or bursts.size > MOST_MESSAGES:
            return [*self.release(), sample] if self.held else [sample]
        if continues and same:
            return [Reason.MERGED]
        outcome: Outcome = [Reason.MERGED] if continues and self.held else self.release()
        # Some numbers, such as the link's quality, are new in every message.
        may_change = (same and bursts.sends_old_first) or (
            bursts.habit < 0 and type(value) is float
        )
        self.held = sample if may_change else None
        return outcome if may_change else [*outcome, sample]


class _Message(msgspec.Struct, gc=False):
    arrived: float
    late: bool
    repeated: bool  # Every value is as it was.
    from_cache: bool
    newest_stamps: dict[str, float]  # Of each stream that has several readings in it.
    overlapping: dict[str, bool] = {}  # Whether its last one so far was in an earlier batch too.


def receive(
    readings: Sequence[Reading], receptions: Sequence[Reception], arrived: float, late: bool
) -> list[Outcome]:
    """The outcome for each single reading of one message, given the reception of its stream."""
    converted: list[tuple[Reception, Reading, Value]] = []
    repeated, votes, proven = True, 0, False
    newest: dict[str, float] = {}
    for reading, reception in zip(readings, receptions, strict=True):
        value = reading.value
        assert not isinstance(value, list)
        if reading.unit != reception.unit and reading.unit and type(value) is float:
            value = reception._in_own_unit(value, reading.unit)
        converted.append((reception, reading, value))
        repeated = repeated and value == reception.value
        if (bursts := reception.bursts) and bursts.habit:
            votes += 1 if bursts.habit > 0 else -1
            proven = proven or bursts.habit >= PROOF
        if reading.stamp is not None and not reading.merge_repeats:
            newest[reading.stream] = max(reading.stamp, newest.get(reading.stream, 0.0))
    message = _Message(arrived, late, repeated, proven and votes >= 0, newest)
    return [reception._take(reading, value, message) for reception, reading, value in converted]
