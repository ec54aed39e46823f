"""What a running service needs of systemd. Without systemd, its notifications go nowhere."""

import math
import os
import socket
from contextlib import suppress
from pathlib import Path

STATE_ROOT = Path("/var/lib")  # where systemd makes each StateDirectory


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, suppress(OSError):
            target = "\0" + address[1:] if address.startswith("@") else address
            link.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, target)


class Watchdog:
    """Fed by the loop that does the work, so that systemd restarts a process that hangs."""

    def __init__(self) -> None:
        microseconds = int(os.environ.get("WATCHDOG_USEC") or 0)
        self._period = microseconds / 3e6
        self.due = 0.0 if microseconds else math.inf

    def feed(self, now: float) -> None:
        if now >= self.due:
            notify("WATCHDOG=1")
            self.due = now + self._period
