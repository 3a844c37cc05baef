"""The life of a long-running command: its event loop, signals, and what systemd is told."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from predinf_service.runtime.logs import start_logging
from predinf_service.runtime.systemd import notify

# Python's default of 5 ms would let a refit hold up each of the loop's system calls that long.
_SWITCH_SECONDS = 0.0005

# `run` never returns, so its callers leave their cleaning up here.
before_exit = ExitStack()


def run(main: Callable[[asyncio.Event], Coroutine[Any, Any, None]], log_level: str) -> None:
    """Run `main(stopping)`, then exit. SIGTERM and Ctrl-C set that event."""

    async def with_signals() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await main(stopping)
        before_exit.close()
        # An ordinary exit would wait for a hung name lookup, and free every stream one by one.
        sys.stdout.flush()
        os._exit(0)

    start_logging(log_level)
    asyncio.run(with_signals())


def favour_the_loop() -> None:
    """Call once everything is loaded."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # Else each full collection would stall the loop to walk numba's objects.


async def unless_stopped(stopping: asyncio.Event, step: Awaitable[object]) -> bool:
    """Await `step`. False if it was given up because `stopping` was set."""
    task, stop = asyncio.ensure_future(step), asyncio.ensure_future(stopping.wait())
    await asyncio.wait((task, stop), return_when=asyncio.FIRST_COMPLETED)
    stop.cancel()
    if task.done():
        task.result()
    task.cancel()
    return not stopping.is_set()


@asynccontextmanager
async def alongside(
    stopping: asyncio.Event, *loops: Coroutine[Any, Any, None]
) -> AsyncIterator[None]:
    """Keep endless loops running. If one fails we stop, since half a daemon would look well."""
    tasks = [asyncio.create_task(loop) for loop in loops]
    for task in tasks:
        task.add_done_callback(lambda _: stopping.set())
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome


async def reassure_systemd(problem: Callable[[], str | None]) -> None:
    """Say that we have started, and then that the event loop still turns."""
    notify("READY=1")
    try:
        while True:
            notify(f"WATCHDOG=1\nSTATUS={' '.join((problem() or 'ready').split())}")
            await asyncio.sleep(1)
    finally:
        notify("STOPPING=1")
