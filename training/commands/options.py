"""What `train` and `evaluate` share: how data is labelled, and checks on their options."""

import os
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from edge.signals.battery.chemistry import CHEMISTRIES
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, layout_options
from firmware_bridge.signals import BATTERY, Signal
from training.datasets.collection import read_all
from training.datasets.folders import Labelling
from training.datasets.labels import canonical, tidy
from training.datasets.recording import Recording
from training.jobs import workers

_OPTIONS = [
    click.option("--event", metavar="LABEL", help="The label that should raise an alert; others are normal."),
    click.option("--label-column", metavar="NAME", help="The column that labels each row."),
    click.option("--intervals", type=Path, metavar="FILE", help="A table of labels: file,start,end,label."),
    click.option("--group-column", metavar="NAME", help="The column that names the person or machine."),
    click.option("--group-pattern", metavar="REGEX", help=r"Finds the person in a path, as in 'band(\d+)'."),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out; may be repeated."),
    click.option(
        "--chemistry",
        metavar="NAME",
        help=f"A battery's cells: {', '.join(CHEMISTRIES)}; or for each pack, as in 'nmc,bus*=lfp'.",
    ),
    click.option(
        "--dask", metavar="ADDRESS", help="Run the jobs on a Dask cluster: its scheduler's, or 'local'."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON, a line a model."),
]
SIMULATED = Path("simulated")  # as a battery's DATA, this word stands for the simulator


class Data(NamedTuple):
    """A command's DATA, and the options that say how to read it."""

    paths: Sequence[Path]
    layout: Layout
    labelling: Labelling
    event: str | None
    chemistry: str | None

    def read(self, signal: Signal, classes: Sequence[str] = ()) -> list[Recording]:
        """`classes` are those of the model, if there is one yet. A label of 1 means the last, or --event."""
        paths = [path for path in self.paths if not self._simulates(signal) or path != SIMULATED]
        expected = [canonical(label) for label in (*classes, self.event) if label]
        labelling = self.labelling._replace(expected=frozenset(expected))
        recordings = read_all(paths, signal, self.layout, labelling)
        return tidy(recordings, expected[-1] if expected else "event")

    def options(self, signal: Signal) -> dict[str, Any]:
        """Those that only some tasks take."""
        given = {"--event": self.event, "--chemistry": self.chemistry, "simulated": self._simulates(signal)}
        return {name: value for name, value in given.items() if value}

    def _simulates(self, signal: Signal) -> bool:
        return signal == BATTERY and SIMULATED in self.paths


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    """They reach the command as `data`, with its arguments as the paths. Its work is spread over `--jobs`."""

    @wraps(command)
    def with_data(
        paths: Sequence[Path], layout: Layout, jobs: int | None, dask: str | None, **given: Any
    ) -> None:
        labelling = Labelling(**{key: given.pop(key) for key in Labelling._fields if key in given})
        data = Data(paths, layout, labelling, given.pop("event"), given.pop("chemistry"))
        with workers(jobs, dask):
            command(data=data, **given)

    decorated = layout_options(with_data)
    for option in reversed(_OPTIONS):
        option(decorated)
    return decorated


def check_output(path: Path, suffix: str) -> None:
    """Fail now rather than after the work, and never write over a recording or a recipe."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise UserError(f"cannot write to {path}; give a file name that ends in {suffix}")
    check_folder(path.parent)


def check_folder(path: Path) -> None:
    """It need not exist yet, as long as it can be made."""
    folder = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"cannot write in {folder}; choose another place")
