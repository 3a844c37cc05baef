"""An install works outside the checkout, with only the dependencies that it declares."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from predinf_service.cli.main import COMMANDS
from tests.support.programs import child_environment, need_program

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ("predinf_stream", "service/predinf_service")
IMPORT_THE_PRODUCT = """
import importlib, pkgutil, amqtt.broker, predinf_service
for module in pkgutil.walk_packages(predinf_service.__path__, "predinf_service."):
    if "cluster" not in module.name and "__main__" not in module.name:
        importlib.import_module(module.name)
"""


def run(*command, cwd, env=None):
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=child_environment(env), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(need_program("uv"), "build", "--out-dir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


def install(requirement, folder):
    """Returns the new environment's bin folder."""
    uv, environment = need_program("uv"), folder / "environment"
    run(uv, "venv", "--python", sys.executable, environment, cwd=folder)
    run(uv, "pip", "install", "--python", environment, requirement, cwd=folder)
    return environment / "bin"


def test_the_wheel_holds_every_source_file_and_the_licence(wheel):
    packed = set(zipfile.ZipFile(wheel).namelist())
    for package in (CHECKOUT / name for name in PACKAGES):
        files = (p for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        assert {str(path.relative_to(package.parent)) for path in files} <= packed
    assert any(name.endswith("/LICENSE") for name in packed)


def test_a_wheel_works_where_it_cannot_write_beside_its_source(wheel, tmp_path):
    programs = install(wheel, tmp_path)
    # Root ignores permissions, so a file stands where each cache folder would go.
    for module in programs.parent.glob("lib/*/site-packages/predinf_*/**/__init__.py"):
        shutil.rmtree(module.parent / "__pycache__", ignore_errors=True)
        (module.parent / "__pycache__").touch()
    # One kernel, since compiling them all takes half a minute.
    script = """
import numpy as np
from predinf_stream.machine.bottleneck import blahut_arimoto
assignment = np.array([[0.6, 0.4], [0.4, 0.6]])
blahut_arimoto(np.eye(2) / 2, assignment, 0.1, 50, 1e-9, 0.0)
print(assignment.round().tolist())
"""
    cache = {"XDG_CACHE_HOME": tmp_path / "cache", "NUMBA_CACHE_DIR": ""}
    assert json.loads(run(programs / "python", "-c", script, cwd=tmp_path, env=cache)) == [
        [1, 0],
        [0, 1],
    ]
    assert list((tmp_path / "cache").rglob("*.nbi"))

    without_nats = subprocess.run([programs / "predinf", "worker"], capture_output=True, text=True)
    assert without_nats.stderr.count("\n") == 1
    assert "[nats]" in without_nats.stderr


def test_an_install_from_git_runs_its_commands(tmp_path):
    need_program("git")
    predinf = install(f"git+{CHECKOUT.as_uri()}", tmp_path) / "predinf"
    assert set(COMMANDS) <= set(run(predinf, "--help", cwd=tmp_path).split())
    run(predinf.with_name("python"), "-c", IMPORT_THE_PRODUCT, cwd=tmp_path)
