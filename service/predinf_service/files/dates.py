"""Turns a column of dates and times into seconds since the Unix epoch."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode.times import EARLIEST, LATEST, epoch_unit

from .cells import plain_numbers
from .series import Floats, Options
from .zones import offsets_of_letters, zone_of

DAY = 86_400
_SPREADSHEET_DAYS = (20_000, 80_000)
"""Spreadsheets count days from 1899-12-30; these are 1954 and 2119."""

_SPREADSHEET_EPOCH = 25_569
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"
    rf"|[0-9]{{1,4}}[-/. ]+{_MONTH}[-/., ]+[0-9]{{1,4}}"
    rf"|{_MONTH}[-/. ]+[0-9]{{1,2}}[-/, ]+[0-9]{{2,4}}"
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s?(?P<half>[ap]m)?\s?(?P<zone>Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[0-9]{1,2}):?(?P<zone_minute>[0-9]{2})?)?"
    r"(?:\s(?P<letters>[a-z]{3,5}))?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
STAMP = rf"{_WEEKDAY}(?P<date>{_DATE})(?:[T\s,_]+{_CLOCK})?"
_STAMP = f"(?i)^{STAMP}$"
CLOCK_ONLY = r"^[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?i:\s?[ap]m)?$"
_COMPACT = (
    r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])[T_ ]?([0-2][0-9])?([0-5][0-9])?([0-5][0-9])?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[-+]\d\d:?\d\d)?")
_ISO_WIDTH = len("2024-01-31 12:00:00")
_HEADING_OFFSET = re.compile(r"(?:GMT|UTC) ?([-+])(\d\d?):?(\d\d)?")
_HEADING_UNITS = {"ms": 1e-3, "millis": 1e-3, "us": 1e-6, "min": 60, "minutes": 60, "hours": 3600}
_SECONDS = re.compile(r"\b(m?s|secs?|seconds|elapsed|millis)\b|_m?s$", re.IGNORECASE)
_CLEARLY_SHORTER = 5


class Times(NamedTuple):
    seconds: Floats
    zone: str | None = None
    elapsed: bool = False  # They count from some start, and are no dates.


def is_stamp(cells: pl.Series) -> pl.Series:
    """Which cells are a date, with or without a time. 1.234.567 is a number."""
    return cells.str.contains(_STAMP) & ~cells.str.contains(
        r"^[0-9]+\.[0-9]+\.([0-9]{1}|[0-9]{3})$"
    )


def to_seconds(cells: pl.Series, options: Options) -> Times:
    """Each cell's time, or NaN. The series' name is its heading, which may give a zone or unit."""
    sample = cells.drop_nulls().head(200)
    if 2 * sample.str.contains(_COMPACT).sum() > len(sample) > 0 and len(sample[0]) != 10:
        cells = _spelled_out(cells)
    elif 2 * sample.str.contains(CLOCK_ONLY).sum() > len(sample):
        seconds = _from_stamps("1970-01-01 " + cells, Options()).seconds
        midnights = pl.Series(seconds).fill_nan(None).forward_fill().diff() < -DAY / 2
        days = np.cumsum(midnights.fill_null(False).to_numpy(), dtype=np.float64)
        return Times(seconds + days * DAY, elapsed=True)
    elif 2 * is_stamp(sample).sum() <= len(sample):
        return _from_counts(cells)
    return _from_stamps(cells, options)


def _spelled_out(cells: pl.Series) -> pl.Series:
    """20240131 and 202401311200 as ISO dates."""
    parts = cells.str.extract_groups(_COMPACT).struct.unnest()
    clock = (pl.nth(index).fill_null("00") for index in (3, 4, 5))
    text = pl.format("{}-{}-{} {}:{}:{}", pl.nth(0), pl.nth(1), pl.nth(2), *clock)
    return parts.select(text.alias(cells.name)).to_series()


def _from_counts(cells: pl.Series) -> Times:
    """Epoch counts, a spreadsheet's days, or seconds from some start."""
    counts = plain_numbers(cells)
    known = counts[np.isfinite(counts)]
    if not len(known):
        return Times(np.full(len(cells), np.nan))
    if unit := epoch_unit(float(np.median(known))):
        dates = (counts >= EARLIEST * unit) & (counts < LATEST * unit)
        return Times(np.where(dates, counts / unit, np.nan))
    if (
        _SPREADSHEET_DAYS[0] < known.min()
        and known.max() < _SPREADSHEET_DAYS[1]
        and not _SECONDS.search(cells.name)
    ):
        return Times(np.round((counts - _SPREADSHEET_EPOCH) * DAY))
    words = re.findall("[a-z]+", cells.name.lower())
    scale = next((_HEADING_UNITS[word] for word in words if word in _HEADING_UNITS), 1)
    return Times(np.where(np.abs(counts) < LATEST, counts * scale, np.nan), elapsed=True)


def _from_stamps(cells: pl.Series, options: Options) -> Times:
    wall, offset = _iso(cells) or _any_style(cells, options)
    if stated := _HEADING_OFFSET.search(cells.name):
        sign, hours, minutes = stated.groups("0")
        usual: Floats | int = int(f"{sign}1") * (int(hours) * 3600 + int(minutes) * 60)
    else:
        usual = _zone_offsets(wall, options.timezone) if options.timezone else 0
    offset = np.where(np.isnan(offset), usual, offset)
    seconds = np.where(wall - offset < LATEST, wall - offset, np.nan)
    return Times(seconds, options.timezone or zone_of(seconds, offset))


def _iso(cells: pl.Series) -> tuple[Floats, Floats] | None:
    """The quick way, for a column that is all in one ISO 8601 style."""
    style = _ISO.fullmatch(cells.drop_nulls()[0])
    if not style:
        return None
    # The fixed-width part has a far quicker parser, and what follows it seldom varies much.
    seconds = _parsed(cells.str.head(_ISO_WIDTH), f"%Y-%m-%d{style[1]}%H:%M:%S")
    tails = cells.str.slice(_ISO_WIDTH)
    distinct = tails.unique()
    extra = _parsed("1970-01-01 00:00:00" + distinct, f"%F %T%.f{'%#z' if style[2] else ''}")
    extra = tails.replace_strict(distinct, extra) if len(distinct) > 1 else extra
    if (seconds + extra).null_count() > cells.null_count():
        return None
    offset = -np.floor(extra.to_numpy())  # The rest of the tail is a fraction of a second.
    wall = (seconds + extra).to_numpy() + offset
    return wall, np.broadcast_to(offset if style[2] else np.nan, len(wall))


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    return (
        cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.epoch() / 1e6
    )


def _any_style(cells: pl.Series, options: Options) -> tuple[Floats, Floats]:
    """Wall-clock seconds, and the offset from UTC where the cell gives one."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase().replace_strict({"am": 0, "pm": 12}, default=None)
    hour = (number("hour") % 12 + half).fill_null(number("hour"))
    sign = pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None)
    valid = (hour <= 24) & (number("minute") < 60) & (number("second") < 61)
    parts = cells.str.extract_groups(_STAMP).struct.unnest()
    parts = parts.select(
        "date",
        letters=pl.col("letters").str.extract("^([A-Z]+T|UTC|MSK|WIB|MES?Z)$"),
        clock=pl.when(valid).then(hour * 3600 + number("minute") * 60 + number("second")),
        offset=(sign * (number("zone_hour") * 3600 + number("zone_minute") * 60)).fill_null(
            pl.when(pl.col("zone").is_not_null()).then(0)
        ),
    )
    wall, offset = _wall_clock(parts, options.date_order), parts["offset"]
    letters = set(parts["letters"].filter(offset.is_null()).drop_nulls())
    if letters and not np.isnan(wall).all():
        year = 1970 + int(np.clip(np.nanmedian(wall) / (365.25 * DAY), 0, 300))
        known = offsets_of_letters(letters, year, options.timezone)
        if not options.timezone and (unknown := letters - known.keys()):
            raise UserError(
                f"the letters {min(unknown)} after its times do not name one zone: "
                "pass --timezone with a name such as Europe/Berlin"
            )
        stated = parts["letters"].replace_strict(known, default=None, return_dtype=pl.Float64)
        offset = offset.fill_null(stated)
    return wall, offset.to_numpy()


def _wall_clock(parts: pl.DataFrame, order: str | None) -> Floats:
    """Reads the dates in the one order of year, month and day that makes sense of them."""
    written = parts["date"].drop_nulls().unique(maintain_order=True)
    readings: list[Floats] = []
    for candidate in [order] if order else ["ymd", "dmy", "mdy"]:
        days = pl.Series([_day(text, candidate) for text in written], dtype=pl.Float64)
        day = parts["date"].replace_strict(written, days, return_dtype=pl.Float64)
        wall: Floats = (day * DAY + parts["clock"]).to_numpy()
        if not any(np.array_equal(wall, other, equal_nan=True) for other in readings):
            readings.append(wall)
    fewest_faults = min(np.isnan(wall).sum() for wall in readings)
    readings = sorted((w for w in readings if np.isnan(w).sum() == fewest_faults), key=_span)
    best, rivals = readings[0], readings[1:]
    # Readings that run on through midnight show which number is the day.
    runs_on = parts["clock"].n_unique() > 1
    if rivals and not (runs_on and _span(best) * _CLEARLY_SHORTER < _span(rivals[0])):
        raise UserError(
            f"the date {written[0]!r} can be read in more than one way: "
            "pass --date-order dmy, mdy or ymd"
        )
    return best


def _span(times: Floats) -> float:
    known = times[~np.isnan(times)]
    return float(np.ptp(known)) if len(known) else 0.0


def _day(text: str, order: str) -> int | None:
    """Days since 1970, if `text` is a date in this order."""
    words = re.findall("[0-9]+|[a-z]+", text.lower())
    if len(words[0]) == 4 and words[0].isdigit():
        order = "ymd"
    elif words[1].isalpha() or words[0].isalpha():
        order = "dmy" if words[1].isalpha() else "mdy"
    elif order == "mdy" and "." in text:
        order = "dmy"  # nobody writes the month first with dots
    year, month, day = (words[order.index(part)] for part in "ymd")
    century = {2: 1900 if year >= "69" else 2000, 4: 0}.get(len(year))
    if century is None:
        return None
    try:
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        return (date(century + int(year), number, int(day)) - date(1970, 1, 1)).days
    except ValueError:
        return None


def _zone_offsets(wall: Floats, zone: str) -> Floats:
    """The zone's offset at each wall-clock time. In the repeated hour, file order tells which."""
    local = (pl.Series(wall).fill_nan(None) * 1e3).cast(pl.Int64).cast(pl.Datetime("ms"))
    again = (local < local.cum_max()) | ~local.is_first_distinct()
    which = again.fill_null(False).replace_strict({True: "latest", False: "earliest"})
    try:
        utc = local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
    except pl.exceptions.PolarsError:
        raise UserError(f"--timezone {zone} is not a zone such as Europe/Berlin") from None
    return ((local.dt.epoch("ms") - utc.dt.epoch("ms")) / 1e3).to_numpy()
