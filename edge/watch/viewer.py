"""Keeps a board up to date from the broker, and sends commands back. Other threads may use both."""

from threading import Condition

import msgspec

from edge.service.topics import Command, stream_topic
from edge.watch import news
from edge.watch.board import Board
from edge.watch.news import News
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import (
    Connected,
    Connection,
    Disconnected,
    Message,
    Published,
    Subscribed,
)

_ANSWER_WAIT = 5.0


class Viewer:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.board = Board()
        self.version = 0  # goes up when the board may have changed
        self.changed = Condition()  # hold it to read the board
        self._malformed = 0
        self._answers: dict[int, Published | None] = {}

    def pump(self) -> list[News]:
        """Take what has come from the broker, and return the changes worth a line."""
        changes = []
        with self.changed:
            notices = self.connection.poll()
            for notice in notices:
                match notice:
                    case Message():
                        if item := news.read(notice.topic, notice.payload):
                            changes += [item] if self.board.take(item) else []
                        elif notice.payload:
                            self._malformed += 1
                    case Connected():
                        # A broker that has restarted may have forgotten a node that died meanwhile.
                        for node in self.board.nodes.values():
                            node.online = False
                    case Disconnected(reason):
                        self.board.problem = reason
                    case Subscribed(refusal):
                        self.board.problem = refusal
                    case Published(ticket) if ticket in self._answers:
                        self._answers[ticket] = notice
            self.board.ignored = self._malformed + self.connection.oversized + self.connection.dropped
            if notices:
                self._touch()
        return changes

    def send(self, node: str, stream: str, command: Command) -> None:
        """Return once the broker has taken the command, or raise UserError."""
        board = self.board
        with self.changed:
            if (node, stream) not in board.streams:
                raise UserError("this stream has published no state; check that its service is running")
            if board.problem:
                raise UserError(board.problem)
            if board.is_offline(node):
                raise UserError(f"{node} is offline; try again when it is back")
            topic = stream_topic(node, stream, "command")
            ticket = self.connection.publish(topic, msgspec.json.encode(command), qos=1)
            if ticket is None:
                raise UserError("too many commands are waiting for the broker; try again")
            self._answers[ticket] = None
            self.changed.wait_for(lambda: self._answers[ticket], _ANSWER_WAIT)
            answer = self._answers.pop(ticket)
            if answer is None:
                raise UserError("the broker has not answered; the command goes out when it does")
            if answer.refusal:
                raise UserError(answer.refusal)
            if command.command == "mark" and (entry := board.alerts.get((node, stream, command.id or ""))):
                entry.real = command.real
                self._touch()

    def _touch(self) -> None:
        self.version += 1
        self.changed.notify_all()
