"""What a bridge keeps in JetStream, so that it needs no disk and counts nothing twice.

A bridge that dies after writing to the log, and before acknowledging, is sent the same messages
again. So it numbers each message, and stores the numbers *before* it writes. A redelivery gets
its old number, and a worker ignores a number that its partition has passed.
"""

import logging
import secrets
import time
from collections.abc import Sequence
from hashlib import blake2b
from typing import Self

import nats.errors
from msgspec import field

from predinf_service.common.errors import UserError
from predinf_service.common.filters import covers, overlap
from predinf_service.mqtt.inbox import Delivery

from .bucket import Fenced
from .connection import REQUEST_SECONDS
from .layout import ClusterLayout
from .records import Versioned, decode, encode

log = logging.getLogger("predinf")

_DIRECT_KEY = "direct"
_REMEMBERED_FILTERS = 100


class SavedSession(Versioned):
    client_id: str
    last_number: int
    writer: str = ""
    filters: list[str] = field(default_factory=list)
    former_filters: list[str] = field(default_factory=list)
    receipts: bytes = b""  # Of messages that are in the log for sure.
    # The receipt and the number of each message that may be.
    doubtful: list[tuple[int, int]] = field(default_factory=list)


class BridgeSession:
    """One process at a time may use it: the newest to `open` it."""

    def __init__(
        self, layout: ClusterLayout, name: str, saved: SavedSession, revision: int
    ) -> None:
        self._layout, self._revision = layout, revision
        self.name, self.saved = name, saved
        self.is_new = not revision
        self._expected = dict(saved.doubtful)
        self._numbered: list[tuple[int, int]] = []
        saved.writer = secrets.token_hex(8)

    @classmethod
    async def open(
        cls, layout: ClusterLayout, client_id: str | None, filters: Sequence[str]
    ) -> Self:
        """With no client id a bridge is known by its filters, so that several need no set-up."""
        identity = encode([layout.name, client_id or sorted(set(filters))])
        name = blake2b(identity, digest_size=6).hexdigest()
        value, revision = await layout.bridges.get(name)
        # Starting from the clock keeps the numbers rising even if the stored session has expired.
        fresh = SavedSession(client_id or f"predinf{name}", time.time_ns() // 1_000)
        return cls(layout, name, decode(value, SavedSession) if revision else fresh, revision)

    def next_number(self) -> int:
        self.saved.last_number += 1
        return self.saved.last_number

    def number(self, delivery: Delivery) -> int:
        if not delivery.receipt:
            return 0
        if not delivery.redelivered:
            self._expected.clear()  # A broker sends all its redeliveries first.
        is_newest = delivery.receipt == next(reversed(self._expected), None)
        number = self._expected.pop(delivery.receipt, 0) or self.next_number()
        if is_newest:  # What follows it is new, even under a reused packet id.
            self._expected.clear()
        self._numbered.append((delivery.receipt, number))
        return number

    def note_logged(self, receipts: bytes) -> None:
        """Everything numbered so far is in the log."""
        self.saved.receipts = receipts
        self._numbered.clear()

    async def save(self) -> None:
        self.saved.doubtful = [*self._numbered, *self._expected.items()]
        self.next_number()  # Makes each write differ from the last, as `swap` requires.
        try:
            self._revision = await self._layout.bridges.swap(
                self.name, encode(self.saved), self._revision
            )
        except Fenced:
            raise UserError(
                f"another bridge has taken over as {self.saved.client_id}; to run several, "
                "give each its own --subscribe filters, and no shared --client-id"
            ) from None

    async def choose_filters(self, filters: Sequence[str], take_direct: bool) -> None:
        """Settle what this bridge carries. No message may be carried by two."""
        direct = self._layout.placement.direct_prefix + "#"
        wanted = list(dict.fromkeys(filters))
        if not any(covers(direct, each) for each in wanted) and await self._claim_direct(
            take_direct
        ):
            wanted.append(direct)
        earlier = dict.fromkeys([*self.saved.former_filters, *self.saved.filters])
        self.saved.former_filters = list(earlier)[-_REMEMBERED_FILTERS:]
        self.saved.filters = wanted
        await self.save()
        for name in set(await self._layout.bridges.keys()) - {self.name}:
            other = decode((await self._layout.bridges.get(name)).value, SavedSession)
            shared = _shared_topics(wanted, other.filters, direct)
            if shared and await self._is_running(name):
                raise UserError(
                    f"the bridge {other.client_id} already carries {shared}, and messages would "
                    "count twice; give each bridge --subscribe filters that do not overlap"
                )

    async def _claim_direct(self, by_force: bool) -> bool:
        """The first bridge carries `<prefix>/in/`. A new one inherits it from one that is gone."""
        heads, prefix = self._layout.heads, self._layout.placement.direct_prefix
        while True:
            value, revision = await heads.get(_DIRECT_KEY)
            holder = value.decode()
            if holder == self.name:
                return True
            if holder and (not (self.is_new or by_force) or await self._is_running(holder)):
                if by_force:
                    raise UserError(f"stop the bridge that carries {prefix}# first")
                log.info("another bridge carries %s#", prefix)
                return False
            try:
                await heads.swap(_DIRECT_KEY, self.name.encode(), revision)
            except Fenced:
                continue

    async def _is_running(self, name: str) -> bool:
        client, subject = self._layout.connection.client, self._layout.subject("ping", name)
        try:
            await client.request(subject, timeout=REQUEST_SECONDS)
        except (nats.errors.NoRespondersError, TimeoutError):
            return False
        return True


def _shared_topics(ours: Sequence[str], theirs: Sequence[str], direct: str) -> str | None:
    """A wide filter such as # does not carry `direct`; only filters within it do."""
    for first in ours:
        for second in theirs:
            if covers(direct, first) == covers(direct, second) and overlap(first, second):
                return second
    return None
