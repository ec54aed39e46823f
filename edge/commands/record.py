import math
import signal
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from threading import Event
from time import monotonic, time

import click
import numpy as np
from msgspec.structs import replace

from edge.core.model import Model
from edge.service.config import Config, load_config
from edge.sources import Host, Hub, Link, SourcedStream
from firmware_bridge.errors import UserError
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import Block, Floats, Signal
from firmware_bridge.transports.mqtt import Connection

_LONGEST_DELAY = 10.0  # seconds from a message's arrival to its row
_WRITE_PERIOD = 0.5  # seconds for which samples may wait to be written


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), default=".", help="The folder for the recordings.")
@click.option("--seconds", type=click.FloatRange(0), default=math.inf, help="Stop after this long.")
@click.option("--channels", metavar="A,B,...", help="Record these channels, which no model reads yet.")
def command(config: Path, out: Path, seconds: float, channels: str | None) -> None:
    """Save CONFIG's live streams as recordings, one file for each, until Ctrl-C.

    Stop the service first if it reads the same serial port.
    """
    settings = load_config(config)
    names = tuple(name.strip() for name in channels.split(",")) if channels else ()
    custom = Signal("custom", names, units=("",) * len(names)) if names else None
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        recorder = _Recorder(settings, custom, out, stack)
        hub = stack.enter_context(closing(Hub(settings.streams, recorder, settings.owns)))
        connection = Connection(settings.mqtt, subscriptions=hub.subscriptions)
        if hub.subscriptions:
            stack.enter_context(connection)
        end, checked, stopped = monotonic() + seconds, 0.0, Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopped.set())
        while (now := monotonic()) < end and not stopped.is_set():
            hub.listen(connection, min(now + _WRITE_PERIOD, end))
            if now - checked >= 1:
                checked = monotonic()
                hub.check(connection, checked)
                recorder.print_faults()
        hub.drain()
    if not (files := [file for file in recorder.files.values() if file.rows]):
        raise UserError(f"no sample came, so nothing was saved; try `edgefuse check {config}`")
    for file in files:
        click.echo(f"{file.path}: {file.rows} rows")


class _StreamFile:
    """One stream's recording. The file appears with the first sample."""

    def __init__(self, path: Path, reads: Signal, rate: float, stack: ExitStack) -> None:
        self.path, self.rows = path, 0
        self._reads, self._rate, self._stack = reads, rate, stack
        self._writer: RecordingWriter | None = None
        self._count = 0  # rows, and the rows that silences would have held
        self._heard = 0.0
        self._interrupted = False
        self._offset = 0.0  # added to the times

    def push(self, block: Block) -> None:
        rows, now = len(block.samples), monotonic()
        t = self._counted_times(rows, now) if block.t is None else block.t
        if not self._writer:
            self._writer = self._stack.enter_context(RecordingWriter(self.path, self._reads))
            # Rows that are timed by their arrival get Unix times, so that logs from several days line up.
            if block.t is not None and not self._reads.fixed_rate and 0 <= now - t[-1] < _LONGEST_DELAY:
                self._offset = round(time() - now)
        self._writer.write(replace(block, t=t + self._offset))
        self.rows, self._heard, self._interrupted = self.rows + rows, now, False

    def _counted_times(self, rows: int, now: float) -> Floats:
        if self._interrupted:  # the file shows a gap of a second at least
            self._count += max(round((now - self._heard) * self._rate) - rows, math.ceil(self._rate))
        self._count += rows
        return np.arange(self._count - rows, self._count) / self._rate

    def interrupt(self) -> None:
        self._interrupted = True

    def seconds_until_due(self) -> float:
        return _WRITE_PERIOD


class _Recorder(Host[SourcedStream]):
    def __init__(self, config: Config, custom: Signal | None, folder: Path, stack: ExitStack) -> None:
        super().__init__(config.streams)
        self.files: dict[str, _StreamFile] = {}
        self._folder, self._stack = folder, stack
        self._expected = {stream.name: _expected(stream, custom) for stream in config.streams}
        self._links: dict[str, Link] = {}
        self._printed: dict[str, str] = {}  # the last line about each stream

    def expects(self, config: SourcedStream) -> tuple[Signal, float]:
        return self._expected[config.name]

    def open(self, config: SourcedStream, name: str, key: str | None) -> Link:
        reads, rate = self.expects(config)
        stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
        path = self._folder / f"{stem}.csv"
        while path.exists():
            path = path.with_stem(f"{path.stem}+")
        self.files[name] = _StreamFile(path, reads, config.source.rate or rate, self._stack)
        self._links[name] = self.link_to(self.files[name], config)
        return self._links[name]

    def print_faults(self) -> None:
        for name, link in self._links.items():
            text = link.fault.text if link.fault else "recording"
            if text != self._printed.get(name) and (link.fault or link.started):
                self._printed[name] = text
                click.echo(f"{name}: {text}", err=True)


def _expected(stream: SourcedStream, custom: Signal | None) -> tuple[Signal, float]:
    if custom is None:
        card = Model(stream.model).card
        return card.reads, card.rate
    if not stream.source.rate:
        raise UserError(f"with --channels, stream {stream.name!r} needs a `rate` in its source; add one")
    return custom, stream.source.rate
