"""The stages of one stream. Each owns its state, and saves it in a section of its own."""

from collections.abc import Callable
from typing import Self

import msgspec

from predinf_stream.detect.detector import Detector
from predinf_stream.detect.incidents import Incidents
from predinf_stream.detect.silence import UnusableRun
from predinf_stream.detect.sources import LimitCheck
from predinf_stream.forecast.smooth import SmoothModel
from predinf_stream.information import SmallMachine
from predinf_stream.learn.symbols import SavedSymbolModel, SymbolModel
from predinf_stream.modes.stage import Modes, SavedModes
from predinf_stream.state import codec
from predinf_stream.state.codec import Section
from predinf_stream.state.records import Fields
from predinf_stream.stream.settings import StreamSettings
from predinf_stream.stream.upgrade import upgraded
from predinf_stream.symbolise.local_time import local_time
from predinf_stream.symbolise.quantiser import CATEGORIES
from predinf_stream.symbolise.timing import Timing


class StreamState(msgspec.Struct):
    """Where a stream has got to."""

    n: int = 0
    last_value: float | str | None = None
    time: float | None = None
    broken: bool = True  # Nothing has been learned since the history broke.
    tick: int | None = None  # The last step learned.
    unusable: UnusableRun = msgspec.field(default_factory=UnusableRun)
    limits: LimitCheck = msgspec.field(default_factory=LimitCheck)


_SETTINGS, _STATE = Section("settings", StreamSettings), Section("state", StreamState)
_TIMING, _SYMBOLS = Section("timing", Fields), Section("symbols", SavedSymbolModel)
_DETECTOR, _INCIDENTS = Section("detector", dict[str, Fields]), Section("incidents", Incidents)
_MODES, _SMOOTH = Section("modes", SavedModes), Section("forecast", dict[str, Fields])
_SMALL = Section("small_machine", list[SmallMachine])


class Stages:
    def __init__(self, settings: StreamSettings) -> None:
        self.state, self.timing = StreamState(), Timing()
        self.detector, self.incidents = Detector(), Incidents()
        self.modes = Modes()
        self.smooth: SmoothModel | None = None
        self.settings = StreamSettings()
        self.small: list[SmallMachine] = []  # The last one asked for, if any.
        self.configure(settings)
        self.symbols = SymbolModel(settings.kind, self.settings.bins, self.settings.auto_refit)
        self.match_modes()

    def configure(self, settings: StreamSettings) -> None:
        zone, time = self.settings.timezone, self.state.time
        self.settings = settings = settings.checked()
        limited = (settings.minimum, settings.maximum) != (None, None)
        self.limits = settings.limits if limited else None
        if self.smooth and time is not None:
            self.smooth.shift_clock(local_time(settings.timezone, time) - local_time(zone, time))
        self.modes.configure(settings.unit, settings.timezone, settings.sensitivity)
        self.detector.set_sensitivity(settings.sensitivity)

    def match_modes(self) -> None:
        """The modes start afresh when the readings turn out to be of another kind."""
        quantiser = self.symbols.quantiser
        kind = "counter" if quantiser and quantiser.state.counter else self.symbols.kind
        if kind not in (self.modes.kind, "auto"):
            self.modes = Modes(kind)
            self.configure(self.settings)

    @property
    def labels(self) -> bool:
        """Whether the readings are symbols, or a few numbers that stand for them."""
        quantiser = self.symbols.quantiser
        return not quantiser or quantiser.state.coding == CATEGORIES

    def to_bytes(self) -> bytes:
        return codec.encode(
            {
                _SETTINGS: self.settings,
                _STATE: self.state,
                _TIMING: self.timing.save(),
                _SYMBOLS: self.symbols.save(),
                _DETECTOR: self.detector.save(),
                _INCIDENTS: self.incidents,
                _MODES: self.modes.save(),
                _SMOOTH: self.smooth.save() if self.smooth else {},
                _SMALL: self.small,
            }
        )

    @classmethod
    def from_bytes(cls, stored: bytes, on_damage: Callable[[str], object] | None) -> Self:
        if codec.format_of(stored) == 1:
            stored = upgraded(stored)
        reader, self = codec.Reader(stored, on_damage), cls(StreamSettings())
        settings, self.state = reader.require(_SETTINGS).checked(), reader.require(_STATE)
        choices = settings.kind, settings.bins, settings.auto_refit
        symbols = reader.load(_SYMBOLS, lambda saved: SymbolModel.load(saved, *choices))
        self.symbols = symbols or SymbolModel(*choices)
        self.timing = reader.load(_TIMING, Timing.load) or self.timing
        self.detector = reader.load(_DETECTOR, Detector.load) or self.detector
        self.incidents = reader.load(_INCIDENTS, lambda saved: saved) or self.incidents
        self.modes = reader.load(_MODES, Modes.load) or self.modes
        self.small = reader.load(_SMALL, list) or []
        self.configure(settings)
        self.match_modes()
        self.smooth = reader.load(_SMOOTH, lambda saved: SmoothModel.load(saved) if saved else None)
        return self
