"""The levels, the stays at them, and the mode that each stay is in."""

import math
from bisect import bisect_right
from typing import Self

import msgspec

from predinf_stream.kernel import Floats
from predinf_stream.modes.levels import MAX_LEVELS, Level
from predinf_stream.modes.runs import COUNT, LONGEST_PAUSE, MEAN, START
from predinf_stream.modes.stays import GAP, MAX_STAYS, UNKNOWN, ModeId, SavedStays, Stays
from predinf_stream.modes.table import FUTURE, SavedTable, StayTable
from predinf_stream.state.arrays import require

SETTLING = 0.1  # of the shortest level's usual stay. Anything briefer is a blip.
UNKNOWN_READINGS = 3
GAP_PAUSES = 5
WANDERING_MEMORY, WANDERING_SPREAD = (
    0.6,
    0.02,
)  # The spread is a share of the way to the next level.


class Switch(msgspec.Struct, array_like=True):
    """To another level, until it has lasted long enough to be a stay."""

    level: int
    start: float
    value: float
    reading: float  # The count of readings when this level was reached.


class SavedModel(msgspec.Struct):
    levels: list[Level]
    stays: SavedStays
    table: SavedTable
    switch: Switch | None


class ModeModel:
    """`levels` rise in value. There are at least two."""

    def __init__(self, levels: list[Level]) -> None:
        self.stays, self.table = Stays(), StayTable(len(levels))
        self.switch: Switch | None = None
        self.reached = math.nan  # The value that opened the stay that has just begun.
        self.set_levels(levels)

    def set_levels(self, levels: list[Level]) -> None:
        """The same levels, measured anew."""
        self.levels, self._edges = levels, _edges(levels)
        self.shortest = min(level.duration for level in levels)
        self.on_change = any(level.reports_on_change for level in levels)
        longest = max(levels, key=lambda level: level.duration)
        pause = math.inf if longest.reports_on_change else max(level.pause for level in levels)
        self.pause_limit = GAP_PAUSES * pause
        self.rest = levels.index(max(levels, key=lambda x: (x.name == "off", x.resting)))
        rest = levels[self.rest]
        nearest = min(abs(level.value - rest.value) for level in levels if level is not rest)
        self.wanders = rest.memory > WANDERING_MEMORY and rest.spread > WANDERING_SPREAD * nearest

    def locate(self, value: float) -> int:
        place = bisect_right(self._edges, value)
        return place // 2 if place % 2 else UNKNOWN

    def cell(self, value: float) -> tuple[float, float]:
        """The values that `locate` treats like this one."""
        place, edges = bisect_right(self._edges, value), self._edges
        high = math.nextafter(edges[place], -math.inf) if place < len(edges) else math.inf
        return edges[place - 1] if place else -math.inf, high

    def present(self, value: float) -> tuple[ModeId, float] | None:
        """The mode, and when it began. A spike is taken for the start of the nearest level."""
        stays, switch = self.stays, self.switch
        level = switch.level if switch else stays.levels[-1]
        if switch and level == UNKNOWN and stays.levels[-1] >= 0:
            level = min(range(len(self.levels)), key=lambda i: abs(self.levels[i].value - value))
        if level < 0:
            return None
        if not switch or level == stays.levels[-1]:
            return stays.mode(-1), stays.starts[-1]
        return (level, self.table.variant(stays, level, switch.start)), switch.start

    def note_gap(self, value: float, previous: float, time: float) -> bool:
        """Readings were missed. Says whether that was long enough to have hidden a switch."""
        same = self.locate(value) == self.stays.levels[-1]
        if time - previous < self.shortest * (1 if same else SETTLING):
            return False
        self.switch = None
        if self.stays.levels[-1] != GAP:
            self._begin(GAP, max(previous, self.stays.starts[-1]))
        return True

    @property
    def settles_at(self) -> float:
        return self.switch.start + SETTLING * self.shortest if self.switch else math.inf

    @property
    def held_at(self) -> float:
        """When a lone reading at an unknown level, sent on change, has been a stay."""
        return self.switch.start + self.shortest / 2 if self.switch else math.inf

    def settle(self, time: float, readings: float, value: float | None) -> bool:
        """Begin a stay if the switch has held until `time`, when `value` came. Says if it has."""
        switch = self.switch
        if switch is None or time < self.settles_at:
            return False
        lasted, seen = time - switch.start, readings - switch.reading
        if switch.level == UNKNOWN:
            held = self.on_change and time >= self.held_at
            if not (held or (seen >= UNKNOWN_READINGS and lasted >= self.shortest / 4)):
                return False
        elif seen <= 1 and value is not None and self._is_stray(switch.level, value):
            return False
        self.switch, self.reached = None, switch.value
        self._begin(switch.level, switch.start)
        return True

    def _is_stray(self, level: int, following: float) -> bool:
        """Whether a lone reading at this level only interrupts the present stay."""
        usually_more = self.levels[level].readings > UNKNOWN_READINGS + 1 and not self.on_change
        return usually_more and self.locate(following) == self.stays.levels[-1]

    def move(self, value: float, time: float, readings: float) -> None:
        level, switch = self.locate(value), self.switch
        if level == self.stays.levels[-1]:
            self.switch = None
        elif switch is None or level != switch.level:
            self.switch = Switch(level, switch.start if switch else time, value, readings)

    def _begin(self, level: int, start: float) -> None:
        stays = self.stays
        stays.append(level, start, self.table.variant(stays, level, start) if level >= 0 else 0)
        self.table.count(stays, len(stays) - 1 - FUTURE)
        if len(stays) >= MAX_STAYS + 32:
            self.table.drop_oldest(stays, 32)

    def replay(self, runs: Floats, now: float, readings: float, former: "ModeModel | None") -> None:
        """Fill a new model from the runs, and from the stays that a former one had before them."""
        first, stays = float(runs[0, START]), self.stays
        old = former.stays if former else Stays()
        stays.append(GAP, min([first, *old.starts[:1]]))
        for start, level in zip(old.starts, old.levels, strict=True):
            if former and level >= 0:
                level = self.locate(former.levels[level].value)
            if start < first and level != stays.levels[-1]:
                self._begin(level, start)
        readings -= float(runs[:, COUNT].sum())
        pause, rows = 0.0, runs[:, [START, MEAN, COUNT, LONGEST_PAUSE]].tolist()
        for start, value, count, longest in [*rows, [now, rows[-1][1], 0, 0]]:
            self.settle(start - pause * (pause > self.pause_limit), readings, value)
            if pause > self.pause_limit:
                self.note_gap(value, start - pause, start)
            self.move(value, start, readings)
            readings, pause = readings + count, longest
        faulty = {
            old.starts[i]
            for i in range(1, len(old))
            if not old.usual[i] and old.levels[i] >= 0 and old.levels[i - 1] != GAP
        }
        for place, start in enumerate(stays.starts):
            stays.usual[place] &= start not in faulty
        self.table.recount(stays)

    def save(self) -> SavedModel:
        return SavedModel(self.levels, self.stays.save(), self.table.save(), self.switch)

    @classmethod
    def load(cls, saved: SavedModel) -> Self:
        levels, switch = saved.levels, saved.switch
        require(
            2 <= len(levels) <= MAX_LEVELS
            and all(math.isfinite(sum(msgspec.structs.astuple(x)[:-1])) for x in levels)
            and (switch is None or UNKNOWN <= switch.level < len(levels)),
            "list of levels",
        )
        self = cls(levels)
        self.stays, self.switch = Stays.load(saved.stays, len(levels)), switch
        self.table = StayTable.load(saved.table, self.stays, len(levels))
        return self


def _edges(levels: list[Level]) -> list[float]:
    """Where each level's values start and end. Between them lie unknown levels."""
    values = [-math.inf, *(level.value for level in levels), math.inf]
    edges: list[float] = []
    for below, level, above in zip(values, levels, values[2:], strict=False):
        value = level.value
        reach = max(4 * level.spread, min(value - below, above - value) / 3)
        edges += max(value - reach, (below + value) / 2), min(value + reach, (value + above) / 2)
    return edges
