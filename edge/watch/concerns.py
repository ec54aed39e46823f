"""What needs a person's attention, the gravest first. The page and the terminal both lead with it.

A stream can have several concerns. Its condition is the gravest of them, in the order of `CONDITIONS`.
The banner is green only when the broker is connected, every stream is `ok`, every node has proved that it
runs, no alert is open, and notifications are getting through.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from edge.service.topics import AlertMessage
from edge.text import counted
from edge.watch.fleet import FleetState, WatchedStream
from edge.watch.nodes import WatchedNode
from edge.watch.wording import alert_title, fault_text, kind_title

type Colour = Literal["bad", "warn", "busy", "none", "good"]


class Condition(NamedTuple):
    word: str
    colour: Colour
    plural: str  # follows "4 streams"; empty if the banner tells of it by alert or by node


CONDITIONS = {
    "critical": Condition("Alarm", "bad", "have an alarm"),
    "past_limit": Condition("Past a limit", "bad", "are past a limit"),
    "warning": Condition("Warning", "warn", ""),
    "offline": Condition("Offline", "warn", ""),
    "fault": Condition("Fault", "warn", "have a fault"),
    "muted": Condition("Muted", "warn", "are muted"),
    "suspect": Condition("Check it", "warn", "have a cell that still looks faulty"),
    "low_battery": Condition("Battery low", "warn", "have a low battery"),
    "checking": Condition("Checking", "none", "are being checked"),
    "idle": Condition("Silent", "none", "are silent, and so are not watched"),
    "learning": Condition("Learning", "busy", "are still learning what is normal"),
    "ok": Condition("OK", "good", ""),
}
_MOST_NAMED = 3  # streams with one condition; more are only counted
RANKS = {name: rank for rank, name in enumerate(CONDITIONS)}


class Concern(Struct, omit_defaults=True):
    """A sentence. Its time is apart, so that each viewer can show it on its own clock."""

    condition: str
    text: str
    since: str | None = None
    until: str | None = None


class Assessment(Struct):
    stream: WatchedStream
    condition: str
    concerns: list[Concern]


def assess_streams(fleet: FleetState) -> list[Assessment]:
    """Every stream, the gravest first."""
    found = [_assess(stream, fleet.nodes.get(stream.node)) for stream in fleet.streams.values()]
    return sorted(found, key=_rank)


def nodes_by_urgency(fleet: FleetState) -> list[WatchedNode]:
    return sorted(
        fleet.nodes.values(), key=lambda node: (not node.is_down, node.presence == "online", node.name)
    )


def banner(fleet: FleetState, streams: list[Assessment], failing_phones: Sequence[str] = ()) -> list[Concern]:
    """When nothing is amiss it says so, or is empty if there is no connection by which to know that."""
    found = _alarm_concerns(fleet) + _node_concerns(fleet) + _listed_or_counted(streams)
    if failing_phones:
        found.append(Concern("fault", f"Notifications are not reaching {', '.join(failing_phones)}"))
    if not streams:
        found.append(Concern("checking", "Waiting for a device"))
    if not found and fleet.alerts.open:
        found.append(Concern("warning", alert_title(fleet.alerts.gravest_open()[0].alert)))
    if not found and streams[0].condition != "ok":  # as between an alarm's answer and the next state
        found.append(Concern("checking", f"{streams[0].stream.title} is being checked"))
    if not found and not fleet.problem:
        found.append(Concern("ok", "All quiet"))
    return sorted(found, key=_rank)


def unwatched_text(fleet: FleetState, node: str) -> str:
    names = [stream.title for stream in fleet.streams.values() if stream.node == node]
    return f"Nothing is watching {' or '.join(names) if 0 < len(names) <= _MOST_NAMED else 'its streams'}"


def _rank(item: Concern | Assessment) -> int:
    return RANKS[item.condition]


def _assess(stream: WatchedStream, node: WatchedNode | None) -> Assessment:
    concerns = _stream_concerns(stream, node)
    # An alarm and an unproven node have no concern here, because the banner tells of each in its own way.
    gravest = "ok" if node and node.presence == "online" else "checking"
    if stream.state.alarm:
        gravest = _alarm_condition(stream.state.alarm)
    for concern in concerns:
        if RANKS[concern.condition] < RANKS[gravest]:
            gravest = concern.condition
    return Assessment(stream, gravest, concerns)


def _stream_concerns(stream: WatchedStream, node: WatchedNode | None) -> list[Concern]:
    """Everything that is amiss with one stream, apart from the alarms that are listed as alerts."""
    state, name, found = stream.state, stream.title, []
    if state.state == "alarm" and not state.alarm:
        found.append(Concern("critical", f"{name} has an alarm"))
    if state.past_limit:
        kinds = ", ".join(kind_title(kind).lower() for kind in state.past_limit)
        found.append(Concern("past_limit", f"{name} is still past a limit: {kinds}"))
    if node and node.is_down:
        return [*found, Concern("offline", f"{name} has not been watched", node.last_seen)]
    only_the_limit = state.past_limit and state.fault_code == "past_limit"
    if (state.fault or state.state == "fault") and not only_the_limit:
        found.append(Concern("fault", fault_text(name, state.device, state.fault_code), state.fault_since))
    if state.muted_until:
        held = f", with {counted(state.held, 'alert')} held back," if state.held else ""
        found.append(Concern("muted", f"{name} is muted{held}", until=state.muted_until))
    # Answering its alarm does not mend a cell.
    if state.standing and state.standing.suspect is not None and not state.alarm:
        found.append(Concern("suspect", f"Cell {state.standing.suspect} of {name} still looks faulty"))
    if state.band_battery_low:
        found.append(Concern("low_battery", f"{name}'s {state.device} needs charging"))
    if stream.is_outdated(node):
        found.append(Concern("checking", f"{name} is being checked"))
    if state.state == "idle":
        found.append(Concern("idle", fault_text(name, state.device, "no_data"), state.idle_since))
    if state.learning is not None or state.state == "learning":
        progress = "" if state.learning is None else f" ({state.learning:.0%})"
        found.append(Concern("learning", f"{name} is still learning what is normal{progress}"))
    return found


def _listed_or_counted(streams: list[Assessment]) -> list[Concern]:
    by_condition = defaultdict(list)
    for stream in streams:
        for concern in stream.concerns:
            by_condition[concern.condition].append(concern)
    found = []
    for name, concerns in by_condition.items():
        if plural := CONDITIONS[name].plural:
            total = Concern(name, f"{len(concerns):,} streams {plural}")
            found += concerns if len(concerns) <= _MOST_NAMED else [total]
    return found


def _alarm_condition(alarm: AlertMessage) -> str:
    return "critical" if alarm.severity == "critical" else "warning"


def _alarm_concerns(fleet: FleetState) -> list[Concern]:
    alarms = [record.alert for record in fleet.alerts.gravest_open() if not record.alert.is_notice]
    if not alarms:
        return []
    more = f", and {counted(len(alarms) - 1, 'more alarm')}" if len(alarms) > 1 else ""
    return [Concern(_alarm_condition(alarms[0]), alert_title(alarms[0]) + more)]


def _node_concerns(fleet: FleetState) -> list[Concern]:
    found = []
    down = [node for node in fleet.nodes.values() if node.is_down]
    if len(down) > 1:
        found.append(
            Concern("offline", f"{len(down):,} devices are offline, and their streams are not watched")
        )
    elif down:
        found.append(Concern("offline", f"{down[0].name} has been offline", down[0].last_seen))
        found.append(Concern("offline", unwatched_text(fleet, down[0].name)))
    unproven = [node.name for node in fleet.nodes.values() if node.presence == "checking"]
    unproven = unproven or list({stream.node for stream in fleet.streams.values()} - fleet.nodes.keys())
    if unproven:
        which = f"{unproven[0]} is" if len(unproven) == 1 else f"{len(unproven):,} devices are"
        found.append(Concern("checking", f"Checking that {which} running"))
    # A broker may drop retained states, and a stream that is never heard of must not pass for a quiet one.
    heard = Counter(node for node, _ in fleet.streams)
    running = [node for node in fleet.nodes.values() if node.presence == "online"]
    if missing := sum(max(node.heartbeat.streams - heard[node.name], 0) for node in running):
        found.append(Concern("checking", f"Waiting to hear from {missing:,} more of the streams"))
    return found
