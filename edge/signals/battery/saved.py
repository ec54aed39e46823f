"""What a pack's monitor keeps across restarts. Its times are the pack's age, so the clock may start anywhere.

Format 1 had no single cells, and no age. It opens as a pack whose cells have not been compared yet.
"""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edge.core.card import State
from edge.signals.battery.cells.judge import SavedCells
from edge.signals.battery.findings import Case
from edge.signals.battery.windows import LAYOUTS
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats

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
    cases: dict[int, Case]
    breaches: list[str]
    passed: list[str] = []  # the breaches that the last readings still showed
    age: Size = 0.0
    t: float | None = None  # the newest row's time
    days: Size = 0.0  # on which it gave something to learn from
    single: SavedCells | None = None
    alive: tuple[set[int], set[int]] | None = None  # the cells and probes that reported

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


def decode(data: bytes, chemistry: str) -> SavedPack:
    try:
        if (version := msgspec.msgpack.decode(data, type=_SavedFormat).format) > FORMAT:
            raise refusal(f"has format {version}, and this edgefuse reads up to {FORMAT}")
        saved = msgspec.msgpack.decode(data, type=SavedPack)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        raise refusal("is damaged") from None
    if saved.chemistry != chemistry:
        raise refusal("was learned with another chemistry")
    return saved


def state_for(wanted: State, layout: str, data: bytes) -> Floats | None:
    """A state tensor for a model of another layout, if that holds the same baseline."""
    spare = LAYOUTS.get(wanted.layout, 0) - LAYOUTS.get(layout, 0)
    related = layout == wanted.layout or {layout, wanted.layout} <= LAYOUTS.keys()
    if not related or len(data) != 4 * (wanted.size - spare):
        return None
    return np.frombuffer(data.ljust(4 * wanted.size, b"\0"), "<f4", wanted.size).copy()


def only_baseline(snapshot: bytes) -> bytes:
    """Without what has been told, so that a fault which is still there is told when it is next seen."""
    saved = msgspec.msgpack.decode(snapshot, type=SavedPack)
    saved.cases, saved.breaches, saved.passed, saved.alive = {}, [], [], None
    if saved.single:
        saved.single.cases = {}
    return saved.encode()


def refusal(cause: str) -> UserError:
    return UserError(f"the saved baseline {cause}; the pack has to be learned again")
