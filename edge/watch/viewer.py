"""Keeps the fleet's state up to date from the broker, and sends commands back. Other threads may use both."""

from threading import Condition
from uuid import uuid4

import msgspec

from edge.service.topics import Command, Reply, StreamState, stream_topic
from edge.watch import messages
from edge.watch.fleet import MAX_NODES, FleetState
from edge.watch.messages import Update
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import (
    Connected,
    Connection,
    Disconnected,
    Message,
    Published,
    Subscribed,
)

REPLY_WAIT = 6.0  # seconds
_INBOX_BYTES = 64 << 20  # the broker sends every retained state, history and clip at once, and only once
_TICK = 1.0  # seconds between checks of the heartbeats' ages


class Viewer:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        connection.inbox.capacity = _INBOX_BYTES
        self.fleet = FleetState()
        self.version = 0  # goes up with any news but a new score, of which a large fleet always has some
        self.changed = Condition()  # hold it to read the fleet's state
        self._malformed = 0
        self._tick_due = 0.0
        self._pinged: set[str] = set()
        self._replies: dict[str, Reply | None] = {}  # by request, for the commands that are waiting
        self._requests: dict[int, str] = {}  # by the broker's ticket

    def receive(self, now: float) -> list[Update]:
        """Take what has come from the broker, and return the changes that are worth telling a person."""
        changes = []
        with self.changed:
            notices = self.connection.poll()
            for notice in notices:
                match notice:
                    case Message():
                        changes += self._on_message(notice, now)
                    case Connected():
                        for node in self.fleet.nodes.values():
                            node.on_reconnect(now)
                    case Disconnected(problem) | Subscribed(problem):
                        self.fleet.problem = problem
                    case Published(ticket, str(refusal)) if ticket in self._requests:
                        self._replies[self._requests[ticket]] = Reply(done=False, reason=refusal)
            if now >= self._tick_due:
                self._tick_due = now + _TICK
                changes += self.fleet.tick(now)
            self.fleet.ignored = self._malformed + self.connection.oversized + self.connection.dropped
            if changes or not all(map(_is_state, notices)):
                self.version += 1
                self.changed.notify_all()
        return changes

    def send(self, node: str, stream: str, command: Command) -> None:
        """Return once the device has said that the command is done, or raise UserError with the reason."""
        fleet = self.fleet
        with self.changed:
            if (node, stream) not in fleet.streams and (node, stream) not in fleet.alerts.open:
                raise UserError("this stream has published no state; check that its service is running")
            if fleet.problem:
                raise UserError(fleet.problem)
            if fleet.is_down(node):
                raise UserError(f"{node} is offline; try again when it is back")
            request = command.request = uuid4().hex
            topic = stream_topic(node, stream, "command")
            ticket = self.connection.publish(topic, msgspec.json.encode(command), qos=1)
            if ticket is None:
                raise UserError("too many commands are waiting for the broker; try again")
            self._requests[ticket], self._replies[request] = request, None
            self.changed.wait_for(lambda: self._replies[request], REPLY_WAIT)
            reply = self._replies.pop(self._requests.pop(ticket))
        if reply is None:
            raise UserError(f"{node} has not answered; check that it is switched on and connected")
        if not reply.done:
            raise UserError(reply.reason or f"{node} refused")

    def _on_message(self, message: Message, now: float) -> list[Update]:
        update = messages.parse(message.topic, message.payload, retained=message.retained)
        if update is None:
            self._malformed += bool(message.payload)
            return []
        if isinstance(reply := update.content, Reply) and reply.request in self._replies:
            self._replies[reply.request] = reply
        if isinstance(update.content, StreamState) and update.retained:
            self._ping(update.node, update.stream)
        return self.fleet.apply(update, now)

    def _ping(self, node: str, stream: str) -> None:
        """Ask for a heartbeat now, but only once: some brokers hang up on a client that may not publish."""
        if node not in self._pinged and len(self._pinged) < MAX_NODES:
            self._pinged.add(node)
            ping = msgspec.json.encode(Command(command="ping"))
            self.connection.publish(stream_topic(node, stream, "command"), ping)


def _is_state(notice: object) -> bool:
    return isinstance(notice, Message) and notice.topic.endswith("/state")
