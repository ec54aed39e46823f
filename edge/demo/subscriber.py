"""Runs the real service on a throw-away config, and shows what a subscriber hears from it."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TypeGuard

import msgspec
from rich.console import Console
from rich.text import Text

from edge.demo.broker import start_broker
from edge.service.topics import ROOT, AlertMessage, StreamState
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import Broker, Connected, Connection, Message, Subscribed

_COLOURS = {
    "alarm": "red",
    "fault": "yellow",
    "critical": "bold red",
    "warning": "bold yellow",
    "ok": "green",
}
_BAR = 20  # characters for a probability of 1
_ALERT_WAIT = 5.0  # seconds after the last sample


class Subscriber:
    def __init__(self, connection: Connection, device: Connection) -> None:
        self.device = device  # for a simulated device that speaks MQTT
        self.alerts: list[AlertMessage] = []
        self.console = Console(highlight=False, markup=False)
        self.when = ""  # the simulated device's time, as the script words it
        self._connection = connection
        self._state = ""

    def say(self, speaker: str, text: str, style: str = "") -> None:
        self.console.print(
            Text.assemble((f"{self.when:>8}  {speaker:<10}", "dim"), (text, style)), soft_wrap=True
        )

    def listen(self, seconds: float = 0.0) -> None:
        for notice in self._connection.poll(seconds):
            if _is_on(notice, "alert"):
                self._show_alert(notice.topic, msgspec.json.decode(notice.payload, type=AlertMessage))
            elif _is_on(notice, "state"):
                state = msgspec.json.decode(notice.payload, type=StreamState)
                if state.state != self._state:
                    self._state = state.state
                    detail = f": {state.fault}" if state.state == "fault" else ""
                    self.say("state", state.state + detail, _COLOURS.get(state.state, ""))

    def wait_for_alert(self, kind: str) -> None:
        deadline = monotonic() + _ALERT_WAIT
        while not (self._state == "alarm" and any(alert.kind == kind for alert in self.alerts)):
            if monotonic() > deadline:
                raise UserError(f"the demo ended without a {kind} alert; please report this")
            self.listen(0.1)

    def _show_alert(self, topic: str, alert: AlertMessage) -> None:
        self.alerts.append(alert)
        title = f"{alert.kind.upper()} ({alert.severity}) on {topic}"
        self.say("alert", title, _COLOURS.get(alert.severity, ""))
        lines = [alert.reason]
        if alert.score is not None:
            lines.append(f"score {alert.score:.3f}, threshold {alert.threshold:.3f}, fused from:")
        for vote in alert.members:
            bar = "#" * round(_BAR * (vote.probability or 0))
            lines.append(f"  {vote.name:<12}{bar:.<{_BAR}} {vote.probability:.3f}  weight {vote.weight:.2f}")
        for line in lines:
            self.console.print(" " * 20 + line, soft_wrap=True)


@contextmanager
def running_service(stream: str) -> Iterator[Subscriber]:
    """`stream` is the body of the config's one [[stream]] table."""
    broker = Broker(url=start_broker(), protocol="3.1.1")
    with (
        tempfile.TemporaryDirectory() as folder,
        Connection(broker, client_id="subscriber", subscriptions=[(f"{ROOT}/#", 1)]) as subscriber,
        Connection(broker, client_id="device") as device,
    ):
        subscriber.wait_for(lambda notice: isinstance(notice, Subscribed))
        device.wait_for(lambda notice: isinstance(notice, Connected))
        config = Path(folder, "demo.toml")
        config.write_text(
            f'node = "demo"\nstate_dir = "state"\nmqtt = {{ url = "{broker.url}", protocol = "3.1.1" }}\n'
            f"[[stream]]\n{stream}\n"
        )
        command = [sys.executable, "-P", "-m", "edge", "run", str(config)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
            try:
                while not any(_is_on(notice, "status") for notice in subscriber.poll(0.1)):
                    if service.poll() is not None:
                        raise UserError(f"the service did not start: {service.communicate()[1].strip()}")
                yield Subscriber(subscriber, device)
            finally:
                service.terminate()
                service.wait()


def _is_on(notice: object, leaf: str) -> TypeGuard[Message]:
    return isinstance(notice, Message) and notice.topic.endswith(f"/{leaf}")
