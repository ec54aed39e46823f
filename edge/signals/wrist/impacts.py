"""Describes an impact in words, and tells a lone one from a stride."""

import numpy as np

from edge.core.windows import median_row
from firmware_bridge.signals import Floats

HARD_IMPACT = 3.0  # g; within reach of a sensor that clips at 4
_ALIKE = 0.7  # of an impact's size
_RHYTHM = 3  # earlier seconds with a like impact; jumping and running strike in second after second
_LIGHT = 0.6  # g, under which the wrist is dropping
_TURNED = 30.0  # degrees
_CALM = 0.15  # g away from gravity


def describe(window: Floats, start: int, rate: float, cut_short: bool) -> str:
    """What the wrist did around its hardest impact from row `start` on."""
    g = np.linalg.norm(window[:, :3], axis=1)
    at, second = start + int(g[start:].argmax()), max(round(rate), 1)
    text = f"impact of {g[at]:.1f} g"
    if (lightest := g[max(at - second, 0) : at + 1].min()) < _LIGHT:
        text += f" after a drop to {lightest:.1f} g"
    before, after = window[: max(at - second, 1), :3].mean(axis=0), window[-second:, :3].mean(axis=0)
    if (turn := degrees_between(before, after)) > _TURNED:
        text += f", the wrist turned by {turn:.0f} degrees"
    if cut_short:
        return f"{text}, then the samples stopped"
    moving = np.flatnonzero(np.abs(g[at:] - 1) > _CALM)
    still = (len(g) - at - 1 - (moving[-1] if len(moving) else 0)) / rate
    return f"{text}, then still for {still:.1f} s" if still >= 0.5 else f"{text}, then more movement"


def describe_last(rows: Floats, unjudged: int, rate: float) -> str | None:
    """A hard and lone impact among the last `unjudged` rows before a loss of signal, if there is one."""
    g = np.linalg.norm(rows[:, :3], axis=1)
    start = max(len(g) - unjudged, 0)
    at = start + int(g[start:].argmax())
    like_it = np.flatnonzero(g[: max(at - round(rate), 0)] > _ALIKE * g[at])
    in_scale = median_row(g) < HARD_IMPACT
    if g[at] < HARD_IMPACT or not in_scale or len(set(like_it // rate)) >= _RHYTHM:
        return None
    return f"impact of {g[at]:.1f} g, then the signal was lost {(len(g) - 1 - at) / rate:.1f} s later"


def degrees_between(first: Floats, second: Floats) -> float:
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second)))
