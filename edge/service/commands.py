"""What subscribers may ask of a stream, on `<stream>/command`."""

import logging

import msgspec
from msgspec import Struct

from edge.service.clips import FALSE_ALARM
from edge.service.sender import AlertSender
from edge.service.stream import Stream
from edge.service.topics import Command, Reply, Token, timestamp
from firmware_bridge.errors import UserError

MAX_BYTES = 1024

log = logging.getLogger("edgefuse")


class _Request(Struct):
    """Enough of a malformed command for its sender to know the reply."""

    request: Token | None = None


def answer(payload: bytes, stream: Stream | None, sender: AlertSender, now: float) -> Reply:
    """Carry out a command, and say how it went."""
    if len(payload) > MAX_BYTES:
        return Reply(done=False, reason=f"a command may be {MAX_BYTES} bytes at most", time=timestamp())
    reply = Reply(done=False, time=timestamp())
    try:
        reply.request = msgspec.json.decode(payload, type=_Request).request
        command = msgspec.json.decode(payload, type=Command)
        reply.command, reply.id, reply.by = command.command, command.id, command.by
        if stream is None:
            raise UserError("this node has no such stream")
        apply_command(command, stream, sender, now)
        reply.done = True
    except UserError as error:
        reply.reason = str(error)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        reply.reason = f"that is not a command: {error}"
    return reply


def apply_command(command: Command, stream: Stream, sender: AlertSender, now: float) -> None:
    if command.command != "ping":
        log.info("%s: command %s, from %r", stream.name, command.command, command.by or "someone")
    card = stream.monitor.model.card
    match command:
        case Command(command="acknowledge", id=None, ids=None):
            stream.alarms.acknowledge_all(command.by)
        case Command(command="acknowledge"):
            stream.alarms.acknowledge(command.ids or [command.id or ""], command.by)
        case Command(command="mark", id=str(alert_id), real=bool(real)):
            if not card.policy:
                raise UserError("this stream's model raises no alert that could be marked")
            stream.alarms.mark(alert_id, card.policy.kind if real else FALSE_ALARM, real, command.by)
        case Command(command="clip", id=str(alert_id)):
            sender.send_old_clip(stream.name, alert_id, card.reads)
        case Command(command="mark"):
            raise UserError("`mark` needs the alert's `id`, and `real` as true or false")
        case Command(command="clip"):
            raise UserError("`clip` needs the alert's `id`")
        case Command(command="mute"):
            stream.mute(command.seconds, command.by, now)
        case Command(command="unmute"):
            stream.unmute()
        case Command(command="relearn"):
            stream.monitor.relearn()
            stream.save_baseline(now)
        case Command(command="test"):
            stream.send_test()
