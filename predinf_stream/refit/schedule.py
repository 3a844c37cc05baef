"""When to refit and how hard. Each reading earns some work, and each refit spends it."""

import msgspec

from predinf_stream.limits import WINDOW
from predinf_stream.refit.job import Effort, Fit
from predinf_stream.refit.search import MILLION

_FIRST_REFIT = 16
_LONGEST_INTERVAL = 4096
_SAVINGS = 40 * MILLION  # what a stream starts with, and keeps in hand for a change of pattern
_MOST_CREDIT = 200 * MILLION
_YOUNG = WINDOW // 2


def _income(n: int) -> int:
    """Work earned by the nth reading. Early refits gain the most."""
    return 150 + 20 * MILLION // (n + 10_000)


class Schedule(msgspec.Struct):
    due: int = _FIRST_REFIT  # n
    credit: int = _SAVINGS
    credited: int = 0  # the n up to which income is counted
    searched_age: int = 0
    attempts: int = 0

    def _credit_at(self, n: int) -> int:
        return min(self.credit + (n - self.credited) * _income(n), _MOST_CREDIT)

    def plan(self, n: int, age: int) -> tuple[Effort, int]:
        """The effort and the budget for a refit now."""
        credit = self._credit_at(n)
        if age > _YOUNG and credit < _SAVINGS:
            return Effort.CHECK, 0
        if age > _YOUNG:
            return Effort.WARM, credit - _SAVINGS
        budget = max(credit // 6, MILLION)
        return (Effort.ROUTINE if 5 * age >= 6 * self.searched_age else Effort.WARM), budget

    def record(self, fit: Fit, n: int, age: int) -> None:
        self.credit, self.credited = self._credit_at(n) - fit.work, n
        if fit.searched:
            self.searched_age, self.attempts = age, self.attempts + 1
        interval = min(max(_FIRST_REFIT, age // 4), _LONGEST_INTERVAL)
        self.due = n + max(interval, -self.credit // _income(n))

    def restart(self, n: int) -> None:
        """The pattern changed."""
        self.searched_age = 0
        self.due = n + max(2 * _FIRST_REFIT, -self._credit_at(n) // _income(n))
