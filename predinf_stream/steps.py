"""What `update` and `extend` return."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from predinf_stream.kernel import Floats


class Step(msgspec.Struct, frozen=True, gc=False):
    """What one reading did."""

    surprise_bits: float
    anomaly_score: float
    alarm: bool
    learned: bool  # False for a gap or a merged repeat.


class Steps(NamedTuple):
    """What each of many readings did."""

    surprise_bits: Floats
    anomaly_score: Floats
    alarm: NDArray[np.bool_]
    learned: NDArray[np.bool_]


IGNORED = Step(0.0, 0.0, False, False)
