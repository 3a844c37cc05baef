import subprocess
import sys
from pathlib import Path

from tests.support.network import free_port
from tests.support.programs import Child

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_library_example_finds_the_golden_mean(compiled_kernels):
    lines = subprocess.check_output(
        [sys.executable, EXAMPLES / "library.py"], text=True
    ).splitlines()
    assert sum("-->" in line for line in lines) == 3
    assert abs(float(lines[-1].split()[1]) - 0.252) < 0.03


def test_the_birdsong_example_finds_the_change(compiled_kernels, tmp_path):
    command = [sys.executable, EXAMPLES / "birdsong.py"]
    lines = subprocess.check_output(command, text=True, cwd=tmp_path).splitlines()
    assert float(lines[-2].split()[-1]) < 0.01
    assert lines[-1].startswith("after c, c went from")
    assert {path.name for path in tmp_path.iterdir()} == {"birdsong.png", "birdsong.svg"}


def test_the_subscriber_hears_predictions_of_the_publisher(mosquitto, start_predinf, tmp_path):
    http = f"127.0.0.1:{free_port()}"
    start_predinf("serve", "--broker", mosquitto.url, "--state", tmp_path, "--http", http)
    with (
        Child(
            sys.executable, EXAMPLES / "subscriber.py", "127.0.0.1", mosquitto.port
        ) as subscriber,
        Child(sys.executable, EXAMPLES / "publisher.py", "127.0.0.1", mosquitto.port),
    ):
        subscriber.wait_for_output("'washer' was 'spin'; next {")
        mosquitto.publish([("predinf/alarm/tank", '{"event": "start", "reason": "Too high."}')])
        subscriber.wait_for_output("start: 'Too high.'")


def test_the_closed_loop_finds_the_plant(mosquitto, start_predinf, tmp_path):
    http, config = f"127.0.0.1:{free_port()}", EXAMPLES / "closed_loop.toml"
    options = "--broker", mosquitto.url, "--state", tmp_path, "--http", http, "--config", config
    start_predinf("serve", *options)
    with Child(sys.executable, EXAMPLES / "closed_loop.py", "127.0.0.1", mosquitto.port) as loop:
        loop.wait_for_output("4 states (exact)")
