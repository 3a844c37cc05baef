"""Small asyncio helpers."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """Cancel until they end: nats-py swallows a cancellation that arrives while it flushes."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=1)


async def first_of(*jobs: Awaitable[Any]) -> None:
    """Run until one job ends, then cancel the rest. Its exception, if any, is raised bare."""
    await _run([asyncio.ensure_future(job) for job in jobs], asyncio.FIRST_COMPLETED)


async def for_each(
    items: Iterable[Item], action: Callable[[Item], Awaitable[object]], at_once: int = 8
) -> None:
    """Act on a few items at a time. The first exception stops the others and is raised bare."""
    queue = list(items)[::-1]

    async def work() -> None:
        while queue:
            await action(queue.pop())

    if queue:
        helpers = [asyncio.ensure_future(work()) for _ in range(min(at_once, len(queue)))]
        await _run(helpers, asyncio.FIRST_EXCEPTION)


async def _run(tasks: Sequence[asyncio.Future[Any]], until: str) -> None:
    try:
        done, _ = await asyncio.wait(tasks, return_when=until)
    finally:
        await cancel(*tasks)
    for error in [task.exception() for task in done]:
        if error:
            raise error


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    """Wait for the event or for the time to pass, and leave the event clear."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


async def stopped_before(stopping: asyncio.Event, started: asyncio.Event) -> None:
    """Return if the process is stopped while it starts. Once started, it stops in its own way."""
    await stopping.wait()
    if started.is_set():
        await asyncio.Event().wait()
