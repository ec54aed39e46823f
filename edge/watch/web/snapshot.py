"""The fleet as the page reads it, already in words. Of a large fleet, it holds only the most urgent part."""

import heapq
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from time import time
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, structs, to_builtins

from edge.service.topics import Record
from edge.watch.alerts import key_of
from edge.watch.concerns import (
    CONDITIONS,
    Concern,
    Groups,
    banner,
    by_condition,
    nodes_by_urgency,
    stream_concerns,
    stream_name,
)
from edge.watch.fleet import MAX_STREAMS, FleetState, WatchedStream
from edge.watch.wording import alert_news, alert_title, is_answered, kind_title, outcome_text, sentence

if TYPE_CHECKING:
    from edge.watch.notify.notifier import Notifier

MOST_NODES, MOST_OPEN, MOST_TESTS = 24, 50, 10

_FILTERS: dict[str, Callable[[FleetState, WatchedStream], object]] = {
    "all": lambda fleet, stream: True,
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
    groups, search = by_condition(fleet), _searchable(query.search)
    opened, past = fleet.alerts.gravest_open(), fleet.alerts.newest_past()
    streams, matching = _matching_streams(fleet, groups, search, query)
    found = [record for record in past if _matches(search, *_names(record))]
    amiss = [stream for name, group in groups.items() if name != "ok" for stream in group]
    counts = {name: sum(bool(test(fleet, stream)) for stream in amiss) for name, test in _FILTERS.items()}
    newest = heapq.nlargest(1, opened, lambda record: record.alert.time or "")
    pinned = query.pinned.split()

    def alerts(records: Iterable[Record], *, is_open: bool = False) -> list[dict[str, Any]]:
        return [_alert(fleet, notifier, record, is_open) for record in records]

    return {
        "now": time(),
        "problem": fleet.problem,
        "ignored": fleet.ignored,
        "banner": [_concern(each) for each in banner(fleet, groups, notifier.failing() if notifier else ())],
        "recipients": [queue.recipient.name for queue in notifier.queues] if notifier else [],
        "counts": counts | {"all": len(fleet.streams)},
        "matching": matching,
        "streams": [_stream(fleet, condition, stream) for condition, stream in streams],
        "open": alerts(opened[:MOST_OPEN], is_open=True),  # no search or filter hides these
        "open_total": len(opened),
        "newest_open": alerts(newest, is_open=True),  # so that it sounds even if it is not among those
        "pinned": alerts(record for record in past if record.alert.id in pinned),
        "tests": alerts([record for record in past if record.alert.test][:MOST_TESTS]),
        "past": alerts(found[: query.past]),
        "past_total": len(found),
        "nodes": [
            {"name": node.name, "presence": node.presence, "counters": node.heartbeat.counters}
            for node in nodes_by_urgency(fleet)[:MOST_NODES]
        ],
    }


def _names(record: Record) -> tuple[str, str, str | None]:
    return record.alert.node, record.alert.stream, record.alert.display_name


def _matching_streams(
    fleet: FleetState, groups: Groups, search: str, query: PageQuery
) -> tuple[list[tuple[str, WatchedStream]], int]:
    """The most urgent of the streams that match, each with its condition, and how many match in all."""
    shown: list[tuple[str, WatchedStream]] = []
    total, wanted = 0, _FILTERS[query.only]
    for name, group in groups.items():
        found = [
            each
            for each in group
            if wanted(fleet, each) and _matches(search, each.node, each.name, each.state.display_name)
        ]
        first = heapq.nsmallest(
            query.streams - len(shown), found, lambda each: _natural_order(stream_name(each))
        )
        shown += [(name, stream) for stream in first]
        total += len(found)
    return shown, total


def _matches(search: str, node: str, stream: str, display_name: str | None) -> bool:
    return not search or search in _searchable(f"{display_name or ''}{node}/{stream}")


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


def _stream(fleet: FleetState, condition: str, stream: WatchedStream) -> dict[str, Any]:
    return structs.asdict(stream.state) | {
        "alarm": stream.state.alarm and kind_title(stream.state.alarm.kind),
        "other_alarms": None,
        "node": stream.node,
        "stream": stream.name,
        "name": stream_name(stream),
        "word": CONDITIONS[condition].word,
        "colour": CONDITIONS[condition].colour,
        "concerns": [
            _unnamed(each, stream_name(stream))
            for each in stream_concerns(stream, fleet.nodes.get(stream.node))
        ],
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
