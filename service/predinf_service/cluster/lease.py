"""A worker's lease: a key that JetStream deletes unless the worker keeps writing it.

A lease only decides when others may take over. Safety rests on each partition's head.
"""

import asyncio
import math
import re
import secrets
import socket
import time

from .layout import ClusterLayout

RENEWALS_PER_LEASE = 8


class Lease:
    def __init__(self, layout: ClusterLayout) -> None:
        self._leases, self._seconds = layout.leases, layout.lease_seconds
        host = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0])
        self.name = f"{host}-{secrets.token_hex(4)}"
        self.period = self._seconds / RENEWALS_PER_LEASE
        self.lapses = self.lapses_checked = 0
        self._expires = self._regained = -math.inf

    @property
    def held(self) -> bool:
        return time.monotonic() < self._expires

    @property
    def in_doubt(self) -> bool:
        """Whether it lapsed so lately that another worker may still be acting on that."""
        return time.monotonic() < self._regained + self._seconds

    async def wait_until_sure(self) -> None:
        """After a lapse, wait until the worker has checked which partitions are still its own."""
        while not self.held or self.lapses_checked != self.lapses:
            await asyncio.sleep(0.05)

    async def take(self) -> None:
        asked = time.monotonic()
        await self._leases.put(self.name, b"")
        self._expires = asked + self._seconds

    async def keep(self) -> None:
        while True:
            if self.held:
                await asyncio.sleep(self.period)
            expires = self._expires
            await self.take()
            if time.monotonic() >= expires:
                self.lapses += 1
                self._regained = time.monotonic()

    async def give_up(self) -> None:
        await self._leases.remove(self.name)

    async def holders(self) -> list[str]:
        return sorted(await self._leases.keys())

    async def is_gone(self, worker: str) -> bool:
        # If NATS was away then every lease has lapsed, and the others deserve time to renew.
        settling = time.monotonic() < self._regained + self._seconds / 2
        return self.held and not settling and worker not in await self.holders()
