"""Evidence about symbols. The learner gives it in bits, so it needs only the stream's records."""

import numpy as np

from predinf_stream.detect.episodes import WARM_UP
from predinf_stream.detect.numbers import VIEWS
from predinf_stream.kernel import Record, subkernel
from predinf_stream.state.records import layout

SYMBOL, SEQUENCE, CHANGE, RUN = range(4)
SLOTS = 8  # The first symbols have their own runs; the rest share the last slot.
RECENT = 128
MIN_SURPRISE, MIN_GAIN, SURPRISE_MARGIN, CLIMB = 7.0, 9.0, 4.5, 1.5  # bits
AT_RANDOM, LEAK = 0.25, 0.03  # The rival's share of random symbols, and its fee in bits a reading.
MIN_RUNS = 20
DECLARED = 1.5  # The strength of a change of pattern that the learner has declared.
CHANGE_ECHO = 1000  # The learner can take so many readings to confirm what surprise showed.
DWELLING_SHARE = 0.7

SYMBOLS = layout(
    recent=f"{RECENT}u2",  # A ring of codes, from which reasons are written.
    surprise="f8",
    total_surprise="f8",
    top_surprise="f8",
    change="f8",
    relearning="i8",  # The learner has declared a change since the last alarm started.
    alarmed_at="i8",
    symbols="i8",
    gain="f8",
    gain_peak="f8",
    top_gain="f8",
    run="i8",
    slot="i8",
    runs=f"{SLOTS}i8",
    longest_run=f"{SLOTS}i8",
    all_runs="i8",
    longest_of_all="i8",
    sizes=f"{VIEWS}f8",  # The strength of each kind of evidence.
)


@subkernel
def remember(symbols: Record, n: int, code: int, surprise: float, change: float) -> None:
    """For every reading, of which `code` is the `n`th."""
    slot, last = min(code, SLOTS - 1), symbols.slot % SLOTS
    if code != symbols.recent[(n - 2) % RECENT]:
        symbols.runs[last] += 1
        symbols.longest_run[last] = max(symbols.longest_run[last], symbols.run)
        symbols.all_runs += 1
        symbols.longest_of_all = max(symbols.longest_of_all, symbols.run)
        symbols.run, symbols.slot = 0, slot
    symbols.run += 1
    symbols.recent[(n - 1) % RECENT], symbols.surprise = code, surprise
    symbols.total_surprise += surprise
    symbols.symbols = max(symbols.symbols, code + 1, 2)
    symbols.change = change
    symbols.relearning |= change >= 1


@subkernel
def _change_strength(symbols: Record, n: int) -> float:
    if symbols.alarmed_at and n < symbols.alarmed_at + CHANGE_ECHO:
        return 0.0
    return DECLARED if symbols.change >= 1 else float(0.9 * symbols.change)


@subkernel
def _weigh_surprise(symbols: Record, fade: float) -> None:
    """A symbol, or a stretch of them, much less likely than any before.

    A stretch is judged by the bits that a rival gains on the learner, if the rival holds that
    some symbols are now drawn at random. While the learner is right, 2^gain is a martingale.
    """
    surprise, top = symbols.surprise, symbols.top_surprise
    limit = max(MIN_SURPRISE, top + SURPRISE_MARGIN)
    symbols.sizes[SYMBOL] = surprise / limit
    # Records climb by steps, so that a fault is still a fault the second time.
    symbols.top_surprise = max(top * (1 - fade / 8), min(surprise, top + CLIMB))
    odds = 1 - AT_RANDOM + AT_RANDOM * np.exp2(min(surprise, limit)) / symbols.symbols
    if symbols.gain or odds > 1:
        symbols.gain = max(symbols.gain + np.log2(odds) - LEAK, 0.0)
        limit = max(MIN_GAIN, symbols.top_gain + SURPRISE_MARGIN)
        symbols.sizes[SEQUENCE] = symbols.gain / limit
        symbols.gain_peak = max(symbols.gain_peak, symbols.gain)
        if symbols.gain >= limit or not symbols.gain:
            climbed = min(symbols.gain_peak, symbols.top_gain + 2 * CLIMB)
            symbols.top_gain = max(symbols.top_gain, climbed)
            symbols.gain_peak = symbols.gain = symbols.gain / 2
    symbols.top_gain *= 1 - fade / 8


@subkernel
def longest_run(symbols: Record) -> int:
    """Of the present symbol, or of any while it has had few."""
    slot = symbols["slot"] % SLOTS
    own = symbols["runs"][slot] >= MIN_RUNS
    return int(symbols["longest_run"][slot] if own else symbols["longest_of_all"])


@subkernel
def run_strength(symbols: Record) -> float:
    """1 for a run three times as long as ever before."""
    if symbols["all_runs"] < MIN_RUNS:
        return 0.0
    return float(symbols["run"] / (3 * longest_run(symbols) + 16))


@subkernel
def weigh_symbols(symbols: Record, n: int, fade: float) -> tuple[float, int]:
    """The strongest evidence, and its kind."""
    sizes = symbols.sizes
    sizes[SYMBOL] = sizes[SEQUENCE] = 0.0
    if n > WARM_UP // 3:  # Before that, the surprise is the learner's ignorance.
        _weigh_surprise(symbols, fade)
    sizes[CHANGE], run = _change_strength(symbols, n), run_strength(symbols)
    # In the end even this is the new normal.
    sizes[RUN] = min(run, 1.4) if run < 10 or symbols.run < 5000 else 0.0
    lead = 0
    for kind in range(1, RUN + 1):
        if sizes[kind] > sizes[lead]:
            lead = kind
    return sizes[lead], lead


@subkernel
def symbols_dwell(symbols: Record, n: int) -> bool:
    return bool(symbols.all_runs < (1 - DWELLING_SHARE) * n)


@subkernel
def in_doubt(symbols: Record, n: int) -> bool:
    """Whether surprising symbols may yet turn out to be a change of pattern."""
    suspected = symbols.gain > MIN_GAIN / 4 or (symbols.gain > 0 and symbols.change > 0.25)
    return bool(suspected and n < symbols.alarmed_at + CHANGE_ECHO / 2)
