"""A simulated year of one band and one pack, in a few minutes: `python -m benchmarks.year [DAYS]`.

The service's own streams, store, history and clips run in this process, on a simulated clock, and publish to
a real broker. The pack is simulated for all of each day. The band, which would take hours, sends only the
seconds around its falls, with a toy model; `benchmarks.soak` runs whole days of it. There are enough falls,
notices and marks to bring the history and the clips to their caps. The days that are shown are quiet ones.
"""

import logging
import os
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from edge.service.clips import FALSE_ALARM
from edge.service.config import load_config
from edge.service.open_streams import OpenStreams, return_freed_memory
from edge.service.publisher import StatePublisher
from edge.service.sender import AlertSender
from edge.service.store import Store
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Block, Numbered
from firmware_bridge.transports.mqtt import Connected, Connection, Published
from tests.harness import Mosquitto
from tests.node import write_config
from tests.toys import spike_model, worn

DAY, HOUR = 86_400, 3600  # seconds
FALLS, TESTS, MARKS = 22, 5, 9  # a day, which reach every cap by day 230
READING_PERIOD, CELLS = 30, 16
FALL = Block(worn(14, spikes=[5]))


def pack_hour(start, rng):
    """An LFP pack that charges for four hours of each day, and feeds a load for eight."""
    t = np.arange(start, start + HOUR, READING_PERIOD, dtype=float)
    hour = t % DAY / 3600
    current = np.select([(hour >= 10) & (hour < 14), hour >= 16], [40.0, -20.0])
    soc = np.interp(hour, [0, 10, 14, 16, 24], [30, 30, 87, 87, 30])
    level = 3.26 + 0.0008 * soc + 0.0005 * current
    cells = (level[:, None] + np.linspace(0, 0.006, CELLS) + rng.normal(0, 0.0005, (len(t), CELLS))).round(3)
    columns = cells.sum(1), current, soc.round(), cells.max(1), cells.min(1), 26, 24
    return Block(
        np.column_stack(np.broadcast_arrays(*columns)), t, Numbered(tuple(range(1, CELLS + 1)), cells)
    )


def year(folder, url, days):
    band = {"name": "band", "model": spike_model(folder / "m.onnx"), "mqtt": {"topic": "band"}}
    pack = {"name": "pack", "model": "battery", "chemistry": "lfp", "mqtt": {"topic": "pack"}}
    config = load_config(write_config(folder, url, [band, pack]))
    process, shown = psutil.Process(), {2, 60, 120, 240, 300, days}
    print("| day | alerts so far | private MB | open files | files | disk MB | MB written that day |")
    with closing(Store(config.state_path)) as store, Connection(config.mqtt) as connection:
        node = _SimulatedNode(config, store, connection)
        for day in range(1, days + 1):
            written = process.io_counters().write_bytes
            for hour in range(24):
                node.live(day * DAY + hour * HOUR, hour, quiet=day in shown)
            if day in shown:
                written = process.io_counters().write_bytes - written
                return_freed_memory()
                memory, files = process.memory_info(), _sizes(config.state_path)
                print(
                    f"| {day} | {node.sender.raised} | {(memory.rss - memory.shared) / 1e6:.1f} "
                    f"| {process.num_fds()} | {len(files)} | {sum(files) / 1e6:.1f} | {written / 1e6:.2f} |",
                    flush=True,
                )


def _sizes(folder):
    paths = [f"{top}/{name}" for top, _, names in os.walk(folder) for name in names]
    return [512 * os.stat(path).st_blocks for path in paths]  # noqa: PTH116  pathlib would keep each name


class _SimulatedNode:
    def __init__(self, config, store, connection):
        connection.wait_for(lambda notice: isinstance(notice, Connected))
        self.store, self.connection, self.rng = store, connection, np.random.default_rng(0)
        self.sender, self.publisher = AlertSender(config, store), StatePublisher(config, store)
        self.streams = OpenStreams(self.sender, self.publisher)
        for each in config.streams:
            self.streams.open(each, each.name, "")

    def live(self, now, hour, quiet):
        band, pack = self.streams.by_name.values()
        pack.monitor.push(pack_hour(now, self.rng))
        if not quiet and hour < FALLS:
            band.monitor.push(FALL)
        if not quiet and hour < TESTS:
            band.send_test()
        for monitor, event in self.streams.engine.drain():
            self.streams.by_monitor[monitor].handle(event, now)
        for stream in self.streams.tick(HOUR, now):
            self.publisher.publish(self.connection, stream, now)
        self.sender.history.trim()
        self.sender.deliver(self.connection, now)
        for alarm in band.alarms.open if hour < MARKS else ():
            with suppress(UserError):  # past the cap, marks are refused
                band.alarms.mark(alarm.id, FALSE_ALARM, False, "Ann")
        band.alarms.acknowledge_all("Ann")
        if not hour:
            self.sender.send_history(self.connection)
        while len(self.sender.outbox):
            self.sender.deliver(self.connection, now)
            for notice in self.connection.poll(1.0):
                if isinstance(notice, Published):
                    self.sender.outbox.answered(notice, now)
        self.store.commit()


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        year(Path(scratch), broker.url, int(sys.argv[1]) if sys.argv[1:] else 365)
