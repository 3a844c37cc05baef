"""The daemon's log: one line an event, on standard error, and never a flood."""

import logging
from dataclasses import dataclass

from predinf_service.common.text import printable

LINES_PER_SUBJECT = 10
PERIOD_SECONDS = 60.0


@dataclass
class _Allowance:
    since: float
    lines: int = 0


class Throttle(logging.Filter):
    """Lets a few lines a minute through on each subject, and then says how many it held back."""

    def __init__(self) -> None:
        super().__init__()
        self._allowances: dict[object, _Allowance] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        subject = getattr(record, "subject", (record.pathname, record.lineno))
        allowance = self._allowances.setdefault(subject, _Allowance(record.created))
        held_back = 0
        if not 0 <= record.created - allowance.since < PERIOD_SECONDS:
            held_back = allowance.lines - LINES_PER_SUBJECT
            allowance.since, allowance.lines = record.created, 0
        allowance.lines += 1
        if allowance.lines > LINES_PER_SUBJECT:
            return False
        note = f" ({held_back} lines like this were left out)" if held_back > 0 else ""
        record.msg, record.args = printable(record.getMessage()) + note, None
        return True


def start_logging(level: str = "info") -> None:
    handler = logging.StreamHandler()
    handler.addFilter(Throttle())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    logging.getLogger("predinf").setLevel(level.upper())
