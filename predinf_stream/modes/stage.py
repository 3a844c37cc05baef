"""The stage that learns a stream's modes, judges its stays, and answers questions about them."""

import math
from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

from predinf_stream import phrases
from predinf_stream.kernel import Direct, Floats
from predinf_stream.machine.snapshot import TimedInformation
from predinf_stream.machine.symbols import number_name
from predinf_stream.modes import runs as r
from predinf_stream.modes.forecast import Forecaster, Now
from predinf_stream.modes.habits import RECOVERED, Habits, ModeFinding, Scene
from predinf_stream.modes.information import timed_information
from predinf_stream.modes.levels import MAX_LEVELS, Level, LevelSurvey
from predinf_stream.modes.model import ModeModel, SavedModel
from predinf_stream.modes.names import name_levels
from predinf_stream.modes.outlook import Mode, Outlook, describe_modes
from predinf_stream.modes.recorder import KEPT, Recorder, SavedRecorder
from predinf_stream.modes.stays import GAP, MAX_STAYS, UNKNOWN, ModeId
from predinf_stream.state.arrays import require
from predinf_stream.symbolise.local_time import local_time

KINDS = ("number", "symbol", "counter")
MAX_SYMBOLS = 32  # Any more share one code, which is never a level.
MAX_MISSES = 3  # Surveys in a row that find no levels, before the modes are dropped.
SURVEY_EVERY = 4  # times that the runs fill up, once the levels have long explained them.
REFIT_READINGS = 1000
PROBATION = 2 * phrases.DAY

_ADVANCE = Direct(r.advance)


class Progress(msgspec.Struct):
    symbols: dict[str, int] = {}
    first_time: float | None = None
    interrupted: bool = False
    misses: int = 0
    skipped: int = 0  # surveys
    new_stays: int = 0  # since the last refit
    refitted_at: float = 0.0  # readings


class SavedModes(msgspec.Struct):
    recorder: SavedRecorder
    progress: Progress
    model: SavedModel | None
    habits: Habits


class Modes:
    """Takes numbers, strings or a counter's totals, as `kind` says, each with its time.

    A counter is only seen to count or to rest.
    """

    def __init__(self, kind: str = "number") -> None:
        self.kind, self._unit, self._sensitivity = kind, "", 1.0
        self._timezone: str | None = None
        self._recorder, self._progress = Recorder(KINDS.index(kind)), Progress()
        self._model: ModeModel | None = None
        self._habits = Habits(0.0)
        self._level, self._index = math.nan, 0
        self.findings: list[ModeFinding] = []  # until they are taken
        self._forecaster: Forecaster | None = None
        self._present: tuple[ModeId, float] | None = None

    def configure(self, unit: str, timezone: str | None, sensitivity: float) -> None:
        self._unit, self._timezone, self._sensitivity = unit, timezone, sensitivity
        self._forecaster = None
        if self._model:
            self._habits.follow_zone(timezone, float(self._recorder.state[r.TIME]))
        self._arm()

    def take(self, value: float | str, time: float) -> float:
        """Returns the level that the reading belongs to, or NaN if the modes do not explain it."""
        if self.kind == "symbol":
            number = self._code(value if isinstance(value, str) else number_name(value))
        elif isinstance(value, str):
            self.interrupt()
            return math.nan
        else:
            number = value
        recorder = self._recorder
        if _ADVANCE.call(recorder.state, recorder.runs, recorder.bands, number, time):
            self._attend(number, time, 0)
        return self._level

    def take_many(self, values: Floats | Sequence[Any], times: Floats) -> Floats:
        """What `take` gives one by one."""
        if self.kind == "symbol":
            codes = {symbol: self._code(str(symbol)) for symbol in dict.fromkeys(values)}
            values = np.fromiter(map(codes.__getitem__, values), np.float64, len(values))
        numbers, times = np.array(values, np.float64), np.array(times, np.float64)
        levels, at, recorder = np.empty(len(numbers)), 0, self._recorder
        while at < len(numbers):
            stop = r.advance_many(recorder.state, recorder.runs, recorder.bands, numbers, times, at)
            levels[at:stop], at = self._level, stop + 1
            if stop < len(numbers):
                self._attend(float(numbers[stop]), float(times[stop]), stop)
                levels[stop] = self._level
        return levels

    def _code(self, symbol: str) -> float:
        symbols = self._progress.symbols
        if symbol not in symbols and len(symbols) < MAX_SYMBOLS:
            symbols[symbol] = len(symbols)
        return float(symbols.get(symbol, MAX_SYMBOLS))

    def interrupt(self) -> None:
        """Readings may have been missed since the last."""
        if self._model:
            self._progress.interrupted = True
            self._recorder.state[r.WAKE_AT] = -math.inf

    def take_findings(self) -> list[ModeFinding]:
        findings, self.findings = self.findings, []
        return findings

    @property
    def deadline(self) -> float:
        """When `check` could find something, in a stream that may not report until it switches."""
        state, model = self._recorder.state, self._model
        if model is None or not model.on_change or self._progress.interrupted:
            return math.inf
        wake_at = float(state[r.WAKE_AT])
        if model.switch and model.switch.level < 0:
            wake_at = model.held_at
        return wake_at if wake_at <= state[r.TIME] + model.pause_limit else math.inf

    def check(self, now: float) -> None:
        """No reading has come until `now`."""
        if self._model and now >= self.deadline:
            self._index = 0
            self._pass_time(self._model, now, self._recorder.state[r.READINGS] + 1, None)
            self._arm()

    def label(self, normal: bool) -> None:
        """The user says that the present finding, or else the last, is normal, or is a fault."""
        if self._model:
            self._habits.label(
                self._scene(self._model), float(self._recorder.state[r.TIME]), normal
            )
            self._arm()

    def _attend(self, value: float, time: float, index: int) -> None:
        recorder, self._index = self._recorder, index
        if recorder.state[r.LATE] >= r.MAX_LATE:
            self._rewind(time)
            _ADVANCE.call(recorder.state, recorder.runs, recorder.bands, value, time)
        if model := self._model:
            readings, _, value, previous = recorder.state[r.READINGS : r.TOTAL].tolist()
            paused = self._progress.interrupted or time - previous > model.pause_limit
            if paused and model.note_gap(value, previous, time):
                self._stay_began(model)
            self._pass_time(model, time, readings, value)
            model.move(value, time, readings)
        self._progress.interrupted = False
        if recorder.due:
            self._survey()
        self._arm()

    def _pass_time(
        self, model: ModeModel, time: float, readings: float, value: float | None
    ) -> None:
        if model.settle(time, readings, value):
            self._stay_began(model)
        if model.switch is None and time >= self._recorder.state[r.WAKE_AT]:
            self._habits.check_length(self._scene(model), time)

    def _stay_began(self, model: ModeModel) -> None:
        progress, readings = self._progress, self._recorder.state[r.READINGS]
        self._forecaster = None
        if len(model.stays) > 1:
            self._habits.stay_began(self._scene(model))
        progress.new_stays += 1
        if (
            progress.new_stays > len(model.stays) // 8
            or readings - progress.refitted_at >= REFIT_READINGS
        ):
            self._refit(model)

    def _refit(self, model: ModeModel) -> None:
        model.table.refit(model.stays)
        self._habits.learn(model)
        self._progress.new_stays = 0
        self._progress.refitted_at = float(self._recorder.state[r.READINGS])

    def _rewind(self, time: float) -> None:
        """The clock has gone back: forget what seemed to come after `time`."""
        self._recorder.rewind(time)
        if (model := self._model) is None:
            return None
        stays = model.stays
        stays.remove(slice(int(np.searchsorted(stays.starts, time)), None))
        if len(stays) < 2:
            return self._drop("The clock has been set back.")
        stays.append(GAP, time)
        model.switch = None
        model.table.recount(stays)
        return self._stay_began(model)

    def _survey(self) -> None:
        if not len(self._recorder.used):
            return self._recorder.wait()
        model, progress = self._model, self._progress
        settled = (
            model and len(model.stays) >= MAX_STAYS and UNKNOWN not in model.stays.levels[-KEPT:]
        )
        progress.skipped = (
            (progress.skipped + 1) % SURVEY_EVERY if settled and not progress.misses else 0
        )
        if progress.skipped and self._recorder.trim():
            return None
        survey = self._recorder.survey(model is not None)
        found = [level for level in survey.levels.values() if self._can_be_level(level)]
        if progress.first_time is None:
            progress.first_time = float(self._recorder.used[0, r.START])
        progress.misses = 0 if len(found) > 1 else progress.misses + 1
        if len(found) > 1:
            self._adopt(found, survey)
        elif progress.misses >= MAX_MISSES or survey.smooth:
            self._drop("The readings no longer dwell at levels.")
        return self._recorder.make_room(survey, self._model is not None)

    def _can_be_level(self, level: Level) -> bool:
        return self.kind != "symbol" or level.value < MAX_SYMBOLS

    def _drop(self, reason: str) -> None:
        self._end_findings(reason, *self._habits.ongoing)
        self._model, self._forecaster, self._habits = None, None, Habits(0.0)

    def _end_findings(self, reason: str, *causes: str) -> None:
        ongoing = self._habits.ongoing
        if [ongoing.pop(cause) for cause in causes if cause in ongoing] and not ongoing:
            self._report(RECOVERED, 0.0, reason, False, False)

    def _adopt(self, found: list[Level], survey: LevelSurvey) -> None:
        former, self._forecaster = self._model, None
        levels = _carried_over(former, found, survey, self._recorder.bands) if former else found
        if self.kind == "number":
            name_levels(levels)
        else:
            names = list(self._progress.symbols) or ["resting", "counting"]
            for level in levels:
                level.name = names[int(level.value)]
        if former and [x.name for x in levels] == [x.name for x in former.levels]:
            return former.set_levels(levels)
        model = self._model = ModeModel(levels)
        readings, time = self._recorder.state[r.READINGS : r.VALUE].tolist()
        model.replay(self._recorder.used, time, readings, former)
        stays, habits = model.stays, self._habits
        if former is None:
            # Modes that come late in a stream's life may be a passing phase.
            first = stays.starts[0]
            late = min(first - (self._progress.first_time or 0), PROBATION)
            # A meter's habits are those of a household's week.
            late = 7 * phrases.DAY if self.kind == "counter" else late
            habits = self._habits = Habits(first, first + late, self._timezone)
        elif (
            stays.starts[-1] != former.stays.starts[-1]
            or stays.levels[-1] >= 0 > former.stays.levels[-1]
        ):
            self._end_findings("It has become one of the usual modes.", "new_mode", "too_long")
        for left, level_id, start in zip(
            stays.levels, stays.levels[1:], stays.starts[1:], strict=False
        ):
            if left == model.rest and level_id >= 0:
                habits.note_hour(levels[level_id].name, local_time(self._timezone, start))
        return self._refit(model)

    def _arm(self) -> None:
        """Tell the kernel what to wait for."""
        state, model = self._recorder.state, self._model
        if model is None:
            state[r.LOW :] = -math.inf, math.inf, math.inf, math.inf
            self._level, self._present = math.nan, None
            return
        value = float(state[r.VALUE])
        if self._progress.interrupted:
            wake_at = -math.inf
        else:
            wake_at = (
                model.settles_at if model.switch else self._habits.overdue_at(self._scene(model))
            )
        state[r.LOW :] = *model.cell(value), wake_at, model.pause_limit
        self._present, level = model.present(value), model.locate(value)
        self._level = (
            model.levels[level].value if level >= 0 and self.kind != "counter" else math.nan
        )

    def _scene(self, model: ModeModel) -> Scene:
        return Scene(
            model,
            self._sensitivity,
            self.kind,
            self._write,
            self._local_time,
            self._report,
        )

    def _local_time(self, time: float) -> float:
        return local_time(self._timezone, time)

    def _report(self, cause: str, strength: float, reason: str, ongoing: bool, habit: bool) -> None:
        habit = habit and bool(self._recorder.state[r.TIME] >= self._habits.trusted_from)
        self.findings.append(ModeFinding(self._index, cause, strength, reason, ongoing, habit))

    def _write(self, value: float) -> str:
        if self.kind == "symbol":
            symbols = list(self._progress.symbols)
            return phrases.quoted(symbols[int(value)]) if value < len(symbols) else "a new symbol"
        values = [level.value for level in self._model.levels] if self._model else [0.0, 0.0]
        return phrases.number(value, self._unit, scale=float(np.diff(values).min()))

    @property
    def in_force(self) -> bool:
        return self._model is not None and self.kind != "counter"

    @property
    def modes(self) -> list[Mode]:
        forecaster = self._forecasts()
        return describe_modes(forecaster, self.kind == "symbol") if forecaster else []

    def outlook(self, now: float | None = None) -> Outlook | None:
        """From the last reading, or from `now` if none has come since. None outside any mode."""
        if self._present is None or (forecaster := self._forecasts()) is None:
            return None
        (mode, start), state = self._present, self._recorder.state.tolist()
        if mode not in forecaster.successors:
            return None
        time = state[r.TIME] if now is None else max(now, state[r.TIME])
        here = Now(mode, time - start, local_time(self._timezone, time))
        return Outlook(forecaster, here, state[r.VALUE], state[r.SMALLEST : r.LARGEST + 1])

    def information(self) -> TimedInformation | None:
        return timed_information(forecaster) if (forecaster := self._forecasts()) else None

    def _forecasts(self) -> Forecaster | None:
        if self._forecaster is None and self._model and self.in_force:
            self._forecaster = Forecaster(self._model, self._timezone)
        return self._forecaster

    def save(self) -> SavedModes:
        model = self._model.save() if self._model else None
        return SavedModes(self._recorder.save(), self._progress, model, self._habits)

    @classmethod
    def load(cls, saved: SavedModes) -> Self:
        recorder = Recorder.load(saved.recorder)
        self = cls(KINDS[int(recorder.state[r.KIND])])
        self._recorder, self._progress, self._habits = recorder, saved.progress, saved.habits
        self._model = ModeModel.load(saved.model) if saved.model else None
        symbols, hours = saved.progress.symbols, saved.habits.hours
        require(list(symbols.values()) == list(range(len(symbols))), "list of symbols")
        require(all(len(days) == 24 for days in hours.values()), "record of hours")
        self._arm()
        return self


def _carried_over(
    former: ModeModel, found: list[Level], survey: LevelSurvey, bands: Floats
) -> list[Level]:
    """The levels found, under their old names, and those too rare to be in the survey."""
    kept = []
    for place, old in enumerate(former.levels):
        alike = [x for x in found if not x.name and former.locate(x.value) == place]
        if alike:
            min(alike, key=lambda x: abs(x.value - old.value)).name = old.name
        elif place in former.stays.levels and not survey.has_judged(*former.cell(old.value)):
            shared = bands[(bands[:, 0] <= old.value) & (old.value <= bands[:, 1])]
            if not any(low <= x.value <= high for low, high in shared for x in found):
                kept.append(old)
    levels, rest = (found + kept)[:MAX_LEVELS], former.levels[former.rest].name
    if any(level.name == rest for level in levels):  # A shifted duty cycle must not move the rest.
        for level in levels:
            level.resting = level.name == rest
    return sorted(levels, key=lambda level: level.value)
