"""What a stream carries: its channels, their units, and blocks of samples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Signal(NamedTuple):
    name: str
    channels: tuple[str, ...]
    units: tuple[str, ...]

    @property
    def steady(self) -> bool:
        """Whether whole samples come at a fixed rate. A battery's come unevenly, and with holes."""
        return self.name != "battery"


class Block(NamedTuple):
    """Rows by channels, in the signal's units, with NaN for "no reading"."""

    samples: Floats
    t: Floats | None = None  # each row's time in seconds; None when rows are timed by their count


WRIST = Signal("wrist", ("ax", "ay", "az", "gx", "gy", "gz"), ("g", "g", "g", "deg/s", "deg/s", "deg/s"))
BATTERY = Signal(
    "battery",
    ("voltage", "current", "soc", "cell_max", "cell_min", "temp_max", "temp_min"),
    ("V", "A", "%", "V", "V", "C", "C"),
)
