"""Runs a log through the device's own monitor."""

from edge.core.engine import Engine
from edge.core.events import Alert
from edge.signals.profiles import open_monitor
from edge.signals.recording import run_recording


def alerts(model, chemistry, block):
    return watch(model, chemistry, block)[0]


def watch(model, chemistry, block):
    """The alerts, and the time by which the baseline was learned, if it was."""
    monitor, learned = open_monitor(Engine(), model, {"chemistry": chemistry}), []

    def pieces():
        for start in range(0, len(block.t), 100):
            yield block.rows(slice(start, start + 100))
            if monitor.status.learning is None:
                learned.append(monitor.status.t)

    events = [event for event in run_recording(monitor, pieces()) if isinstance(event, Alert)]
    return events, min(learned, default=None)
