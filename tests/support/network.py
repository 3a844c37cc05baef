"""Loopback ports and plain HTTP requests."""

import json
import socket
import urllib.error
import urllib.request

_HANDED_OUT = set()
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """A loopback port that is free now and that this process has not handed out before."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        if port not in _HANDED_OUT:
            _HANDED_OUT.add(port)
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(url, method="GET", headers=None):
    """Return (status, text), whatever the status."""
    request = urllib.request.Request(url, method=method, headers=headers or {})
    try:
        with _WITHOUT_PROXY.open(request, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def fetch_json(url, headers=None):
    status, text = fetch(url, headers=headers)
    assert status == 200, f"{url} gave {status}: {text}"
    return json.loads(text)
