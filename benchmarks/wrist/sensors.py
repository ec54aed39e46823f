"""Recordings as other sensors, links and wearers would have left them."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from edge.signals.wrist.aftermath import STILL
from edge.signals.wrist.summaries import movements
from firmware_bridge.signals import Block
from training.datasets.recording import Recording
from training.tasks.falls.augment import clipped, decimated, turned

RANDOM = np.random.default_rng(0)
_DOWN = (3.0, 8.0)  # seconds after an impact in which the wrist of someone who stays down is still
_LYING = 35  # seconds that are added to a recording


def without_gyroscope(recording: Recording, reading: float = np.nan) -> Recording:
    samples, t = recording.load()
    return recording.with_block(Block(np.where(np.arange(6) < 3, samples, reading), t))


def remounted(recording: Recording) -> Recording:
    """Turned at random, on the other wrist."""
    samples, t = recording.load()
    return recording.with_block(Block(turned(samples, -Rotation.random(rng=RANDOM).as_matrix()), t))


def limited(recording: Recording, g: float, degrees: float) -> Recording:
    samples, t = recording.load()
    return recording.with_block(Block(clipped(samples, g, degrees), t))


def sampled(recording: Recording, rate: float) -> Recording:
    return recording.with_block(Block(*decimated(*recording.load(), rate)))


def lossy(recording: Recording) -> Recording:
    """One second in every twenty is lost. A trial of a few seconds would be refused, so it loses none."""
    block = recording.load()
    kept = (block.t + RANDOM.uniform(0, 20)) % 20 >= 1
    return recording.with_block(block.rows(kept)) if recording.seconds > 5 else recording


def as_the_nurses_sensor(recording: Recording) -> Recording:
    """32 Hz, 2 g on each axis, steps of 1/64 g, and no gyroscope."""
    samples, t = recording.load()
    t, rows = np.unique(t, return_index=True)
    ticks = np.arange(t[0], t[-1], 1 / 32)
    counts = np.rint(64 * CubicSpline(t, samples[rows, :3])(ticks)).clip(-128, 127)
    return recording.with_block(Block(np.hstack([counts / 64, np.full_like(counts, np.nan)]), ticks))


def lying_on(recording: Recording) -> Recording | None:
    """A fall whose wearer stays down, or another trial that ends still, made longer. Otherwise None.

    The recordings end too soon for a doubt to be settled, so their last still second goes on, back and forth.
    """
    block, second = recording.load(), round(1 / recording.period)
    since = recording.end - 1.5
    if recording.spans:
        since, until = np.add(recording.spans[0].impact, _DOWN)
        block = block.rows(block.t < until)
    samples, t = block
    still = movements(samples[t >= since][::-1], second) <= STILL
    feels_gravity = 0.75 < np.linalg.norm(samples[-1, :3]) < 1.3  # a few trials end on a frozen reading
    if not (len(still) and still.all() and feels_gravity):
        return None
    sequel = np.pad(samples[-second:], ((0, _LYING * second), (0, 0)), "reflect")[second:]
    later = t[-1] + recording.period * np.arange(1, len(sequel) + 1)
    return recording.with_block(Block(np.vstack([samples, sequel]), np.append(t, later)))
