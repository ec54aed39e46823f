"""Windows in which one activity gives way to another. A data set's recordings each hold only one."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from edge.core.card import Card
from firmware_bridge.signals import Floats
from training.ensemble.member import Indices
from training.tasks.falls.features import RATE

_FALLS = 0.2  # the share of the new windows that are falls
_REST = 25  # rows at the end of a fall's window, which are nearly always still
_BLEND = 8  # rows over which one activity fades into the next
_MOST_TILT = 1.8  # radians that the wrist turns from one activity to the next


def spliced(
    card: Card, normal: Floats, falls: Floats, count: int, random: Generator
) -> tuple[Floats, Indices]:
    """New windows and their labels: normal peaks amid other activities, and falls that follow them.

    Rest is borrowed from the end of falls, so that stillness alone stops being a sign of one.
    """
    assert card.gate
    y = (random.random(count) < _FALLS).astype(np.int64)

    def pick(windows: Floats, chances: Floats | None = None) -> Floats:
        return windows[random.choice(len(windows), count, p=chances)]

    def others() -> Floats:
        rests = np.pad(pick(falls)[:, -_REST:], ((0, 0), (card.window - _REST, 0), (0, 0)), "reflect")
        return np.where(random.random((count, 1, 1)) < 0.5, rests, pick(normal))

    near = slice(card.gate.start, card.gate.stop)
    peak_power = np.linalg.norm(normal[:, near, :3], axis=2).max(1).clip(max=5).astype(np.float64) ** 2
    windows = np.where(y[:, None, None], pick(falls), pick(normal, peak_power / peak_power.sum()))
    peaks = near.start + np.linalg.norm(windows[:, near, :3], axis=2).argmax(1)
    # Another activity comes before the peak (0), after it (1), or both (2). After a fall, nothing changes.
    where = np.where(y, 0, random.integers(3, size=count))
    never = 2 * card.window
    stops = np.where(where > 0, peaks + random.integers(10, 40, count), never)
    leads = np.where(y, random.integers(35, 70, count), random.integers(8, 60, count))
    starts = np.where(where != 1, card.window - peaks + leads, never)  # counted from the window's end
    stopped = _join(windows, others(), stops, random)
    started = _join(stopped[:, ::-1], others()[:, ::-1], starts, random)[:, ::-1]
    return np.ascontiguousarray(started, np.float32), y


def _join(windows: Floats, sequels: Floats, seams: Indices, random: Generator) -> Floats:
    """Each window up to its seam, and then its sequel, turned to meet it and on into another posture."""
    rows = np.arange(windows.shape[1]) - seams[:, None]
    near = np.exp(-0.5 * (rows / 6) ** 2)
    ours, theirs = (_unit(np.einsum("nt,ntc->nc", near, each[:, :, :3])) for each in (windows, sequels))
    sequels = _rotate(sequels, _unit(ours + theirs), np.full(rows.shape, np.pi))
    blend = np.clip(rows / _BLEND + 0.5, 0, 1)[:, :, None]

    axes = _unit(np.cross(ours, random.normal(size=ours.shape)))
    progress = np.clip(rows / random.uniform(12, 30, (len(rows), 1)), 0, 1)
    angles = random.uniform(0, _MOST_TILT, (len(rows), 1)) * (1 - np.cos(np.pi * progress)) / 2
    joined = _rotate(windows * (1 - blend) + sequels * blend, axes, angles)
    joined[:, :, 3:] -= np.degrees(np.gradient(angles, axis=1) * RATE)[:, :, None] * axes[:, None]
    return joined


def _rotate(windows: Floats, axes: Floats, angles: Floats) -> Floats:
    """Each window about its axis, by an angle for each row."""
    turns = Rotation.from_rotvec((angles[:, :, None] * axes[:, None]).reshape(-1, 3))
    vectors = windows.reshape(-1, 2, 3)
    return np.hstack([turns.apply(vectors[:, 0]), turns.apply(vectors[:, 1])]).reshape(windows.shape)


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
    return units
