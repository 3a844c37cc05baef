"""A real `predinf serve`, with its address and what it reports."""

import re
from pathlib import Path

from tests.support.network import fetch, fetch_json, free_port
from tests.support.programs import PREDINF, Child


class Listening(Child):
    """A command that serves HTTP: the daemon, or a cluster's worker."""

    def __init__(self, *arguments, env=None):
        self.url = f"http://127.0.0.1:{free_port()}"
        super().__init__(*PREDINF, *arguments, "--http", self.url, env=env)

    def ready(self):
        self.wait_until(lambda: fetch(f"{self.url}/readyz")[0] == 200, "the daemon is ready")
        return self

    def unready(self, words):
        def problem():
            status, text = fetch(f"{self.url}/readyz")
            return status == 503 and words in text

        self.wait_until(problem, f"/readyz says {words!r}")

    def streams(self):
        return {row["stream"]: row for row in fetch_json(f"{self.url}/api/streams")["streams"]}

    def counts(self):
        return {name: row["n"] for name, row in self.streams().items()}

    def wait_for(self, name, n):
        self.wait_until(lambda: self.counts().get(name, 0) >= n, f"{n} readings of {name}")

    def metric(self, series):
        """The value of one series, written as /metrics writes it; 0 if it is not there."""
        _, text = fetch(f"{self.url}/metrics")
        found = re.search(rf"^{re.escape(series)} (\S+)$", text, re.MULTILINE)
        return float(found[1]) if found else 0.0


class Served(Listening):
    def __init__(self, broker_url, state, *options, env=None):
        self.state = Path(state)
        super().__init__("serve", "--broker", broker_url, "--state", state, *options, env=env)
