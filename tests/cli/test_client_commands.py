"""streams, show, watch and forget, against one real daemon."""

import json
import signal

import pytest

from predinf_stream import processes
from tests.support.daemon import Served
from tests.support.mosquitto import Mosquitto
from tests.support.network import free_port
from tests.support.programs import error_line, run_predinf
from tests.support.waiting import wait_until

TOKEN = {"PREDINF_HTTP_TOKEN": "a-token-for-these-tests"}
AWKWARD = "[red]küche/50% & more?name=x"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture(scope="module")
def daemon(broker, tmp_path_factory, compiled_kernels):
    state = tmp_path_factory.mktemp("state")
    with Served(broker.url, state, "--output", "msgpack", env=TOKEN) as running:
        running.ready()
        even = [{"0": "rest", "1": "work"}[each] for each in processes.even().sample(5_000, 0)]
        with broker.subscribe("predinf/information/press") as heard:
            broker.publish(
                [
                    ("predinf/in/press", json.dumps(even)),
                    (f"predinf/in/{AWKWARD}", json.dumps("[/bold]")),
                    ("camera/snapshot", b"\xff\xd8\xff\xe0"),
                ]
            )
            wait_until(lambda: heard.messages)
        yield running


@pytest.fixture
def ask(daemon):
    return lambda *arguments: run_predinf(*arguments, "--http", daemon.url, env=TOKEN)


def test_streams_lists_each_stream_and_leaves_names_as_text(ask):
    output = ask("streams").stdout
    assert "5,000" in next(line for line in output.splitlines() if line.startswith("press"))
    assert "[red]küche" in output
    assert "[/bold]" in output


def test_streams_says_what_it_left_out(ask):
    assert "Showing 1 of" in ask("streams", "--limit", 1).stdout
    assert "No name matches" in ask("streams", "--search", "nothing like it").stdout
    assert "camera/snapshot" in ask("streams", "--skipped").stdout


def test_show_gives_the_machine_and_the_best_model_of_a_size(ask):
    lengths = ("--past", 3, "--future", 2, "--states", 2)
    shown = json.loads(ask("show", "press", "--json", *lengths).stdout)
    assert len(shown["machine"]["states"]) == 2
    assert shown["information"]["predictive_information"] == pytest.approx(0.918, abs=0.05)
    assert shown["hierarchy"]["best_states"] == 3
    assert shown["hierarchy"]["model"]["states"] == 2
    assert shown["hierarchy"]["model"]["gives_up"] > 0
    assert "Gives up" in ask("show", "press", *lengths).stdout


def test_show_copes_with_one_reading_and_an_awkward_name(ask):
    result = ask("show", AWKWARD)
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, AWKWARD)


def test_forget(ask, broker):
    broker.publish([("old/sensor", "on")])
    wait_until(lambda: "Forgot old/sensor" in ask("forget", "old/sensor").stdout)
    assert "no stream named 'old/sensor'" in error_line(ask("forget", "old/sensor"))


def test_watch_follows_one_device_and_outlasts_stray_messages(daemon, broker, start_predinf):
    watcher = start_predinf("watch", "lamp", "--broker", broker.url)
    watcher.wait_for_output("The daemon is online")
    strays = [("predinf/prediction/lamp/x", stray) for stray in (b"\xc1", b"{}", b'{"next": 1}')]
    broker.publish([*strays, ("other", "on"), ("lamp", '{"state": "dim", "power": 4.5}')])
    watcher.wait_for_output("lamp/state  dim  surprise")
    watcher.wait_for_output("lamp/power  4.5  surprise")
    assert "other" not in watcher.output
    assert watcher.stop(signal.SIGINT) == 130
    assert "Traceback" not in watcher.output


def test_each_way_of_missing_the_daemon_gets_one_line(daemon, broker):
    nobody = f"127.0.0.1:{free_port()}"
    for arguments, cause in (
        (("streams", "--http", nobody), "connection refused"),
        (("streams", "--http", daemon.url), "PREDINF_HTTP_TOKEN"),
        (("show", "x", "--http", f"127.0.0.1:{broker.port}"), f"127.0.0.1:{broker.port}"),
        (("forget", "x", "--http", "no port"), "HOST:PORT"),
        (("watch", "--broker", f"mqtt://{nobody}"), "refused"),
    ):
        assert cause in error_line(run_predinf(*arguments))
