"""Notifications that wait to be sent."""

from collections.abc import Collection, Iterable

import msgspec

from predinf_stream.phrases import DAY

from .rows import Rows

_MOST_WAITING = 1000


class Notification(msgspec.Struct, gc=False):
    number: int
    event: str
    time: float
    text: str
    targets: list[str]
    """Those that have not had it yet."""


class Notifications:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.targets: Collection[str] = ()
        self.waiting: dict[int, Notification] = {}

    def add(self, event: str, time: float, text: str) -> None:
        if not self.targets:
            return
        number = max(self.waiting, default=0) + 1
        self.waiting[number] = added = Notification(number, event, time, text, list(self.targets))
        self._rows.put(_key(added), added)
        if len(self.waiting) > _MOST_WAITING:
            self._remove(self.waiting[min(self.waiting)])

    def retarget(self) -> None:
        """What could not go to a mistyped URL goes to the one that replaces it."""
        for each in self.waiting.values():
            if self.targets and not set(each.targets) <= set(self.targets):
                each.targets = list(self.targets)

    def for_target(self, target: str) -> list[Notification]:
        return [each for _, each in sorted(self.waiting.items()) if target in each.targets]

    def sent(self, notifications: Iterable[Notification], target: str) -> None:
        for each in notifications:
            if self.waiting.get(each.number) is each:
                each.targets.remove(target)
                if each.targets:
                    self._rows.put(_key(each), each)
                else:
                    self._remove(each)

    def expire(self, now: float) -> None:
        for each in [each for each in self.waiting.values() if now - each.time > DAY]:
            self._remove(each)

    def _remove(self, notification: Notification) -> None:
        del self.waiting[notification.number]
        self._rows.remove(_key(notification))


def _key(notification: Notification) -> str:
    return f"notification.{notification.number}"
