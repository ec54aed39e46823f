"""The fleet in a terminal: a live table, or lines for a log or a pipe."""

import json
import math
import sys
from collections.abc import Callable
from datetime import datetime
from itertools import chain, islice

import msgspec
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from edge.service.topics import AlertMessage, Record, StreamState
from edge.watch.concerns import (
    CONDITIONS,
    Concern,
    Groups,
    banner,
    by_condition,
    nodes_by_urgency,
    stream_name,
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


def print_line(render: Callable[[Update], str | None], update: Update) -> None:
    if line := render(update):
        sys.stdout.buffer.write(f"{line}\n".encode(sys.stdout.encoding, "replace"))
        sys.stdout.buffer.flush()


def live_table(fleet: FleetState, broker: str) -> Live | None:
    """None unless the output is a terminal that can be redrawn."""
    console = Console()
    if not sys.stdout.isatty() or console.is_dumb_terminal:
        return None
    return Live(LiveTable(fleet, broker), console=console, screen=True, auto_refresh=False)


def json_line(update: Update) -> str | None:
    """An alert with every field that it came with, as one line of ASCII."""
    if not isinstance(update.content, AlertMessage):
        return None
    try:
        fields = msgspec.json.decode(update.payload)
        return json.dumps({**fields, "node": update.node, "stream": update.stream})
    except ValueError, RecursionError:  # in a field that was skipped when the alert was read
        return json.dumps(
            {**msgspec.to_builtins(update.content), "node": update.node, "stream": update.stream}
        )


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
    return f"{datetime.now():%Y-%m-%d %H:%M:%S}  {update.source}  {what}"


class LiveTable:
    """The fleet, cut to the terminal's size. Every cell is a Text, so nothing in it is read as markup."""

    def __init__(self, fleet: FleetState, broker: str) -> None:
        self._fleet, self._broker = fleet, broker

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        fleet = self._fleet
        groups = by_condition(fleet)
        head = self._head(groups)
        room = options.size.height - sum(len(console.render_lines(part)) for part in head) - 5
        streams_room = min(len(fleet.streams), room - max(room // 3, 1))
        alerts = self._alerts(max(room - streams_room, 1))
        alerts_shown = alerts.row_count if isinstance(alerts, Table) else 0
        streams = self._streams(groups, max(room - alerts_shown, 1), wide=options.max_width >= 70)
        whole = Group(*head, Text(), streams, Text(), alerts)
        lines = console.render_lines(whole, options.reset_height(), new_lines=True)
        if len(lines) <= options.size.height:
            yield from chain.from_iterable(lines)
            return
        for table in (streams, alerts):  # no room for whole reasons: cut each to a line
            if isinstance(table, Table):
                table.columns[-1].no_wrap = True
        yield whole

    def _head(self, groups: Groups) -> list[RenderableType]:
        fleet = self._fleet
        title = Text.assemble(("edgefuse", "bold"), (f"  {self._broker}  ", "dim"), no_wrap=True)
        for name, condition in CONDITIONS.items():
            if groups[name]:
                title.append(f" {len(groups[name])} {condition.word.lower()} ", _STYLES[condition.colour])
        if fleet.ignored:
            title.append(f" {fleet.ignored} messages ignored", "dim")
        concerns = [
            concern for concern in banner(fleet, groups) if not fleet.problem or concern.condition != "ok"
        ]
        lines: list[RenderableType] = [title]
        if fleet.problem:
            lines.append(Text(f" Not live: {fleet.problem} ", "black on yellow"))
        if concerns:
            lines.append(Text(". ", no_wrap=True, overflow="ellipsis").join(map(_sentence, concerns)))
        if fleet.nodes:
            nodes = Text.assemble(("Nodes ", "dim"), no_wrap=True, overflow="ellipsis")
            for node in nodes_by_urgency(fleet)[:_MOST_NODES]:
                nodes.append(f" {node.name} ").append(f"{node.presence} ", _PRESENCE_STYLES[node.presence])
            lines.append(nodes)
        return lines

    def _streams(self, groups: Groups, limit: int, *, wide: bool) -> RenderableType:
        if not self._fleet.streams:
            return Text("No streams yet. They appear when `edgefuse run` connects to this broker.", "dim")
        table = _table("Stream", "State", "Score", "Detail")
        ranked = (
            (name, stream) for name, group in groups.items() for stream in sorted(group, key=stream_name)
        )
        for name, stream in islice(ranked, limit):
            state, is_down = stream.state, self._fleet.is_down(stream.node)
            score = Text("" if state.score is None or is_down else f"{state.score:.2f}")
            if wide and score:
                score.append(f" {_sparkline(stream)}", "cyan")
            detail = _detail(state, live=not is_down)
            if is_down:
                detail = f"node offline; {detail}" if state.alarm else "node offline: nothing is watched"
            word = Text.assemble((CONDITIONS[name].word.lower(), _STYLES[CONDITIONS[name].colour]))
            table.add_row(Text(stream_name(stream)), word, score, Text(detail))
        if (hidden := len(self._fleet.streams) - limit) > 0:
            table.add_row(Text(f"and {hidden} more", "dim"))
        return table

    def _alerts(self, limit: int) -> RenderableType:
        log = self._fleet.alerts
        rows: list[tuple[AlertMessage, str | None]] = [
            (record.alert, None) for record in log.gravest_open()[:limit]
        ]
        rows += [(record.alert, outcome_text(record)) for record in log.newest_past()[:limit]]
        if not rows:
            return Text("No device has told of an alert. Ctrl-C quits.", "dim")
        table = _table("Time", "Stream", "Alert", "Outcome and reason")
        for alert, outcome in rows[:limit]:
            kind = Text.assemble((alert.kind, _SEVERITY_STYLES[alert.severity]))
            live = not outcome and not self._fleet.is_down(alert.node)
            word = (outcome, "dim") if outcome else ("open", _STYLES["bad"])
            told = Text.assemble(word, ": ", _reason(alert, live=live))
            table.add_row(Text(local_time(alert.time)), Text(alert_name(alert)), kind, told)
        return table


def _sentence(concern: Concern) -> Text:
    since = f" since {local_time(concern.since)}" if concern.since else ""
    until = f" until {local_time(concern.until)}" if concern.until else ""
    return Text(concern.text + since + until, _STYLES[CONDITIONS[concern.condition].colour])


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
    parts = [
        state.alarm and f"{state.alarm.kind} at {local_time(state.alarm.time)}".removesuffix(" at "),
        state.open_alarms > 1 and f"{state.open_alarms} open",
        state.alarm and " ".join(alert_news(state.alarm, state.device, live=live)),
        state.fault,
        state.learning is not None and f"{state.learning:.0%} learned",
        state.muted_until and f"muted until {local_time(state.muted_until)}",
        state.held > 0 and f"{state.held} held back",
        state.band_battery is not None and f"battery {state.band_battery}%",
        *state.notes,
        state.label,
    ]
    return "; ".join(part for part in parts if isinstance(part, str) and part)
