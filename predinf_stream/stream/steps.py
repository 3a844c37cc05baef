"""What `update` and `extend` return."""

from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.graph import state_name


class Step(msgspec.Struct, frozen=True, gc=False):
    """What one reading did."""

    surprise_bits: float
    anomaly_score: float
    alarm: bool
    learned: bool  # False for a gap or a merged repeat.


class _Columns(NamedTuple):
    surprise_bits: Floats
    anomaly_score: Floats
    alarm: NDArray[np.bool_]
    learned: NDArray[np.bool_]


class Steps(_Columns):
    """What each of many readings did. It unpacks into the four arrays, and has `states` besides."""

    state_ids: Ints

    @classmethod
    def blank(cls, count: int) -> Self:
        self = cls(np.zeros(count), np.zeros(count), np.zeros(count, bool), np.ones(count, bool))
        self.state_ids = np.full(count, -1)
        return self

    @cached_property
    def states(self) -> list[str | None]:
        """`Stream.state` after each reading, in the machine of that moment."""
        return [None if each < 0 else state_name(each) for each in self.state_ids.tolist()]


IGNORED = Step(0.0, 0.0, False, False)
