"""Readiness and watchdog messages for systemd, as in sd_notify(3)."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Does nothing unless systemd started this process and asked to be told."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.sendto(message.encode(), socket.MSG_DONTWAIT, address)
