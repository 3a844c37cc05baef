"""What the HTTP server needs of the daemon or the worker that it shows."""

import asyncio
from collections.abc import AsyncIterator
from typing import Protocol

from predinf_service.engine import Engine, Summary
from predinf_service.runtime.incidents import IncidentKeeper

# A few milliseconds' work, after which readings get their turn on the event loop.
_STREAMS_AT_A_TIME = 500


class Source(Protocol):
    @property
    def engine(self) -> Engine: ...

    @property
    def problem(self) -> str | None: ...

    @property
    def loading(self) -> bool: ...

    @property
    def incidents(self) -> IncidentKeeper | None:
        """None on a worker, unless it is the one that keeps them."""

    async def forget(self, name: str) -> bool: ...

    def owns(self, topic: str) -> bool: ...

    async def save(self, name: str) -> None: ...


async def summaries_in_turns(engine: Engine) -> AsyncIterator[list[Summary]]:
    streams = list(engine.streams.values())
    for first in range(0, len(streams), _STREAMS_AT_A_TIME):
        if first:
            await asyncio.sleep(0)
        yield [tracked.summary() for tracked in streams[first : first + _STREAMS_AT_A_TIME]]
