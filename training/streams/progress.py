"""Progress bars, on standard error."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def progress(steps: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return track(steps, f"{description:<24}", total=total, console=Console(stderr=True), refresh_per_second=2)
