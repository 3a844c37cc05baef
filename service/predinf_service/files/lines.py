"""Files with one reading on each line."""

import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode.values import MAX_STATE_LENGTH
from predinf_stream.machine.limits import MAX_SYMBOLS

from .cells import is_gap, is_number
from .dates import is_stamp
from .grid import column_name, is_name
from .series import FileContents, Options, Series
from .tables import read_column, to_symbols

_DIGITS_AS_SYMBOLS = 16
"""Up to this many different whole numbers, with no heading, are an alphabet: 0 and 1, a die."""


def read_lines(
    text: str, name: str, is_csv: bool, options: Options, contents: FileContents
) -> None:
    """Adds the one series. Every line that is not blank counts, whatever it says."""
    cells = pl.Series([text]).str.split("\n").explode().str.strip_chars()
    if is_csv and '"' in text:
        cells = cells.str.replace(r'^"(.*)"$', "$1").str.replace_all('""', '"', literal=True)
    lines = (cells != "").arg_true()
    cells, lines = cells.gather(lines), lines + 1
    heading = _heading(cells, lines, is_csv) if options.header is None else options.header
    if heading:
        name = "".join(cells.filter(lines == heading)) or name
        cells, lines = cells.filter(lines > heading), lines.filter(lines > heading)
    if cells.is_empty():
        raise UserError("it has no readings")
    if options.format is None:
        _refuse_prose(cells)
    name = options.rules.renamed(column_name(name))
    if options.rules.for_stream(name).kind != "number" and not heading and _are_symbols(cells):
        contents.series.append(Series(name, to_symbols(cells)))
        return
    values = read_column(name, cells.alias(name), lines, None, options, contents)
    contents.series.append(Series(name, values))


def _heading(cells: pl.Series, lines: pl.Series, is_csv: bool) -> int:
    """The line of the heading, or 0: a word that never comes again, above numbers or in a CSV."""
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
    return int(lines[at]) if (cells == cells[at]).sum() == 1 else 0


def _are_symbols(cells: pl.Series) -> bool:
    distinct = cells.unique()
    if len(distinct) > MAX_SYMBOLS:
        return False
    whole = distinct.str.contains(r"^-?[0-9]+$")
    words = ~is_number(distinct)
    real_words = words & ~is_gap(distinct, among_numbers=True)
    if 2 * cells.is_in(distinct.filter(words).implode()).sum() > len(cells) and real_words.any():
        return True
    if not (whole | words).all():
        return False
    if words.any() and not real_words.any():
        return not whole.any()  # numbers with gaps
    return len(distinct) <= _DIGITS_AS_SYMBOLS or 2 * real_words.sum() > whole.sum()


def _refuse_prose(cells: pl.Series) -> None:
    sample = cells.head(1000)
    if len(cells) == 1 and len(cells[0]) > MAX_STATE_LENGTH:
        raise UserError("its readings are all on one line: put each on its own")
    if is_stamp(sample).all():
        raise UserError("it has times but no readings")
    words = sample.filter(~is_number(sample))
    if words.n_unique() > max(100, 0.9 * len(sample)):
        raise UserError(
            f"nearly every line is different, as is {words[0][:40]!r}: "
            "pass --delimiter if it is a table, or --format lines if each line is a symbol"
        )
