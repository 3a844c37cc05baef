"""Files of trials: many short sequences from one source."""

import csv
import re
from collections import Counter
from itertools import groupby
from pathlib import Path

from predinf_service.common.errors import UserError

from .reader import read_file
from .series import Options
from .source import read_source

Trial = list[str | float | None]

_GAPS = {"", "na", "nan", "n/a", "null"}
_WHOLE = re.compile(r"(?<=\d)\.0+$")


def read_trials(path: Path | None, options: Options) -> list[Trial]:
    """One trial on each line, or one symbol on each line and a blank line after each trial.

    With `options.by`, a table with one symbol in each row, and a column that names its trial.
    """
    if options.by:
        if len(options.columns) != 1:
            raise UserError("with --trials and --by, name the column of symbols with --column")
        return [list(series.values) for series in read_file(path, options).series]
    try:
        lines = read_source(path, options.encoding).strip("\n").split("\n")
        rows = _rows(lines[options.header or 0 :], options.delimiter)
    except (UserError, csv.Error) as error:
        raise UserError(f"{path or 'standard input'}: {error}") from None
    if options.header is None and _has_heading(rows):
        rows = rows[1:]
    if _has_labels(rows):
        rows = [row[1:] for row in rows]
    return [[None if c.lower() in _GAPS else _WHOLE.sub("", c) for c in row] for row in rows]


def _rows(lines: list[str], delimiter: str | None) -> list[list[str]]:
    filled = [line for line in lines if line.strip()]
    marks = Counter(mark for line in filled for mark in "\t;," if mark in line)
    if not delimiter and marks and 2 * max(marks.values()) > len(filled):
        delimiter = marks.most_common(1)[0][0]
    if delimiter and delimiter != " ":
        cells = csv.reader(filled, delimiter=delimiter, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in cells]
    if any(len(line.split()) > 1 for line in filled):
        return [line.split() for line in filled]
    blocks = [list(block) for full, block in groupby(map(str.strip, lines), bool) if full]
    symbols = [symbol for block in blocks for symbol in block]
    # Lines that seldom recur are trials spelled in characters, whatever blank lines part them.
    parted = 1 < len(blocks) <= len(symbols) / 2 and len(set(symbols)) <= len(symbols) / 4
    return blocks if parted or set(map(len, symbols)) == {1} else [list(line) for line in symbols]


def _has_heading(rows: list[list[str]]) -> bool:
    """A first row of names that are all different, and mostly never come again."""
    if len(rows) < 3 or len(set(rows[0])) != len(rows[0]):
        return False
    if not rows[0][0]:  # The corner above a column of labels.
        return _has_labels(rows[1:])
    return 2 * len(set(rows[0]) - {cell for row in rows[1:] for cell in row[1:]}) > len(rows[0]) > 1


def _has_labels(rows: list[list[str]]) -> bool:
    """A first column that is different in every row, and more various than all the rest."""
    firsts = {row[0] for row in rows if row}
    return len(firsts) == len(rows) > len({cell for row in rows for cell in row[1:]}) > 0
