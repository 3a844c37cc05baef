"""How rare a value beyond those seen would be, with few seen giving little evidence."""

import math

import msgspec

LEAST_SCALE = 0.1  # However regular the past, each tenth further adds no more than one nat.


class Tail(msgspec.Struct, array_like=True):
    """Excesses over `threshold` are exponential, at a rate known only from `count` of them.

    For the logarithms of lengths, that makes a power law.
    """

    threshold: float
    count: int
    total: float  # of the excesses
    share: float  # of values that pass the threshold
    largest: float

    def bits(self, value: float) -> float:
        """−log2 of the chance of a value at least as large."""
        excess = max(value - self.threshold, 0.0)
        fitted = self.count * math.log2(1 + excess / self.total)
        record = math.log2(self.count + 1) + self._record_slope * (value - self.largest)
        return max(fitted, record * (value > self.largest)) - math.log2(self.share)

    def value_at(self, bits: float) -> float:
        more = max(bits + math.log2(self.share), 0.0)
        fitted = self.threshold + self.total * (2 ** min(more / self.count, 64) - 1)
        beyond = max(more - math.log2(self.count + 1), 0.0)
        return min(fitted, self.largest + beyond / self._record_slope)

    @property
    def _record_slope(self) -> float:
        """Beyond the largest of many values, real tails fall at least this fast, in bits."""
        return min(self.count / 6, 3) / math.log(2)


def upper_tail(ordered: list[float]) -> Tail:
    """From two or more values, in rising order."""
    count = min(len(ordered) - 1, round(1.5 * math.sqrt(len(ordered))))
    threshold = ordered[-1 - count]
    total = max(sum(ordered[-count:]) - count * threshold, count * LEAST_SCALE)
    return Tail(threshold, count, total, (count + 1) / (len(ordered) + 1), ordered[-1])


def lower_tail(ordered: list[float]) -> Tail:
    """The upper tail of the values' negatives."""
    return upper_tail([-value for value in reversed(ordered)])
