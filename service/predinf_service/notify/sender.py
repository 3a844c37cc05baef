"""Sends the waiting notifications to one target: in order, at a bounded rate, until they arrive."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from textwrap import shorten
from typing import TYPE_CHECKING

from predinf_service.common.health import Health
from predinf_service.incidents.notifications import Notification, Notifications
from predinf_stream.phrases import duration

if TYPE_CHECKING:
    from .targets import NotifyTarget

_BURST, _SECONDS_PER_MESSAGE = 10, 120.0
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2.0, 300.0
_POLL_SECONDS = 0.25
_LATE_SECONDS = 120.0
_LINES, _LINE_LENGTH = 10, 500


class Allowance:
    """A burst of messages, and then one every few minutes."""

    def __init__(self, now: float) -> None:
        self._messages, self._time = float(_BURST), now

    def available(self, now: float) -> int:
        earned = (now - self._time) / _SECONDS_PER_MESSAGE
        self._messages, self._time = min(self._messages + earned, _BURST), now
        return int(self._messages)

    def spend(self) -> None:
        self._messages -= 1


def compose(batch: Sequence[Notification], now: float) -> tuple[str, list[str], bool]:
    """A title, which holds no sensor's text; the lines; and whether any alarm starts."""
    starts = sum(each.event == "start" for each in batch)
    lines = []
    # If not all fit, it is the starts that must.
    shown = batch if len(batch) <= _LINES else sorted(batch, key=lambda each: each.event != "start")
    for each in shown[:_LINES]:
        text = each.text if len(each.text) <= _LINE_LENGTH else shorten(each.text, _LINE_LENGTH)
        if len(batch) > 1:
            text = f"{'Alarm' if each.event == 'start' else 'Over'}: {text}"
        waited = now - each.time
        lines.append(f"{text} ({duration(waited)} ago)" if waited > _LATE_SECONDS else text)
    if len(batch) > _LINES:
        lines.append(f"And {len(batch) - _LINES} more: see `predinf incidents`.")
    if len(batch) == 1:
        return "predinf: alarm" if starts else "predinf: alarm over", lines, bool(starts)
    return f"predinf: {starts} started, {len(batch) - starts} over", lines, bool(starts)


async def deliver(
    target: "NotifyTarget",
    notifications: Notifications,
    stored: Callable[[], Awaitable[None]],
    in_thread: Callable[[Callable[[], str | None]], Awaitable[str | None]],
    health: Health,
) -> None:
    """Runs for ever. When more wait than the allowance covers, they go as one message."""
    allowance, pause = Allowance(time.monotonic()), _FIRST_RETRY_SECONDS
    while True:
        waiting, available = (
            notifications.for_target(target.id),
            allowance.available(time.monotonic()),
        )
        if not (waiting and available):
            await asyncio.sleep(_POLL_SECONDS)
            continue
        batch = waiting if len(waiting) > available else waiting[:1]
        await stored()  # Else a crash would have its event raised, and told, a second time.
        if problem := await in_thread(partial(target.send, *compose(batch, time.time()))):
            health.warn("notification", f"could not notify {target.name}: {problem}; will retry")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
            continue
        pause = _FIRST_RETRY_SECONDS
        allowance.spend()
        health.counters.notifications += 1
        notifications.sent(batch, target.id)
        await stored()
