"""Gives the engine what it does without: a clock, a thread for slow work, and HTTP."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from typing import Protocol

from predinf_service.common.compiling import compile_notice
from predinf_service.common.errors import UserError
from predinf_service.common.health import Health
from predinf_service.config.file import read_config, rules_in
from predinf_service.engine import Engine, Need, Work, warm_up
from predinf_service.mqtt.inbox import Delivery
from predinf_service.runtime.background import Background
from predinf_service.runtime.incidents import IncidentKeeper, Notifier
from predinf_service.runtime.process import (
    alongside,
    favour_the_loop,
    reassure_systemd,
    unless_stopped,
)

log = logging.getLogger("predinf")

TICK_SECONDS = 1.0
_BACKLOG_MESSAGES = 500  # With more than this waiting, only the newest prediction is published.
_HOLD_SECONDS = 0.1  # And then only this often.
_SLICE_SECONDS = 0.01
# From this many messages a tick, slow work gets a share of a core and of the loop's own time.
_BUSY_MESSAGES, _LEAST_SHARE, _SHARE_OF_THE_LOOP = 250, 0.02, 0.15
_GIVE_WAY_SECONDS = 0.05
# Each kind of work that can wait earns this share of a core, and may save up this much of it.
_RATION_SHARE, _RATION_SECONDS = 0.003, 0.3
_LINK_SHARE, _LINK_SECONDS = 0.05, 3.0


class Host(Protocol):
    """Brings the engine its messages and stores what it makes: the daemon, or a worker."""

    def waiting(self) -> int:
        """The number of messages that the engine has not seen yet."""

    def oldest_waiting(self) -> float | None:
        """When the oldest of them arrived."""

    def feed_next(self) -> bool:
        """Pass a few of them to `Runtime.feed`. False if none are left."""

    def flush(self) -> None:
        """Take what the engine has produced."""

    def up_to_date_at(self) -> float:
        """The last time at which the source was known to be alive and to hold nothing back."""


class Runtime:
    """What `serve` and `worker` share, and what the HTTP app reads."""

    def __init__(self, engine: Engine, stopping: asyncio.Event) -> None:
        self.engine, self.stopping = engine, stopping
        self.counters = engine.counters
        self.health = Health(engine.counters)
        self.health.expect("start", "starting")
        self.notifier = Notifier(engine.settings.notify_urls)
        self.incidents: IncidentKeeper | None = None
        if manager := engine.incidents:
            self.incidents = IncidentKeeper(manager, engine, self.health, self.notifier, self.flush)
        self._host: Host | None = None
        self._background = Background("refit")
        self._ticked = asyncio.Event()
        self._busy, self._owed, self._hold_until = False, 0.0, 0.0
        self._rations = dict.fromkeys((Need.REFRESH, Need.SEARCH), _RATION_SECONDS)

    @property
    def problem(self) -> str | None:
        return self.health.problem

    @property
    def loading(self) -> bool:
        """Until the saved streams are read and learning starts."""
        return self._host is None

    async def forget(self, name: str) -> bool:
        known = self.engine.forget(name, time.time())
        self.flush()
        return known

    def owns(self, topic: str) -> bool:
        """Whether this topic's readings come here."""
        return self._host is not None

    def _read_rules_again(self) -> None:
        if (path := self.engine.settings.config_file) is None:
            log.warning("there is no --config file to read again")
            return
        try:
            self.engine.set_rules(rules_in(read_config(path)))
        except UserError as error:
            self.health.warn("config", f"{error}; the rules stay as they were")
        else:
            log.info("read the rules in %s again", path)
            self.flush()

    async def save(self, name: str) -> None:
        """Return once the changes to a stream are stored."""
        assert self.incidents
        await self.incidents.stored()  # They share a transaction.

    def flush(self) -> None:
        """Call after changing the engine, so that the change is stored and published."""
        if self._host:
            self._host.flush()

    def feed_slice(self, host: Host) -> None:
        """Feed the engine for a short while. The caller then lets the loop see to other things."""
        engine = self.engine
        engine.coalesce_predictions = host.waiting() > _BACKLOG_MESSAGES
        deadline = time.monotonic() + _SLICE_SECONDS
        while host.feed_next() and time.monotonic() < deadline:
            pass
        now = time.monotonic()
        self.counters.queued = queued = host.waiting()
        engine.hold_predictions = queued > _BACKLOG_MESSAGES and now < self._hold_until
        if not engine.hold_predictions:
            self._hold_until = now + _HOLD_SECONDS
        host.flush()
        engine.coalesce_predictions = engine.hold_predictions = False

    def feed(self, deliveries: Iterable[Delivery]) -> None:
        for _ in self.feed_in_steps(deliveries):
            pass

    def feed_in_steps(self, deliveries: Iterable[Delivery]) -> Iterator[None]:
        """Pauses within each long array. Until it is done, feed nothing else and store nothing."""
        ingest = self.engine.ingest_in_steps
        for each in deliveries:
            if each.after_gap:
                self.engine.note_gap()
            try:
                yield from ingest(
                    each.topic, each.payload, each.retained, each.time, each.late, each.complete
                )
            except Exception as error:  # Else its redelivery would stop us for ever.
                self.health.warn("message", f"failed on {each.topic[:200]}: {error!r}")

    async def prepare(self) -> bool:
        """Have the kernels ready. False if the process was stopped meanwhile."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._read_rules_again)
        with compile_notice(self._note_compiling):
            return await unless_stopped(self.stopping, self._background.run(warm_up))

    def _note_compiling(self, sentence: str) -> None:
        self.health.expect("start", sentence)
        log.info(sentence)

    @asynccontextmanager
    async def running(self, host: Host) -> AsyncIterator[None]:
        self._host = host
        favour_the_loop()
        self.health.clear("start")
        loops = [
            self._tick(host),
            self._work(),
            self._find_links(),
            reassure_systemd(lambda: self.problem),
        ]
        if self.incidents:
            loops.append(self.incidents.run())
        async with alongside(self.stopping, *loops):
            yield

    async def _tick(self, host: Host) -> None:
        while True:
            messages = self.counters.messages
            await asyncio.sleep(TICK_SECONDS)
            self._busy = self.counters.messages - messages >= _BUSY_MESSAGES
            now, oldest = time.time(), host.oldest_waiting()
            self.counters.lag_seconds = 0.0 if oldest is None else max(0.0, now - oldest)
            self.engine.tick(now, now if oldest is None else oldest, host.up_to_date_at())
            self.flush()
            for need, saved in self._rations.items():
                self._rations[need] = min(saved + _RATION_SHARE * TICK_SECONDS, _RATION_SECONDS)
            self._ticked.set()

    async def _work(self) -> None:
        while True:
            work = self.engine.next_work(need for need in Need if self._rations.get(need, 1) > 0)
            if work is None:
                self._ticked.clear()
                await self._ticked.wait()
                continue
            seconds = await self._do(work)
            if work.need in self._rations:
                self._rations[work.need] -= seconds
            await self._give_way(seconds)

    async def _do(self, work: Work) -> float:
        try:
            result = await self._background.run(work.run)
            self.engine.finish(work, result, self._background.cpu_seconds, time.time())
        except Exception as error:  # One stream's failure must not stop the others' refits.
            self.health.warn("refit", f"could not refit {work.tracked.name}: {error!r}")
        self.flush()
        return self._background.cpu_seconds

    async def _find_links(self) -> None:
        """Searches take their turn in the thread of the refits, within a share of a core."""
        links, saved = self.engine.links, _LINK_SECONDS
        while True:
            await asyncio.sleep(TICK_SECONDS)
            saved = min(saved + _LINK_SHARE * TICK_SECONDS, _LINK_SECONDS)
            while saved > 0 and (job := links.next_job(time.time())):
                try:
                    links.finish(job, await self._background.run(job.run))
                except Exception as error:  # It costs only this search.
                    self.health.warn("links", f"could not search for links: {error!r}")
                saved -= self._background.cpu_seconds
                self.flush()

    async def _give_way(self, seconds: float) -> None:
        """Under load, work off what a job took before the next: a later refit just sees more."""
        self._owed += seconds
        while self._owed > 0 and self._busy:
            cpu = time.thread_time()
            await asyncio.sleep(_GIVE_WAY_SECONDS)
            self._owed -= _LEAST_SHARE * _GIVE_WAY_SECONDS
            self._owed -= _SHARE_OF_THE_LOOP * (time.thread_time() - cpu)
        self._owed = min(self._owed, 0.0)
