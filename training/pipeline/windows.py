"""A table with a row for each window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.signals import Floats

Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Arrays = dict[str, Floats]

UNCLEAR = -1  # partly one class and partly another: scored, but not learned from


@dataclass(frozen=True, eq=False)
class Windows:
    recording: Indices  # its place in some list of recordings
    t: Floats  # of its last row
    y: Indices  # its place among the card's classes, or UNCLEAR
    arrays: Arrays  # the graph's inputs, views or outputs, by name

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, name: str) -> Floats:
        return self.arrays[name]

    def take(self, rows: slice | Indices | Mask) -> Windows:
        arrays = {name: values[rows] for name, values in self.arrays.items()}
        return Windows(self.recording[rows], self.t[rows], self.y[rows], arrays)

    def only(self, names: Iterable[str]) -> Windows:
        return replace(self, arrays={name: self[name] for name in names})

    def adding(self, arrays: Arrays) -> Windows:
        return replace(self, arrays=self.arrays | arrays)

    def in_order(self) -> Windows:
        return self.take(np.lexsort((self.t, self.recording)))


def join(tables: Iterable[Windows]) -> Windows:
    if not (given := list(tables)):
        return Windows(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64), {})
    filled = [each for each in given if len(each)] or given[:1]  # an empty one may lack arrays
    return Windows(
        np.concatenate([each.recording for each in filled]),
        np.concatenate([each.t for each in filled]),
        np.concatenate([each.y for each in filled]),
        {name: np.concatenate([each[name] for each in filled]) for name in filled[0].arrays},
    )
