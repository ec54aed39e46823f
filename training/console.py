"""What training shows in a terminal: progress on standard error, and results on standard output."""

from collections.abc import Iterable
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.progress import track

from edge.text import printable


def progress[T](steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return track(steps, f"{description:<24}", total=total, console=Console(stderr=True), refresh_per_second=2)


def say(*lines: str, aside: bool = False) -> None:
    """Print lines in which a file's name or label stays text. One `aside` keeps out of a program's way."""
    for line in lines:
        click.echo(printable(line), err=aside)


def say_json(value: Any) -> None:
    click.echo(msgspec.json.encode(value))


def say_facts(facts: dict[str, Any], indent: str = "  ") -> None:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        if isinstance(value, dict):
            say(f"{indent}{name}")
            say_facts(value, indent + "  ")
        else:
            say(f"{indent}{name:<{width}}  {value}")
