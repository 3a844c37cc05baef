"""The compose profile's own script, settings and rules, run by the native programs."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.daemon import Listening
from tests.support.network import fetch, free_port
from tests.support.programs import PREDINF, Child, need_program

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
NODES = ("nats1", "nats2", "nats3")


def test_the_profile_learns_and_gives_its_rules_their_series(
    tmp_path, start_mosquitto, compiled_kernels
):
    deploy = tmp_path / "deploy"
    shutil.copytree(ROOT / "deploy", deploy, ignore=shutil.ignore_patterns("secrets"))
    subprocess.run(["sh", deploy / "make-secrets.sh"], check=True)
    secrets = {file.name: file.read_text() for file in (deploy / "secrets").iterdir()}
    login = ("predinf", secrets["mqtt_daemon_password"])
    broker = start_mosquitto(users=dict([login]))
    here = {f"{node}:{port}": f"127.0.0.1:{free_port()}" for node in NODES for port in (4222, 6222)}
    here |= {"mosquitto:1883": f"127.0.0.1:{broker.port}", "/run/": f"{deploy}/"}

    def native(text):
        return re.sub("|".join(here), lambda match: here[match[0]], text)

    def settings(service):
        return {key: native(value) for key, value in SERVICES[service]["environment"].items()}

    path = f"{Path(need_program('nats-server')).parent}{os.pathsep}{os.environ['PATH']}"
    with ExitStack() as children:
        for node in NODES:
            (tmp_path / node).mkdir()
            words = SERVICES[node]["entrypoint"] + SERVICES[node]["command"]
            command = [native(word.replace("0.0.0.0", node)) for word in words]
            children.enter_context(Child(*command, cwd=tmp_path / node, env={"PATH": path}))
        bridge = Child(*PREDINF, *SERVICES["bridge"]["command"], env=settings("bridge"))
        worker = Listening(*SERVICES["worker1"]["command"], env=settings("worker1"))
        children.enter_context(bridge), children.enter_context(worker)
        bridge.wait_for_output("connected to mqtt")
        with broker.subscribe("predinf/prediction/door", login=login) as heard:
            broker.publish([("door", "open")], login=login)
            worker.wait_until(lambda: heard.messages)

        token = {"Authorization": f"Bearer {secrets['http_token']}"}
        rules = (ROOT / "deploy/prometheus/rules_cluster.yml").read_text()

        def series():
            return set(re.findall(r"(?m)^\w+", fetch(f"{worker.url}/metrics", headers=token)[1]))

        worker.wait_until(lambda: set(re.findall(r"predinf_\w+", rules)) <= series())
        assert '"door"' in fetch(f"{worker.url}/api/fleet/streams", headers=token)[1]
        assert fetch(f"{worker.url}/api/fleet/streams")[0] == 401


def test_the_rules_pass_their_own_cases():
    command = [need_program("promtool"), "test", "rules", "rules_cluster.test.yml"]
    subprocess.run(command, cwd=ROOT / "deploy/prometheus", check=True)
