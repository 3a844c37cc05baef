"""Which columns of a table are the time, which name the stream, and which hold readings."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode import Reason
from predinf_service.decode.keys import Role, key_role, snake_case

from .cells import is_gap, is_number, plain_numbers
from .dates import CLOCK_ONLY, is_stamp
from .grid import Grid
from .series import Floats, Options

_SAMPLE = 1000
_VALUE = re.compile(r"value|val|state|reading|payload|wert")
_KEY = re.compile(
    r"entity|sensor|device|topic|metric|measurement|field|tags?|variable|parameter|series|stream"
    r"|station|location|site|room|node|channel|key|quantity"
)
_ROW_NUMBER = re.compile(r"|unnamed_0|index|row|line|no|nr|record|sample|step")
_COUNTER = re.compile(r"count|total|value|energy|puls|meter")
_DESCRIPTION = re.compile(r"(^|_)(units?|uom|description|icon|comments?|notes?|remarks?)(_|$)")
_EPOCHS = [(9e8 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]


@dataclass
class ColumnLayout:
    """The part that each column plays."""

    time: list[str] = field(default_factory=list)
    """None, one, or a date and a time of day."""
    keys: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    skipped: dict[str, Reason] = field(default_factory=dict)


def lay_out(grid: Grid, options: Options) -> ColumnLayout:
    """Follows the options, and works the rest out from headings and cells."""
    layout = ColumnLayout(values=[find(grid, name, "--column") for name in options.columns])
    layout.keys = [find(grid, name, "--by") for name in options.by]
    taken = {*layout.values, *layout.keys}
    plain = grid.plain
    samples = {c.name: c if c.name in plain else _sample(c) for c in grid.cells.get_columns()}
    free = {n: s for n, s in samples.items() if len(s) and n not in taken}
    texts = {name: sample for name, sample in free.items() if name not in plain}
    dated = [name for name, sample in texts.items() if _mostly(is_stamp(sample))]
    clocks = [name for name, sample in texts.items() if _mostly(sample.str.contains(CLOCK_ONLY))]
    if options.time is None:
        layout.time = _time_columns(grid, free, dated, clocks)
    elif options.time != "none":
        layout.time = [find(grid, options.time, "--time")]
    if grid.headed:
        layout.skipped = {
            name: Reason.MISSING
            for name, sample in samples.items()
            if sample.is_empty() and not name.startswith("column ")
        }
    for name in layout.time:
        free.pop(name, None)
    for name in list(free):
        if name in dated or name in clocks or (layout.time and key_role(name) is Role.CLOCK):
            layout.skipped[name] = Reason.TIMESTAMP
            del free[name]
    numeric = {name for name, sample in free.items() if name in plain or _is_numeric(sample)}
    _assign(grid, free, numeric, layout, find_keys=not options.by, find_values=not options.columns)
    return layout


def find(grid: Grid, wanted: str, option: str) -> str:
    """The column that the user means, by heading in any case or by number from 1."""
    names = grid.cells.columns
    for name in sorted(names, key=lambda name: name != wanted):
        if name.casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise UserError(f"{option} {wanted}: no such column among {', '.join(names[:20])}")


def is_value_heading(name: str) -> bool:
    """Whether a heading says only "the value", so that other columns must say of what."""
    return bool(_VALUE.fullmatch(snake_case(name)))


def _sample(cells: pl.Series) -> pl.Series:
    filled = cells.drop_nulls()
    return filled if len(filled) < 2 * _SAMPLE else filled.gather_every(len(filled) // _SAMPLE)


def _known(cells: pl.Series) -> Floats:
    numbers = plain_numbers(cells)
    return numbers[~np.isnan(numbers)]


def _mostly(flags: pl.Series) -> bool:
    return 2 * flags.sum() > len(flags)


def _is_numeric(sample: pl.Series) -> bool:
    filled = sample.filter(~is_gap(sample, among_numbers=True))
    return _mostly(is_number(filled))


def _time_columns(
    grid: Grid, free: dict[str, pl.Series], dated: list[str], clocks: list[str]
) -> list[str]:
    if dated:
        best = max(dated, key=lambda name: (free[name].n_unique(), name in grid.timed))
        date_only = not free[best].str.contains(":", literal=True).any()
        return [best, clocks[0]] if date_only and clocks else [best]
    counts = [name for name, sample in free.items() if _counts_time(grid, name, sample)]
    # With nothing else in the file, even a column called "time" holds the readings.
    return (counts or clocks)[:1] if len(free) > 1 else []


def _counts_time(grid: Grid, name: str, sample: pl.Series) -> bool:
    """Whether a column of numbers is the time, unlike "response time" or a meter's total."""
    named = name in grid.timed or snake_case(name) in ("t", "t_s", "t_ms")
    if grid.headed and not named:
        return False
    counts = _known(sample := _sample(sample))
    if 2 * len(counts) <= len(sample):
        return name in grid.timed and key_role(name) is Role.CLOCK and "up" not in name.lower()
    epoch = any(low <= np.median(counts) < high for low, high in _EPOCHS)
    steps = np.diff(counts)
    ordered = min((steps < 0).sum(), (steps > 0).sum()) <= len(steps) // 10 and steps.any()
    if not grid.headed:
        return bool(ordered and (epoch or _are_spreadsheet_minutes(counts)))
    return bool(epoch or ordered)


def _are_spreadsheet_minutes(days: Floats) -> bool:
    minutes = days * 1440
    on_minutes = np.abs(minutes - np.round(minutes)).max() < 0.01
    return bool(days.min() > 36_526 and days.max() < 55_000 and on_minutes and (days * 8 % 1).any())


def _assign(
    grid: Grid,
    free: dict[str, pl.Series],
    numeric: set[str],
    layout: ColumnLayout,
    find_keys: bool,
    find_values: bool,
) -> None:
    """Shares out the remaining columns between keys, values and skips."""
    has_value = any(map(is_value_heading, grid.cells.columns))
    keys = _influx_keys(free, numeric) or [
        name for name in free if _is_key(grid, name, name in numeric, layout.time, has_value)
    ]
    reasons = {
        name: reason
        for name in free
        if name not in keys and (reason := _objection(grid, name, name in numeric, free))
    }
    values = [name for name in free if name not in keys and name not in reasons]
    if find_values:
        # With no other values, which sensor fired is itself the reading.
        layout.values = values or keys or list(free)
    chosen = set(layout.values)
    layout.skipped |= {name: why for name, why in reasons.items() if name not in chosen}
    if not find_keys:
        return
    unnamed = any(map(is_value_heading, layout.values)) or "_measurement" in free
    for name in keys:
        if name not in layout.values and (unnamed or grid.cells[name].n_unique() > 1):
            layout.keys.append(name)
        elif name not in layout.values:
            layout.skipped[name] = Reason.METADATA


def _influx_keys(free: dict[str, pl.Series], numeric: set[str]) -> list[str]:
    """Names a series as its line protocol would: measurement, tags in order of key, field."""
    if "_measurement" not in free and "_field" not in free:
        return []
    tags = sorted(
        name
        for name in free
        if name not in ("result", "table", "_measurement", "_field", "_value")
        and ("_value" in free or name not in numeric)
    )
    return [name for name in ("_measurement", *tags, "_field") if name in free]


def _is_key(grid: Grid, name: str, numeric: bool, time: list[str], has_value: bool) -> bool:
    """Whether a column says which stream its row belongs to."""
    words, cells = snake_case(name), grid.cells
    if is_value_heading(name) or _DESCRIPTION.search(words):
        return False
    role = key_role(name)
    # Numbers under "sensor" may be its readings, unless another column is called the value.
    names = not numeric or has_value
    named = role is Role.IDENTIFIER or (names and _KEY.fullmatch(words))
    named = named or (role is Role.LABEL and not numeric)
    if numeric and not (named or _KEY.fullmatch(words)):
        return False
    if not named and not time:
        return False
    if 2 * cells[name].n_unique() > max(cells.height, 2):
        return False
    if named:
        return True
    # Under any heading: times repeat, but hardly ever for one entry of this column.
    repeats = cells.height - cells.n_unique(time)
    return (
        3 * repeats > cells.height and cells.height - cells.n_unique([*time, name]) < repeats / 20
    )


def _objection(grid: Grid, name: str, numeric: bool, free: dict[str, pl.Series]) -> Reason | None:
    words, sample = snake_case(name), free[name]
    if name in ("result", "table") and ("_measurement" in free or "_value" in free):
        return Reason.METADATA
    if key_role(name) is Role.IDENTIFIER or (numeric and _numbers_rows(grid, name)):
        return Reason.IDENTIFIER
    if not numeric and _DESCRIPTION.search(words):
        return Reason.METADATA
    if not numeric and len(sample) >= 100 and sample.n_unique() > 0.9 * len(sample):
        return Reason.TEXT
    return None


def _numbers_rows(grid: Grid, name: str) -> bool:
    plain = grid.plain.get(name)
    numbers = _known(grid.cells[name].head(_SAMPLE)) if plain is None else plain[:_SAMPLE]
    numbers = numbers[~np.isnan(numbers)]
    words = snake_case(name)
    if len(numbers) < 3 or _COUNTER.search(words) or np.mean(np.abs(np.diff(numbers)) == 1) < 0.95:
        return False
    rising = len(np.unique(numbers)) == len(numbers)
    unheaded = name.startswith("column ")
    return bool(rising and (unheaded or _ROW_NUMBER.fullmatch(words) or numbers.min() in (0, 1)))
