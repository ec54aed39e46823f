import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import islice
from math import inf
from pathlib import Path

import click
from msgspec.structs import replace

from edge.core.engine import Engine
from edge.core.events import Alert, Faulted
from edge.core.model import Model
from edge.core.monitor import Monitor, Status
from edge.service.config import Config, StreamConfig, load_config
from edge.service.store import Store
from edge.signals.battery.cells.cases import is_date
from edge.signals.battery.saved import only_baseline
from edge.signals.profiles import open_monitor
from edge.signals.recording import CannotJudge, run_recording
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.recordings import Layout, each_recording, layout_options, read_blocks
from firmware_bridge.signals import BATTERY, Block

_PAUSE = 600.0  # seconds that are put between two logs without dates


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.argument("stream")
@click.argument("recordings", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@layout_options
def command(config: Path, stream: str, recordings: tuple[Path, ...], layout: Layout) -> None:
    """Start the baseline of the battery STREAM in CONFIG from its past logs, and say what they show.

    RECORDINGS are files, or folders of them, in any order. No alarm is opened. Stop the service first.
    The exit status is 1 if a file could not be read, and so was left out.
    """
    loaded = load_config(config)
    chosen, folder = _stream_named(loaded, stream), loaded.find_state_path()
    model = Model(chosen.model)
    if model.card.reads != BATTERY:
        raise UserError(f"only a battery has a baseline to learn, and {stream!r} is a {model.card.signal}")
    monitor, present = (open_monitor(Engine(), model, chosen.settings) for _ in range(2))
    with closing(Store(folder, if_unwritten="no baseline was saved")) as store:
        _check(store)
        unread: set[Path] = set()
        _read(monitor, _in_order(dict.fromkeys(each_recording(recordings)), layout, unread))
        status, kept = monitor.status, store.get("baselines", stream)
        if not status.ready:
            raise UserError("the recordings hold no readings; give the pack's logs")
        for line in _summary(status):
            click.echo(line)
        if kept and _progress(status) < _progress(_restored(present, kept)):
            raise UserError(
                f"{stream} has already learned more than these logs teach, so its baseline is kept; "
                "give longer logs, or send it `relearn` first"
            )
        store.put("baselines", stream, only_baseline(monitor.snapshot()))
        store.commit()
        _check(store)
    click.echo(f"Saved the baseline of {stream} in {folder}, {_progress(status):.0%} learned.")
    sys.exit(bool(unread))


def _stream_named(config: Config, name: str) -> StreamConfig:
    """A wildcard's streams are named after it and what it matched, such as `pack-shed`."""
    for stream in sorted(config.streams, key=lambda each: -len(each.name)):
        if stream.name == name and stream.wildcard:
            raise UserError(f"{name} stands for many packs; name one as its topics do, such as {name}-shed")
        if stream.name == name or (stream.wildcard and name.startswith(f"{stream.name}-")):
            return stream
    raise unknown("stream", name, [stream.name for stream in config.streams])


def _check(store: Store) -> None:
    if store.fault:
        raise UserError(store.fault.text)


def _in_order(paths: Iterable[Path], layout: Layout, unread: set[Path]) -> Iterator[Block]:
    """Dated logs by their dates, with any overlap once. Others follow each other as they were given."""

    def blocks(path: Path, lost: str) -> Iterator[Block]:
        try:
            yield from read_blocks(path, BATTERY, layout)
        except UserError as error:
            click.echo(f"edgefuse: {lost}: {error}", err=True)
            unread.add(path)

    # Each log is first opened only for its first time, so that one at a time is open, however many there are.
    starts = {path: float(t[0]) for path in paths for _, t in islice(blocks(path, "left out"), 1)}
    end = -inf
    for path in sorted(starts, key=lambda path: starts[path] if is_date(starts[path]) else -inf):
        before = end
        shift = before + _PAUSE - starts[path] if starts[path] <= before and not is_date(starts[path]) else 0
        for block in blocks(path, "left out the rest"):
            _, t = block
            if (new := t + shift > before).any():
                end = float(t[new][-1] + shift)
                yield replace(block, t=t + shift).rows(new)


def _read(monitor: Monitor, blocks: Iterable[Block]) -> None:
    """Print each finding, and the first fault of each kind."""
    told: set[str] = set()
    found = False
    try:
        for event in run_recording(monitor, blocks):
            if isinstance(event, Alert):
                click.echo(f"{_when(event.t)}  {event.severity}  {event.kind}: {event.reason}")
                found = True
            elif isinstance(event, Faulted) and event.fault.code not in told:
                click.echo(f"{_when(event.t)}  fault: {event.fault.text}")
                told.add(event.fault.code)
    except CannotJudge as error:
        raise UserError(f"the recordings cannot be judged, so no baseline was saved: {error}") from None
    if found:
        click.echo("No alarm was opened. The service raises one for each fault that is still there.")
    elif monitor.status.learning is None:
        click.echo("Nothing in the recordings would have raised an alert.")
    elif monitor.status.ready:
        click.echo("No limit was passed, but the recordings are too short to judge more.")


def _summary(status: Status) -> Iterator[str]:
    if standing := status.detail:
        pairs = zip(standing.offsets_mv, standing.numbers, strict=True)
        (low, lowest), *_, (high, highest) = sorted((mv, number) for mv, number in pairs if mv is not None)
        ends = f"from {low:+.0f} mV (cell {lowest}) to {high:+.0f} mV (cell {highest})"
        yield f"At their last rest, the {len(standing.numbers)} cells stood {ends} against the middle one."
    yield from (f"Note: {note}." for note in status.notes)
    if status.learning is not None:
        yield "The service learns the rest of the baseline as the pack is used."


def _restored(monitor: Monitor, snapshot: bytes) -> Status:
    """A baseline that does not suit the stream counts as none."""
    with suppress(UserError):
        monitor.restore(snapshot)
    return monitor.status


def _progress(status: Status) -> float:
    return 1.0 if status.learning is None else status.learning


def _when(t: float) -> str:
    return f"{datetime.fromtimestamp(t, UTC):%Y-%m-%d %H:%M} UTC" if is_date(t) else f"t = {t:.12g}"
