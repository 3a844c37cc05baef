"""The MQTT link against a real mosquitto."""

import asyncio
import json
import signal
import subprocess
from pathlib import Path

import pytest

from predinf_service.common.publication import Publication
from predinf_service.decode import MAX_PAYLOAD_BYTES
from predinf_service.mqtt import connection, inbound, link
from tests.support.listener import Listener, send
from tests.support.network import free_port
from tests.support.programs import need_program
from tests.support.waiting import eventually

both_versions = pytest.mark.parametrize("version", ["5", "3.1.1"])
USERS = {"daemon": "s3cret", "sensor": "other"}
SENSOR = ("sensor", "other")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(link, "RETRY_SECONDS", 0.1)
    monkeypatch.setattr(link, "_LONGEST_DELAY", 0.25)


@both_versions
async def test_status_goes_online_then_offline_and_own_output_is_not_passed_on(mosquitto, version):
    with mosquitto.subscribe("predinf/status") as status:
        async with Listener(mosquitto.url, version=version) as listener:
            await listener.ready()
            listener.link.publish([Publication("predinf/prediction/a", b"{}")])
            await send(mosquitto, ("predinf/in/a", b"1"), ("a", b"2"))
            await listener.receive(b"2")
            await listener.link.leave(30)
        await eventually(lambda: status.payloads("predinf/status") == [b"online", b"offline"])
    assert listener.payloads == [b"1", b"2"]


async def test_the_will_says_offline(mosquitto):
    with mosquitto.subscribe("predinf/status") as status:
        async with Listener(mosquitto.url):
            await eventually(lambda: status.messages)
        await eventually(lambda: status.payloads("predinf/status") == [b"online", b"offline"])


@both_versions
async def test_overlapping_filters_count_a_message_once(mosquitto, version):
    async with Listener(
        mosquitto.url, ["a/+/c", "a/b/#", "a/b/c", "+/in/#"], version=version
    ) as it:
        await it.ready()
        await send(mosquitto, ("a/b/c", b"1"), ("predinf/in/x", b"2"), ("a/b/d", b"3"))
        await it.receive(b"3")
    assert it.payloads == [b"1", b"2", b"3"]


async def test_a_filter_of_an_earlier_run_is_dropped_from_the_session(mosquitto):
    async with Listener(mosquitto.url, ["#"]) as listener:
        await listener.ready()
    async with Listener(mosquitto.url, ["new"], {"former_filters": ["#"]}) as listener:
        await listener.ready()
        await send(mosquitto, ("old", b"1"), ("new", b"2"))
        await listener.receive(b"2")
    assert listener.payloads == [b"2"]


@both_versions
async def test_stored_but_unacknowledged_equal_readings_are_not_repeated(mosquitto, version):
    async with Listener(mosquitto.url, version=version) as first:
        await first.ready()
        first.storing = False
        await send(mosquitto, *[("door", b"open")] * 7)
        await eventually(lambda: len(first.got) == 7)
        stored = first.link.inbound.mark()
        await send(mosquitto, *[("door", b"open")] * 5)
        await eventually(lambda: len(first.got) == 12)
    await send(mosquitto, ("door", b"open"), ("door", b"end"))
    async with Listener(
        mosquitto.url, session={"receipts": stored.receipts}, version=version
    ) as it:
        await it.receive(b"end")
        assert it.payloads == [b"open"] * 6 + [b"end"]
        assert it.health.counters.redeliveries == 7
        assert all(delivery.late and delivery.complete for delivery in it.got)

        async def caught_up():
            await send(mosquitto, ("door", b"live"))
            return not it.got[-1].late

        await eventually(caught_up)


@both_versions
async def test_a_broker_restart_shows_and_neither_loses_nor_repeats(mosquitto, version):
    async with Listener(mosquitto.url, version=version) as listener:
        await listener.ready()
        listener.storing = False
        await send(mosquitto, *[("door", b"open")] * 3)
        await eventually(lambda: len(listener.got) == 3)
        await asyncio.to_thread(mosquitto.stop)
        await listener.problem("connection refused")
        delivered = []
        listener.link.publish([Publication("alarm", b"!", qos=1)], lambda: delivered.append(1))
        listener.storing = True
        await asyncio.to_thread(mosquitto.start)
        await listener.ready()
        await send(mosquitto, ("door", b"end"))
        await listener.receive(b"end")
        await eventually(lambda: delivered)
    assert [d.payload for d in listener.got if d.topic == "door"] == [b"open"] * 3 + [b"end"]


async def test_a_broker_that_lost_the_session_is_subscribed_to_again(mosquitto, caplog):
    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        mosquitto.stop(signal.SIGKILL)
        await listener.problem("connect")
        await asyncio.to_thread(mosquitto.start)
        await listener.ready()
        await send(mosquitto, ("a", b"heard"))
        await listener.receive(b"heard")
    assert not listener.got[0].complete
    assert "has not kept our session" in caplog.text


async def test_a_stalled_link_is_noticed_and_replaced(mosquitto, monkeypatch):
    monkeypatch.setattr(connection, "STALL_SECONDS", 2)
    monkeypatch.setattr(connection, "PING_SECONDS", 1)
    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        mosquitto.child.send(signal.SIGSTOP)
        await listener.problem("nothing came")
        mosquitto.child.send(signal.SIGCONT)
        await listener.ready()


@both_versions
async def test_a_wrong_password_is_named_but_not_shown(start_mosquitto, version, caplog, tmp_path):
    broker, file = start_mosquitto(users={"daemon": "changed"}), tmp_path / "password"
    file.write_text("s3cret")
    async with Listener(broker.url, username="daemon", password_file=file, version=version) as it:
        assert "s3cret" not in await it.problem("check --username and the password")
        file.write_text("changed\n")
        await it.ready()
    assert "not authorized" in caplog.text
    assert "s3cret" not in caplog.text


@both_versions
@pytest.mark.parametrize("queue", [0, 1_000])  # At 0, some builds hang up instead of answering.
async def test_a_refused_publish_shows_and_recovers(start_mosquitto, monkeypatch, version, queue):
    monkeypatch.setattr(link, "ECHO_SECONDS", 0.3)
    rules = "user sensor\ntopic write #\nuser daemon\ntopic read #\n"
    broker = start_mosquitto(f"max_queued_messages {queue}", users=USERS, acl=rules)
    async with Listener(broker.url, username="daemon", password="s3cret", version=version) as it:
        await it.problem("write")
        await send(broker, ("a", b"still heard"), login=SENSOR)
        await it.receive(b"still heard")
        broker.configure(users=USERS, acl="user daemon\ntopic readwrite #\n")
        broker.child.send(signal.SIGHUP)
        await it.ready()


async def test_a_message_that_the_broker_hangs_up_on_is_put_aside(mosquitto):
    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        listener.link.publish([Publication("too/" * 300 + "deep", b"!", qos=1)])
        await listener.problem("refuses what we publish under too/ (it hangs up)")
        await send(mosquitto, ("a", b"still heard"))
        await listener.receive(b"still heard")


async def test_a_refused_alarm_is_kept_until_it_is_allowed(start_mosquitto):
    rules = "user sensor\ntopic read #\nuser daemon\ntopic readwrite predinf/{}\n"
    broker = start_mosquitto(users=USERS, acl=rules.format("status"))
    with broker.subscribe("predinf/alarm/#", login=SENSOR) as alarms:
        async with Listener(broker.url, username="daemon", password="s3cret") as listener:
            await listener.ready()
            listener.link.publish(Publication("predinf/alarm/a", b"%d" % i, 1) for i in range(3))
            await listener.problem("give this user write access")
            broker.configure(users=USERS, acl=rules.format("#"))
            broker.child.send(signal.SIGHUP)
            await eventually(lambda: len(alarms.messages) == 3)
            await listener.ready()
    assert alarms.payloads("predinf/alarm/a") == [b"0", b"1", b"2"]


async def test_rules_that_silently_hide_everything_show(start_mosquitto, monkeypatch):
    monkeypatch.setattr(link, "ECHO_SECONDS", 0.3)
    broker = start_mosquitto(users=USERS, acl="user daemon\ntopic write predinf/#\n")
    async with Listener(broker.url, username="daemon", password="s3cret") as listener:
        await listener.problem("access rules")


@both_versions
async def test_a_refused_hash_says_what_to_pass(start_mosquitto, tmp_path, version):
    plugins = list(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"))
    if not plugins:
        pytest.skip("needs mosquitto's dynamic security plugin")
    allowed = {"acltype": "subscribePattern", "topic": "predinf/#", "allow": True}
    access = {"publishClientSend": True, "publishClientReceive": True, "unsubscribe": True}
    rules = {
        "defaultACLAccess": access | {"subscribe": False},
        "roles": [{"rolename": "own", "acls": [allowed]}],
        "groups": [{"groupname": "guests", "roles": [{"rolename": "own"}]}],
        "anonymousGroup": "guests",
    }
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    broker = start_mosquitto(f"plugin {plugins[0]}\nplugin_opt_config_file {tmp_path}/rules.json")
    async with Listener(broker.url, version=version) as listener:
        assert "--subscribe 'sensors/#'" in await listener.problem("refused the subscription to #")
        await send(broker, ("predinf/in/a", b"still heard"))
        await listener.receive(b"still heard")


@both_versions
async def test_two_clients_with_one_id_are_told_so(mosquitto, monkeypatch, version):
    monkeypatch.setattr(link, "_CLASH_OVER_SECONDS", 1.5)
    async with Listener(mosquitto.url, version=version) as first:
        async with Listener(mosquitto.url, version=version):
            await first.problem("another client seems to use the client id test")
        await first.ready()


@both_versions
async def test_a_backlog_waits_at_the_broker_until_there_is_room(mosquitto, monkeypatch, version):
    monkeypatch.setattr(inbound, "MAX_UNACKNOWLEDGED", 5)
    async with Listener(mosquitto.url, version=version) as listener:
        await listener.ready()
        listener.storing = False
        await send(mosquitto, *[("a", b"%d" % i) for i in range(300)])
        await eventually(lambda: len(listener.got) >= 5)
        assert len(listener.got) == 5
        listener.storing = True
        listener.take()
        await listener.receive(b"299")
    assert listener.payloads == [b"%d" % i for i in range(300)]


async def test_a_huge_payload_costs_only_itself(mosquitto):
    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        await send(mosquitto, ("camera", b"1" * 20_000_000), ("a", b"next"))
        await listener.receive(b"next")
    assert [len(payload) for payload in listener.payloads] == [MAX_PAYLOAD_BYTES + 1, 4]


@pytest.mark.parametrize("qos", [0, 1])
async def test_the_broker_is_told_to_keep_what_would_not_fit_in_memory(mosquitto, monkeypatch, qos):
    monkeypatch.setattr(connection, "MAX_BYTES", 10_000)
    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        await send(mosquitto, *[("camera", b"1" * 20_000)] * 30, ("a", b"next"), qos=qos)
        await listener.receive(b"next")
    assert (listener.payloads, listener.health.counters.connects) == ([b"next"], 1)


async def test_the_brokers_limits_are_kept(start_mosquitto):
    broker = start_mosquitto("max_packet_size 500")
    with broker.subscribe("out") as out:
        async with Listener(broker.url) as listener:
            await listener.ready()
            listener.link.publish([Publication("out", b"x" * 600, retain=True)])
            listener.link.publish([Publication("out", b"small")])
            await eventually(lambda: out.messages)
            assert listener.health.counters.connects == 1
    assert out.payloads("out") == [b"small"]


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("broker", "client"):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        names = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        files = f"-keyout {name}.key -out {name}.pem"
        command = [need_program("openssl"), *f"{request} {names} {files}".split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("scheme", ["mqtts", "ws", "wss"])
async def test_tls_and_websockets(start_mosquitto, certificates, scheme):
    port, trust = free_port(), {}
    lines = [f"listener {port} 127.0.0.1"]
    if scheme.startswith("ws"):
        lines += ["protocol websockets", "socket_domain ipv4"]
    if scheme != "ws":
        lines += [f"certfile {certificates}/broker.pem", f"keyfile {certificates}/broker.key"]
        lines += [f"cafile {certificates}/client.pem", "require_certificate true"]
        trust = {"cert_file": certificates / "client.pem", "key_file": certificates / "client.key"}
    broker, url = start_mosquitto("\n".join(lines)), f"{scheme}://127.0.0.1:{port}"
    if trust:
        async with Listener(url, **trust) as doubter:
            await doubter.problem("certificate is not trusted")
        trust["ca_file"] = certificates / "broker.pem"
        async with Listener(url.replace("127.0.0.1", "localhost"), **trust) as misnamed:
            await misnamed.problem("mismatch")
    async with Listener(url, **trust) as listener:
        await listener.ready()
        await send(broker, *[("a", b"%d" % i) for i in range(300)], ("a", b"x" * 100_000))
        await listener.receive(b"x" * 100_000)
        await listener.link.leave()
    assert len(listener.got) == 301


async def test_an_older_broker_gets_the_older_version_and_a_web_server_a_clear_message():
    levels, answer = [], b"\x20\x02\x00\x01"

    async def greet(reader, writer):
        levels.append((await reader.read(1_000))[8])
        writer.write(answer)
        writer.close()

    async with (
        await asyncio.start_server(greet, "127.0.0.1", 0) as server,
        Listener(f"127.0.0.1:{server.sockets[0].getsockname()[1]}") as listener,
    ):
        await listener.problem("unsupported protocol version")
        assert levels[:2] == [5, 4]
        answer = b"HTTP/1.1 400 Bad Request\r\n" + b"Header: value\r\n" * 20
        await listener.problem("does not speak MQTT")
