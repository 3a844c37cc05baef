"""Bridges and workers as children, and a look at what they have stored."""

import asyncio
import json
from contextlib import ExitStack

from predinf_service.cluster.checkpoints import Checkpoints
from predinf_service.cluster.connection import NatsConnection
from predinf_service.cluster.layout import open_layout
from predinf_service.cluster.settings import Nats, Shape
from predinf_service.common.health import Counters, Health
from predinf_service.engine import Tracked
from tests.support.daemon import Listening
from tests.support.network import fetch
from tests.support.programs import PREDINF, Child


class Worker(Listening):
    def __init__(self, *options):
        super().__init__("worker", *options)

    def fleet_counts(self):
        """None while the fleet cannot be asked."""
        status, text = fetch(f"{self.url}/api/fleet/streams")
        if status != 200:
            return None
        return {row["stream"]: row["n"] for row in json.loads(text)["streams"]}

    def bridge_total(self, name):
        """A metric's sum over the bridges."""
        lines = fetch(f"{self.url}/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{name}{{"))


class Deployment(ExitStack):
    """Starts processes that share a broker, NATS and some options, and ends them on exit."""

    def __init__(self, broker, nats, *options):
        super().__init__()
        self.broker, self.nats = broker, nats
        self.options = ["--nats", nats.url, *options]

    def bridge(self, *options):
        command = [*PREDINF, "bridge", "--broker", self.broker.url, *self.options, *options]
        return self.enter_context(Child(*command))

    def connected_bridge(self, *options):
        bridge = self.bridge(*options)
        bridge.wait_for_output("connected to mqtt")
        return bridge

    def worker(self, *options):
        return self.enter_context(Worker(*self.options, *options))


async def with_layout(nats, job, shape=None):
    """Call `job(layout)` on a connection of its own."""
    connection, outcome = NatsConnection(Nats(tuple(nats.url.split(","))), Health(Counters())), []

    async def run():
        outcome.append(await job(await open_layout(connection, shape or Shape(), "predinf")))

    await connection.during(run)
    return outcome[0]


async def always_gone(_worker):
    return True


def stored_streams(nats):
    """The streams in a stopped cluster's checkpoints, by name."""

    async def read(layout):
        found = []
        for partition in range(layout.placement.partitions):
            checkpoints = await Checkpoints.claim(layout, partition, "reader", always_gone)
            for slot in checkpoints.head.slots:
                found += map(Tracked.from_bytes, (await checkpoints.read(slot)).streams)
            await checkpoints.release()
        assert len(found) == len({tracked.name for tracked in found})
        return {tracked.name: tracked.stream for tracked in found}

    return asyncio.run(with_layout(nats, read))
