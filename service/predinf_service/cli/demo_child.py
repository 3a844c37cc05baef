"""The demo's broker or daemon, as a process that ends when the demo does, however that ends."""

import asyncio
import os
import signal
import sys
import tempfile
import threading
import time

from predinf_service.cli.main import main
from predinf_service.runtime.process import before_exit

_PATIENCE_SECONDS = 8


def _end_with_parent() -> None:
    """Our input is a pipe from the parent, which the kernel closes even after kill -9."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_PATIENCE_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)


async def _run_broker(address: str) -> None:
    from amqtt.broker import Broker

    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    listeners = {"default": {"type": "tcp", "bind": address}}
    await Broker({"listeners": listeners, "plugins": anonymous}).start()
    await asyncio.Event().wait()


def _run_daemon() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Until the daemon sets its own.
    with before_exit:
        state = tempfile.TemporaryDirectory(prefix="predinf-demo-")
        os.environ["PREDINF_STATE"] = before_exit.enter_context(state)
        main()


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if sys.argv[1] == "broker":
        asyncio.run(_run_broker(sys.argv[2]))
    else:
        _run_daemon()
