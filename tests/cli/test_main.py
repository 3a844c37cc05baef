import subprocess
import sys
from importlib.metadata import version

import pytest

from predinf_service.common.text import printable
from tests.support.programs import error_line, run_predinf


def test_help_imports_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "predinf_service", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "aiohttp", "rich", "nats", "amqtt"}


def test_no_arguments_shows_the_help():
    result = run_predinf()
    assert result.returncode == 0
    assert "predinf demo" in result.stdout


def test_version():
    assert version("predinf-stream") in run_predinf("--version").stdout


@pytest.mark.parametrize("mistake", ["--nonsense", "nonsense"])
def test_a_mistake_gets_one_line_that_names_it(mistake):
    assert mistake in error_line(run_predinf(mistake))


def test_control_characters_are_spelled_out():
    assert printable("küche/\x1b[2J\n") == "küche/\\x1b[2J\\n"
