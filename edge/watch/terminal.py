"""The fleet in a terminal: a live table, or lines for a log or a pipe."""

import heapq
import json
import math
import sys
from collections import Counter
from datetime import datetime
from itertools import chain

import msgspec
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from edge.service.topics import AlertMessage, Record, StreamState
from edge.watch.concerns import (
    CONDITIONS,
    RANKS,
    Assessment,
    Concern,
    assess_streams,
    banner,
    nodes_by_urgency,
)
from edge.watch.fleet import FleetState, WatchedStream
from edge.watch.messages import NodeStatus, Update
from edge.watch.wording import alert_name, alert_news, local_time, outcome_text

_STYLES = {"bad": "bold white on red", "warn": "yellow", "busy": "cyan", "none": "dim", "good": "green"}
_SEVERITY_STYLES = {"critical": "bold red", "warning": "yellow", "info": ""}
_PRESENCE_STYLES = {"online": "green", "checking": "dim", "silent": "yellow", "offline": "yellow"}
_BARS = "▁▂▃▄▅▆▇█"
_TRACE_WIDTH = 12
_MOST_NODES = 20
_WIDE = 70  # columns, from which there is room for a trace
_FRAME_LINES = 5  # two blank lines, two tables' headers, and "and 3 more"


def print_change(update: Update, *, as_json: bool) -> None:
    if line := json_line(update) if as_json else text_line(update):
        sys.stdout.buffer.write(f"{line}\n".encode(sys.stdout.encoding, "replace"))
        sys.stdout.buffer.flush()


def can_redraw() -> bool:
    return sys.stdout.isatty() and not Console().is_dumb_terminal


def live_table(fleet: FleetState, broker: str) -> Live:
    return Live(LiveTable(fleet, broker), screen=True, auto_refresh=False)


def json_line(update: Update) -> str | None:
    """An alert with every field that it came with, as one line of ASCII."""
    if not isinstance(update.content, AlertMessage):
        return None
    source = {"node": update.node, "stream": update.stream}
    try:
        return json.dumps(msgspec.json.decode(update.payload) | source)
    except ValueError, RecursionError:  # in a field that was skipped when the alert was read
        return json.dumps(msgspec.to_builtins(update.content) | source)


def text_line(update: Update) -> str | None:
    match update.content:
        case AlertMessage() as alert:
            score = "" if alert.score is None else f", score {alert.score:.2f}"
            repeat = f", {alert.update or 'reminder'} {alert.repeat}" if alert.repeat else ""
            what = f"ALERT {alert.kind} ({alert.severity}{score}{repeat}): {_reason(alert, live=True)}"
        case Record(alert=alert) as record:
            what = f"{alert.kind} of {local_time(alert.time, dated=True)}: {outcome_text(record)}"
        case StreamState() as state:
            what = ": ".join(filter(None, [state.state, _detail(state)]))
        case NodeStatus(online):
            what = "online" if online else "OFFLINE"
        case _:
            return None
    source = f"{update.node}/{update.stream}" if update.stream else update.node
    return f"{datetime.now():%Y-%m-%d %H:%M:%S}  {source}  {what}"


class LiveTable:
    """The fleet, cut to the terminal's size. Every cell is a Text, so nothing in it is read as markup."""

    def __init__(self, fleet: FleetState, broker: str) -> None:
        self._fleet, self._broker = fleet, broker

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        fleet = self._fleet
        assessed = assess_streams(fleet)
        head = self._head(assessed)
        room = options.size.height - sum(len(console.render_lines(part)) for part in head) - _FRAME_LINES
        streams_room = min(len(assessed), room - max(room // 3, 1))  # a third is kept for alerts
        alerts = self._alerts(max(room - streams_room, 1))
        alerts_shown = alerts.row_count if isinstance(alerts, Table) else 0
        streams = self._streams(assessed, max(room - alerts_shown, 1), wide=options.max_width >= _WIDE)
        whole = Group(*head, Text(), streams, Text(), alerts)
        lines = console.render_lines(whole, options.reset_height(), new_lines=True)
        if len(lines) <= options.size.height:
            yield from chain.from_iterable(lines)
            return
        for table in (streams, alerts):  # no room for whole reasons: cut each to a line
            if isinstance(table, Table):
                table.columns[-1].no_wrap = True
        yield whole

    def _head(self, streams: list[Assessment]) -> list[RenderableType]:
        fleet = self._fleet
        title = Text.assemble(("edgefuse", "bold"), (f"  {self._broker}  ", "dim"), no_wrap=True)
        for condition, number in Counter(each.condition for each in streams).items():
            title.append(f" {number} {CONDITIONS[condition].word.lower()} ", _style(condition))
        if fleet.ignored:
            title.append(f" {fleet.ignored} messages ignored", "dim")
        lines: list[RenderableType] = [title]
        if fleet.problem:
            lines.append(Text(f" Not live: {fleet.problem} ", "black on yellow"))
        if concerns := banner(fleet, streams):
            lines.append(Text(". ", no_wrap=True, overflow="ellipsis").join(map(_sentence, concerns)))
        if fleet.nodes:
            nodes = Text.assemble(("Nodes ", "dim"), no_wrap=True, overflow="ellipsis")
            for node in nodes_by_urgency(fleet)[:_MOST_NODES]:
                nodes.append(f" {node.name} ").append(f"{node.presence} ", _PRESENCE_STYLES[node.presence])
            lines.append(nodes)
        return lines

    def _streams(self, streams: list[Assessment], limit: int, *, wide: bool) -> RenderableType:
        if not streams:
            return Text("No streams yet. They appear when `edgefuse run` connects to this broker.", "dim")
        table = _table("Stream", "State", "Score", "Detail")
        for each in heapq.nsmallest(limit, streams, lambda each: (RANKS[each.condition], each.stream.title)):
            stream = each.stream
            state, is_down = stream.state, self._fleet.is_down(stream.node)
            score = Text("" if state.score is None or is_down else f"{state.score:.2f}")
            if wide and score:
                score.append(f" {_sparkline(stream)}", "cyan")
            detail = _detail(state, live=not is_down)
            if is_down:
                detail = f"node offline; {detail}" if state.alarm else "node offline: nothing is watched"
            word = Text.assemble((CONDITIONS[each.condition].word.lower(), _style(each.condition)))
            table.add_row(Text(stream.title), word, score, Text(detail))
        if (hidden := len(streams) - limit) > 0:
            table.add_row(Text(f"and {hidden} more", "dim"))
        return table

    def _alerts(self, limit: int) -> RenderableType:
        log = self._fleet.alerts
        opened = log.gravest_open()
        records = (opened + log.newest_past())[:limit]
        if not records:
            return Text("No device has told of an alert. Ctrl-C quits.", "dim")
        table = _table("Time", "Stream", "Alert", "Outcome and reason")
        for row, record in enumerate(records):
            alert, is_open = record.alert, row < len(opened)
            kind = Text.assemble((alert.kind, _SEVERITY_STYLES[alert.severity]))
            live = is_open and not self._fleet.is_down(alert.node)
            word = ("open", _STYLES["bad"]) if is_open else (outcome_text(record), "dim")
            told = Text.assemble(word, ": ", _reason(alert, live=live))
            table.add_row(Text(local_time(alert.time)), Text(alert_name(alert)), kind, told)
        return table


def _style(condition: str) -> str:
    return _STYLES[CONDITIONS[condition].colour]


def _sentence(concern: Concern) -> Text:
    since = f" since {local_time(concern.since)}" if concern.since else ""
    until = f" until {local_time(concern.until)}" if concern.until else ""
    return Text(concern.text + since + until, _style(concern.condition))


def _reason(alert: AlertMessage, *, live: bool) -> str:
    """Whoever reads a terminal wants a fault's technical cause, and has no need of it in plain words too."""
    news = [] if alert.fault_code else alert_news(alert, "", live=live)
    return ". ".join(filter(None, [alert.reason, " ".join(news)]))


def _table(*headers: str) -> Table:
    """The last column takes the width that is left."""
    columns = [Column(header, no_wrap=True, max_width=28) for header in headers[:-1]]
    columns.append(Column(headers[-1], ratio=1))
    return Table(*columns, box=None, expand=True, pad_edge=False, header_style="dim underline")


def _sparkline(stream: WatchedStream) -> str:
    scores = [score for score in stream.trace[1::2] if not math.isnan(score)][-_TRACE_WIDTH:]
    return "".join(_BARS[round(min(max(score, 0), 1) * (len(_BARS) - 1))] for score in scores)


def _detail(state: StreamState, *, live: bool = True) -> str:
    parts = []
    if alarm := state.alarm:
        parts.append(f"{alarm.kind} at {local_time(alarm.time)}" if alarm.time else alarm.kind)
        parts.append(f"{state.open_alarms} open" if state.open_alarms > 1 else "")
        parts.append(" ".join(alert_news(alarm, state.device, live=live)))
    parts.append(state.fault or "")
    if state.learning is not None:
        parts.append(f"{state.learning:.0%} learned")
    if state.muted_until:
        parts.append(f"muted until {local_time(state.muted_until)}")
    if state.held > 0:
        parts.append(f"{state.held} held back")
    if state.band_battery is not None:
        parts.append(f"battery {state.band_battery}%")
    return "; ".join(filter(None, [*parts, *state.notes, state.label]))
