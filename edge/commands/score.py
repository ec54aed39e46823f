import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple, get_args, get_origin, get_type_hints

import click
import msgspec

from edge.core.engine import Engine
from edge.core.events import Alert, Faulted, Reading
from edge.core.model import Model
from edge.core.monitor import Monitor
from edge.signals.profiles import PROFILES, open_monitor, profile_of
from edge.signals.recording import CannotJudge, run_recording
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, each_recording, layout_options, read_blocks

_WORTH_WORKERS = 20_000_000  # bytes of recordings; less is scored before other processes could start

Output = bytes | str | UserError  # a JSON line, a note, or why a recording could not be judged
_load_model = cache(Model)  # once in each process


def _signal_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add each signal's own options. One is a choice if its setting is, and otherwise a table of numbers."""
    for profile in PROFILES.values():
        types = get_type_hints(profile.settings)
        for key, text in reversed(list(profile.options.items())):
            name, (setting, _none) = f"--{key.replace('_', '-')}", get_args(types[key])
            if get_origin(setting) is Literal:
                option = click.option(name, type=click.Choice(get_args(setting), False), help=text)
            else:
                option = click.option(name, metavar="KEY=NUMBER,...", callback=_numbers, help=text)
            option(command)
    return command


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, float] | None:
    try:
        pairs = [pair.split("=") for pair in text.split(",")] if text else []
        return {key.strip(): float(number) for key, number in pairs} or None
    except ValueError:
        raise click.BadParameter("give each as a key and a number, as --help shows") from None


@click.command()
@click.argument("model")
@click.argument("recordings", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--windows", is_flag=True, help="Print every window's score instead of alerts.")
@click.option("--sensitivity", metavar="LEVEL", help="One of the levels that `edgefuse inspect` shows.")
@_signal_options
@layout_options
def command(
    model: str, recordings: tuple[Path, ...], windows: bool, layout: Layout, **settings: object
) -> None:
    """Print the alerts that the service would raise for RECORDINGS, as JSON lines.

    MODEL is a file, or a shipped model's name. Each recording is a stream of its own. Faults go to standard
    error, and the exit status is 1 if a recording could not be read, or if most of it could not be judged.
    Many large recordings are shared among all cores where joblib is installed.
    """
    _load_model.cache_clear()
    if not profile_of(_load_model(model).card).timed:
        layout = msgspec.structs.replace(layout, rate=layout.rate or 1)  # a row's `t` is its number
    scorer, failed = _Scorer(model, settings, windows, layout), False
    scorer.open()  # a wrong setting is told once, and not for each recording
    for outputs in scorer.score_all(each_recording(recordings)):
        for output in outputs:
            if isinstance(output, bytes):
                sys.stdout.buffer.write(output)
            else:
                sys.stdout.buffer.flush()
                click.echo(f"edgefuse: {output}", err=True)
                failed |= isinstance(output, UserError)
        sys.stdout.buffer.flush()
    sys.exit(failed)


class _Scorer(NamedTuple):
    model: str
    settings: dict[str, object]
    windows: bool
    layout: Layout

    def open(self) -> Monitor:
        return open_monitor(Engine(), _load_model(self.model), self.settings, every_window=self.windows)

    def score_all(self, paths: Sequence[Path]) -> Iterable[Iterable[Output]]:
        """Each recording's output, in order. With --windows that is too long for a worker to hold."""
        if self.windows or not _worth_workers(paths):
            return map(self.score, paths)
        from joblib import Parallel, delayed

        outputs: Iterable[list[Output]] = Parallel(-1, return_as="generator")(
            delayed(self.score_whole)(path) for path in paths
        )
        return outputs

    def score_whole(self, path: Path) -> list[Output]:
        return list(self.score(path))

    def score(self, path: Path) -> Iterator[Output]:
        monitor, name = self.open(), click.format_filename(path)
        faults: dict[str, Faulted] = {}  # the first with each code
        try:
            blocks = read_blocks(path, monitor.model.card.reads, self.layout)
            for event in run_recording(monitor, blocks):
                if isinstance(event, Faulted):
                    faults.setdefault(event.fault.code, event)
                elif isinstance(event, Alert | Reading):
                    yield msgspec.json.encode({"file": name, **event.fields()}) + b"\n"
        except CannotJudge as error:
            yield UserError(f"{name} cannot be judged: {error}")
        except UserError as error:
            yield UserError(str(error))
        else:
            yield from (f"{name}: fault at t = {each.t:.12g}: {each.fault.text}" for each in faults.values())
            yield from (f"{name}: {note}" for note in _closing_notes(monitor))


def _closing_notes(monitor: Monitor) -> Iterator[str]:
    card, status = monitor.model.card, monitor.status
    if status.learning is not None:
        yield f"ended with {status.learning:.0%} of its baseline learned, so the model has judged little"
    elif not status.ready:
        needed = f"{card.first_window / card.rate:g} s without a gap"
        yield f"nothing was scored; a window needs {needed}, with t in seconds"
    yield from status.notes


def _worth_workers(paths: Sequence[Path]) -> bool:
    """Never with a pipe, which can be read only by the process that was given it."""
    if len(paths) < 2 or any(path.is_fifo() for path in paths):
        return False
    files = (file for path in paths for file in (path.iterdir() if path.is_dir() else [path]))
    size = sum(file.stat().st_size for file in files if file.is_file())
    return size > _WORTH_WORKERS and find_spec("joblib") is not None
