"""Bridges and workers as children, and a look at what they have stored."""

import asyncio
from contextlib import ExitStack

from predinf_service.cluster.checkpoints import Checkpoints
from predinf_service.cluster.connection import Connection
from predinf_service.cluster.layout import open_layout
from predinf_service.cluster.settings import Nats, Shape
from predinf_service.engine import Tracked
from predinf_service.health import Counters, Health
from tests.support.network import fetch, fetch_json, free_port
from tests.support.programs import PREDINF, Child


class Server(Child):
    """A worker or a daemon."""

    def __init__(self, *arguments, **options):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        super().__init__(*PREDINF, *arguments, "--http", self.address, **options)

    def wait_until_ready(self):
        self.wait_until(lambda: fetch(f"{self.url}/readyz")[0] == 200, "it is ready")
        return self

    def counts(self, root="api"):
        rows = fetch_json(f"{self.url}/{root}/streams")["streams"]
        return {row["stream"]: row["n"] for row in rows}

    def metric(self, name):
        """The sum over its series."""
        samples = (line.rpartition(" ") for line in fetch(f"{self.url}/metrics")[1].splitlines())
        return sum(float(value) for series, _, value in samples if series.split("{")[0] == name)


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
        return self.enter_context(Server("worker", *self.options, *options))


async def with_layout(nats, job, shape=None):
    """Call `job(layout)` on a connection of its own."""
    connection, outcome = Connection(Nats(tuple(nats.url.split(","))), Health(Counters())), []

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
