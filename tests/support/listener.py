"""The daemon's MQTT link alone, without an engine or a store."""

import asyncio
import contextlib
from dataclasses import replace

from predinf_service.common.health import Counters, Health
from predinf_service.config.settings import Broker
from predinf_service.mqtt import link
from tests.support.waiting import eventually


class Listener:
    """A link whose messages are kept in a list and, unless `storing` is off, acknowledged."""

    def __init__(self, url, filters=("#",), session=None, **broker):
        self.health = Health(Counters())
        self.got, self.storing = [], True
        session = replace(link.Session("test", "predinf", filters), **session or {})
        self.link = link.BrokerLink(
            replace(Broker.parse(url), **broker), session, self.health, self.take
        )

    def take(self):
        while taken := self.link.inbound.inbox.take(1_000):
            self.got += taken
        if self.storing:
            self.link.inbound.acknowledge(self.link.inbound.mark())

    @property
    def payloads(self):
        return [delivery.payload for delivery in self.got]

    async def ready(self):
        await eventually(lambda: self.health.problem is None, "readiness")

    async def problem(self, words):
        await eventually(lambda: words in (self.health.problem or ""), f"a problem with {words!r}")
        return self.health.problem

    async def receive(self, payload):
        await eventually(lambda: payload in self.payloads, f"the message {payload!r}")

    async def __aenter__(self):
        self.task = asyncio.create_task(self.link.run())
        return self

    async def __aexit__(self, *_):
        self.task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.task


async def send(broker, *messages, **options):
    await asyncio.to_thread(broker.publish, messages, **options)
