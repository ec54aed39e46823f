"""paho's client, reading its socket in bulk.

paho spends three system calls and 17 to 47 microseconds on a message. A flood outruns that, and the broker
then drops everyone's messages alike. So plain QoS 0 messages are cut from the bytes here, far faster,
and paho gets every other packet. paho has no public way to be handed bytes that were already read, so this
overrides its private `_sock_recv`, and pyproject.toml bounds its version.
"""

import ssl
from collections.abc import Iterator
from io import BytesIO

import paho.mqtt.client as paho

CHUNK = 1 << 18  # bytes in one read
_PUBLISH, _RETAIN = 0x30, 0x01  # a packet's first byte, at QoS 0


class BulkClient(paho.Client):
    _packet: BytesIO | None = None  # the one that paho is being given; None once the socket has closed

    def connect_again(self) -> None:
        """It blocks, and raises OSError."""
        self._unread = bytearray()
        self.reconnect()

    def receive(self) -> int:
        """Take what the socket holds, and say how many bytes that was."""
        size = 0
        try:
            while size < CHUNK or self._tls_holds_more():
                if not (data := super()._sock_recv(CHUNK)):
                    raise ConnectionResetError
                self._unread += data
                size += len(data)
        except BlockingIOError:
            pass
        except OSError:
            if not size:  # otherwise the broker's last words come first
                self._packet = None
                self.loop_read()
        return size

    def plain_messages(self) -> Iterator[tuple[bytes, bytes, bool]]:
        """Each one's topic, payload and retain flag. Other packets reach paho's callbacks in their turn."""
        if not (bounds := _bounds(self._unread, 0)):
            return
        # With MQTT 5, a byte after the topic gives the length of the properties. A plain message has none.
        no_properties = b"\0" if self.protocol == paho.MQTTv5 else b""
        data, at = bytes(self._unread), 0
        while bounds:
            body, end = bounds
            topic_end = body + 2 + int.from_bytes(data[body : body + 2])
            if data[at] & ~_RETAIN == _PUBLISH and data.startswith(no_properties, topic_end, end):
                payload = data[topic_end + len(no_properties) : end]
                yield data[body + 2 : topic_end], payload, bool(data[at] & _RETAIN)
            else:
                self._packet = BytesIO(data[at:end])
                self.loop_read()
            at, bounds = end, _bounds(data, end)
        del self._unread[:at]

    def _tls_holds_more(self) -> bool:
        """TLS may hold bytes that `select` cannot see."""
        link = self.socket()
        return isinstance(link, ssl.SSLSocket) and link.pending() > 0

    def _sock_recv(self, bufsize: int) -> bytes:
        if self._packet is None:
            return b""
        if data := self._packet.read(bufsize):
            return data
        raise BlockingIOError


def _bounds(data: bytes | bytearray, start: int) -> tuple[int, int] | None:
    """Where a packet's body begins and ends, if all of it has come. Its length has seven bits a byte."""
    length = 0
    for place, byte in enumerate(data[start + 1 : start + 5]):
        length |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            body = start + place + 2
            return (body, body + length) if body + length <= len(data) else None
    return None
