"""Tables that have a row for each sensor and a column for each time."""

import polars as pl

from predinf_service.decode.units import tidy_unit

from .dates import is_stamp
from .grid import Grid, unique_names

_FEWEST_TIMES = 3
_UNIT_HEADINGS = ("unit", "units", "uom", "unit_of_measurement")


def upright(grid: Grid) -> Grid:
    """The table with a row for each time. One that has that already is left as it is."""
    headings = pl.Series(grid.cells.columns, dtype=pl.String)
    times = headings.filter(is_stamp(headings))
    labels = headings.filter(~headings.is_in(times.implode())).to_list()
    if len(times) < max(_FEWEST_TIMES, len(labels)) or grid.timed.intersection(labels):
        return grid
    unit = next((name for name in labels if name.lower() in _UNIT_HEADINGS), None)
    names = unique_names(_row_names(grid, [name for name in labels if name != unit]))
    cells = grid.cells[times.to_list()].transpose(column_names=names)
    time = next(name for name in ("time", "time of the reading") if name not in names)
    units = dict(zip(names, map(tidy_unit, grid.cells[unit]), strict=True)) if unit else {}
    lines = pl.repeat(grid.lines[0] - 1, len(times), eager=True)
    return Grid(cells.insert_column(0, times.alias(time)), lines, {time}, True, units)


def _row_names(grid: Grid, labels: list[str]) -> list[str]:
    """Each row's first label, and as many more as it takes to tell it from the others."""
    names = pl.repeat("", grid.cells.height, eager=True)
    for label in labels:
        longer = (names + "/" + grid.cells[label].fill_null("")).str.strip_chars("/")
        names = longer.zip_with(names.is_duplicated() | (names == ""), names)
    return names.to_list()
