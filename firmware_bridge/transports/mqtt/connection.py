"""A connection as its owner sees it: select on it, and take what happened with `poll`."""

from collections.abc import Callable, Container, Iterable
from itertools import count
from select import select
from time import monotonic
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt.broker import Broker, set_up_login
from firmware_bridge.transports.mqtt.client import BulkClient
from firmware_bridge.transports.mqtt.inbox import Disconnected, Message, Notice, Published, Subscribed
from firmware_bridge.transports.mqtt.network import KEEPALIVE, MAX_PAYLOAD, NetworkThread

_MAX_UNSENT = 2048  # packets waiting for the socket
_ANSWER_WAIT = 0.02  # seconds in which a nearby broker's answer is read at once, for the next alert's sake
_SESSION_EXPIRY = 7 * 86_400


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
        keep_retain_flag: Container[str] = (),
    ) -> None:
        """`subscriptions` are (filter, QoS). With `persistent`, the broker queues messages while we are away.

        With `manual_ack`, it keeps each until `ack` is called.
        `birth` is published, retained, on each connection, ahead of whatever was waiting to be sent again.
        A live message loses its retain flag, except on the filters in `keep_retain_flag`, with MQTT 5.
        """
        v5 = broker.protocol != "3.1.1"
        self._client = client = BulkClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if v5 else not persistent,
            protocol=paho.MQTTv5 if v5 else paho.MQTTv311,
            manual_ack=manual_ack,
            reconnect_on_failure=False,
        )
        set_up_login(client, broker)
        client.max_queued_messages_set(_MAX_UNSENT)
        client.connect_async(*broker.address, KEEPALIVE, **(_session(persistent) if v5 else {}))
        self._network = NetworkThread(client, dict(subscriptions), keep_retain_flag, will, birth, manual_ack)
        self.inbox = self._network.inbox
        self._refused_size = 0
        self._own_tickets = count(1 << 16)  # past paho's, for messages that the broker will not answer

    def __enter__(self) -> Connection:
        """Start connecting, and keep reconnecting, in the background."""
        self._network.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._network.stop()

    def fileno(self) -> int:
        """Readable while `poll` has something."""
        return self._network.incoming.fileno()

    @property
    def connected(self) -> bool:
        return self._network.connected

    @property
    def alive(self) -> bool:
        """False if the network thread has died, after which nothing more is sent or received."""
        return self._network.is_alive()

    @property
    def backlog(self) -> int:
        return len(self.inbox)

    @property
    def dropped(self) -> int:
        """How many messages came faster than they were taken."""
        return self.inbox.dropped

    @property
    def oversized(self) -> int:
        return self._network.oversized

    @property
    def shortcoming(self) -> str | None:
        """What this broker's limits cost, and how to lift them."""
        found = self._network.limits.shortcomings(self._refused_size)
        return f"{self._network.name} {'; also, it '.join(found)}" if found else None

    def read_every(self, seconds: float) -> None:
        """Let messages gather for this long between reads, so that many share one wake."""
        self._network.pause = seconds

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> int | None:
        """Hand a message over, or return None if there is no room for it.

        At QoS 1 the result is a ticket: the message is sent again after each reconnection, until a
        `Published` notice with that ticket comes. At QoS 0 it is dropped when there is no connection.
        """
        network, size = self._network, len(topic.encode()) + len(payload)
        if network.unsent >= _MAX_UNSENT or not (qos or network.connected):
            return None
        if not (limits := network.limits).fits(size):
            self._refused_size = size
            return self._answer_for_broker(qos, self.shortcoming)
        info = self._client.publish(topic, payload, min(qos, limits.qos), retain and limits.retain)
        answered = qos and limits.qos
        if info.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE or (info.rc and not answered):
            return None
        network.unsent += network.connected
        if answered:
            network.no_pause_until = monotonic() + _ANSWER_WAIT
        network.outgoing.ring()
        return info.mid if answered else self._answer_for_broker(qos, None)

    def ack(self, message: Message) -> None:
        if message.receipt:
            self._client.ack(message.receipt, 1)
            self._network.outgoing.ring()

    def wake(self) -> None:
        """End the owner's wait, from another thread or a signal handler."""
        self._network.incoming.ring()

    def poll(self, timeout: float = 0.0, most: int | None = None) -> list[Notice]:
        """What has happened since the last call, waiting up to `timeout` seconds for something."""
        if timeout > 0:
            select([self], [], [], timeout)
        self._network.incoming.clear()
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
        raise UserError(
            f"{self._network.name} did not answer in {timeout:g} s; check its address, and its ACL"
        )

    def _answer_for_broker(self, qos: int, refusal: str | None) -> int:
        ticket = next(self._own_tickets)
        if qos:
            self.inbox.put([Published(ticket, refusal)])
            self.wake()
        return ticket


def _session(persistent: bool) -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.MaximumPacketSize = 4 * MAX_PAYLOAD
    if persistent:
        properties.SessionExpiryInterval = _SESSION_EXPIRY
    return {"clean_start": not persistent, "properties": properties}
