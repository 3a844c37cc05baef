"""Real NATS servers with JetStream on free loopback ports."""

import signal
from pathlib import Path

from tests.support.network import fetch, fetch_json, free_port
from tests.support.programs import Child, need_program


class NatsNode:
    def __init__(self, folder, name):
        self._program = need_program("nats-server")
        self.name = name
        self.folder = Path(folder) / name
        self.port, self.route_port, self._monitor_port = free_port(), free_port(), free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.child = None

    def configure(self, peers, config):
        lines = [
            f"server_name: {self.name}",
            f"listen: 127.0.0.1:{self.port}",
            f"http: 127.0.0.1:{self._monitor_port}",
            f'jetstream {{ store_dir: "{self.folder}", max_file_store: 64GB }}',
            config,
        ]
        if len(peers) > 1:
            routes = ", ".join(f'"nats://127.0.0.1:{peer.route_port}"' for peer in peers)
            lines.append(
                f"cluster {{ name: test, listen: 127.0.0.1:{self.route_port}, routes: [{routes}] }}"
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "nats.conf").write_text("\n".join(lines))

    def start(self):
        self.child = Child(self._program, "-c", self.folder / "nats.conf")

    def wait_until_healthy(self):
        url = f"http://127.0.0.1:{self._monitor_port}/healthz"
        self.child.wait_until(lambda: fetch(url)[0] == 200, f"{self.name} is healthy")

    def streams(self):
        """What this server knows of each JetStream stream, by name."""
        report = fetch_json(f"http://127.0.0.1:{self._monitor_port}/jsz?streams=true")
        return {
            stream["name"]: stream
            for account in report.get("account_details", [])
            for stream in account.get("stream_detail", [])
        }

    def stop(self, signal_number=signal.SIGKILL):
        if self.child is not None:
            self.child.stop(signal_number)
            self.child.close()
            self.child = None


class NatsCluster:
    """Started by `with`. `config` is added to each server's configuration."""

    def __init__(self, folder, size=1, config=""):
        self.nodes = [NatsNode(folder, f"nats{index}") for index in range(size)]
        self.url = ",".join(node.url for node in self.nodes)
        for node in self.nodes:
            node.configure(self.nodes, config)

    def leader_of(self, stream):
        running = next(node for node in self.nodes if node.child)
        name = running.streams()[stream]["cluster"]["leader"]
        return next(node for node in self.nodes if node.name == name)

    def __enter__(self):
        for node in self.nodes:
            node.start()
        try:
            for node in self.nodes:
                node.wait_until_healthy()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.stop()
