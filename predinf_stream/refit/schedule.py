"""When to refit and how hard. Each reading earns some work, and each refit spends it."""

import msgspec

from predinf_stream.machine.limits import WINDOW
from predinf_stream.refit.job import Effort, Fit
from predinf_stream.refit.search import MILLION, UNDERFIT_SCORE, Plan

_FIRST_REFIT = 16
_FIRST_CREDIT = 240 * MILLION  # which a stream may get again after a change of pattern
# More is given at each of these n, for machines that no smaller sample shows.
_RESERVES = {3000: 50 * MILLION, 8000: 130 * MILLION}
_SEARCH_OF_WINDOW = 30 * MILLION
_MOST_CREDIT = 300 * MILLION
_MOST_FOR_A_SYMBOL = 25_000  # so that credit is left when the sample is large enough to use it
_LOW_BUDGET_PRICE = 16  # of a step of search
_LOW_BUDGET_FOR_A_SYMBOL = 300
_MOST_UNDERFITS = 6
_MOST_EXTRA_THRESHOLD = 2.5
_HARMLESS_BITS = 0.05  # for each symbol
_YOUNG = WINDOW // 2
_LONG_SERVICE = 6000
_DISCOVERY_AGE = 1500
_FIRST_FULL_SEARCH = WINDOW * 5 // 4
_FULL_SEARCH_GROWTH = 1.8
_WORTH_FULL_SEARCH = 0.02  # bits for each symbol that the machine misses


def _income(n: int) -> int:
    """Work earned by the nth reading. Early refits gain the most."""
    return 150 + 20 * MILLION // (n + 10_000)


class RefitSchedule(msgspec.Struct):
    due: int = _FIRST_REFIT  # n
    credit: int = _FIRST_CREDIT
    credited: int = 0  # the n up to which income is counted
    searched_age: int = 0
    attempts: int = 0
    fruitless: int = 0  # searches since the machine last changed
    underfits: int = 0  # up when a search leaves something unexplained, and down when not
    adopted: int = 0  # the n at which the machine last changed
    full_search_age: int = _FIRST_FULL_SEARCH

    def _credit_at(self, n: int) -> int:
        reserve = sum(work for at, work in _RESERVES.items() if self.credited < at <= n)
        return min(self.credit + (n - self.credited) * _income(n) + reserve, _MOST_CREDIT)

    def effort(self, n: int, age: int, hidden_bits: float) -> Effort:
        """`hidden_bits` is what a large machine with hidden states might save on each symbol."""
        if age >= self.full_search_age and hidden_bits > _WORTH_FULL_SEARCH:
            return Effort.FULL
        if age > _YOUNG:
            if self._credit_at(n) < _SEARCH_OF_WINDOW:
                return Effort.CHECK
            # The live table sees only a few symbols ahead, so it cannot be the only test.
            return Effort.ROUTINE if age > 2 * self.searched_age else Effort.WARM
        return Effort.ROUTINE if 13 * age >= 14 * self.searched_age else Effort.WARM

    def plan(self, n: int, age: int, states: int, low_budget: bool) -> Plan:
        """A machine that has outlasted several searches needs a clearer sign to get another."""
        credit = self._credit_at(n)
        share = min(credit // 2, _MOST_FOR_A_SYMBOL * age)
        budget = credit if age > _YOUNG else max(share, 2 * MILLION)
        budget = min(budget, _LOW_BUDGET_FOR_A_SYMBOL * age) if low_budget else budget
        extra = min(self.fruitless - 1, _MOST_EXTRA_THRESHOLD)
        threshold = UNDERFIT_SCORE + (extra if states > 1 else 0)
        return Plan(budget, self.attempts, threshold, hidden_states=not low_budget)

    def record(self, fit: Fit, n: int, age: int, low_budget: bool) -> None:
        """A `low_budget` stream pays more for each step of search, and refits less often."""
        price, growth = (_LOW_BUDGET_PRICE, 2 * age) if low_budget else (1, age // 5)
        if (fit.graph or fit.underfit) and age < _DISCOVERY_AGE and not low_budget:
            growth //= 2  # Each symbol's delay in finding the machine costs much.
        self.credit, self.credited = self._credit_at(n) - price * fit.work, n
        self.adopted = n if fit.graph else self.adopted
        if fit.underfit is not None:
            self.underfits = (
                min(self.underfits + 1, _MOST_UNDERFITS)
                if fit.underfit
                else max(self.underfits - 1, 0)
            )
            self.fruitless = 0 if fit.graph else self.fruitless + 1
            self.searched_age, self.attempts = age, self.attempts + 1
        if age >= self.full_search_age:
            self.full_search_age = int(_FULL_SEARCH_GROWTH * age)
            if fit.graph and not low_budget:  # A large new machine often needs finishing.
                self.credit, self.searched_age = max(self.credit, _FIRST_CREDIT), 0
        interval = min(max(_FIRST_REFIT, growth), WINDOW)
        self.due = n + min(max(interval, -self.credit // _income(n)), max(interval, age))
        if fit.underfit and not low_budget:  # A debt must not outlast the next reserve.
            self.due = min([self.due, *(max(at, n + interval) for at in _RESERVES if at > n)])

    def restart(self, n: int, missed_bits: float) -> None:
        """The pattern changed. The longer a machine served it well, the more the next is worth."""
        served = min((self.credited - self.adopted) / _LONG_SERVICE, 1.0)
        earned = int(_FIRST_CREDIT * served * served) if missed_bits < _HARMLESS_BITS else 0
        self.credit = max(earned, max(self.credit, 0) // 2) + min(self.credit, 0)
        self.searched_age = self.fruitless = 0
        self.full_search_age = _FIRST_FULL_SEARCH
        self.due = n + max(2 * _FIRST_REFIT, -self._credit_at(n) // _income(n))
