"""From a file to series of readings."""

from .reader import read_file
from .series import Contents, Options, Series

__all__ = ["Contents", "Options", "Series", "read_file"]
