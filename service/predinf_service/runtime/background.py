"""Runs slow calls beside the event loop, on a thread that never holds up the exit."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Background:
    """Unlike an executor's thread, this one is not waited for: a refit cannot be interrupted."""

    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self.cpu_seconds = 0.0  # Of the last call.
        threading.Thread(target=self._serve, name=name, daemon=True).start()

    async def run(self, call: Callable[[], Result]) -> Result:
        future: Future[Result] = Future()
        self._calls.put((call, future))
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        while True:
            self._answer(*self._calls.get())

    def _answer(self, call: Callable[[], Any], future: Future[Any]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        started = time.thread_time()
        try:
            result = call()
        except Exception as error:
            future.set_exception(error)
        else:
            self.cpu_seconds = time.thread_time() - started
            future.set_result(result)
