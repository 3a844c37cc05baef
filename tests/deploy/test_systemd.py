import re
import socket
import subprocess
import sys
from pathlib import Path

from tests.support.network import fetch, free_port
from tests.support.programs import need_program
from tests.support.waiting import DEADLINE_SECONDS

UNIT = Path(__file__).parents[2] / "deploy/systemd/predinf.service"


def analyse(*arguments):
    command = [need_program("systemd-analyze"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_systemd_accepts_the_unit(tmp_path):
    # It checks that the program exists, so the copy names the one installed here.
    installed_here = UNIT.read_text().replace("/opt/predinf/bin", str(Path(sys.executable).parent))
    (tmp_path / UNIT.name).write_text(installed_here)
    result = analyse("verify", tmp_path / UNIT.name)
    assert (result.returncode, UNIT.name in result.stderr) == (0, False), result.stderr


def test_the_unit_is_hardened():
    result = analyse("security", "--offline=true", "--threshold=15", UNIT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_units_command_reports_ready_and_feeds_the_watchdog(mosquitto, start_predinf, tmp_path):
    unit = dict(re.findall(r"^(\w+)=(.*)$", UNIT.read_text(), re.MULTILINE))
    env = dict(pair.split("=") for pair in unit["Environment"].split())
    http = f"127.0.0.1:{free_port()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(DEADLINE_SECONDS)
        settings = {
            "PREDINF_STATE": env["PREDINF_STATE"].replace("%S", str(tmp_path)),
            "PREDINF_BROKER": mosquitto.url,
            "PREDINF_HTTP": http,
            "NOTIFY_SOCKET": systemd.getsockname(),
            "WATCHDOG_USEC": 1_000_000,
        }
        start_predinf(*unit["ExecStart"].split()[1:], env=settings)
        heard = b""
        while b"READY=1" not in heard or heard.count(b"WATCHDOG=1") < 2:
            heard += systemd.recv(4096)
    assert fetch(f"http://{http}/healthz")[0] == 200
