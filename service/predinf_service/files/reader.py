"""Chooses how to read a file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from zoneinfo import available_timezones

import numpy as np

from predinf_service.common.errors import UserError

from .grid import SAMPLE_ROWS, find_delimiter, line_start, read_grid
from .lines import read_lines
from .messages import is_mqtt_log, read_json_records, read_mqtt_log, read_mqtt_table
from .series import FileContents, Options, Series
from .sideways import upright
from .source import read_source
from .tables import read_table

_TABLES = (".csv", ".tsv", ".tab")
_WIDEST_ROW = 20
_JSON = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*(\{|"|[-\d.]+\s*,))')
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?")
_NUMBERS_AND_BLANKS = re.compile(r"\s*[-+.\d][-+.:\deETZ]*( +([-+.\d][-+.:\deE]*|(?i:nan)))+\s*")
_FENCE = re.compile(r"\A\s*```\w*(\n.*)\n```\s*\Z", re.DOTALL)


def read_file(path: Path | None, options: Options) -> FileContents:
    """The series in a file, or in standard input for None."""
    try:
        text = read_source(path, options.encoding)
        plain = Path(path.name.removesuffix(".gz") if path else "stdin")
        return read_text(text, plain, options)
    except UserError as error:
        raise UserError(f"{path or 'standard input'}: {error}") from None


def read_text(text: str, name: Path, options: Options) -> FileContents:
    """The series in the text of the file called `name`."""
    if fenced := _FENCE.match(text):
        text = fenced[1]
    if options.timezone and options.timezone not in available_timezones():
        raise UserError(f"--timezone {options.timezone} is not a zone such as Europe/Berlin")
    contents = FileContents(timezone=options.timezone)
    _read(text, name, options, contents)
    contents.series = [series.in_time_order() for series in contents.series if _has_values(series)]
    _warn_of_lookalikes("streams", (series.name for series in contents.series), contents)
    for series in contents.series:
        if isinstance(series.values, list):
            _warn_of_lookalikes(f"{series.name}: symbols", set(series.values), contents)
    contents.skipped = +contents.skipped
    if not contents.series:
        reasons = Counter(reason for _, reason in contents.skipped)
        why = ", ".join(reason for reason, _ in reasons.most_common(3))
        raise UserError(f"it has no readings{f' (skipped: {why})' if why else ''}")
    return contents


def _read(text: str, name: Path, options: Options, contents: FileContents) -> None:
    suffix = name.suffix.lower()
    head = [line for line in text[: line_start(text, SAMPLE_ROWS)].split("\n") if line.strip()]
    if not head:
        raise UserError("it starts with nothing but blank lines")
    form = options.format or ("table" if options.delimiter else None)
    if form == "json" or (not form and (suffix in _JSON or _JSON_START.match(text))):
        read_json_records(text, name.stem, options, contents)
    elif form == "mqtt" or (not form and is_mqtt_log(head)):
        read_mqtt_log(text, options, contents)
    elif form != "lines" and (
        delimiter := _delimiter(head, bool(form) or suffix in _TABLES, options)
    ):
        if delimiter == " ":
            text, delimiter = _blanks_to_tabs(text, head), "\t"
        grid = read_grid(text, delimiter, options, contents)
        if grid.cells.height == 1 and not grid.headed and grid.cells.width > _WIDEST_ROW:
            raise UserError("its readings are all on one line: put each on its own")
        if not read_mqtt_table(grid, options, contents):
            read_table(upright(grid), delimiter, options, contents)
    else:
        read_lines(text, name.stem, suffix in _TABLES and form != "lines", options, contents)


def _delimiter(head: list[str], is_table: bool, options: Options) -> str | None:
    if options.delimiter:
        return options.delimiter
    delimiter = find_delimiter(head)
    if delimiter == "," and all(_DECIMAL_COMMA.fullmatch(line.strip()) for line in head[1:]):
        if "," not in head[0] or options.decimal == ",":
            return None
        if _DECIMAL_COMMA.fullmatch(head[0].strip()) and not options.decimal:
            raise UserError(
                f"{head[0].strip()!r} on the first line could be one number or two: "
                "pass --decimal , or --delimiter ,"
            )
    if delimiter is None:
        spaced = sum(bool(_NUMBERS_AND_BLANKS.fullmatch(line)) for line in head)
        return " " if 2 * spaced > len(head) else None
    # Words with commas in them are symbols, unless the file says that it is a table.
    has_numbers = any(re.search(rf'(^|[{delimiter}])[ "]*-?\d', line) for line in head)
    return delimiter if is_table or has_numbers or head.count(head[0]) == 1 else None


def _blanks_to_tabs(text: str, head: list[str]) -> str:
    text = "\n".join("\t".join(line.removeprefix("#").split()) for line in text.split("\n"))
    if len(head[0].lstrip("# ").split()) < len(head[-1].split()):  # one heading for date and time
        return re.sub(r"(?<=\d)\t(?=\d\d?:\d\d)", " ", text)
    return text


def _warn_of_lookalikes(what: str, names: Iterable[object], contents: FileContents) -> None:
    """ "Open" and "open" stay apart, as they would in the daemon, but one is likely a slip."""
    seen: dict[str, str] = {}
    for name in sorted(name for name in names if isinstance(name, str) and len(name) > 2):
        plain = re.sub(r"\.(?=/|$)", "", unicodedata.normalize("NFKC", name).casefold())
        if seen.setdefault(plain, name) != name:
            contents.warnings.append(f"{what} {seen[plain]!r} and {name!r} look alike but differ")
            return


def _has_values(series: Series) -> bool:
    if isinstance(series.values, list):
        return any(value is not None for value in series.values)
    return not np.isnan(series.values).all()
