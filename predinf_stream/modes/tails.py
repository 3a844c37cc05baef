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

    def bits(self, value: float) -> float:
        """−log2 of the chance of a value at least as large."""
        excess = max(value - self.threshold, 0.0)
        return self.count * math.log2(1 + excess / self.total) - math.log2(self.share)

    def value_at(self, bits: float) -> float:
        more = max(bits + math.log2(self.share), 0.0)
        return self.threshold + self.total * (2 ** min(more / self.count, 64) - 1)


def upper_tail(ordered: list[float]) -> Tail:
    """From two or more values, in rising order."""
    count = min(len(ordered) - 1, round(1.5 * math.sqrt(len(ordered))))
    threshold = ordered[-1 - count]
    total = max(sum(ordered[-count:]) - count * threshold, count * LEAST_SCALE)
    return Tail(threshold, count, total, (count + 1) / (len(ordered) + 1))


def lower_tail(ordered: list[float]) -> Tail:
    """The upper tail of the values' negatives."""
    return upper_tail([-value for value in reversed(ordered)])
