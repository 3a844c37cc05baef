"""A real mosquitto on a free loopback port."""

import getpass
import signal
import subprocess
from pathlib import Path

import paho.mqtt.client as paho

from tests.support.network import free_port, is_listening
from tests.support.programs import Child, need_program
from tests.support.waiting import DEADLINE_SECONDS, wait_until


class Mosquitto:
    """Started by `with`. Sessions and retained messages survive `restart`.

    `config` is appended to the configuration, after the listener on `port`. `users` maps names to
    passwords, and shuts anonymous clients out. `acl` is the text of an access file.
    """

    def __init__(self, folder, config="", users=None, acl=None):
        self._program = need_program("mosquitto")
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.child = None
        self.configure(config, users, acl)

    def configure(self, config="", users=None, acl=None):
        """Write the configuration that the next start reads."""
        lines = [
            f"user {getpass.getuser()}",  # As root it would become a user that cannot read ours.
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 0",
            "set_tcp_nodelay true",
            f"allow_anonymous {'false' if users else 'true'}",
        ]
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{name}:{word}\n" for name, word in users.items()))
            subprocess.run([need_program("mosquitto_passwd"), "-U", passwords], check=True)
            lines.append(f"password_file {passwords}")
        if acl is not None:
            (self.folder / "acl").write_text(acl)
            lines.append(f"acl_file {self.folder / 'acl'}")
        lines += [f"listener {self.port} 127.0.0.1", config, ""]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines))

    def start(self):
        self.child = Child(self._program, "-c", self.folder / "mosquitto.conf")
        self.child.wait_until(lambda: is_listening(self.port), "mosquitto listens")

    def stop(self, signal_number=signal.SIGTERM):
        if self.child is not None:
            self.child.stop(signal_number)
            self.child.close()
            self.child = None

    def restart(self):
        self.stop()
        self.start()

    def publish(self, messages, qos=1, retain=False, login=None):
        """Send (topic, payload) pairs in order, and return once the broker has them all."""
        client = self._connect(login)
        try:
            for count, (topic, payload) in enumerate(messages, 1):
                sent = client.publish(topic, payload, qos, retain)
                if count % 10_000 == 0:  # Packet ids have 16 bits.
                    sent.wait_for_publish(DEADLINE_SECONDS)
            sent.wait_for_publish(DEADLINE_SECONDS)
            assert sent.is_published()
        finally:
            _close(client)

    def subscribe(self, topic_filter, qos=1, login=None):
        """Return a `Subscription` that is already in force. Use it in a `with`."""
        return Subscription(self._connect(login), topic_filter, qos)

    def _connect(self, login):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.max_inflight_messages_set(0)
        if login:
            client.username_pw_set(*login)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        wait_until(client.is_connected, "a connection to mosquitto")
        return client

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)


class Subscription:
    """Collects paho messages in `messages`."""

    def __init__(self, client, topic_filter, qos):
        self.messages = []
        self._client = client
        granted = []
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.on_subscribe = lambda *arguments: granted.append(arguments)
        client.on_connect = lambda *_: client.subscribe(topic_filter, qos)
        client.subscribe(topic_filter, qos)
        wait_until(lambda: granted, f"a subscription to {topic_filter}")

    def payloads(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _close(self._client)


def _close(client):
    client.disconnect()
    client.loop_stop()
