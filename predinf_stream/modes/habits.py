"""What is usual for each mode, and the findings when a stay departs from it.

A finding is a broken habit when chance would give it about once a year, at this stream's pace.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from predinf_stream import phrases
from predinf_stream.kernel import Floats
from predinf_stream.modes.duty import ACCEPTED_AFTER, SHORTEST_BLOCK, DutyCycle
from predinf_stream.modes.model import ModeModel
from predinf_stream.modes.stays import GAP, UNKNOWN, ModeId
from predinf_stream.modes.tails import Tail, lower_tail, upper_tail
from predinf_stream.phrases import DAY, HOUR, MINUTE

NEW_MODE, TOO_LONG, TOO_SHORT = "new_mode", "too_long", "too_short"
OUT_OF_ORDER, DUTY_CYCLE, ODD_HOUR, RECOVERED = (
    "out_of_order",
    "duty_cycle",
    "odd_hour",
    "recovered",
)

WEEK, YEAR = 7 * DAY, 365 * DAY
NOTICE_BITS = 3.0  # A notice may be so much less rare.
MIN_STAYS = 4  # of a mode, before its lengths are judged
SETTLED_STAYS = 48  # of a stream, before a first is a broken habit
RECENT = 22 * DAY  # What came twice within this time is a habit: weekly things are.
MAX_PRECEDENTS = 32
HOUR_MEMORY = 60  # days
SHORTEST_COUNT = 2 * HOUR  # A slow counter's rests are only the waits for its next step.
MARGIN = 1.25  # A length within this factor of a precedent is like it.


class ModeFinding(NamedTuple):
    index: int  # type: ignore[assignment]  # The reading's place in the call that raised it.
    cause: str
    strength: float  # −log2 of its chance
    reason: str
    ongoing: bool  # If so, a RECOVERED finding ends it.
    habit: bool  # Whether a habit is broken, rather than something merely seen for the first time.


class Norm(msgspec.Struct, array_like=True):
    """One mode's usual stays."""

    mode: ModeId
    count: int
    low: float
    high: float
    longer: Tail
    shorter: Tail
    successors: list[int]  # levels

    @property
    def steady(self) -> bool:
        return self.high <= 3 * self.low


class Precedent(msgspec.Struct, array_like=True):
    """A stay that was abnormal."""

    cause: str
    level: str
    size: float  # Its length, or for a new mode its value.
    time: float
    normal: bool | None = None  # What the user said.


class Scene(NamedTuple):
    """What judging needs from outside, and where its findings go."""

    model: ModeModel
    sensitivity: float
    kind: str
    write: Callable[[float], str]  # A value with its unit, or a symbol in quotes.
    local_time: Callable[[float], float]
    report: Callable[[str, float, str, bool, bool], None]

    def phrase(self, value: float) -> str:
        """Such as "on", "at 80 W" or "'open'"."""
        if self.kind == "symbol":
            return self.write(value)
        name = next((level.name for level in self.model.levels if level.value == value), "")
        return name if name in ("on", "off") else f"at {self.write(value)}"

    def describe(self, value: float) -> str:
        """The same, to open a sentence."""
        text = self.phrase(value)
        return text[0].upper() + text[1:]


class Habits(msgspec.Struct):
    """Levels go by name wherever the record outlasts a change of the levels."""

    since: float  # When the record of hours began.
    trusted_from: float = 0.0  # Until then, nothing counts as a broken habit.
    zone: str | None = None
    norms: list[Norm] = []
    pace: float = 0.0  # stays a second
    regular: bool = False  # Whether it works like a machine, for much the same time each time.
    precedents: list[Precedent] = []
    hours: dict[str, list[int]] = {}  # The last day on which a level began at each hour.
    duty: DutyCycle = msgspec.field(default_factory=DutyCycle)
    ongoing: dict[str, bool] = {}  # By cause, whether it was raised as a broken habit.

    def follow_zone(self, zone: str | None, now: float) -> None:
        if zone != self.zone:
            self.zone, self.since, self.hours = zone, now, {}

    def learn(self, model: ModeModel) -> None:
        stays, lengths = model.stays, model.stays.lengths()
        levels = np.array(stays.levels)
        self.pace = len(lengths) / max(stays.starts[-1] - stays.starts[0], 1.0)
        self.norms, beat = [], min(level.pause for level in model.levels)
        for mode in sorted(set(zip(stays.levels, stays.variants, strict=True))):
            if len(places := stays.ended(mode)) >= MIN_STAYS:
                seen, spare = np.sort(lengths[places]), len(places) // 10
                logs, following = (
                    np.log(_unrounded(seen, beat)).tolist(),
                    np.unique(levels[places + 1]).tolist(),
                )
                low, high = float(seen[spare]), float(seen[-1 - spare])
                tails = upper_tail(logs), lower_tail(logs)
                self.norms.append(Norm(mode, len(places), low, high, *tails, following))
        working = [norm for norm in self.norms if norm.mode[0] != model.rest]
        self.regular = bool(working) and all(norm.steady for norm in working)

    def _norm(self, mode: ModeId) -> Norm | None:
        return next((norm for norm in self.norms if norm.mode == mode), None)

    def _rare_bits(self, scene: Scene, pace: float | None = None) -> float:
        return math.log2(max((pace or self.pace) * YEAR, 256) / scene.sensitivity)

    def _precedents(self, cause: str, level: str, now: float) -> list[float]:
        """The sizes of those that excuse another, in order. One labelled normal counts twice."""
        alike = [each for each in self.precedents if (each.cause, each.level) == (cause, level)]
        excuses = [each.size for each in alike if each.normal] * 2
        if all(each.normal is not False for each in alike):
            excuses += [
                each.size for each in alike if not each.normal and now - each.time <= RECENT
            ]
        return sorted(excuses)

    def _remember(self, precedent: Precedent) -> None:
        self.precedents.append(precedent)
        if len(self.precedents) > MAX_PRECEDENTS:
            self.precedents.remove(
                min(self.precedents[:-1], key=lambda p: (p.normal is not None, p.time))
            )

    def _longest(self, scene: Scene, norm: Norm, start: float, bits: float) -> float:
        earlier = self._precedents(TOO_LONG, scene.model.levels[norm.mode[0]].name, start)
        habitual = MARGIN * earlier[-2] if len(earlier) > 1 else 0.0
        least = SHORTEST_COUNT if scene.kind == "counter" else MINUTE
        return max(math.exp(min(norm.longer.value_at(bits), 50)), habitual, least)

    def overdue_at(self, scene: Scene) -> float:
        """When the present stay will next be raised as too long."""
        stays, raised = scene.model.stays, self.ongoing.get(TOO_LONG)
        norm = self._norm(stays.mode(-1))
        if norm is None or raised or (scene.kind == "counter" and norm.mode[0] == 0):
            return math.inf
        if raised is not None and self._may_rest(scene, norm):
            return math.inf
        bits = self._rare_bits(scene) - NOTICE_BITS * (raised is None)
        return stays.starts[-1] + self._longest(scene, norm, stays.starts[-1], bits)

    def _may_rest(self, scene: Scene, norm: Norm) -> bool:
        """Whether people may decide when this mode ends, and simply be away."""
        if norm.mode[0] != scene.model.rest:
            return False
        # The first long rest after one busy spell is no fault.
        young = (
            scene.model.stays.starts[-1] - self.since < DAY / 4 and norm.count < SETTLED_STAYS / 2
        )
        punctual = norm.high <= 1.1 * norm.low
        return young or not (punctual or (self.regular and norm.high <= 3 * HOUR))

    def check_length(self, scene: Scene, time: float) -> None:
        """The present stay has lasted until `time`."""
        stays = scene.model.stays
        if time < self.overdue_at(scene) or (norm := self._norm(stays.mode(-1))) is None:
            return
        start = stays.starts[-1]
        rare = time >= start + self._longest(scene, norm, start, self._rare_bits(scene))
        self.ongoing[TOO_LONG] = habit = rare and not self._may_rest(scene, norm)
        usual, lasted = phrases.duration_range(norm.low, norm.high), phrases.duration(time - start)
        level = scene.model.levels[norm.mode[0]]
        if scene.kind == "counter":
            reason = f"It has counted for {lasted} without a rest; that usually lasts {usual}."
        else:
            verb = "runs" if level.name == "on" else "lasts"
            reason = f"{scene.describe(level.value)} for {lasted}; it usually {verb} {usual}."
        scene.report(TOO_LONG, norm.longer.bits(math.log(time - start)), reason, True, habit)

    def stay_began(self, scene: Scene) -> None:
        """Judge the stay that has ended, and the switch to the one that has begun."""
        stays = scene.model.stays
        left, level = stays.levels[-2], stays.levels[-1]
        self._end_stay(scene)
        if GAP in (left, level) or UNKNOWN in (left, level) or scene.kind == "counter":
            self.duty.restart_block()
        else:
            self._check_shortness(scene)
            self._check_order(scene)
            self._check_hour(scene)
            self._check_duty(scene)
        if level == UNKNOWN:
            self._check_new_mode(scene)

    def _end_stay(self, scene: Scene) -> None:
        model, stays = scene.model, scene.model.stays
        start, length = stays.starts[-2], stays.length(len(stays) - 2)
        norm = self._norm(stays.mode(-2))
        if TOO_LONG in self.ongoing and norm:
            if length >= self._longest(scene, norm, start, self._rare_bits(scene)):
                stays.usual[-2] = False
            self._remember(Precedent(TOO_LONG, model.levels[norm.mode[0]].name, length, start))
            lasted = f"It has ended after {phrases.duration(length)}."
            self._recover(
                scene, TOO_LONG, "The readings broke off." if stays.levels[-1] == GAP else lasted
            )
        self._recover(scene, TOO_LONG, "It has ended.")
        self._recover(scene, NEW_MODE, f"It has left that level after {phrases.duration(length)}.")

    def _recover(self, scene: Scene, cause: str, reason: str) -> None:
        if self.ongoing.pop(cause, None) is not None and not self.ongoing:
            scene.report(RECOVERED, 0.0, reason, False, False)

    def _check_shortness(self, scene: Scene) -> None:
        stays = scene.model.stays
        norm, length = self._norm(stays.mode(-2)), max(stays.length(len(stays) - 2), 1e-3)
        if norm is None or not stays.usual[-2] or not (self.regular and norm.steady):
            return
        bits, rare = norm.shorter.bits(-math.log(length)), self._rare_bits(scene)
        level, start = scene.model.levels[norm.mode[0]], stays.starts[-2]
        if bits < rare - NOTICE_BITS:
            return
        earlier = self._precedents(TOO_SHORT, level.name, start)
        self._remember(Precedent(TOO_SHORT, level.name, length, start))
        if len(earlier) > 1 and length * MARGIN >= earlier[1]:
            return
        stays.usual[-2] = bits < rare
        usual, lasted = phrases.duration_range(norm.low, norm.high), phrases.duration(length)
        reason = f"{scene.describe(level.value)} for only {lasted}; it usually lasts {usual}."
        habit = bits >= rare and not self._may_rest(scene, norm)
        scene.report(TOO_SHORT, bits, reason, False, habit)

    def _check_order(self, scene: Scene) -> None:
        stays, levels = scene.model.stays, scene.model.levels
        norm, level = self._norm(stays.mode(-2)), stays.levels[-1]
        if norm is None or norm.count < 2 * MIN_STAYS or level in norm.successors:
            return
        known = [successor for successor in norm.successors if successor >= 0]
        norm.successors.append(level)
        pairs = Counter(zip(stays.levels[:-2], stays.levels[1:-1], strict=True))
        if len(known) != 1:
            return
        # Good–Turing: the chance of a new switch is that of one seen only once.
        rarities = sum(count == 1 for pair, count in pairs.items() if min(pair) >= 0)
        left = levels[norm.mode[0]]
        precedent = Precedent(OUT_OF_ORDER, left.name, levels[level].value, stays.starts[-1])
        self._remember(precedent)
        reason = (
            f"{scene.describe(levels[level].value)} straight after {scene.phrase(left.value)}; "
            f"the last {norm.count} times, {scene.phrase(levels[known[0]].value)} came next."
        )
        habit = self._settled(scene) and not rarities
        scene.report(OUT_OF_ORDER, math.log2(len(stays) / (rarities + 0.5)), reason, False, habit)

    def _settled(self, scene: Scene) -> bool:
        stays = scene.model.stays
        known = len(stays) >= SETTLED_STAYS and stays.starts[-1] - self.since >= DAY
        return self.regular and known and UNKNOWN not in stays.levels[:-1]

    def _check_new_mode(self, scene: Scene) -> None:
        stays, levels = scene.model.stays, scene.model.levels
        now, value = stays.starts[-1], scene.model.reached
        nearest = min(abs(level.value - value) for level in levels)
        earlier = self._precedents(NEW_MODE, "", now)
        alike = sum(abs(size - value) < nearest / 3 for size in earlier)
        self._remember(Precedent(NEW_MODE, "", value, now))
        if alike > 1 or len(earlier) > MIN_STAYS or len(stays) < 4 * MIN_STAYS:
            return
        self.ongoing[NEW_MODE] = habit = self._settled(scene)
        *usual, last = (scene.write(level.value) for level in levels)
        reason = f"{scene.describe(value)}; it is usually {', '.join(usual)} or {last}."
        bits = math.log2(len(stays) / (stays.levels.count(UNKNOWN) - 0.5))
        scene.report(NEW_MODE, bits, reason, True, habit)

    def note_hour(self, name: str, local: float) -> None:
        days = self.hours.setdefault(name, [0] * 24)
        hour = int(local % DAY // HOUR)
        days[hour] = max(days[hour], int(local // DAY) + HOUR_MEMORY)

    def _check_hour(self, scene: Scene) -> None:
        stays, level = scene.model.stays, scene.model.levels[scene.model.stays.levels[-1]]
        if stays.levels[-2] != scene.model.rest:
            return
        local, watched = scene.local_time(stays.starts[-1]), stays.starts[-1] - self.since
        hour, today = int(local % DAY // HOUR), local // DAY
        used = [day > today for day in self.hours.get(level.name, [0] * 24)]
        self.note_hour(level.name, local)
        count = stays.levels.count(stays.levels[-1])
        # The hours on either side are usual too, so that the clocks may change.
        if watched < WEEK or count < 8 or not any(used) or any(used[hour - i] for i in (0, 1, 23)):
            return
        first = next(h for h in range(hour, hour - 24, -1) if used[(h - 1) % 24]) % 24
        end = next(h for h in range(hour, hour + 24) if used[h % 24]) % 24
        reason = (
            f"{scene.describe(level.value)} at {hour:02}:{int(local % HOUR // MINUTE):02}; in "
            f"{phrases.duration(min(watched, (HOUR_MEMORY - 1) * DAY))} that has never begun "
            f"between {first:02}:00 and {end:02}:00."
        )
        scene.report(ODD_HOUR, math.log2(max(count, watched / DAY) + 1), reason, False, False)

    def _check_duty(self, scene: Scene) -> None:
        model, stays, duty = scene.model, scene.model.stays, self.duty
        if not stays.usual[-2] or not (self.regular or duty.shifted):
            return duty.restart_block()
        if not duty.add(max(stays.length(len(stays) - 2), 1e-3), stays.levels[-2] == model.rest):
            return None
        shift = duty.close_block(self._rare_bits(scene, 1 / SHORTEST_BLOCK) - NOTICE_BITS)
        if shift is None:
            return self._recover(scene, DUTY_CYCLE, "It works its usual share of the time again.")
        if shift.span >= ACCEPTED_AFTER and not duty.faulty:
            duty.accept()
            reason = f"After {phrases.duration(shift.span)} this is taken to be the new normal."
            return self._recover(scene, DUTY_CYCLE, reason)
        habit = shift.bits >= self._rare_bits(scene, 1 / SHORTEST_BLOCK)
        if len(duty.shifted) > 1 and self.ongoing.get(DUTY_CYCLE, -1) < habit:
            self.ongoing[DUTY_CYCLE] = habit
            share, (low, high) = shift.share, shift.usual
            level = model.levels[1 - model.rest if len(model.levels) == 2 else model.rest]
            if len(model.levels) > 2:
                share, low, high = 1 - share, 1 - high, 1 - low
            usual = " to ".join(dict.fromkeys([f"{low:.0%}", f"{high:.0%}"]))
            reason = (
                f"{scene.describe(level.value)} for {share:.0%} of the last "
                f"{phrases.duration(shift.span)}; it is usually {usual}."
            )
            scene.report(DUTY_CYCLE, shift.bits, reason, True, habit)
        return None

    def label(self, scene: Scene, time: float, normal: bool) -> None:
        """The user's word on what is wrong now, or else on what was wrong last."""
        stays = scene.model.stays
        if TOO_LONG in self.ongoing and stays.levels[-1] >= 0:
            name, start = scene.model.levels[stays.levels[-1]].name, stays.starts[-1]
            # It has not ended yet, so allow it as long again.
            self._remember(Precedent(TOO_LONG, name, 2 * (time - start), start))
        if self.precedents and list(self.ongoing) != [DUTY_CYCLE]:
            self.precedents[-1].normal = normal
        self.duty.faulty = not normal and DUTY_CYCLE in self.ongoing
        if normal:
            self.duty.accept()
            self.ongoing.clear()


def _unrounded(ordered: Floats, beat: float) -> Floats:
    """Lengths counted in beats, spread evenly over their beat, so that ties make no heavy tail."""
    beats = np.rint(ordered / max(beat, 1e-3))
    if beats[0] < 1 or np.mean(abs(ordered - beats * beat) < beat / 10) < 0.9:
        return ordered
    first, end = (np.searchsorted(beats, beats, side) for side in ("left", "right"))
    return beat * (beats - 0.5 + (np.arange(len(beats)) - first + 0.5) / (end - first))  # type: ignore[no-any-return]
