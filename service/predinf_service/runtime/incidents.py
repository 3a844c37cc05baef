"""Runs the fleet's incident manager: waits for its store, asks about streams, and notifies."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from predinf_service.common.health import Health
from predinf_service.common.tasks import first_of
from predinf_service.engine import Engine
from predinf_service.incidents.manager import IncidentManager
from predinf_service.incidents.records import StreamLabel, Survey, SurveyAnswer
from predinf_service.notify.sender import deliver
from predinf_service.runtime.background import Background

if TYPE_CHECKING:
    from predinf_service.notify.targets import NotifyTarget

_SURVEY_SECONDS = 2.0
_POLL_SECONDS = 0.01


class Notifier:
    """A thread for each target, so that one that hangs delays no other."""

    def __init__(self, urls: Sequence[str]) -> None:
        self.targets: list[tuple[NotifyTarget, Background]] = []
        if urls:  # Apprise takes most of a second to import.
            from predinf_service.notify.targets import open_targets

            self.targets = [(target, Background("notify")) for target in open_targets(urls)]


class IncidentKeeper:
    """As it stands, for a daemon that holds every stream itself."""

    def __init__(
        self,
        manager: IncidentManager,
        engine: Engine,
        health: Health,
        notifier: Notifier,
        flush: Callable[[], None],
    ) -> None:
        self.manager, self._engine, self._health = manager, engine, health
        self._notifier, self._flush = notifier, flush
        manager.notifications.targets = [target.id for target, _ in notifier.targets]

    async def run(self) -> None:
        notifications = self.manager.notifications
        notifications.retarget()
        senders = [
            deliver(target, notifications, self.stored, thread.run, self._health)
            for target, thread in self._notifier.targets
        ]
        await first_of(self._keep_surveying(), *senders)

    async def stored(self) -> None:
        """Have every change so far stored now."""
        rows = self.manager.rows
        mark = rows.hurry()
        self._flush()
        while not rows.is_stored(mark):
            await asyncio.sleep(_POLL_SECONDS)

    async def read(self, key: str) -> bytes:
        """A row that is left in the store, or nothing if there is none."""
        return self.manager.rows.read(key)

    async def label_stream(self, given: StreamLabel) -> bool:
        """Whether its stream could still learn from the label."""
        return self._engine.label(given, time.time())

    async def _ask(self, survey: Survey) -> SurveyAnswer | None:
        """None unless every stream is accounted for, and up to date."""
        return self._engine.answer(survey)

    async def _keep_surveying(self) -> None:
        while True:
            await asyncio.sleep(_SURVEY_SECONDS)
            survey = self.manager.survey(time.time())
            if survey and (answer := await self._ask(survey)):
                self.manager.review(survey, answer, time.time())
                self._flush()
