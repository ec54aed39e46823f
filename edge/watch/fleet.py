"""What the devices have said of every node, stream and alert, in capped memory."""

import math
from array import array
from itertools import chain
from time import time

import msgspec
from msgspec import Struct, field

from edge.service.topics import AlertMessage, Clip, RecentHistory, Record, StreamState
from edge.watch.alerts import AlertKey, AlertLog, StreamKey, alarms_in
from edge.watch.messages import Heartbeat, NodeStatus, SeenAlerts, Update
from edge.watch.nodes import WatchedNode

MAX_NODES = 10_000  # past either of these caps, the oldest that needs no attention is forgotten
MAX_STREAMS = 10_000
MAX_CLIPS = 400
MAX_CLIP_BYTES = 8 << 20
TRACE_POINTS = 64


class WatchedStream(Struct):
    node: str
    name: str
    state: StreamState
    heard: float = 0.0  # when the state came
    trace: array[float] = field(default_factory=lambda: array("d"))  # time, score, time, score...

    @property
    def title(self) -> str:
        return self.state.display_name or f"{self.node}/{self.name}"

    def is_outdated(self, node: WatchedNode | None) -> bool:
        """Whether its state is from before its node went, and the node has only just come back."""
        return node is not None and node.back_at is not None and self.heard < node.back_at

    def add_score(self, score: float | None) -> None:
        """Add to the trace, where NaN begins a time without scores."""
        if score is not None or (self.trace and not math.isnan(self.trace[-1])):
            self.trace.extend((time(), math.nan if score is None else score))
            del self.trace[: -2 * TRACE_POINTS]


class FleetState:
    def __init__(self) -> None:
        self.problem: str | None = "connecting to the broker"  # why what is shown may be out of date
        self.ignored = 0  # messages that were malformed, too large, or too many at once
        self.nodes: dict[str, WatchedNode] = {}
        self.streams: dict[StreamKey, WatchedStream] = {}
        self.alerts = AlertLog()
        self.clips: dict[AlertKey, bytes] = {}  # as JSON, which is several times smaller than the lists
        self._seen = SeenAlerts()

    def apply(self, update: Update, now: float) -> list[Update]:
        """Take a message, and return the changes that are worth telling a person. A new score is not one."""
        key, changed = (update.node, update.stream), False
        match update.content:
            case AlertMessage() as alert:
                self.alerts.on_alert(alert)
                changed = self._seen.first_time(alert)
            case Record() as record:
                changed = self.alerts.on_record(record)
            case RecentHistory(records):
                fresh = [record for record in reversed(records) if self.alerts.on_record(record)]
                return [Update(update.node, record.alert.stream, record) for record in fresh]
            case StreamState() as state:
                changed = self._apply_state(key, state, now)
            case Clip() as clip:
                self._keep_clip((*key, clip.id), msgspec.json.encode(clip))
            case NodeStatus() | Heartbeat() as report:
                node = self._node(update.node, now)
                before = node.presence
                if isinstance(report, Heartbeat):
                    node.on_heartbeat(report, now, live=not update.retained)
                else:
                    node.on_status(report.online, now, live=not update.retained)
                return self._presence_change(node, before)
            case None if update.stream:
                self.streams.pop(key, None)
                self.alerts.on_state(key, None)
            case None:
                changed = self.nodes.pop(update.node, None) is not None
        return [update] if changed else []

    def tick(self, now: float) -> list[Update]:
        """Let time pass, and return the nodes that have fallen silent."""
        if self.problem:  # no heartbeat can arrive, and that is not the nodes' fault
            return []
        changes = []
        for node in self.nodes.values():
            before = node.presence
            node.tick(now)
            changes += self._presence_change(node, before)
        return changes

    def is_down(self, node: str) -> bool:
        return node in self.nodes and self.nodes[node].is_down

    def device_of(self, alert: AlertMessage) -> str:
        """What people call the thing that an alert came from."""
        stream = self.streams.get((alert.node, alert.stream))
        return stream.state.device if stream else "sensor"

    def _presence_change(self, node: WatchedNode, before: str) -> list[Update]:
        if node.presence in (before, "checking"):
            return []
        if node.is_down and before == "online":
            for stream in self.streams.values():
                if stream.node == node.name:
                    stream.add_score(None)
        return [Update(node.name, "", NodeStatus(not node.is_down))]

    def _node(self, name: str, now: float) -> WatchedNode:
        if name not in self.nodes:
            if len(self.nodes) >= MAX_NODES:
                running = (key for key, node in self.nodes.items() if not node.is_down)
                del self.nodes[next(chain(running, self.nodes))]
            self.nodes[name] = WatchedNode(name, now)
        return self.nodes[name]

    def _apply_state(self, key: StreamKey, state: StreamState, now: float) -> bool:
        stream = self.streams.get(key)
        changed = stream is None or _reported_fields(stream.state) != _reported_fields(state)
        if stream is None:
            if len(self.streams) >= MAX_STREAMS:
                without_alarm = (key for key, other in self.streams.items() if not other.state.alarm)
                del self.streams[next(chain(without_alarm, self.streams))]
            stream = self.streams[key] = WatchedStream(*key, state)
        stream.state, stream.heard = state, now
        stream.add_score(None if self._node(stream.node, now).is_down else state.score)
        self.alerts.on_state(key, state)
        return changed

    def _keep_clip(self, key: AlertKey, clip: bytes) -> None:
        """A retained clip can come before its alert, so clips are kept on their own."""
        self.clips.pop(key, None)  # so that it counts as the newest
        self.clips[key] = clip
        while len(self.clips) > MAX_CLIPS or sum(map(len, self.clips.values())) > MAX_CLIP_BYTES:
            del self.clips[next(iter(self.clips))]


def _reported_fields(state: StreamState) -> tuple[object, ...]:
    alarms = [(alarm.id, alarm.wearer, alarm.follow_up) for alarm in alarms_in(state)]
    return state.state, state.fault, state.muted_until, state.label, state.notes, state.past_limit, alarms
