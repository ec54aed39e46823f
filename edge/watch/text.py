"""Text from the broker, made safe to show. Anyone who can publish may have written it."""

import unicodedata
from datetime import datetime

MAX_TEXT = 500

# Control codes, line breaks, lone surrogates, and the marks that make text run backwards.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def plain(text: str, limit: int = MAX_TEXT) -> str:
    """One line that a terminal shows and does not obey."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return text if text.isprintable() else "".join(" " if _unsafe(char) else char for char in text)


def local_time(stamp: str | None, *, dated: bool = False) -> str:
    """A payload's time on this machine's clock, without the date if it is today's and not `dated`."""
    try:
        moment = datetime.fromisoformat(stamp or "").astimezone()
    except ValueError, OverflowError:
        return stamp or ""
    brief = not dated and moment.date() == datetime.now().date()
    return f"{moment:%H:%M:%S}" if brief else f"{moment:%Y-%m-%d %H:%M:%S %Z}"


def _unsafe(char: str) -> bool:
    return (
        unicodedata.category(char) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(char) in _UNSAFE_DIRECTIONS
    )
