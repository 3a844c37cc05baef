"""Splits delimited text into headed columns of cells."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from statistics import multimode

import clevercsv
import numpy as np
import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode.keys import snake_case
from predinf_service.decode.limits import MAX_MAGNITUDE
from predinf_service.decode.numbers import is_unit
from predinf_service.decode.units import tidy_unit

from .cells import is_gap, is_number
from .dates import CLOCK_ONLY, is_stamp
from .series import FileContents, Floats, Options

MAX_COLUMNS = 50_000
SAMPLE_ROWS = 200
_CELLS_AT_ONCE = 1_000_000
TIME_HEADING = re.compile(
    r"(^|_)((date_?)?time(_?stamp)?|date|ts|tst|epoch|elapsed|zeit(stempel)?|datum|fecha|heure"
    r"|last_(changed|updated)|(created|recorded|received|measured)_at)(_|$)|^(seconds|millis)$"
)
_SUMMARY_ROW = r"(?i)^(grand )?(totals?|sum|summe|average|mean):?$"


@dataclass
class Grid:
    """Text cells under unique headings. An empty cell is null."""

    cells: pl.DataFrame
    lines: pl.Series
    """The line of the file that each row is on."""
    timed: set[str]
    """The columns that some row of the heading calls a time."""
    headed: bool
    units: dict[str, str]

    @cached_property
    def plain(self) -> dict[str, Floats]:
        """The columns in which every cell is empty (NaN) or a bare number.

        A call to polars costs as much as a thousand cells, so a wide table is read in few calls.
        """
        columns, height, found = self.cells.get_columns(), self.cells.height, {}
        together = max(1, _CELLS_AT_ONCE // max(height, 1))
        for start in range(0, len(columns), together):
            batch = columns[start : start + together]
            numbers = pl.concat(batch, rechunk=True).cast(pl.Float64, strict=False).to_numpy()
            rows = numbers.reshape(len(batch), height)
            counts = (np.abs(rows) < MAX_MAGNITUDE).sum(axis=1).tolist()
            for cells, row, count in zip(batch, rows, counts, strict=True):
                if 0 < count == height - cells.null_count():
                    found[cells.name] = row
        return found


def find_delimiter(lines: list[str]) -> str | None:
    """The delimiter of these lines, or None if they are one column."""
    sample = "\n".join(line[:2000] for line in lines[-50:])  # past any title
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    if not dialect or not dialect.delimiter:
        return None
    delimiter: str = dialect.delimiter
    rows = _parse(sample, delimiter)
    return delimiter if max(multimode(len(row) for _, row in rows), default=1) > 1 else None


def read_grid(text: str, delimiter: str, options: Options, contents: FileContents) -> Grid:
    """The table in `text`, without what is above its heading or below its data."""
    head = _parse(text[: line_start(text, SAMPLE_ROWS + (options.header or 0))], delimiter)
    if not head:
        raise UserError("it has no rows of data")
    width = max(len(row) for _, row in head)
    if width > MAX_COLUMNS:
        raise UserError(f"it has more than {MAX_COLUMNS:,} columns")
    rows = [row + [""] * (width - len(row)) for _, row in head]
    start, heading = _locate(rows, [line for line, _ in head], options.header)
    if start == len(rows):
        raise UserError("it has a heading but no rows of data")
    names = unique_names(rows[heading] if heading is not None else [""] * width)
    first_line = head[start][0]
    body = _split(text[line_start(text, first_line - 1) :], delimiter, width + 1, first_line)
    known = len(head[heading][1]) if heading is not None else width
    body = _without_overflow(body, known, heading is not None, contents)
    body = _without_trimmings(body, rows[heading] if heading is not None else [])
    timed = {
        name
        for column, name in enumerate(names)
        if any(TIME_HEADING.search(snake_case(row[column])) for row in rows[:start])
    }
    cells = body.drop("line", body.columns[-1])
    cells.columns = names
    below_heading = rows[heading + 1 : start] if heading is not None else []
    units = {
        name: unit
        for row in below_heading
        for name, unit in zip(names, map(tidy_unit, row), strict=True)
        if unit and is_unit(unit)
    }
    return Grid(cells, body["line"], timed, heading is not None, units)


def line_start(text: str, lines: int) -> int:
    """Where the line after the first `lines` lines starts."""
    at = 0
    for _ in range(lines):
        at = text.find("\n", at) + 1 or len(text)
    return at


def _parse(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of its first line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    rows, line = [], 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(f"line {line} has a cell too long to be a reading") from None
    return rows


def _locate(rows: list[list[str]], lines: list[int], header: int | None) -> tuple[int, int | None]:
    """The indices of the first row of data and of the heading."""
    if header == 0:
        return 0, None
    if header and header not in lines:
        raise UserError(f"--header {header}: there is nothing on that line")
    after = lines.index(header) + 1 if header else 0
    is_data, time_columns = _data_rows(rows[after:])
    if header:
        return after + (is_data.index(True) if any(is_data) else 0), after - 1
    if not any(is_data):  # all words: only the first row can be the heading
        first = next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)
        return first + 1, first
    start = is_data.index(True)
    ends = (max(at for at, cell in enumerate(row) if cell) for row in rows[start:])
    data_width = 1 + max(multimode(ends))

    def merit(at: int) -> tuple[int, bool, int, int]:
        words = {cell for cell in rows[at][:data_width] if is_name(cell)}
        time_cells = (rows[at][column] for column in time_columns or [0])
        names_time = any(TIME_HEADING.search(snake_case(cell)) for cell in time_cells)
        blank_lines_above = lines[at] - at
        return len(words), names_time, blank_lines_above, -at

    headings = [
        at for at in range(start) if 2 * sum(map(bool, rows[at])) >= sum(map(bool, rows[start]))
    ]
    return start, max(headings, key=merit, default=None)


def is_name(cell: str) -> bool:
    """Whether a cell above the data could name its column, unlike a serial number or a unit."""
    unit = cell.strip("([])")
    return any(map(str.isalpha, cell)) and not (is_unit(unit) and (unit != cell or len(unit) > 1))


def _data_rows(rows: list[list[str]]) -> tuple[list[bool], list[int]]:
    """Which rows have dates and numbers where most rows have them, and the columns of dates."""
    if not rows:
        return [], []
    cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
    dates, numbers, filled, has_digit, has_text = (
        flags.to_numpy().reshape(len(rows), -1)
        for flags in (
            is_stamp(cells) | cells.str.contains(CLOCK_ONLY),
            is_number(cells),
            ~is_gap(cells, among_numbers=True),
            cells.str.contains(r"(^|\s)-?[0-9]"),
            cells.str.contains("[A-Za-z]"),
        )
    )
    below = slice(len(rows) // 2, None)
    dated = 2 * dates[below].sum(axis=0) > len(rows[below])
    numeric = 2 * numbers[below].sum(axis=0) > filled[below].sum(axis=0)
    fits = numbers[:, numeric].sum(axis=1)
    misfits = (filled & ~numbers)[:, numeric].sum(axis=1)
    is_data = np.array(dates[:, dated].any(axis=1) if dated.any() else fits > misfits)
    # "Exported,2024-01-31" and "Time,1,2,3" half fit, but no data follows them.
    for at in reversed(range(len(rows) - 1)):
        is_data[at] &= misfits[at] == 0 or is_data[at + 1]
    if dated.any():  # Under the heading, a first row whose time is spoilt is a row all the same.
        is_data[1:-1] |= (
            (fits[1:-1] > 0) & (misfits[1:-1] == 0) & (misfits[:-2] == numeric.sum()) & is_data[2:]
        )
    else:
        # Between words and data, "about 5" and "NaN" are a first row and not more heading.
        spoilt = (has_digit | (has_text & ~filled))[:, numeric].any(axis=1)
        worded = (misfits > 0) & ~spoilt
        is_data[1:-1] |= spoilt[1:-1] & worded[:-2] & is_data[2:] & (misfits[1:-1] <= 1)
    return is_data.tolist(), dated.nonzero()[0].tolist()


def column_name(heading: str) -> str:
    """A heading on one line, and in brackets where polars would take it for a pattern."""
    name = " ".join(heading.split()).removeprefix("# ")
    return f"({name})" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def unique_names(headings: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for column, heading in enumerate(headings, 1):
        name = column_name(heading) or f"column {column}"
        names[f"{name} ({column})" if name in names else name] = None
    return list(names)


def _split(body: str, delimiter: str, width: int, first_line: int) -> pl.DataFrame:
    """A `line` column, then `width` columns of trimmed cells."""
    edge = re.escape(delimiter)
    quoted = '"' in body and bool(re.search(f'(?m)(?:^|{edge}) *"', body))
    if quoted and (f'{delimiter} "' in body or '" ' in body):
        body = re.sub(rf'(?m)(?:^|(?<={edge})) *+("(?:[^"]|"")*+") *+(?={edge}|$)', r"\1", body)
    try:
        cells = pl.read_csv(
            body.encode(),
            has_header=False,
            separator=delimiter,
            quote_char='"' if quoted else None,
            schema={f"{index}": pl.String for index in range(width)},
            truncate_ragged_lines=True,
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        lines = enumerate(body.split("\n"), first_line)
        line = next((f"line {number}" for number, text in lines if text.count('"') % 2), "a line")
        raise UserError(f"{line} has a quotation mark out of place") from None
    trimmed = pl.all().str.strip_chars()
    return cells.select(pl.when(trimmed != "").then(trimmed)).with_row_index("line", first_line)


def _without_overflow(
    body: pl.DataFrame, width: int, headed: bool, contents: FileContents
) -> pl.DataFrame:
    """Drops rows with more cells than the heading: there is no telling which cell is which."""
    extra = body.select(pl.any_horizontal(pl.nth(range(width + 1, body.width)).is_not_null()))
    lines = body["line"].filter(extra.to_series())
    if lines.is_empty():
        return body
    problem = f"line {lines[0]} has more cells than {'the heading' if headed else 'the first rows'}"
    if len(lines) > max(1, body.height // 100):
        raise UserError(
            f"{problem}: if numbers hold the delimiter, save the file with semicolons; "
            "if the heading is on another line, pass --header LINE"
        )
    contents.warnings.append(f"{problem}; {len(lines):,} such left out")
    return body.filter(~extra.to_series())


def _without_trimmings(body: pl.DataFrame, heading: list[str]) -> pl.DataFrame:
    """Drops empty rows, repeats of the heading, comment lines and a closing row of totals."""
    cells = pl.exclude("line")
    body = body.filter(~pl.nth(1).str.contains("^#( |[a-z]+$)").fill_null(False))
    # Each test of whole rows comes after a quick one, since it is slow on a wide table.
    if body.to_series(1).has_nulls():
        body = body.filter(pl.any_horizontal(cells.is_not_null()))
    named = [(at + 1, name) for at, name in enumerate(heading) if name]
    if named and named[0][1] in body.to_series(named[0][0]):
        body = body.filter(~pl.all_horizontal(pl.nth(at).eq_missing(name) for at, name in named))
    if (
        body.is_empty()
        or not pl.Series(body.row(-1)[1:], dtype=pl.String).str.contains(_SUMMARY_ROW).any()
    ):
        return body
    summary = pl.any_horizontal(cells.str.contains(_SUMMARY_ROW).fill_null(False))
    return body.head(-1) if body.tail(SAMPLE_ROWS).select(summary).to_series().sum() == 1 else body
