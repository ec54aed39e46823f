"""Real parts for tests: a Mosquitto, the edgefuse command, and a subscriber."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from firmware_bridge.transports.mqtt import Broker, Connection, Message, Published, Subscribed

EDGEFUSE = [sys.executable, "-m", "edge"]


def need(program):
    """A program's path. Without it a test skips, but in CI it fails."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/usr/local/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def wait_until(condition, timeout=30, what="the condition"):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def edgefuse(*arguments, **options):
    return subprocess.run([*EDGEFUSE, *map(str, arguments)], capture_output=True, text=True, **options)


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true"):
        self.folder, self.port = folder, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.configure(settings)

    def configure(self, settings):
        (self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        command = [need("mosquitto"), "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(lambda: listening(self.port), what="Mosquitto")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


class Client:
    """Subscribes, remembers what it hears, and publishes."""

    def __init__(self, url, topics=("edgefuse/#",), **broker):
        self.connection = Connection(
            Broker(url=url, **broker), subscriptions=[(topic, 1) for topic in topics]
        )
        self._messages = []

    def __enter__(self):
        self.connection.__enter__()
        self._keep(self.connection.wait_for(lambda notice: isinstance(notice, Subscribed)))
        return self

    def __exit__(self, *_):
        self.connection.__exit__()

    def _keep(self, notices):
        self._messages += [notice for notice in notices if isinstance(notice, Message)]

    def messages(self, suffix=""):
        self._keep(self.connection.poll())
        return [message for message in self._messages if message.topic.endswith(suffix)]

    def json(self, suffix):
        return [json.loads(message.payload) for message in self.messages(suffix) if message.payload]

    def wait(self, suffix, where=lambda payload: True, timeout=30):
        """The first JSON payload, heard so far or yet to come, on a topic with that ending."""
        return wait_until(lambda: [p for p in self.json(suffix) if where(p)], timeout, suffix)[0]

    def forget(self):
        self.messages()
        self._messages.clear()

    def publish(self, topic, payload, retain=False):
        if not isinstance(payload, bytes):
            payload = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        ticket = self.connection.publish(topic, payload, qos=1, retain=retain)
        self._keep(self.connection.wait_for(lambda notice: notice == Published(ticket, None)))
