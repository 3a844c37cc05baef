import math

import pytest

from predinf_service.files import Options, read_file


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and reads it with the given options."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, Options(**options))

    return read


@pytest.fixture
def values(read):
    """As `read`, but gives {stream: values}, with None for a gap."""

    def values(*arguments, **options):
        return {
            series.name: [
                None if isinstance(value, float) and math.isnan(value) else value
                for value in series.values
            ]
            for series in read(*arguments, **options).series
        }

    return values
