"""The fleet as the page reads it, already in words. Of a large fleet, it holds only the most urgent part."""

import heapq
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from time import time
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs, to_builtins

from edge.service.topics import AlertMessage, Record
from edge.watch.alerts import key_of, time_of
from edge.watch.concerns import (
    CONDITIONS,
    RANKS,
    Assessment,
    Concern,
    assess_streams,
    banner,
    nodes_by_urgency,
)
from edge.watch.fleet import MAX_STREAMS, FleetState, WatchedStream
from edge.watch.notify.notifier import Notifier
from edge.watch.wording import alert_news, alert_title, is_answered, kind_title, outcome_text, sentence

MOST_NODES, MOST_OPEN, MOST_TESTS = 24, 50, 10

# What each of the page's filters shows, apart from "all".
_FILTERS: dict[str, Callable[[FleetState, WatchedStream], object]] = {
    "alarm": lambda fleet, stream: stream.state.state == "alarm" or stream.state.past_limit,
    "fault": lambda fleet, stream: (
        stream.state.fault or stream.state.state == "idle" or fleet.is_down(stream.node)
    ),
    "muted": lambda fleet, stream: stream.state.muted_until,
}


class PageQuery(Struct):
    after: int | None = None  # the version that the page has
    search: str = ""
    only: Literal["all", "alarm", "fault", "muted"] = "all"
    streams: Annotated[int, Meta(ge=0, le=1000)] = 12  # how many streams it shows
    past: Annotated[int, Meta(ge=0, le=1000)] = 20  # how many past alerts it shows
    pinned: str = ""  # the ids of alerts that it is keeping in place, with spaces between


def snapshot(fleet: FleetState, notifier: Notifier | None, query: PageQuery) -> dict[str, Any]:
    streams = assess_streams(fleet)
    filtered = {"all": streams}
    not_ok = [each for each in streams if each.condition != "ok"]
    for name, is_wanted in _FILTERS.items():
        filtered[name] = [each for each in not_ok if is_wanted(fleet, each.stream)]
    opened, past = fleet.alerts.gravest_open(), fleet.alerts.newest_past()
    found_streams, found_past = filtered[query.only], past
    if search := _searchable(query.search):
        found_streams = [each for each in found_streams if search in _stream_names(each.stream)]
        found_past = [each for each in past if search in _alert_names(each.alert)]
    shown = heapq.nsmallest(query.streams, found_streams, _stream_order)
    pinned = query.pinned.split()

    def alerts(records: Iterable[Record], *, is_open: bool = False) -> list[dict[str, Any]]:
        return [_alert(fleet, notifier, record, is_open) for record in records]

    return {
        "now": time(),
        "problem": fleet.problem,
        "ignored": fleet.ignored,
        "banner": [_concern(each) for each in banner(fleet, streams, notifier.failing() if notifier else ())],
        "recipients": [queue.recipient.name for queue in notifier.queues] if notifier else [],
        "counts": {name: len(each) for name, each in filtered.items()},
        "matching": len(found_streams),
        "streams": [_stream(fleet, each) for each in shown],
        "open": alerts(opened[:MOST_OPEN], is_open=True),  # no search or filter hides these
        "open_total": len(opened),
        # The newest must sound even if it is not among those.
        "newest_open": alerts(heapq.nlargest(1, opened, time_of), is_open=True),
        "pinned": alerts(record for record in past if record.alert.id in pinned),
        "tests": alerts([record for record in past if record.alert.test][:MOST_TESTS]),
        "past": alerts(found_past[: query.past]),
        "past_total": len(found_past),
        "nodes": [
            {"name": node.name, "presence": node.presence, "counters": node.heartbeat.counters}
            for node in nodes_by_urgency(fleet)[:MOST_NODES]
        ],
    }


def _stream_names(stream: WatchedStream) -> str:
    return _searchable(f"{stream.state.display_name or ''}{stream.node}/{stream.name}")


def _alert_names(alert: AlertMessage) -> str:
    return _searchable(f"{alert.display_name or ''}{alert.node}/{alert.stream}")


def _stream_order(each: Assessment) -> tuple[int, str]:
    return RANKS[each.condition], _natural_order(each.stream.title)


@lru_cache(maxsize=2 * MAX_STREAMS)
def _searchable(text: str) -> str:
    """Without case or spaces, and with the apostrophe that a phone's keyboard types made plain."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


@lru_cache(maxsize=2 * MAX_STREAMS)
def _natural_order(name: str) -> str:
    """Room 9 comes before Room 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def _concern(concern: Concern) -> dict[str, Any]:
    return structs.asdict(concern) | {"colour": CONDITIONS[concern.condition].colour}


def _unnamed(concern: Concern, name: str) -> Concern:
    """On a stream's own card, "Mum is muted" is "Muted"."""
    return structs.replace(concern, text=sentence(re.sub(rf"^{re.escape(name)}('s| is)? ", "", concern.text)))


def _stream(fleet: FleetState, assessed: Assessment) -> dict[str, Any]:
    stream, condition = assessed.stream, CONDITIONS[assessed.condition]
    return structs.asdict(stream.state) | {
        "alarm": stream.state.alarm and kind_title(stream.state.alarm.kind),
        "other_alarms": None,
        "node": stream.node,
        "stream": stream.name,
        "name": stream.title,
        "word": condition.word,
        "colour": condition.colour,
        "concerns": [_unnamed(concern, stream.title) for concern in assessed.concerns],
        "offline": fleet.is_down(stream.node),
        "trace": [round(value, 3) for value in stream.trace],
    }


def _alert(fleet: FleetState, notifier: Notifier | None, record: Record, is_open: bool) -> dict[str, Any]:
    alert = record.alert
    stream, offline = fleet.streams.get((alert.node, alert.stream)), fleet.is_down(alert.node)
    if is_open and alert.fault_code and stream and stream.state.fault:  # one fault may have led to another
        alert = structs.replace(alert, fault_code=stream.state.fault_code, reason=stream.state.fault)
    fields: dict[str, Any] = to_builtins(alert)
    return fields | {
        "title": alert_title(alert),
        "news": alert_news(alert, fleet.device_of(alert), live=is_open and not offline),
        "open": is_open,
        "is_alarm": not alert.is_notice and not alert.test,
        "outcome": None if is_open else outcome_text(record),
        "unanswered": not is_open and not is_answered(record) and record.outcome not in ("sent", "cleared"),
        "answered_at": record.answered_at,
        "real": record.real,
        "clip": record.clip or key_of(alert) in fleet.clips,
        "offline": offline,
        "delivery": notifier.delivery(alert) if notifier else {},
    }
