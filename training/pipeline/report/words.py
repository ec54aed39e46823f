"""Lists and times, as people would write them."""

from collections.abc import Sequence


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def duration(hours: float) -> str:
    """For an amount of data, which people count in hours."""
    if hours >= 1000:
        return f"{hours / 24:,.0f} days"
    return f"{hours:.1f} h" if hours >= 1 else f"{hours * 60:.1f} min"


def lapse(seconds: float) -> str:
    """For the time from one moment to another."""
    if seconds < 0:
        return f"{lapse(-seconds)} early"
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def of_kind(words: str, kind: str) -> str:
    """The usual kind of data has no name."""
    return f"{words} of {kind}" if kind else words
