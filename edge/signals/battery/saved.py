"""What a pack's monitor keeps across restarts. Its times are the pack's age, so the clock may start anywhere.

Format 1 had no single cells, and no age. It opens as a pack whose cells have not been compared yet.
"""

from typing import Annotated

from msgspec import DecodeError, Meta, Struct, msgpack

from edge.signals.battery.cells.judge import SavedCells
from edge.signals.battery.spreads import SpreadCase
from firmware_bridge.errors import UserError

FORMAT = 2
Size = Annotated[float, Meta(ge=0, lt=1e15)]


class _SavedFormat(Struct, kw_only=True):
    format: int = FORMAT


class SavedPack(_SavedFormat, kw_only=True):
    layout: str
    chemistry: str
    state: bytes  # little-endian float32
    learning: Annotated[float, Meta(ge=0, le=1)] | None
    sign_confirmed: bool
    capacity: Size
    cases: dict[int, SpreadCase]
    breaches: list[str]
    passed: list[str] = []  # the breaches that the last readings still showed
    age: Size = 0.0
    t: float | None = None  # the newest row's time
    days: Size = 0.0  # on which it gave something to learn from
    single: SavedCells | None = None
    alive: tuple[set[int], set[int]] | None = None  # the cells and probes that reported


def decode(data: bytes, chemistry: str) -> SavedPack:
    try:
        if (version := msgpack.decode(data, type=_SavedFormat).format) > FORMAT:
            raise refusal(f"has format {version}, and this edgefuse reads up to {FORMAT}")
        saved = msgpack.decode(data, type=SavedPack)
    except DecodeError, UnicodeDecodeError, RecursionError:
        raise refusal("is damaged") from None
    if saved.chemistry != chemistry:
        raise refusal("was learned with another chemistry")
    return saved


def only_baseline(snapshot: bytes) -> bytes:
    """Without what has been told, so that a fault which is still there is told when it is next seen."""
    saved = msgpack.decode(snapshot, type=SavedPack)
    saved.cases, saved.breaches, saved.passed, saved.alive = {}, [], [], None
    if saved.single:
        saved.single.cases = {}
    return msgpack.encode(saved)


def refusal(cause: str) -> UserError:
    return UserError(f"the saved baseline {cause}; the pack has to be learned again")
