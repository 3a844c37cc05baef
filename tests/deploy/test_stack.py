"""The compose stack, with the same config files, run by the native programs."""

import json
import os
import re
import shutil
import stat
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import paho.mqtt.publish
import pytest
import yaml

from tests.support.network import fetch, fetch_json, free_port, is_listening
from tests.support.programs import PREDINF, Child, need_program
from tests.support.site import daily_cycle
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
RULES = yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())["groups"][0]["rules"]
ODD_NAME = 'Ann\'s "cold" tank\\left'


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("secrets"))
    for name in ("docker-compose.yml", "Dockerfile"):
        shutil.copy(ROOT / name, folder)
    subprocess.run(["sh", folder / "deploy/make-secrets.sh"], check=True)
    return folder


def secret(checkout, name):
    return (checkout / "deploy/secrets" / name).read_text()


@pytest.fixture(scope="module")
def stack(checkout, compiled_kernels):
    """Only addresses and the folders' places differ from the containers'."""
    deploy = checkout / "deploy"
    mqtt, daemon, deaf, absent, prometheus = (free_port() for _ in range(5))
    path = f"{Path(need_program('mosquitto')).parent}{os.pathsep}{os.environ['PATH']}"

    def start(*command, **options):
        return children.enter_context(Child(*command, **options))

    def start_service(name, *command, broker=mqtt, **settings):
        env = {
            key: value.replace("/run/", f"{deploy}/").replace(
                "mosquitto:1883", f"127.0.0.1:{broker}"
            )
            for key, value in SERVICES[name]["environment"].items()
        }
        return start(*PREDINF, *command, env=env | settings)

    def start_daemon(port, **options):
        place = {"PREDINF_HTTP": f"127.0.0.1:{port}", "PREDINF_STATE": checkout / f"state{port}"}
        return start_service("predinf", "serve", **place, **options)

    # A target's labels can shorten the scrape interval, which leaves prometheus.yml as it is.
    targets = [f"127.0.0.1:{port}" for port in (daemon, deaf, absent)]
    often = {"__scrape_interval__": "1s", "__scrape_timeout__": "1s"}
    shutil.rmtree(deploy / "prometheus/targets")
    (deploy / "prometheus/targets").mkdir()
    (deploy / "prometheus/targets/here.yml").write_text(
        json.dumps([{"targets": targets, "labels": often}])
    )
    (checkout / "broker").mkdir()
    with ExitStack() as children:
        flags = [
            flag.replace("/run/", f"{deploy}/").replace("=/prometheus", f"={checkout}/tsdb")
            for flag in SERVICES["prometheus"]["command"]
        ]
        start(need_program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{prometheus}")
        broker = start(
            *("sh", deploy / "mosquitto/start.sh", mqtt, "127.0.0.1"),
            cwd=checkout / "broker",
            env={"PATH": path},
        )
        broker.wait_until(lambda: is_listening(mqtt))
        start_daemon(deaf, broker=absent)
        start_daemon(daemon).wait_until(lambda: fetch(f"http://{targets[0]}/readyz")[0] == 200)
        start_service("sensors", *SERVICES["sensors"]["command"])
        tank = json.dumps([*daily_cycle(1500), 90.0, 91.0])
        login = {"username": "sensors", "password": secret(checkout, "mqtt_sensor_password")}
        for topic in ("predinf/in/tank", f"predinf/in/{ODD_NAME}"):
            paho.mqtt.publish.single(topic, tank, 1, False, "127.0.0.1", mqtt, auth=login)

        def query(expression):
            url = f"http://127.0.0.1:{prometheus}/api/v1/query?{urlencode({'query': expression})}"
            status, text = fetch(url)
            assert status in (200, 503), f"{expression}: {text}"
            return json.loads(text)["data"]["result"] if status == 200 else []

        yield SimpleNamespace(query=query, mqtt=mqtt, targets=targets, prometheus=prometheus)


def test_the_demos_sensors_are_learned_through_the_broker(stack, checkout):
    url = f"http://{stack.targets[0]}/api/streams"
    token = {"Authorization": f"Bearer {secret(checkout, 'http_token')}"}
    wait_until(lambda: fetch_json(url, token)["total"] > 2)
    assert fetch(url)[0] == 401


def test_the_broker_lets_no_stranger_in(stack):
    with pytest.raises(paho.mqtt.MQTTException, match="Not authorized"):
        paho.mqtt.publish.single("door", "open", hostname="127.0.0.1", port=stack.mqtt)


@pytest.mark.parametrize("name", ["fleet", "stream"])
def test_every_dashboard_query_returns_data(stack, name):
    board = json.loads((ROOT / f"deploy/grafana/dashboards/{name}.json").read_text())
    variable = re.fullmatch(r"label_values\((.*), (\w+)\)", board["templating"]["list"][1]["query"])
    queries = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    # Grafana puts a :raw variable in as it is.
    values = {"$instance": ".*", "${stream:raw}": ODD_NAME, "$__rate_interval": "1m"}
    for query in [f"count by ({variable[2]}) ({variable[1]})", *queries]:
        for key, value in values.items():
            query = query.replace(key, value)
        wait_until(lambda query=query: stack.query(query), query)


def test_every_rule_is_loaded_and_has_data_to_compare(stack):
    for rule in RULES:
        # With `bool`, a comparison gives its series whether or not it holds.
        query, comparisons = re.subn(r"(==|>) (?=[\d.]+$)", r"\1 bool ", rule["expr"])
        assert comparisons == 1
        wait_until(lambda query=query: stack.query(query), query)
    loaded = fetch_json(f"http://127.0.0.1:{stack.prometheus}/api/v1/rules")["data"]["groups"][0]
    assert [rule["name"] for rule in loaded["rules"]] == [rule["alert"] for rule in RULES]


def test_real_faults_match_their_rules(stack):
    def matching(alert, label):
        (rule,) = [rule for rule in RULES if rule["alert"] == alert]
        return {series["metric"][label] for series in stack.query(rule["expr"])}

    _, deaf, absent = stack.targets
    wait_until(lambda: matching("PredinfDown", "instance") == {absent})
    wait_until(lambda: matching("PredinfNotReady", "instance") == {deaf})
    wait_until(lambda: "tank" in matching("PredinfIncident", "stream"))


def test_the_rules_pass_their_own_cases():
    folder = ROOT / "deploy/prometheus"
    command = [need_program("promtool"), "test", "rules", "rules.test.yml"]
    subprocess.run(command, cwd=folder, check=True)
    tested = set(re.findall(r"alertname: (\w+)", (folder / "rules.test.yml").read_text()))
    assert tested == {rule["alert"] for rule in RULES}


def test_compose_accepts_the_file_and_keeps_it_private(checkout):
    profiles = {f"--profile={p}" for each in SERVICES.values() for p in each.get("profiles", ())}
    command = [need_program("docker-compose"), *profiles, "config"]
    config = yaml.safe_load(subprocess.check_output(command, cwd=checkout))
    assert config["services"].keys() >= {"mosquitto", "predinf", "prometheus", "grafana", "sensors"}
    assert all(Path(each["file"]).exists() for each in config["secrets"].values())
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for key, value in service.get("environment", {}).items():
            if "PASSWORD" in key or "TOKEN" in key:
                assert value.removeprefix("/run/secrets/") in service["secrets"], key
        for source in (volume.partition(":")[0] for volume in service.get("volumes", ())):
            assert source in config["volumes"] or (checkout / source).exists()


def test_secrets_are_random_private_and_made_once(checkout):
    folder = checkout / "deploy/secrets"
    before = {file.name: file.read_text() for file in folder.iterdir()}
    subprocess.run(["sh", checkout / "deploy/make-secrets.sh"], check=True)
    assert before == {file.name: file.read_text() for file in folder.iterdir()}
    assert len(set(before.values())) == len(before)
    assert all(len(value) >= 32 for value in before.values())
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_the_images_health_check_tells_up_from_down(stack):
    check = json.loads(
        re.search(r"HEALTHCHECK.*\n\s*CMD (.*)", (ROOT / "Dockerfile").read_text())[1]
    )
    codes = [
        subprocess.run([PREDINF[0], *check[1:]], env={"PREDINF_HTTP": target}).returncode
        for target in stack.targets
    ]
    assert codes == [0, 0, 1]
