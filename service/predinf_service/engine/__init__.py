"""The daemon's core: messages in; what to store and what to publish out. No I/O and no clock."""

from predinf_service.common.health import Counters
from predinf_service.common.publication import Publication

from .engine import Engine
from .records import Record
from .skipped import Skipped
from .summary import Estimate, Summary, estimate
from .tracked import Tracked
from .warm_up import warm_up
from .work import Need, Work

__all__ = [
    "Counters",
    "Engine",
    "Estimate",
    "Need",
    "Publication",
    "Record",
    "Skipped",
    "Summary",
    "Tracked",
    "Work",
    "estimate",
    "warm_up",
]
