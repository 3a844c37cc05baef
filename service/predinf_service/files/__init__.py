"""From a file to series of readings."""

from .reader import read_file
from .series import FileContents, Options, Series

__all__ = ["FileContents", "Options", "Series", "read_file"]
