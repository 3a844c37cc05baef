"""The buffer of runs: when it is surveyed for levels, and how it is kept small."""

import math
from typing import Self

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.modes import runs as r
from predinf_stream.modes.levels import MAX_LEVELS, LevelSurvey
from predinf_stream.state.arrays import require

FIRST_SURVEY, KEPT = 6, 48  # runs
SURVEY_COST = 2000  # The readings that should pass between two surveys, where the buffer allows.
FIRST_FRESH_START, LONGEST_REST = 4096, 65_536  # readings
BAND_READINGS = 16


class SavedRecorder(msgspec.Struct):
    state: list[float]
    runs: list[float]
    room: int
    bands: list[tuple[float, float]]
    surveyed_at: float


class Recorder:
    """Owns the arrays that the kernel works on. Readings within one band make one run."""

    __slots__ = ("_surveyed_at", "bands", "runs", "state")

    def __init__(self, kind: int) -> None:
        self.state = r.new_state(kind)
        self.state[r.REVIEW_AT] = FIRST_FRESH_START
        self.runs, self.bands = np.zeros((FIRST_SURVEY, r.COLUMNS)), np.zeros((0, 2))
        self._surveyed_at = 0.0

    @property
    def used(self) -> Floats:
        return self.runs[: int(self.state[r.USED])]

    @property
    def due(self) -> bool:
        state = self.state
        return bool(state[r.USED] == len(self.runs) or state[r.READINGS] >= state[r.REVIEW_AT])

    def wait(self) -> None:
        """A review fell due while no runs were kept."""
        self.state[r.REVIEW_AT] = self.state[r.RESUME_AT] + LONGEST_REST

    def survey(self, in_force: bool) -> LevelSurvey:
        return LevelSurvey(self.used, float(self.state[r.TIME]), int(self.state[r.KIND]), in_force)

    def make_room(self, survey: LevelSurvey, in_force: bool) -> None:
        state, runs = self.state, self.used
        readings = float(state[r.READINGS])
        pace = (readings - self._surveyed_at) / max(len(runs) / 2, 1)
        if len(runs) > KEPT and state[r.KIND] == r.NUMBER:
            self.bands = _bands(runs, survey)
            runs = self._compressed(runs)
        if readings >= state[r.REVIEW_AT]:
            state[r.REVIEW_AT] = readings + min(readings, LONGEST_REST)
            # What looked like one wide band may since have parted into levels.
            if not in_force and len(self.bands) and _held(self.used, survey) < 2:
                return self.clear()
        wasteful = len(runs) > KEPT and readings - self._surveyed_at < SURVEY_COST < 4 * readings
        if wasteful and not in_force:
            state[r.RESUME_AT] = readings + min(readings, LONGEST_REST)
            return self.clear()
        runs = runs[-KEPT:]
        room = min(math.ceil(SURVEY_COST / max(pace, 1) / 4), len(runs) // (1 if pace < 3 else 2))
        self._set(runs, max(room, 2 if len(runs) > FIRST_SURVEY // 2 else FIRST_SURVEY))
        return None

    def trim(self) -> bool:
        """Make room without a survey, if room is all that is needed."""
        if len(self.used) <= KEPT or self.state[r.READINGS] >= self.state[r.REVIEW_AT]:
            return False
        runs = self._compressed(self.used) if self.state[r.KIND] == r.NUMBER else self.used
        self._set(runs[-KEPT:], KEPT // 2)
        return True

    def _compressed(self, runs: Floats) -> Floats:
        places = _places(runs[:, r.MEAN], self.bands)
        pooled = _pooled(runs, places)
        if len(pooled) > KEPT and len(self.bands):
            # Stray readings in a row are a glide, and make one run. Lone ones are dropped.
            between = len(self.bands) + np.searchsorted(self.bands[:, 0], runs[:, r.MEAN])
            pooled = _pooled(
                runs, np.where((places < 0) & (runs[:, r.COUNT] <= 2), between, places)
            )
            pooled_places = _places(pooled[:, r.MEAN], self.bands)
            kept = (pooled_places >= 0) | (pooled[:, r.COUNT] > 2)
            kept[-1] = True
            pooled = _pooled(pooled[kept], pooled_places[kept])
        state = self.state
        state[r.SMALLEST], state[r.LARGEST] = pooled[:, r.LOWEST].min(), pooled[:, r.HIGHEST].max()
        state[r.RUN_LOW], state[r.RUN_HIGH] = (
            self.bands[places[-1]] if places[-1] >= 0 else (math.inf, -math.inf)
        )
        return pooled

    def clear(self) -> None:
        self.bands = np.zeros((0, 2))
        self.state[r.SMALLEST], self.state[r.LARGEST] = math.inf, -math.inf
        self._set(
            self.runs[:0], FIRST_SURVEY if self.state[r.READINGS] < SURVEY_COST else KEPT // 2
        )

    def _set(self, runs: Floats, room: int) -> None:
        self.runs = np.concatenate((runs, np.zeros((room, r.COLUMNS))))
        self.state[r.USED] = len(runs)
        self._surveyed_at = float(max(self.state[r.READINGS], self.state[r.RESUME_AT]))

    def rewind(self, time: float) -> None:
        """Forget what seemed to come after `time`."""
        self._set(self.used[self.used[:, r.START] < time], FIRST_SURVEY)
        self.state[r.RUN_LOW], self.state[r.RUN_HIGH] = math.inf, -math.inf
        self.state[r.TIME], self.state[r.LATE] = time, 0

    def save(self) -> SavedRecorder:
        bands = [(low, high) for low, high in self.bands.tolist()]
        room = len(self.runs) - len(self.used)
        runs = self.used.T.ravel().tolist()
        return SavedRecorder(self.state.tolist(), runs, room, bands, self._surveyed_at)

    @classmethod
    def load(cls, saved: SavedRecorder) -> Self:
        self, state = cls(r.NUMBER), np.array(saved.state, np.float64)
        runs = np.array(saved.runs, np.float64).reshape(r.COLUMNS, -1).T
        require(
            len(state) == r.FIELDS
            and not np.isnan(state).any()
            and state[r.KIND] in (r.NUMBER, r.SYMBOL, r.COUNTER)
            and state[r.USED] == len(runs) <= 2 * KEPT
            and 0 < saved.room <= 2 * KEPT
            and np.isfinite(runs).all()
            and (runs[:, r.COUNT] >= 1).all()
            and (np.diff(runs[:, r.START], append=state[r.TIME]) >= 0).all(),
            "record of runs",
        )
        self.state, self.bands = state, np.array(saved.bands, np.float64).reshape(-1, 2)
        self.runs = np.zeros((len(runs) + saved.room, r.COLUMNS))
        self.runs[: len(runs)], self._surveyed_at = runs, saved.surveyed_at
        return self


def _held(runs: Floats, survey: LevelSurvey) -> int:
    """How many groups have had more than stray readings."""
    return len(np.unique(survey.groups[runs[:, r.COUNT] > 2]))


def _bands(runs: Floats, survey: LevelSurvey) -> Floats:
    """The values that each well-known group spans. The middle between two is left open."""
    readings = np.bincount(survey.groups, runs[:, r.COUNT])
    busiest = np.argsort(-readings, kind="stable")[:MAX_LEVELS].tolist()
    groups = sorted({*survey.levels, *(g for g in busiest if readings[g] >= BAND_READINGS)})
    bands, centres = np.zeros((len(groups), 2)), np.array([survey.centre(g) for g in groups])
    for band, group in zip(bands, groups, strict=True):
        members = runs[survey.groups == group]
        spare = len(members) // 10
        band[:] = np.sort(members[:, r.LOWEST])[spare], np.sort(members[:, r.HIGHEST])[-1 - spare]
    margins = np.diff(bands)[:, 0] / 2 + r.DEADBAND / 4 * np.minimum(
        abs(centres), np.ptp(bands) if len(bands) else 0
    )
    bands += margins[:, None] * (-1, 1)
    thirds = np.diff(centres) / 3
    bands[1:, 0] = np.maximum(bands[1:, 0], centres[1:] - thirds)
    bands[:-1, 1] = np.minimum(bands[:-1, 1], centres[:-1] + thirds)
    return bands


def _places(values: Floats, bands: Floats) -> Ints:
    """Each value's band, or −1."""
    places = np.searchsorted(bands[:, 0], values, side="right") - 1
    return np.where(values <= np.append(bands[:, 1], -np.inf)[places], places, -1)


def _pooled(runs: Floats, places: Ints) -> Floats:
    """Successive runs within one band, as one."""
    opens = (np.diff(places, prepend=-2) != 0) | (places < 0)
    firsts, owners = np.flatnonzero(opens), np.cumsum(opens) - 1
    counts, pooled = runs[:, r.COUNT], runs[firsts]
    offsets = runs[:, r.MEAN] - pooled[owners, r.MEAN]  # So that equal values stay exact.
    pooled[:, r.COUNT] = np.add.reduceat(counts, firsts)
    shifts = np.add.reduceat(counts * offsets, firsts) / pooled[:, r.COUNT]
    pooled[:, r.MEAN] += shifts
    squares = runs[:, r.SQUARES] + counts * (offsets - shifts[owners]) ** 2
    steps = runs[:, r.STEPS] + ~opens * np.diff(runs[:, r.MEAN], prepend=0.0) ** 2
    pooled[:, r.SQUARES] = np.add.reduceat(squares, firsts)
    pooled[:, r.STEPS] = np.add.reduceat(steps, firsts)
    pooled[:, r.LOWEST] = np.minimum.reduceat(runs[:, r.LOWEST], firsts)
    pooled[:, r.LAST_PAUSE] = runs[np.append(firsts[1:], len(runs)) - 1, r.LAST_PAUSE]
    for column in (r.HIGHEST, r.LONGEST_PAUSE):
        pooled[:, column] = np.maximum.reduceat(runs[:, column], firsts)
    return pooled
