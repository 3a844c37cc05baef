"""From a file's bytes to its text."""

import gzip
import sys
import unicodedata
import zlib
from pathlib import Path

import chardet

from predinf_service.common.errors import UserError

MAX_FILE_BYTES = 1 << 30

# Between all the world's single-byte encodings a file of digits gives a detector nothing to go on.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_source(path: Path | None, encoding: str | None) -> str:
    """The text of a file, or of standard input, with Unix line ends and composed accents."""
    if path and path.suffix.lower() in _WORKBOOKS:
        raise UserError("this is a workbook: save the sheet as CSV")
    data = _read_bytes(path)
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"it is over {MAX_FILE_BYTES >> 30} GiB: split it")
    if not data.strip():
        raise UserError("it is empty")
    encoding = (
        encoding
        or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    )
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise UserError(f"--encoding {encoding} is not a known encoding") from None
    except UnicodeError:
        raise UserError(f"it is not {encoding or 'plain'} text: pass --encoding") from None
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\0", ""))


def _read_bytes(path: Path | None) -> bytes:
    if path is None:
        return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(getattr(error, "strerror", None) or str(error)) from None
