"""Polling with generous deadlines, so that no test depends on the machine's speed."""

import asyncio
import time

DEADLINE_SECONDS = 90
_PAUSE_SECONDS = 0.05


def wait_until(condition, what="the condition", timeout=DEADLINE_SECONDS):
    """Return the first true result of `condition()`. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while not (result := _try(condition)):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {timeout} s"
        time.sleep(_PAUSE_SECONDS)
    return result


async def eventually(condition, what="the condition", timeout=DEADLINE_SECONDS):
    """`wait_until` for async tests. The condition may be a plain or an async function."""
    deadline = time.monotonic() + timeout
    while True:
        result = _try(condition)
        if asyncio.iscoroutine(result):
            result = await result
        if result:
            return result
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {timeout} s"
        await asyncio.sleep(_PAUSE_SECONDS)


def _try(condition):
    try:
        return condition()
    except OSError:
        return None
