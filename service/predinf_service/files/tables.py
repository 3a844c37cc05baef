"""Turns a table into series: one for each value column, and for each entry of the key columns."""

import re

import numpy as np
import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode import Reason, Value
from predinf_service.decode.limits import MAX_SYMBOL_LENGTH
from predinf_service.decode.numbers import DecimalMark
from predinf_service.decode.units import tidy_unit, unit_in_name

from .cells import is_gap, proven_marks, to_numbers
from .columns import ColumnLayout, is_value_heading, lay_out
from .dates import to_seconds
from .grid import SAMPLE_ROWS, Grid
from .series import MAX_STREAMS, FileContents, Floats, Options, Series

_UNIT_HEADING = re.compile("units?|uom|unit_of_measurement", re.IGNORECASE)
_CODES = 32
"""Up to this many different whole numbers, mixed with words, are codes and not measurements."""


def read_table(grid: Grid, delimiter: str, options: Options, contents: FileContents) -> None:
    """Adds the table's series to `contents`. Beside a time, an empty cell is no reading."""
    layout = lay_out(grid, options)
    for name, reason in layout.skipped.items():
        contents.skipped[name, reason] += grid.cells.height
    if not layout.values:
        raise UserError(f"no column has readings: {', '.join(grid.cells.columns[:20])}")
    times = _times(grid, layout, options, contents)
    usual = options.decimal or _usual_mark(grid, layout, delimiter, contents)
    unit_column = next((name for name in layout.skipped if _UNIT_HEADING.fullmatch(name)), None)
    for key, rows in _groups(grid, layout, times):
        shared_times = None if times is None else times[rows]
        for column in layout.values:
            alone = key and len(layout.values) == 1 and is_value_heading(column)
            name = "/".join(key if alone else [*key, column])
            if options.rules.excludes(name):
                contents.skipped[name, Reason.EXCLUDED] += len(rows)
                continue
            name = options.rules.renamed(name)
            rule = options.rules.for_stream(name)
            values: Floats | list[Value]
            if column in grid.plain and rule.kind != "symbol" and "," not in (usual, rule.decimal):
                values, unit = grid.plain[column][rows], ""
                filled = ~np.isnan(values)
                own = rows if times is None or filled.all() else rows[filled]
                values = values if own is rows else values[filled]
                contents.skipped[name, Reason.MISSING] += int(np.isnan(values).sum())
            else:
                own, cells = rows, _take(grid.cells[column], rows)
                if times is not None and cells.has_nulls():
                    own, cells = rows[cells.is_not_null().to_numpy()], cells.drop_nulls()
                if cells.is_empty():
                    continue
                values, unit = read_column(
                    name, cells, _take(grid.lines, own), usual, options, contents
                )
            if unit_column and len(own) and is_value_heading(column):
                unit = unit or tidy_unit(grid.cells[unit_column][int(own[-1])])
            unit = unit or grid.units.get(column) or unit_in_name(column)
            own_times = shared_times if own is rows or times is None else times[own]
            contents.series.append(Series(name, values, own_times, unit=unit))


def _take(cells: pl.Series, rows: np.ndarray) -> pl.Series:
    return cells if len(rows) == len(cells) else cells.gather(rows)


def read_column(
    name: str,
    cells: pl.Series,
    lines: pl.Series,
    usual: DecimalMark | None,
    options: Options,
    contents: FileContents,
) -> tuple[Floats | list[Value], str]:
    """A stream's cells as numbers, with their unit, if most are numbers; or else as symbols."""
    rule = options.rules.for_stream(name)
    if rule.kind == "number" or (rule.kind == "auto" and not _all_words(cells)):
        numbers, unit = to_numbers(cells, options.decimal or rule.decimal, usual)
        if not len(odd := np.flatnonzero(np.isnan(numbers))):
            return numbers, unit
        words = odd[~is_gap(cells.gather(odd), among_numbers=True).to_numpy()]
        if rule.kind == "number" or _are_measurements(numbers, len(odd), len(words)):
            contents.skipped[name, Reason.MISSING] += len(odd) - len(words)
            if len(words):
                contents.skipped[name, Reason.NOT_A_READING] += len(words)
                first = int(words[0])
                contents.warnings.append(
                    f"{name}: {cells[first][:40]!r} on line {lines[first]} is not a number like "
                    f"the rest; {len(words):,} such read as gaps"
                )
            return numbers, unit
    distinct = cells.unique()
    if len(gaps := distinct.filter(is_gap(distinct))):
        cells = cells.replace(gaps, None)
        contents.skipped[name, Reason.MISSING] += cells.null_count()
    return to_symbols(cells), ""


def _all_words(cells: pl.Series) -> bool:
    """A quick way past the reading of numbers, for a column that plainly has none."""
    if any(map(str.isdigit, cells[0] or "")):
        return False
    return not any(part.unique().str.contains(r"\d").any() for part in (cells.head(100), cells))


def to_symbols(cells: pl.Series) -> list[Value]:
    """The cells as strings, with one object for each distinct symbol."""
    distinct = cells.unique().drop_nulls()
    symbols = [*distinct.str.slice(0, MAX_SYMBOL_LENGTH), None]
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    values: list[Value] = np.array(symbols, dtype=object)[codes].tolist()
    return values


def _are_measurements(numbers: Floats, odd: int, words: int) -> bool:
    if words >= len(numbers) - odd:
        return False
    if words < max(3, len(numbers) / 100):
        return True
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return len(distinct) > _CODES or bool((distinct % 1).any())


def _times(
    grid: Grid, layout: ColumnLayout, options: Options, contents: FileContents
) -> Floats | None:
    if not layout.time:
        return None
    cells = grid.cells[layout.time[0]]
    if len(layout.time) == 2:
        cells = cells + " " + grid.cells[layout.time[1]]
    times, zone, contents.elapsed = to_seconds(cells, options)
    contents.timezone = contents.timezone or zone
    bad = np.flatnonzero(np.isnan(times))
    if len(bad):
        first = int(bad[0])
        problem = f"cannot read the time {(cells[first] or '')[:40]!r} on line {grid.lines[first]}"
        if 2 * len(bad) > len(times):
            raise UserError(f"{problem}: pass --time COLUMN, or --time none to go by row order")
        contents.skipped[cells.name, Reason.BAD_TIME] += len(bad)
        contents.warnings.append(f"{problem}; {len(bad):,} such left out")
    return times


def _usual_mark(
    grid: Grid, layout: ColumnLayout, delimiter: str, contents: FileContents
) -> DecimalMark | None:
    """The decimal mark for a column in which every number could be read both ways."""
    if delimiter != ";" and all(name in grid.plain for name in layout.values):
        return None
    columns = (grid.cells[name] for name in layout.values)
    samples = [(each.drop_nulls() if each.has_nulls() else each)[:SAMPLE_ROWS] for each in columns]
    if proven := proven_marks(samples):
        return proven.pop() if len(proven) == 1 else None
    if delimiter != ";":
        return None
    # Semicolons are usually chosen because the comma is the decimal mark.
    cells = pl.concat(samples)
    if cells.str.contains("[0-9],[0-9]").any():
        return ","
    pointed = cells.filter(cells.str.contains(r"^-?[0-9]+\.[0-9]{3}$"))
    if len(pointed):
        doubt = f"the point of {pointed[0]!r} could be a decimal mark or could group thousands"
        if any(_rolls_over(sample) for sample in samples):
            raise UserError(f"{doubt}: pass --decimal . or --decimal ,")
        contents.warnings.append(f"{doubt}; read as a decimal mark unless you pass --decimal ,")
    return None


def _rolls_over(cells: pl.Series) -> bool:
    """Whether a column has both "987" and "1.234"."""
    return cells.str.contains("^[0-9]{3}$").any() and cells.str.contains(r"^[0-9]\.[0-9]{3}$").any()


def _groups(
    grid: Grid, layout: ColumnLayout, times: Floats | None
) -> list[tuple[list[str], np.ndarray]]:
    """Each entry of the key columns, with its rows that have a readable time."""
    rows = np.arange(grid.cells.height) if times is None else np.flatnonzero(~np.isnan(times))
    if not layout.keys:
        return [([], rows)]
    keys = [grid.cells[name].gather(rows).alias(f"key {at}") for at, name in enumerate(layout.keys)]
    groups = pl.DataFrame([*keys, pl.Series("rows", rows)]).group_by(
        pl.exclude("rows"), maintain_order=True
    )
    entries = groups.agg("rows")
    if entries.height * len(layout.values) > MAX_STREAMS:
        raise UserError(
            f"{', '.join(layout.keys)} would make over {MAX_STREAMS:,} streams: "
            "pass --by with the column that names a stream"
        )
    return [
        ([part for part in key if part], own.to_numpy())
        for key, own in zip(entries.drop("rows").rows(), entries["rows"], strict=True)
    ]
