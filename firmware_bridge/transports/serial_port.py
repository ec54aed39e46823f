"""A serial port that never blocks its reader, and says in plain words why it is gone."""

import errno
import grp
import math
import os
import socket
import termios
import threading
from contextlib import suppress
from pathlib import Path
from select import select

import serial

from firmware_bridge.transports.port import Packet, Port, PortError

_CHUNK = 1 << 14
_REMOTE_WAIT = 0.5  # seconds between looks at whether a URL is still wanted
# An unplugged port raises most of these.
_FAILURES = (OSError, termios.error, ValueError, NotImplementedError)


def open_port(name: str, baud: int) -> Port:
    """Open a device path or a pyserial URL."""
    return _Remote(name, baud) if "://" in name else _Device(name, baud)


class _Device:
    due = math.inf

    def __init__(self, name: str, baud: int) -> None:
        self._name = name
        try:
            self._serial = serial.Serial(name, baud, timeout=0, exclusive=True)
        except _FAILURES as error:
            raise PortError(*_explain(name, error)) from None
        self._descriptor = self._serial.fileno()

    def fileno(self) -> int:
        return self._descriptor

    def read(self, now: float) -> list[Packet]:
        try:
            # pyserial's read costs three times as much, but can tell a quiet port from one that has gone.
            data = os.read(self._descriptor, _CHUNK) or self._serial.read(_CHUNK)
        except BlockingIOError:
            return []
        except _FAILURES:
            remedy = "check the cable, and that no other program reads it"
            raise PortError("unplugged", f"the port {self._name} went away; {remedy}") from None
        return [(now, data)] if data else []

    def write(self, data: bytes) -> None:
        with suppress(OSError):  # the next read finds out
            os.write(self._descriptor, data)

    def close(self) -> None:
        with suppress(*_FAILURES):
            self._serial.close()


class _Remote:
    """pyserial's URL handlers block, and some have no descriptor: a thread hides both."""

    due = math.inf

    def __init__(self, url: str, baud: int) -> None:
        self._near, far = socket.socketpair()
        self._near.setblocking(False)
        self._failure = f"the port {url} closed; check the device behind it"
        self._closed = False
        threading.Thread(target=self._pump, args=(url, baud, far), daemon=True).start()

    def _pump(self, url: str, baud: int, far: socket.socket) -> None:
        with far:
            try:
                # The time-out is never changed: with rfc2217:// that negotiates every setting again.
                selectable = url.startswith("socket://")  # it cannot say how many bytes wait
                with serial.serial_for_url(url, baud, timeout=0 if selectable else _REMOTE_WAIT) as port:
                    while not self._closed:
                        if selectable:
                            select([port], [], [], _REMOTE_WAIT)
                        far.sendall(port.read(_CHUNK if selectable else port.in_waiting or 1))
                        with suppress(BlockingIOError):
                            port.write(far.recv(_CHUNK, socket.MSG_DONTWAIT))
            except Exception as error:  # the handlers raise all kinds
                self._failure = (
                    f"cannot read the port {url} ({error}); check the URL and the device behind it"
                )

    def fileno(self) -> int:
        return self._near.fileno()

    def read(self, now: float) -> list[Packet]:
        try:
            if data := self._near.recv(_CHUNK):
                return [(now, data)]
        except BlockingIOError:
            return []
        except ConnectionResetError:  # it closed before it had taken what we wrote
            pass
        raise PortError("unplugged", self._failure)

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            self._near.send(data)

    def close(self) -> None:
        self._closed = True
        self._near.close()


def port_group(name: str) -> str | None:
    """The group that owns a device, if it is there."""
    try:
        return grp.getgrgid(Path(name).stat().st_gid).gr_name
    except OSError, KeyError:
        return None


def _explain(name: str, error: BaseException) -> tuple[str, str]:
    match getattr(error, "errno", None):
        case errno.ENOENT:
            present = ", ".join(map(str, sorted(Path("/dev/serial/by-id").glob("*")))) or "none"
            remedy = f"plug the device in, or fix the path (present: {present})"
            return "unplugged", f"the port {name} does not exist; {remedy}"
        case errno.EACCES:
            remedy = f"add this user to the group {port_group(name)}"
            return "port_denied", f"no permission to open the port {name}; {remedy}"
        case errno.EPERM:
            return "port_denied", (
                f"the service's sandbox denies the port {name}, whose driver it did not know at its start; "
                "restart the service with the device plugged in"
            )
        case errno.EAGAIN | errno.EBUSY:
            remedy = "stop the other program (a serial monitor, or edgefuse itself)"
            return "port_in_use", f"the port {name} is in use; {remedy}"
    return "port_error", f"cannot use {name} as a serial port ({error}); check the path and the baud rate"
