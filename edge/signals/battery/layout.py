"""What the monitor and a battery model pass to each other, besides a window and its score.

The model's state tensor begins with the window's `Context`, and ends with the `Extras`. The monitor writes
those before each window. The baseline lies between them, and only the model changes it.
"""

from typing import NamedTuple

import numpy as np

from edge.core.card import State
from firmware_bridge.signals import Floats


class Context(NamedTuple):
    """What a model must know that its window does not show."""

    notable: float  # the chemistry's scale of extra spread, in volts
    charging: bool
    fresh: bool  # whether this window opens a charge, or a phase of rest
    between_knees: bool  # whether the cells are clear of both ends of their voltage curve
    thermal: bool  # whether the temperatures are readings


class Extras(NamedTuple):
    """What a model is told besides. The first layout lacks these."""

    progress: float  # of learning by days, from 0 to 1
    gross: float  # the chemistry's spread that is never learned, in volts
    of_cell: bool  # whether the score is to be a single cell's, and not the window's
    days: int  # on which that cell has been suspect
    now: float  # its latest three excesses, in notable sizes
    previous: float
    earlier: float


class Evidence(NamedTuple):
    """A row of the model's `evidence` output. There is one for the cells, and one for temperature."""

    spread: float
    expected: float
    lasting: float  # the excess that has lasted, as a multiple of the notable one
    judged: float


LAYOUT = "battery-baseline-2"
_EXTRAS = {"battery-baseline-1": 0, LAYOUT: len(Extras._fields)}  # how many each layout has


def state_for(wanted: State, layout: str, data: bytes) -> Floats | None:
    """A state tensor for a model of another layout, if that holds the same baseline."""
    spare = _EXTRAS.get(wanted.layout, 0) - _EXTRAS.get(layout, 0)
    related = layout == wanted.layout or {layout, wanted.layout} <= _EXTRAS.keys()
    if not related or len(data) != 4 * (wanted.size - spare):
        return None
    return np.frombuffer(data.ljust(4 * wanted.size, b"\0"), "<f4", wanted.size).copy()
