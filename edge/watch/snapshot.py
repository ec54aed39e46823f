"""The board as the page reads it. However large the fleet, a snapshot holds only its most urgent part."""

from time import time
from typing import Any

from msgspec import structs

from edge.watch.board import Board

NODES, STREAMS, ALERTS = 24, 48, 50


def snapshot(board: Board, search: str) -> dict[str, Any]:
    streams = [
        {
            **structs.asdict(stream.state),
            "node": stream.node,
            "name": stream.name,
            "condition": condition,
            "offline": board.is_offline(stream.node),
            "alarm": stream.alarm,
            "trace": [round(value, 3) for value in stream.trace],
        }
        for condition, stream in board.rows(STREAMS, search)
    ]
    alerts = [
        {
            **structs.asdict(entry.alert),
            "node": entry.node,
            "stream": entry.stream,
            "offline": board.is_offline(entry.node),
            "open": board.is_open(entry),
            "was_open": entry.was_open,
            "real": entry.real,
            "clip": (entry.node, entry.stream, entry.alert.id) in board.clips,
        }
        for entry in board.entries(ALERTS, search)
    ]
    return {
        "now": time(),
        "problem": board.problem,
        "ignored": board.ignored,
        "counts": board.counts(),
        "offline": sum(map(board.is_offline, board.nodes)),
        "muted": sum(bool(stream.state.muted_until) for stream in board.streams.values()),
        "nodes": board.nodes_by_urgency(NODES),
        "streams": streams,
        "alerts": alerts,
    }
