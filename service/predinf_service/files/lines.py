"""Files with one reading on each line."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode import Value
from predinf_service.decode.units import unit_in_name
from predinf_service.decode.values import MAX_STATE_LENGTH
from predinf_stream.machine.limits import MAX_SYMBOLS

from .cells import is_gap, is_number
from .dates import is_stamp
from .grid import column_name, is_name
from .series import FileContents, Options, Series
from .tables import read_column, to_symbols

_Block: TypeAlias = tuple[pl.Series, pl.Series]
"""The cells that are not blank, and their line numbers."""

_BLOCK_CHARACTERS = 500_000
_DIGITS_AS_SYMBOLS = 16
"""Up to this many different whole numbers, with no heading, are an alphabet: 0 and 1, a die."""


def read_lines(
    text: str, name: str, is_csv: bool, options: Options, contents: FileContents
) -> None:
    """Adds the one series. Every line that is not blank counts, whatever it says."""
    blocks = partial(_blocks, text, is_csv)
    head, head_lines = _first_cells(blocks())
    heading = options.header
    if heading is None and (heading := _heading(head, head_lines, is_csv)):
        word = head.filter(head_lines == heading)[0]
        heading *= sum((cells == word).sum() for cells, _ in blocks()) == 1
    if heading:
        name = (
            "".join(word for cells, lines in blocks() for word in cells.filter(lines == heading))
            or name
        )
        blocks = partial(blocks, heading)
    head, _ = _first_cells(blocks())
    if head.is_empty():
        raise UserError("it has no readings")
    if options.format is None:
        _refuse_prose(head)
    name = options.rules.renamed(column_name(name))
    if options.rules.for_stream(name).kind != "number" and not heading and _are_symbols(blocks()):
        symbols: list[Value] = []
        for cells, _ in blocks():
            symbols += to_symbols(cells)
        contents.series.append(Series(name, symbols))
        return
    cells, lines = map(pl.concat, zip(*blocks(), strict=True))
    values, unit = read_column(name, cells.alias(name), lines, None, options, contents)
    contents.series.append(Series(name, values, unit=unit or unit_in_name(name)))


def _blocks(text: str, is_csv: bool, after_line: int = 0) -> Iterator[_Block]:
    """A long file's cells take many times its size, so they are made a part at a time."""
    start, line = 0, 1
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) % (len(text) + 1)
        block = text[start:end]
        cells = pl.Series([block]).str.split("\n").explode().str.strip_chars()
        if is_csv and '"' in block:
            cells = cells.str.replace(r'^"(.*)"$', "$1").str.replace_all('""', '"', literal=True)
        filled = (cells != "").arg_true()
        filled = filled.filter(filled + line > after_line)
        yield cells.gather(filled), filled + line
        start, line = end + 1, line + len(cells)


def _first_cells(blocks: Iterator[_Block]) -> _Block:
    nothing = pl.Series(dtype=pl.String), pl.Series(dtype=pl.UInt32)
    cells, lines = next((block for block in blocks if len(block[0])), nothing)
    return cells.head(1000), lines.head(1000)


def _heading(cells: pl.Series, lines: pl.Series, is_csv: bool) -> int:
    """The line of a word above numbers or in a CSV, which is a heading if it never comes again."""
    head = cells.head(200)
    numeric = is_number(head) | is_gap(head)
    start = numeric.arg_max() or 0
    above_numbers = start and numeric[start:].sum() >= 0.9 * (len(head) - start)
    if above_numbers and (start == 1 or is_csv):  # below any title, above any unit
        at = max(range(start), key=lambda at: (is_name(head[at]), " " not in head[at], at))
    elif is_csv and len(cells) and not numeric[0]:
        at = 0
    else:
        return 0
    return int(lines[at])


def _are_symbols(blocks: Iterator[_Block]) -> bool:
    counts: Counter[str] = Counter()
    for cells, _ in blocks:
        counts.update(dict(cells.alias("cell").value_counts().rows()))
        if len(counts) > MAX_SYMBOLS:
            return False
    distinct = pl.Series(list(counts))
    whole = distinct.str.contains(r"^-?[0-9]+$")
    words = ~is_number(distinct)
    real_words = words & ~is_gap(distinct, among_numbers=True)
    if (
        2 * sum(counts[word] for word in distinct.filter(words)) > counts.total()
        and real_words.any()
    ):
        return True
    if not (whole | words).all():
        return False
    if words.any() and not real_words.any():
        return not whole.any()  # numbers with gaps
    return len(distinct) <= _DIGITS_AS_SYMBOLS or 2 * real_words.sum() > whole.sum()


def _refuse_prose(sample: pl.Series) -> None:
    if len(sample) == 1 and len(sample[0]) > MAX_STATE_LENGTH:
        raise UserError("its readings are all on one line: put each on its own")
    if is_stamp(sample).all():
        raise UserError("it has times but no readings")
    words = sample.filter(~is_number(sample))
    if words.n_unique() > max(100, 0.9 * len(sample)):
        raise UserError(
            f"nearly every line is different, as is {words[0][:40]!r}: "
            "pass --delimiter if it is a table, --trials if each line is a trial, "
            "or --format lines if each line is a symbol"
        )
