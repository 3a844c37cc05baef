"""Entropies of the words of a sequence, corrected for sample size."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from predinf_stream.information.posterior import Measured
from predinf_stream.kernel import Codes, Floats, Ints, kernel
from predinf_stream.machine.limits import BREAK

Labels = NDArray[np.int32]

MAX_LENGTH = 32
# A length is supported while at most this share of its words were seen only once.
_MAX_UNSEEN = 0.04
_MIN_SAMPLES = 20
_SHORTFALL = 0.15
# Past the supported lengths, counting goes on while it saves this many bits per symbol.
_WORTHWHILE = 0.003
_DISCOUNT, _STRENGTH = 0.8, 1.0
# Part of each fallback goes to plain frequencies, or a surprise would be charged at every length.
_HEDGE = 0.1

# Grassberger's G(n), which stands in for ln n and all but removes the bias of small counts.
_SMALL = 16
_G = np.repeat(np.r_[0, np.cumsum(2 / np.arange(1, _SMALL, 2))], 2) - np.euler_gamma - math.log(2)


@dataclass(frozen=True)
class Words:
    """Entry T − 1 of each array is about words of length T."""

    samples: int
    surprise: Floats
    """S(T) − S(T − 1), in bits. It is too low at lengths that are not supported."""
    spread: Floats
    """The standard deviation of one symbol's surprise."""
    distinct: Floats
    unseen: Floats
    """The share of words seen once, which estimates the probability of those never seen."""
    shortfall: Floats
    """Roughly how far those never seen leave `surprise` too low."""
    held_out: Floats
    """`surprise` again, from a predictor that is not shown the symbol it predicts: too high."""
    far_information: Measured
    """The best I_pred(T, T) shown by doubling the longest words, if they are supported; else 0."""
    doublings: Floats
    """S(2T) − S(T) for T = 32, 64..., as far as those words recur."""

    @property
    def held_out_rate(self) -> float:
        """The best of `held_out`, which is at least the entropy rate."""
        return float(self.held_out.min()) if self.samples else 0.0

    @property
    def supported(self) -> int:
        """The longest length at which the data gives the entropy."""
        if self.samples < _MIN_SAMPLES:
            return 0
        return min(int(np.cumprod(self.unseen <= _MAX_UNSEEN).sum()), self.samples // 4)


def count_words(codes: Codes, alphabet: int) -> Words:
    """A code of `alphabet` or more is a gap, which no word spans."""
    labels = np.zeros(len(codes) + 1, np.int32)
    chance = frequency = np.full(1, 1 / max(alphabet, 1))
    rows, samples, best = [], 0, math.inf
    for length in range(1, MAX_LENGTH + 1):
        count, prefix, suffix = _lengthen(codes[length - 1 :], labels, len(chance), alphabet)
        total = int(count.sum())
        # Past this, a few gapless stretches would speak for the whole.
        if total <= samples // 4:
            break
        samples, weight, once = samples or total, count / total, count == 1
        context = np.bincount(prefix, count).astype(np.float64)[prefix]
        bits = (_log_count(context) - _log_count(count)) / math.log(2)
        surprise, unseen = float(weight @ bits), np.count_nonzero(once) / total
        spread = math.sqrt(weight @ (bits - surprise) ** 2)
        shortfall = _SHORTFALL * math.log2(max(alphabet, 2)) ** 2 * unseen

        # Interpolated discounting, with each word's own occurrence left out of its counts.
        escape = _STRENGTH + _DISCOUNT * (np.bincount(prefix)[prefix] - once)
        own = np.maximum(count - 1 - _DISCOUNT, 0)
        shorter = (1 - _HEDGE) * chance[suffix] + _HEDGE * frequency[suffix]
        chance = (own + escape * shorter) / (context - 1 + _STRENGTH)
        frequency = chance if length == 1 else frequency[suffix]
        held_out = max(0.0, -float(weight @ np.log2(chance)))
        rows.append((surprise, spread, len(count), unseen, shortfall, held_out))
        if surprise <= 0 or (unseen > _MAX_UNSEEN and held_out > best - _WORTHWHILE):
            break
        best = min(best, held_out)
    far, doublings = Measured(0.0, 0.0), np.zeros(0)
    if len(rows) == MAX_LENGTH:
        far, doublings = _double_words(labels[: len(codes) - MAX_LENGTH + 1], len(count))
    surprises, spreads, distinct, unseens, shortfalls, held_outs = np.array(rows).reshape(-1, 6).T
    return Words(
        samples, surprises, spreads, distinct, unseens, shortfalls, held_outs, far, doublings
    )


def _double_words(labels: Labels, distinct: int) -> tuple[Measured, Floats]:
    """Join neighbouring words for as long as the results recur, which finds long, clean cycles."""
    length, best, doublings = MAX_LENGTH, Measured(0.0, 0.0), []
    while 4 * length < len(labels) and distinct < BREAK:
        second = labels[length:].astype(np.uint16)  # A gap's −1 becomes BREAK.
        count, first, _ = _lengthen(second, labels, distinct, distinct)
        labels, length, total = labels[: len(second)], 2 * length, float(count.sum())
        unseen = int(np.count_nonzero(count == 1)) / max(total, 1)
        if total < length or unseen > _MAX_UNSEEN:
            break
        halves = _entropy(np.bincount(first, count)) + _entropy(np.bincount(second[labels >= 0]))
        shared = halves - _entropy(count) - unseen * math.log2(total)
        doublings.append(_entropy(count) - halves / 2 if len(count) != distinct else 0.0)
        # A few lone events also seem to predict each other, by about the share that one word spans.
        error = length / total
        if shared - 2 * error > best.value - 2 * best.error:
            best = Measured(shared, error)
        if len(count) == distinct:  # Nothing longer adds anything.
            break
        distinct = len(count)
    return best, np.array(doublings)


def conditional_entropy(counts: Floats) -> float:
    """The entropy of the column given the row, from a table of counts."""
    return max(0.0, _entropy(counts.ravel()) - _entropy(counts.sum(1)))


def _entropy(counts: NDArray[np.number]) -> float:
    seen = counts[counts > 0].astype(np.float64)
    total = seen.sum(keepdims=True)
    return float(seen @ (_log_count(total) - _log_count(seen)) / total[0] / math.log(2))


def _log_count(count: Floats) -> Floats:
    small = _G[np.minimum(count, _SMALL).astype(np.intp)]
    return np.where(count < _SMALL, small, np.log(count - 0.5))


def _lengthen(
    last: Codes, labels: Labels, shorter: int, alphabet: int
) -> tuple[Floats, Ints, Ints]:
    """Add a symbol to the word at each position. Gives each new word's count, prefix and suffix."""
    most = min(shorter * alphabet, len(last))
    slots = np.zeros(2 << most.bit_length(), np.int32)
    count, keys, suffix = np.zeros(most), np.empty(most, np.int64), np.empty(most, np.int64)
    direct = shorter * alphabet <= len(slots)
    words = _label_words(last, labels, alphabet, direct, slots, count, keys, suffix)
    return count[:words], keys[:words] // max(alphabet, 1), suffix[:words]


@kernel
def _label_words(
    last: Codes,
    labels: Labels,
    alphabet: int,
    direct: bool,
    slots: Labels,
    count: Floats,
    keys: Ints,
    suffix: Ints,
) -> int:
    """`slots` is a hash table of word numbers plus one. A word that spans a gap is labelled −1."""
    words, mask = 0, len(slots) - 1
    for i in range(len(last)):
        if labels[i] < 0 or last[i] >= alphabet:
            labels[i] = -1
            continue
        key = labels[i] * alphabet + last[i]
        slot = key if direct else (key * 0x9E3779B1 >> 8) & mask
        while not direct and slots[slot] > 0 and keys[slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        word = slots[slot] - 1
        if word < 0:
            word, words = words, words + 1
            slots[slot], keys[word], suffix[word] = words, key, labels[i + 1]
        count[word] += 1
        labels[i] = word
    return words
