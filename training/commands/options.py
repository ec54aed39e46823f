"""What `train` and `evaluate` share: how data is labelled, and checks on their options."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import layout_options
from training.datasets.folders import Labelling

_OPTIONS = [
    click.option("--event", metavar="LABEL", help="The label that should raise an alert; others are normal."),
    click.option("--label-column", metavar="NAME", help="The column that labels each row."),
    click.option("--intervals", type=Path, metavar="FILE", help="A table of labels: file,start,end,label."),
    click.option("--group-column", metavar="NAME", help="The column that names the person or machine."),
    click.option("--group-pattern", metavar="REGEX", help=r"Finds the person in a path, as in 'band(\d+)'."),
    click.option("--chemistry", type=click.Choice(["nmc", "lfp"], False), help="A battery's cell chemistry."),
]


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    """They reach the command as `layout`, `labelling`, `event` and `chemistry`."""

    @wraps(command)
    def with_labelling(**given: Any) -> None:
        labelling = Labelling(*(given.pop(key) for key in Labelling._fields))
        command(labelling=labelling, **given)

    decorated = layout_options(with_labelling)
    for option in reversed(_OPTIONS):
        option(decorated)
    return decorated


def check_output(path: Path, suffix: str) -> None:
    """Fail now rather than after the work, and never write over a recording or a recipe."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise UserError(f"cannot write to {path}; give a file name that ends in {suffix}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"cannot write in {folder}; choose another place")


def refuse_for_battery(**options: Any) -> None:
    for name, value in options.items():
        if value:
            raise UserError(f"--{name.replace('_', '-')} does not apply to battery data; leave it out")
