"""What training shows in a terminal: progress on standard error, and results on standard output."""

from collections.abc import Iterable
from typing import Any, TypeVar

import click
from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def progress(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return track(steps, f"{description:<24}", total=total, console=Console(stderr=True), refresh_per_second=2)


def say(text: str) -> None:
    """Print a line in which a file's name or label stays text."""
    click.echo("".join(character if character.isprintable() else " " for character in text))


def say_facts(facts: dict[str, Any], indent: str = "  ") -> None:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        if isinstance(value, dict):
            say(f"{indent}{name}")
            say_facts(value, indent + "  ")
        else:
            say(f"{indent}{name:<{width}}  {value}")
