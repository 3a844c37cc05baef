"""`predinf serve`: from the broker through the engine to the disk, and only then acknowledged."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from predinf_service.common.errors import UserError
from predinf_service.common.publication import Publication
from predinf_service.config.settings import Broker, Http, Learning
from predinf_service.engine import Engine
from predinf_service.mqtt.link import BrokerLink, Session
from predinf_service.runtime.background import Background
from predinf_service.runtime.process import alongside
from predinf_service.runtime.runtime import Runtime
from predinf_service.store.database import Change, Database, open_database
from predinf_service.store.folder import explain, explained
from predinf_service.store.planner import CommitPlanner
from predinf_service.web.server import serve_http

log = logging.getLogger("predinf")

RETRY_SECONDS = 2.0
_SLICE_MESSAGES = 32
_SAVING_SECONDS = 0.003
_DRAIN_SECONDS, _CHECKPOINT_SECONDS, _LEAVE_SECONDS = 1.5, 1.0, 0.8


async def serve(
    stopping: asyncio.Event,
    *,
    broker: Broker,
    filters: Sequence[str],
    client_id: str | None,
    state: Path,
    learning: Learning,
    http: Http,
    commit_seconds: float,
) -> None:
    with open_database(state) as database:
        runtime = Runtime(Engine(replace(learning, subscriptions=tuple(filters))), stopping)
        async with serve_http(runtime, http.host, http.port, http.token) as port:
            host = f"[{http.host}]" if ":" in http.host else http.host
            log.info("serving on http://%s:%d, with the state in %s", host, port, state)
            with explained(database.path):
                planner = CommitPlanner(runtime.engine, database)
                if not (await runtime.prepare() and await _recover(planner, runtime)):
                    return
                own = [f"{learning.prefix}/{topics}" for topics in ("in/#", "status")]
                former = database.remember_filters([*filters, *own])
                client_id = client_id or database.client_id
            session = Session(client_id, learning.prefix, filters, former, planner.receipts)
            await Daemon(runtime, database, planner, broker, session, commit_seconds).run()


async def _recover(planner: CommitPlanner, runtime: Runtime) -> bool:
    runtime.health.expect("start", "reading the saved streams")
    for step, _ in enumerate(planner.recover(runtime.health)):
        if step % 50 == 0:
            await asyncio.sleep(0)
        if runtime.stopping.is_set():
            return False
    if count := len(runtime.engine.streams):
        log.info("resumed %d streams", count)
    return True


class Daemon:
    def __init__(
        self,
        runtime: Runtime,
        database: Database,
        planner: CommitPlanner,
        broker: Broker,
        session: Session,
        commit_seconds: float,
    ) -> None:
        self._runtime, self._engine, self._health = runtime, runtime.engine, runtime.health
        self._database, self._planner, self._commit_seconds = database, planner, commit_seconds
        self._link = BrokerLink(
            broker, session, self._health, self._pump, self._up, self._engine.interrupt
        )
        self._inbound, self._inbox = self._link.inbound, self._link.inbound.inbox
        self._writer = Background("store")
        self._loop = asyncio.get_running_loop()
        self._commit_due = asyncio.Event()
        self._feeding: Iterator[None] | None = None  # Messages that are partly learned.
        self._fed = asyncio.Event()
        self._commit_timer: asyncio.TimerHandle | None = None
        self._pump_planned = self._paused = self._closing = False

    async def run(self) -> None:
        stopping = self._runtime.stopping
        self._send(self._planner.undelivered)
        async with alongside(stopping, self._link.run()):
            writing = asyncio.create_task(self._write())
            writing.add_done_callback(lambda _: stopping.set())
            async with self._runtime.running(self):
                await stopping.wait()
            await self._close(writing)

    def _up(self, session_present: bool) -> None:
        self._engine.resume(time.time())
        if not session_present:
            self._engine.republish()

    def waiting(self) -> int:
        return len(self._inbox)

    def oldest_waiting(self) -> float | None:
        return self._inbox.oldest()

    def up_to_date_at(self) -> float:
        return self._link.up_to_date_at

    def feed_next(self) -> bool:
        is_resumed = self._feeding is not None
        if self._feeding is None:
            self._feeding = self._runtime.feed_in_steps(self._inbox.take(_SLICE_MESSAGES))
        for _ in self._feeding:
            self._fed.clear()
            return True
        self._feeding = None
        self._fed.set()
        return bool(self._inbox) and not is_resumed  # A commit may have been waiting.

    def _pump(self) -> None:
        if (self._feeding or (self._inbox and not self._paused)) and not self._pump_planned:
            self._runtime.feed_slice(self)
            if self._inbox or self._feeding:
                self._pump_planned = True
                self._loop.call_soon(self._pump_again)
        elif self._inbound.needs_commit:
            self._plan_commit()
        self._engine.counters.queued = len(self._inbox)

    def _pump_again(self) -> None:
        self._pump_planned = False
        self._pump()

    def flush(self) -> None:
        if publications := self._engine.take_publications():
            self._link.publish(publications)
        self._plan_commit()

    def _plan_commit(self) -> None:
        """Each commit wears the disk, so wait for more unless someone is waiting for us."""
        if not (self._inbound.needs_commit or self._planner.pending):
            return
        delay = 0.0 if self._planner.urgent else self._inbound.commit_delay(self._commit_seconds)
        if delay == 0:
            self._commit_due.set()
        elif self._commit_timer is None or self._commit_timer.when() > self._loop.time() + delay:
            self._cancel_timer()
            self._commit_timer = self._loop.call_later(delay, self._commit_due.set)

    def _cancel_timer(self) -> None:
        if self._commit_timer:
            self._commit_timer.cancel()
            self._commit_timer = None

    async def _write(self) -> None:
        while not self._closing:
            await self._commit_due.wait()
            await self._commit()
            self._commit_due.clear()
            self._cancel_timer()
            self._plan_commit()

    async def _commit(self, saving_seconds: float = _SAVING_SECONDS) -> None:
        self._cancel_timer()
        while self._feeding:
            await self._fed.wait()
        if not (self._inbound.needs_commit or self._planner.pending):
            return
        mark = self._inbound.mark()
        change = self._planner.prepare(mark.receipts, saving_seconds)
        await self._commit_until_stored(change)
        self._planner.committed()
        self._inbound.acknowledge(mark)
        self._send(change.outbox)

    async def _commit_until_stored(self, change: Change) -> None:
        """Until it is written nothing more is learned, so QoS 1 messages wait at the broker."""
        while True:
            try:
                await self._writer.run(partial(self._database.commit, change))
                break
            except sqlite3.Error as error:
                sentence = explain(error, self._database.path)
                if self._runtime.stopping.is_set():
                    raise UserError(f"{sentence}; the last readings were not stored") from None
                self._paused = True
                self._health.report("storage", f"{sentence}; learning is paused until it can")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._runtime.stopping.wait(), RETRY_SECONDS)
        if self._paused:
            self._paused = False
            self._health.clear("storage")
            self._loop.call_soon(self._pump)

    def _send(self, outbox: list[tuple[int, Publication]]) -> None:
        for key, publication in outbox:
            self._link.publish([publication], partial(self._delivered, key))

    def _delivered(self, key: int) -> None:
        self._planner.delivered.append(key)
        self._plan_commit()

    async def _close(self, writing: asyncio.Task[None]) -> None:
        log.info("stopping")
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._inbox and not writing.done() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        self._closing = True
        self._commit_due.set()
        await writing
        self._paused = True
        await self._commit()
        if self._inbox:
            log.warning(
                "%d messages were not reached; only QoS 1 ones come again", len(self._inbox)
            )
        self._planner.save_everything()
        deadline = time.monotonic() + _CHECKPOINT_SECONDS
        while self._planner.saving and time.monotonic() < deadline:
            await self._commit(saving_seconds=0.05)
        await self._link.leave(_LEAVE_SECONDS)
        if self._planner.delivered:
            await self._commit()
