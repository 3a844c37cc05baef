"""What the user chose for one stream."""

import math

import msgspec

from predinf_stream.symbolise.local_time import checked_zone

KINDS = ("auto", "symbol", "number")
MAX_BINS = 256


class StreamSettings(msgspec.Struct, frozen=True):
    kind: str = "auto"
    auto_refit: bool = True
    sensitivity: float = 1.0
    bins: int | None = None
    step: float | None = None
    timezone: str | None = None
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None

    def checked(self) -> "StreamSettings":
        """In plain Python types. Raises ValueError for a setting that makes no sense."""
        if self.kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.bins is not None and self.bins not in range(2, MAX_BINS + 1):
            raise ValueError(f"bins must be a whole number from 2 to {MAX_BINS}, not {self.bins!r}")
        if self.step is not None and not 1e-6 <= self.step < math.inf:
            raise ValueError(f"step must be a positive number of seconds, not {self.step!r}")
        if not 0 < self.sensitivity < math.inf:
            raise ValueError(f"sensitivity must be a positive number, not {self.sensitivity!r}")
        low, high = self.limits
        if not low <= high:
            raise ValueError(f"minimum and maximum must be numbers in order, not {low} and {high}")
        return StreamSettings(
            self.kind,
            bool(self.auto_refit),
            float(self.sensitivity),
            self.bins and int(self.bins),
            self.step and float(self.step),
            checked_zone(self.timezone),
            str(self.unit),
            None if self.minimum is None else low,
            None if self.maximum is None else high,
        )

    @property
    def limits(self) -> tuple[float, float]:
        return (
            -math.inf if self.minimum is None else float(self.minimum),
            math.inf if self.maximum is None else float(self.maximum),
        )
