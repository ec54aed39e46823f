"""Messages from the broker, decoded into the service's own structs.

Anyone who can publish may have written them, so their text is made safe to print, and their sizes are capped.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct, structs

from edge.service.topics import (
    OFFLINE,
    ONLINE,
    ROOT,
    AlertMessage,
    Clip,
    RecentHistory,
    Record,
    Reply,
    StreamState,
)
from edge.text import printable
from edge.watch.alerts import alarms_in

MAX_NAME, MAX_TEXT = 160, 500  # characters
MAX_ITEMS = 512  # in a list, which is enough for every cell of the largest pack
MAX_COUNTERS = 32


class NodeStatus(NamedTuple):
    online: bool


class Heartbeat(Struct, frozen=True):
    """What is read of a node's `health`. Every number in it is a counter, whatever its release calls it."""

    period: Annotated[float, Meta(gt=0, le=600)] = 60.0  # seconds; the first release does not say
    time: str | None = None
    streams: int = 0
    counters: dict[str, float] = {}


type Content = AlertMessage | Record | RecentHistory | StreamState | Clip | Reply | NodeStatus | Heartbeat


class Update(NamedTuple):
    """One message, and whom it is about."""

    node: str
    stream: str  # empty in a message about the node itself
    content: Content | None  # None says that the node or stream has been removed
    payload: bytes = b""
    retained: bool = False


_NODE_TYPES: dict[str, Any] = {"health": Heartbeat, "history": RecentHistory}
_STREAM_TYPES: dict[str, Any] = {
    "alert": AlertMessage,
    "outcome": Record,
    "state": StreamState,
    "clip": Clip,
    "reply": Reply,
}
_SENT_AT_QOS_1 = ("alert", "outcome", "status")


def subscriptions(*leaves: str) -> list[tuple[str, int]]:
    """Filters for these last topic levels, on every node."""
    return [
        (f"{ROOT}/+/+/{leaf}" if leaf in _STREAM_TYPES else f"{ROOT}/+/{leaf}", int(leaf in _SENT_AT_QOS_1))
        for leaf in leaves
    ]


def parse(topic: str, payload: bytes, *, retained: bool = False) -> Update | None:
    """Returns None for a message that is malformed, or is not ours."""
    match topic.split("/"):
        case [root, node, leaf] if root == ROOT and _is_name(node):
            stream, types = "", _NODE_TYPES
        case [root, node, stream, leaf] if root == ROOT and _is_name(node) and _is_name(stream):
            types = _STREAM_TYPES
        case _:
            return None
    if not payload and leaf == ("state" if stream else "status"):
        return Update(node, stream, None)
    if not stream and leaf == "status" and payload in (ONLINE, OFFLINE):
        return Update(node, stream, NodeStatus(payload == ONLINE), payload, retained)
    try:
        content = _checked(msgspec.json.decode(payload, type=types[leaf]), payload)
    except KeyError, ValueError, RecursionError:  # msgspec's errors, and bad UTF-8, are ValueErrors
        return None
    # The broker's ACL vouches for the topic and not for the payload, so the topic says whose an alert is.
    for alert in _alerts_in(content):
        alert.node, alert.stream = node, stream or alert.stream
    return Update(node, stream, content, payload, retained)


class SeenAlerts:
    """The latest alerts, to recognise a redelivery. A reminder counts as new."""

    CAPACITY = 2048

    def __init__(self, digests: Iterable[str] = ()) -> None:
        self.digests = dict.fromkeys(digests)

    def first_time(self, alert: AlertMessage) -> bool:
        digest = sha256(f"{alert.node}/{alert.stream}/{alert.repeat}/{alert.id}".encode()).hexdigest()[:16]
        is_new = digest not in self.digests
        self.digests.pop(digest, None)  # an open alarm comes with every state, and so stays among the latest
        self.digests[digest] = None
        if len(self.digests) > self.CAPACITY:
            del self.digests[next(iter(self.digests))]
        return is_new


def _is_name(text: str) -> bool:
    return bool(text) and text == printable(text, MAX_NAME)


def _alerts_in(content: Content) -> list[AlertMessage]:
    match content:
        case AlertMessage():
            return [content]
        case Record():
            return [content.alert]
        case RecentHistory(records):
            return [record.alert for record in records]
        case StreamState():
            return alarms_in(content)
    return []


def _checked(content: Content, payload: bytes) -> Any:
    if isinstance(content, Heartbeat):
        fields = msgspec.json.decode(payload).items()
        numbers = [(printable(key, 32), value) for key, value in fields if type(value) in (int, float)]
        content = structs.replace(content, counters=dict(numbers[:MAX_COUNTERS]))
    if isinstance(content, Clip):
        widths = {len(content.channels), len(content.units), *map(len, content.samples)}
        if len(widths) != 1 or not content.t or len(content.t) != len(content.samples):
            raise ValueError("the clip is not a table")
        return content  # only the page shows it, and a browser obeys no control code
    return _made_safe(content)


def _made_safe(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value, MAX_TEXT)
    if isinstance(value, list | tuple):
        return type(value)(map(_made_safe, value[:MAX_ITEMS]))
    if isinstance(value, Struct):
        for name in value.__struct_fields__:
            if field := getattr(value, name):
                structs.force_setattr(value, name, _made_safe(field))
    return value
