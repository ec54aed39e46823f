"""A connection to a broker. Its owner publishes, selects on it, and takes what happened with `poll`.

A thread of its own does all the reading and writing, by these rules:
- It only puts notices in the inbox, so none of the owner's code ever runs on it.
- It tries to connect until the connection is closed, and each failure is a `Disconnected` notice.
- After each login it subscribes again and publishes the birth message. paho then repeats unanswered messages.
- It keeps within the broker's limits. A login whose will goes beyond them is tried again with a lesser will.
"""

import socket
import ssl
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import count
from select import select
from threading import Event, Thread
from time import monotonic
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt.broker import Broker, BrokerLimits, set_up_login
from firmware_bridge.transports.mqtt.client import CHUNK, BulkClient
from firmware_bridge.transports.mqtt.inbox import (
    Connected,
    Disconnected,
    Inbox,
    Message,
    Notice,
    Published,
    Subscribed,
)
from firmware_bridge.transports.mqtt.subscriptions import Subscriptions

MAX_PAYLOAD = 256 << 10
_KEEPALIVE = 30  # seconds
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 4.0  # seconds
_MAX_UNSENT = 2048  # packets waiting for the socket
_ANSWER_WAIT = 0.02  # seconds in which a nearby broker's answer is read at once, for the next alert's sake
_SESSION_EXPIRY = 7 * 86_400
_LOGIN_REMEDIES = {
    "Unsupported protocol version": 'set protocol = "3.1.1"',
    "Bad user name or password": "check the username and password",
    "Not authorized": "check the username and password",
}
_OLD_PROTOCOL = (
    "; with MQTT 3.1.1 a broker also hangs up if it limits retained messages, QoS or packet size, "
    'and protocol = "5" tells which'
)


class Connection:
    def __init__(
        self,
        broker: Broker,
        *,
        client_id: str = "",
        subscriptions: Iterable[tuple[str, int]] = (),
        will: tuple[str, bytes] | None = None,
        birth: tuple[str, bytes] | None = None,
        persistent: bool = False,
        manual_ack: bool = False,
        keep_retain_flag: Collection[str] = (),
    ) -> None:
        """`subscriptions` are (filter, QoS). With `persistent`, the broker queues messages while we are away.

        With `manual_ack`, it keeps each until `ack` is called.
        `birth` is published, retained, on each connection, ahead of whatever was waiting to be sent again.
        A live message loses its retain flag, except on the filters in `keep_retain_flag`, with MQTT 5.
        """
        self._client = client = _make_client(broker, client_id, persistent, manual_ack)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_message = self._on_subscribe, self._on_message
        self._name = f"the broker at {client.host}:{client.port}"
        self._subscriptions = Subscriptions(subscriptions, keep_retain_flag)
        self._will, self._birth, self._manual_ack = will, birth, manual_ack
        self.inbox = Inbox(reserved=self._subscriptions.at_qos_1)
        self.connected = False
        self.oversized = 0  # messages that were dropped for being over MAX_PAYLOAD
        self._limits = BrokerLimits()
        self._refused_size = 0  # of the last message that was too large for the broker
        self._own_tickets = count(1 << 16)  # past paho's, for messages that the broker will not answer
        self._unsent = 0  # packets queued since the socket last took everything
        self._pause = self._no_pause_until = 0.0
        self._notices: list[Notice] = []  # they go to the inbox together, after each read
        self._login_refused = False
        self._retry = 0.0  # seconds before the next try to connect
        self._owner_wakeup, self._thread_wakeup = _Wakeup(), _Wakeup()
        self._closing = Event()
        self._thread = Thread(target=self._run, name=self._name, daemon=True)

    def __enter__(self) -> Connection:
        """Start connecting, and keep reconnecting, in the background."""
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread_wakeup.set()
        self._thread.join(2)  # the broker may never answer
        self._owner_wakeup.close()

    def fileno(self) -> int:
        """Readable while `poll` has something."""
        return self._owner_wakeup.fileno()

    @property
    def alive(self) -> bool:
        """False if the network thread has died, after which nothing more is sent or received."""
        return self._thread.is_alive()

    @property
    def backlog(self) -> int:
        return len(self.inbox)

    @property
    def dropped(self) -> int:
        """How many messages came faster than they were taken."""
        return self.inbox.dropped

    @property
    def shortcoming(self) -> str | None:
        """What this broker's limits cost, and how to lift them."""
        found = self._limits.shortcomings(self._refused_size)
        return f"{self._name} {'; also, it '.join(found)}" if found else None

    def read_every(self, seconds: float) -> None:
        """Let messages gather for this long between reads, so that many share one wake."""
        self._pause = seconds

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> int | None:
        """Hand a message over, or return None if there is no room for it.

        At QoS 1 the result is a ticket: the message is sent again after each reconnection, until a
        `Published` notice with that ticket comes. At QoS 0 it is dropped when there is no connection.
        """
        if self._unsent >= _MAX_UNSENT or not (qos or self.connected):
            return None
        limits, size = self._limits, len(topic.encode()) + len(payload)
        if not limits.fits(size):
            self._refused_size = size
            return self._answer_for_broker(qos, self.shortcoming)
        sent_qos = min(qos, limits.qos)
        info = self._client.publish(topic, payload, sent_qos, retain and limits.retain)
        if info.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE or (info.rc and not sent_qos):
            return None
        if self.connected:
            self._unsent += 1
        if sent_qos:
            self._no_pause_until = monotonic() + _ANSWER_WAIT
        self._thread_wakeup.set()
        return info.mid if sent_qos else self._answer_for_broker(qos, None)

    def ack(self, message: Message) -> None:
        if message.receipt:
            self._client.ack(message.receipt, 1)
            self._thread_wakeup.set()

    def wake(self) -> None:
        """End the owner's wait, from another thread or a signal handler."""
        self._owner_wakeup.set()

    def poll(self, timeout: float = 0.0, most: int | None = None) -> list[Notice]:
        """What has happened since the last call, waiting up to `timeout` seconds for something."""
        if timeout > 0:
            select([self], [], [], timeout)
        self._owner_wakeup.clear()
        notices = self.inbox.take(most)
        if most and self.backlog:
            self.wake()
        return notices

    def wait_for(self, wanted: Callable[[Notice], bool], timeout: float = 10.0) -> list[Notice]:
        """For short-lived tools: the notices through the first wanted one. Any failure is a UserError."""
        notices: list[Notice] = []
        deadline = monotonic() + timeout
        while (left := deadline - monotonic()) > 0:
            fresh = self.poll(left)
            notices += fresh
            for notice in fresh:
                if isinstance(notice, Disconnected):
                    raise UserError(notice.reason)
                if isinstance(notice, Subscribed | Published) and notice.refusal:
                    raise UserError(notice.refusal)
            if any(map(wanted, fresh)):
                return notices
        raise UserError(f"{self._name} did not answer in {timeout:g} s; check its address, and its ACL")

    def _answer_for_broker(self, qos: int, refusal: str | None) -> int:
        ticket = next(self._own_tickets)
        if qos:
            self.inbox.put([Published(ticket, refusal)])
            self.wake()
        return ticket

    # The methods from here on run on the network thread.

    def _run(self) -> None:
        while not self._closing.wait(self._retry):
            self._retry = min(max(2 * self._retry, _FIRST_RETRY), _LONGEST_RETRY)
            if self._will:
                self._client.will_set(*self._will, qos=self._limits.qos, retain=self._limits.retain)
            try:
                self._client.connect_again()
            except OSError as error:
                self._notices.append(Disconnected(self._explain(error)))
            else:
                self._exchange()
            self._hand_over()
        self._thread_wakeup.close()

    def _exchange(self) -> None:
        """Read and write until the socket closes."""
        client, wakeup, read_at = self._client, self._thread_wakeup, 0.0
        while link := client.socket():
            paused = self._no_pause_until < (now := monotonic()) < read_at
            readers: list[Any] = [wakeup] if paused else [wakeup, link]
            writers = [link] if client.want_write() else []
            readable = select(readers, writers, [], read_at - now if paused else _KEEPALIVE / 6)[0]
            if wakeup in readable:
                wakeup.clear()
            if link in readable:
                size, now = client.receive(), monotonic()
                client.on_publish = self._on_publish
                for topic, payload, retained in client.plain_messages():
                    self._take(Message(topic.decode(errors="replace"), payload, retained, now))
                client.on_publish = None  # paho would also report each QoS 0 message that it writes
                read_at = now + self._pause if size < CHUNK // 2 else now
            if self._closing.is_set():
                client.disconnect()
            if client.want_write():
                client.loop_write()
            if not client.want_write():
                self._unsent = 0
            client.loop_misc()
            self._hand_over()

    def _take(self, message: Message, tagged: bool = False) -> None:
        if self._subscriptions.tagged and not tagged and self._subscriptions.needs_tag(message.topic):
            self.ack(message)  # a second copy, by another filter
        elif len(message.payload) <= MAX_PAYLOAD:
            self._notices.append(message)
        else:
            self.oversized += 1
            self.ack(message)

    def _hand_over(self) -> None:
        if self._notices:
            self.inbox.put(self._notices)
            self._notices.clear()
            self._owner_wakeup.set()

    def _explain(self, error: OSError) -> str:
        if isinstance(error, ssl.SSLError):
            cause = getattr(error, "verify_message", None) or error.reason
            return f"TLS with {self._name} failed ({cause}); check ca_file, the host name and the port"
        return f"cannot reach {self._name} ({error.strerror or error}); check that it is running, and the URL"

    def _on_connect(self, client: paho.Client, _: Any, __: Any, code: ReasonCode, properties: Any) -> None:
        self._login_refused = code.is_failure
        if not code.is_failure:
            if isinstance(link := client.socket(), socket.socket):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an alert can wait 40 ms
            self._limits, self._retry = BrokerLimits.announced(properties), _FIRST_RETRY
            packet_size = int(min(self._limits.packet, MAX_PAYLOAD))
            self._subscriptions.request(client, packet_size, self._limits.identifiers)
            if self._birth:
                client.publish(*self._birth, qos=self._limits.qos, retain=self._limits.retain)
            self.connected = True
            self._notices.append(Connected())
        elif (limits := self._limits.after_refusal(code)) != self._limits:
            self._limits, self._retry = limits, 0.0
        else:
            remedy = _LOGIN_REMEDIES.get(str(code), "see its log")
            self._notices.append(Disconnected(f"{self._name} refused the login ({code}); {remedy}"))

    def _on_disconnect(self, client: paho.Client, _: Any, __: Any, code: ReasonCode, ___: Any) -> None:
        was_connected, self.connected, self._unsent = self.connected, False, 0
        hint = "" if client.protocol == paho.MQTTv5 else _OLD_PROTOCOL
        if was_connected:
            self._limits = BrokerLimits()  # it may come back with others
            remedy = "check that it is running, and that no other client has this name"
            self._notices.append(Disconnected(f"lost {self._name} ({code}); {remedy}{hint}"))
        elif not self._login_refused:
            remedy = "check mqtt:// against mqtts://, the client certificate, and the protocol"
            self._notices.append(Disconnected(f"{self._name} hung up before the login; {remedy}{hint}"))

    def _on_message(self, _: Any, __: Any, received: paho.MQTTMessage) -> None:
        receipt = received.mid if self._manual_ack and received.qos else 0
        with suppress(UnicodeDecodeError):
            message = Message(received.topic, bytes(received.payload), received.retain, monotonic(), receipt)
            self._take(message, tagged=hasattr(received.properties, "SubscriptionIdentifier"))

    def _on_subscribe(self, _: Any, __: Any, number: int, codes: list[ReasonCode], ___: Any) -> None:
        self._subscriptions.take_answer(number, codes)
        if not self._subscriptions.unanswered:
            refused = ", ".join(self._subscriptions.refused)
            refusal = f"{self._name} refused a subscription to {refused}; check its ACL" if refused else None
            self._notices.append(Subscribed(refusal))

    def _on_publish(self, _: Any, __: Any, ticket: int, code: ReasonCode, ___: Any) -> None:
        refusal = f"{self._name} refused a message ({code}); check its ACL" if code.is_failure else None
        self._notices.append(Published(ticket, refusal))


def _make_client(broker: Broker, client_id: str, persistent: bool, manual_ack: bool) -> BulkClient:
    v5 = broker.protocol != "3.1.1"
    client = BulkClient(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if v5 else not persistent,
        protocol=paho.MQTTv5 if v5 else paho.MQTTv311,
        manual_ack=manual_ack,
        reconnect_on_failure=False,
    )
    set_up_login(client, broker)
    client.max_queued_messages_set(_MAX_UNSENT)
    client.on_socket_register_write = lambda *_: None  # or paho would write from the owner's thread
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.MaximumPacketSize = 4 * MAX_PAYLOAD
    if persistent:
        properties.SessionExpiryInterval = _SESSION_EXPIRY
    session: dict[str, Any] = {"clean_start": not persistent, "properties": properties} if v5 else {}
    client.connect_async(*broker.address, _KEEPALIVE, **session)
    return client


class _Wakeup:
    """How one thread ends another's wait in `select`. It is readable from `set` until `clear`."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._is_set = False

    def fileno(self) -> int:
        return self._reader.fileno()

    def set(self) -> None:
        """Safe from any thread, and from a signal handler."""
        if not self._is_set:
            self._is_set = True
            with suppress(OSError):  # already closed
                self._writer.send(b"!")

    def clear(self) -> None:
        """Call it before looking at the work that it announces."""
        with suppress(BlockingIOError):
            self._reader.recv(4096)
        self._is_set = False

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
