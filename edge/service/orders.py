"""What subscribers may ask of a stream, on `<stream>/command`."""

import logging

import msgspec

from edge.core.events import Alert
from edge.service.clips import FALSE_ALARM
from edge.service.reporter import Reporter
from edge.service.stream import Stream
from edge.service.topics import Command
from firmware_bridge.transports.mqtt import Message

MAX_BYTES = 1024

log = logging.getLogger("edgefuse")


def parse(message: Message) -> Command | None:
    """The command, unless it is retained (and so of any age), oversized or malformed."""
    if message.retained or len(message.payload) > MAX_BYTES:
        return None
    try:
        command = msgspec.json.decode(message.payload, type=Command)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return None if command.command == "mark" and None in (command.id, command.real) else command


def obey(command: Command, stream: Stream, reporter: Reporter, now: float) -> None:
    log.info("%s: command %s", stream.name, command.command)
    match command.command:
        case "acknowledge" | "mark":
            stream.alarms.acknowledge(command.id)
            if not stream.alarms.open:
                reporter.withdraw_clip(stream)
            policy = stream.monitor.model.card.policy
            if command.command == "mark" and command.id and policy:
                reporter.clips.mark(stream.name, command.id, policy.kind if command.real else FALSE_ALARM)
        case "mute":
            stream.mute(command.seconds, now)
        case "unmute":
            stream.mute(0, now)
        case "relearn":
            stream.monitor.relearn()
            stream.monitor.unsaved, stream.saved_at = True, -1e9
        case "test":
            reason = "a test alert, sent on request; nothing has happened"
            reporter.alert(
                stream, Alert(kind="test", severity="info", t=stream.monitor.t, reason=reason), now, test=True
            )
