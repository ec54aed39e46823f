"""Sums up a band's samples two seconds at a time."""

from functools import cache
from typing import NamedTuple

import numpy as np

from edge.core.windows import powers
from firmware_bridge.signals import Floats

SUMMARY_SECONDS = 2


class Summary(NamedTuple):
    gravity: float  # g: the median size of the acceleration
    shake: float  # g from lowest to highest, on the liveliest axis
    least_shake: float  # and on the calmest
    turn: float  # deg/s from lowest to highest, on the gyroscope's liveliest axis
    movements: list[float]  # for each second


def summarise(rows: Floats, second: int) -> list[Summary]:
    """`second` rows make a second, and there are enough of them for a whole number of summaries."""
    length, power = SUMMARY_SECONDS * second, powers(rows)
    moved = _spreads(rows, power, second).reshape(-1, SUMMARY_SECONDS).tolist()
    ranked = np.concatenate((rows.T, power[None])).reshape(7, -1, length)
    ranked.sort()
    ranges = (ranked[:6, :, -1] - ranked[:6, :, 0]).T.tolist()
    medians = ranked[6, :, length // 2].tolist()
    return [
        Summary(median**0.5, max(x, y, z), min(x, y, z), max(turns), seconds)
        for median, (x, y, z, *turns), seconds in zip(medians, ranges, moved, strict=True)
    ]


def movements(rows: Floats, second: int) -> Floats:
    """For each whole second, how far the acceleration strays from its mean: the root mean square, in g."""
    rows = rows[: len(rows) // second * second, :3]
    return _spreads(rows, powers(rows), second)


def _spreads(rows: Floats, power: Floats, second: int) -> Floats:
    mean = _averager(second)
    variances = power.reshape(-1, second).dot(mean) - powers(mean @ rows.reshape(-1, second, rows.shape[1]))
    spreads: Floats = np.sqrt(np.abs(variances))  # rounding can leave one just under zero
    return spreads


@cache
def _averager(rows: int) -> Floats:
    return np.full(rows, 1 / rows, np.float32)
