"""The link on bad networks, and on brokers that are limited or unlike mosquitto."""

import asyncio
import contextlib
import itertools
import logging

import paho.mqtt.client
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from predinf_service.common.publication import Publication
from predinf_service.mqtt import link
from tests.support.jetstream import NatsCluster
from tests.support.listener import Listener, send
from tests.support.mosquitto import Mosquitto
from tests.support.relay import PUBACK, SUBACK, SUBSCRIBE, UNSUBACK, Relay, read_packet
from tests.support.waiting import eventually

both_versions = pytest.mark.parametrize("version", ["5", "3.1.1"])


@pytest.fixture(autouse=True)
def impatient(monkeypatch, caplog):
    monkeypatch.setattr(link, "RETRY_SECONDS", 0.1)
    monkeypatch.setattr(link, "_FIRST_DELAY", 0.02)
    monkeypatch.setattr(link, "_LONGEST_DELAY", 0.05)
    caplog.set_level(logging.INFO, "predinf")


def numbered(count, topic="a"):
    return [(topic, b"%d" % index) for index in range(count)]


def gaps(listener):
    return [delivery.payload for delivery in listener.got if delivery.after_gap]


async def caught_up(listener):
    await eventually(lambda: not listener.link.inbound.backlog.behind, "catching up")


async def begin_session(broker, **options):
    async with Listener(broker.url, **options) as listener:
        await listener.ready()
        await listener.link.leave(30)


@both_versions
async def test_a_message_just_before_a_pings_reply_does_not_leave_us_behind(mosquitto, version):
    qos0 = b"\x30\x05\x00\x01q\x00z"
    async with Relay(mosquitto) as relay, Listener(relay.url, version=version) as listener:
        await listener.ready()
        relay.edit = lambda kind, packet: qos0 * 30 * (kind == SUBACK) + packet
        await send(mosquitto, ("a", b"1"))
        await eventually(lambda: len(listener.got) > 30)
        await send(mosquitto, ("a", b"2"))
        await listener.receive(b"2")
        assert not listener.link.inbound.backlog.behind
        assert listener.link.up_to_date_at >= listener.got[-1].time


@both_versions
@pytest.mark.parametrize("cuts", [1, 3])
async def test_a_link_cut_during_login_costs_neither_the_version_nor_the_will(
    mosquitto, caplog, version, cuts
):
    asked = "auto" if version == "5" else version
    async with Relay(mosquitto, logins_to_cut=cuts) as relay:
        async with Listener(relay.url, version=asked) as listener:
            await listener.ready()
        assert f"with MQTT {version} as" in caplog.text

        def retained():
            with mosquitto.subscribe("predinf/status") as status:
                mosquitto.publish([("predinf/status", b"end")])
                return any(m.retain and m.payload == b"offline" for m in status.messages)

        await eventually(lambda: asyncio.to_thread(retained))


@both_versions
async def test_link_drops_are_not_taken_for_a_clash_of_client_ids(mosquitto, caplog, version):
    async with Relay(mosquitto) as relay, Listener(relay.url, version=version) as listener:
        for connects in range(1, 6):
            await eventually(lambda n=connects: listener.health.counters.connects >= n)
            await listener.ready()
            relay.cut()
    assert set(listener.health.counters.failures) == {"connection"}
    assert "client id" not in caplog.text


@both_versions
@pytest.mark.parametrize("limit", ["retain_available false", "max_qos 0"])
async def test_a_limited_broker_gets_a_will_and_alarms_that_it_accepts(
    start_mosquitto, version, limit
):
    broker = start_mosquitto(limit)
    with broker.subscribe("predinf/#", qos=0) as out:
        async with Listener(broker.url, version=version) as listener:
            await listener.ready()
            listener.link.publish([Publication("predinf/machine/a", b"{}", retain=True)])
            listener.link.publish([Publication("predinf/alarm/a", b"!", qos=1)])
            await eventually(lambda: out.payloads("predinf/alarm/a"))
            await eventually(lambda: out.payloads("predinf/machine/a"))
            assert listener.health.counters.connects == 1
        await eventually(lambda: out.payloads("predinf/status")[-2:] == [b"online", b"offline"])


async def test_a_broker_that_never_answers_unsubscribe_is_served(mosquitto):
    await begin_session(mosquitto)
    async with (
        Relay(mosquitto, lambda kind, packet: packet * (kind != UNSUBACK)) as relay,
        Listener(relay.url, ["new"], {"former_filters": ["#"]}) as listener,
    ):
        await listener.ready()
        await send(mosquitto, ("old", b"1"), ("new", b"2"))
        await listener.receive(b"2")
        await caught_up(listener)
    assert listener.payloads == [b"2"]


@both_versions
@pytest.mark.parametrize(
    ("queue", "sent", "kept", "gaps_before"),
    [
        (1_000, 5, 5, []),
        (1_000, 300, 300, [b"0", b"live"]),
        (100, 300, 100, [b"0", b"live"]),
        (10, 15, 10, [b"live"]),
    ],
)
async def test_a_backlog_that_may_have_a_hole_is_marked_and_a_sure_loss_is_counted(
    start_mosquitto, caplog, version, queue, sent, kept, gaps_before
):
    broker = start_mosquitto(f"max_queued_messages {queue}")
    await begin_session(broker, version=version)
    await send(broker, *numbered(sent))
    async with Listener(broker.url, version=version) as listener:
        await listener.ready()
        await caught_up(listener)
        await send(broker, ("a", b"live"))
        await listener.receive(b"live")
    assert listener.payloads == [payload for _, payload in numbered(kept)] + [b"live"]
    assert [delivery.late for delivery in listener.got[:-1]] == [True] * kept
    assert gaps(listener) == gaps_before
    assert listener.health.counters.drops["broker"] == sent - kept
    assert ("max_queued_messages" in caplog.text) == (sent > kept)


@both_versions
async def test_overlapping_filters_are_no_sign_of_loss(mosquitto, version):
    async with Listener(mosquitto.url, ["a/+", "+/b", "+/status"], version=version) as listener:
        await listener.ready()
        await send(mosquitto, *[*numbered(10, "a/a"), ("a/b", b"both")] * 3, ("a/a", b"end"))
        await listener.receive(b"end")
    assert (len(listener.got), gaps(listener), listener.health.counters.failures) == (34, [], {})


async def test_a_reading_sent_under_our_prefix_is_passed_on_to_be_listed(mosquitto):
    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        await send(mosquitto, ("predinf/machine/a", b"{}"), ("predinf/kitchen", b"21"))
        await listener.receive(b"21")
    assert listener.payloads == [b"21"]


@both_versions
async def test_two_daemons_on_one_prefix_both_say_so(mosquitto, version):
    def daemon(client_id, group=""):
        return Listener(
            mosquitto.url, session={"client_id": client_id, "group": group}, version=version
        )

    await begin_session(mosquitto)  # A daemon that has stopped is no rival.
    async with daemon("a", "cluster") as first, daemon("b", "cluster") as second:
        for bridge in (first, second):
            await bridge.ready()
        await send(mosquitto, ("a", b"1"))
        await first.receive(b"1")
        assert not first.health.counters.failures
        async with daemon("c") as third:
            await eventually(lambda: third.health.counters.failures == {"prefix": 2})
    assert first.health.counters.failures == second.health.counters.failures == {"prefix": 1}


async def test_properties_that_paho_cannot_read_do_not_block_the_session(
    mosquitto, monkeypatch, caplog
):
    monkeypatch.setattr(link, "_WITHOUT_PROPERTIES_SECONDS", 0.3)
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("unit", "\ufeffkW")

    def publish():
        client = paho.mqtt.client.Client(paho.mqtt.client.CallbackAPIVersion.VERSION2, protocol=5)
        client.connect("127.0.0.1", mosquitto.port)
        sent = client.publish("a", b"odd", 1, properties=properties)
        while not sent.is_published():
            client.loop()
        client.disconnect()

    async with Listener(mosquitto.url) as listener:
        await listener.ready()
        await asyncio.to_thread(publish)
        await listener.receive(b"odd")
        await eventually(lambda: caplog.text.count("with MQTT 5 as") == 2)
        await send(mosquitto, ("a", b"next"))
        await listener.receive(b"next")
    assert listener.payloads == [b"odd", b"next"]


class ReusingBroker:
    """Sends equal readings on MQTT 3.1.1, each under the lowest free packet id."""

    def __init__(self, window):
        self._window, self._writer = window, None
        self.queued, self.in_flight = 0, []

    def publish(self, count):
        self.queued += count
        while self.queued and len(self.in_flight) < self._window:
            self.queued -= 1
            self.in_flight.append(next(i for i in itertools.count(1) if i not in self.in_flight))
            self._send(0x32, self.in_flight[-1])

    def _send(self, first_byte, packet_id):
        self._writer.write(b"%c\x07\x00\x01a\x00%con" % (first_byte, packet_id))

    async def serve(self, reader, writer):
        await read_packet(reader)
        writer.write(b"\x20\x02%c\x00" % (self._writer is not None))
        self._writer = writer
        for packet_id in self.in_flight:
            self._send(0x3A, packet_id)
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            while True:
                kind, _, body = await read_packet(reader)
                if kind == SUBSCRIBE:
                    writer.write(b"\x90\x03%b\x01" % body[:2])
                elif kind == PUBACK:
                    self.in_flight.remove(body[1])
                    self.publish(0)


@pytest.mark.parametrize("busy", [True, False])
async def test_a_crash_drops_no_equal_reading_under_a_reused_packet_id(busy):
    broker = ReusingBroker(window=4)
    async with await asyncio.start_server(broker.serve, "127.0.0.1", 0) as server:
        url = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Listener(url, version="3.1.1") as first:
            await first.ready()
            first.storing, inbound = False, first.link.inbound
            broker.publish(10 if busy else 4)
            await eventually(lambda: len(first.got) == 4)
            inbound.acknowledge(stored := inbound.mark())
            if not busy:
                await eventually(lambda: inbound.needs_commit and not broker.in_flight)
                await eventually(lambda: not inbound.mark().receipts)
                inbound.acknowledge(stored := inbound.mark())
                broker.publish(6)
            await eventually(lambda: len(first.got) >= 7)
        async with Listener(url, session={"receipts": stored.receipts}, version="3.1.1") as second:
            await eventually(lambda: not broker.in_flight)
    assert len(second.got) == 6
    assert not gaps(second)


@pytest.fixture
def nats_mqtt(tmp_path):
    """nats-server's MQTT port, reached with the same test client as mosquitto."""
    client = Mosquitto(tmp_path / "unused")
    config = f'mqtt {{ listen: 127.0.0.1:{client.port}, ack_wait: "3s" }}'
    with NatsCluster(tmp_path / "nats", config=config):
        yield client


async def test_nats_server_as_the_broker(nats_mqtt, caplog):
    with nats_mqtt.subscribe("predinf/#") as out:
        async with Listener(nats_mqtt.url) as first:
            await first.ready()
            first.link.publish([Publication("predinf/alarm/a", b"!", qos=1)])
            await send(nats_mqtt, *[("door", b"open")] * 30)
            await eventually(lambda: len(first.got) == 30 and out.payloads("predinf/alarm/a"))
            first.storing = False
            await send(nats_mqtt, *[("door", b"open")] * 7)
            await eventually(lambda: len(first.got) == 37)
            stored = first.link.inbound.mark()
            await send(nats_mqtt, *[("door", b"open")] * 5)
            await eventually(lambda: len(first.got) == 42)
        await eventually(lambda: out.payloads("predinf/status") == [b"online", b"offline"])
    await send(nats_mqtt, ("door", b"open"), ("door", b"end"))
    async with Listener(nats_mqtt.url, session={"receipts": stored.receipts}) as second:
        await second.receive(b"end")
        await eventually(lambda: len(second.got) >= 7 and second.health.counters.redeliveries >= 7)
        await second.ready()
        await caught_up(second)
    assert sorted(second.payloads) == [b"end"] + [b"open"] * 6  # It resends after newer messages.
    assert second.health.counters.redeliveries == 7
    assert "with MQTT 3.1.1 as" in caplog.text
    assert not first.health.counters.failures
    assert not second.health.counters.failures


async def test_what_a_broker_hangs_up_on_in_a_topic_is_escaped(nats_mqtt, mosquitto):
    for broker, topic in ((mosquitto, "out/air temp"), (nats_mqtt, "out/air%20temp")):
        with broker.subscribe("out/#") as out:
            async with Listener(broker.url) as listener:

                def heard(listener=listener, out=out):
                    listener.link.publish([Publication("out/air temp", b"1")])
                    return len(out.messages) > 1

                await eventually(heard)
        assert {message.topic for message in out.messages} == {topic}
