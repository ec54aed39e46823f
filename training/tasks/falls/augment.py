"""Wrist recordings as another device, mounting and person might have made them."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from firmware_bridge.signals import Block, Floats
from training.datasets.recording import Recording, Span

_PACE, _SPIN, _STRENGTH = (-0.2, 0.2), (-0.2, 0.2), (-0.3, 0.25)  # ranges of the logarithms of factors
GAIN_ERROR, ACCEL_BIAS, _GYRO_BIAS = 0.02, 0.03, 2  # spreads: as a share, in g and in deg/s
MOST_ACCEL_NOISE, _MOST_GYRO_NOISE = 0.015, 2
# The sensors that are imitated, with the chance of each.
_RATES = {10: 0.15, 12.5: 0.1, 20: 0.1, 25: 0.1, 32: 0.25, 50: 0.1, np.inf: 0.2}  # Hz
_ACCEL_RANGES = {2: 0.5, 4: 0.2, 8: 0.15, 16: 0.15}  # g
_GYRO_RANGES = {250: 0.35, 500: 0.15, 2000: 0.5}  # deg/s
_FILTERED, _LOSSY = 0.4, 0.15  # the shares of slow sensors that filter, and of links that lose blocks


def by_another_wearer(recording: Recording, random: np.random.Generator) -> Recording:
    """At another pace and strength, and on another sensor."""
    samples, t = recording.load()
    pace = np.exp(random.uniform(*_PACE))
    accel = samples[:, :3] * random.normal(1, GAIN_ERROR, 3) + random.normal(0, ACCEL_BIAS, 3)
    size = np.maximum(np.linalg.norm(accel, axis=1, keepdims=True), 1)
    accel *= (1 + (size - 1) * np.exp(random.uniform(*_STRENGTH))) / size  # a softer or harder floor
    gyro = samples[:, 3:] * pace * np.exp(random.uniform(*_SPIN)) + random.normal(0, _GYRO_BIAS, 3)
    noise = np.repeat([random.uniform(0, MOST_ACCEL_NOISE), random.uniform(0, _MOST_GYRO_NOISE)], 3)
    samples = np.hstack([accel, gyro]) + noise * random.standard_normal((len(t), 6), np.float32)

    def moved(time: float) -> float:
        return float((time - recording.start) / pace)

    spans = tuple(
        Span(moved(start), moved(end), label, None if impact is None else moved(impact))
        for start, end, label, impact in recording.spans
    )
    block = Block(samples, (t - recording.start) / pace)
    return on_another_sensor(recording.with_block(block, spans=spans), random)


def on_another_sensor(recording: Recording, random: np.random.Generator) -> Recording:
    """With another sample rate, mounting and range, and sometimes a link that loses blocks."""
    samples, t = recording.load()
    if len(t) < 2:
        return recording
    rate = _choose(_RATES, random)
    if rate * recording.period < 1.1:  # A recording cannot be made faster than it was.
        filtered = rate <= 20 and random.random() < _FILTERED
        samples, t = averaged(samples, t, rate) if filtered else decimated(samples, t, rate, random.uniform())
    if len(t) and random.random() < _LOSSY:
        samples, t = with_losses(samples, t, share=0.1, seconds=random.uniform(0.2, 1.2), random=random)
    samples = turned(samples, Rotation.random(rng=random).as_matrix())
    samples = clipped(samples, _choose(_ACCEL_RANGES, random), _choose(_GYRO_RANGES, random))
    return recording.with_block(Block(samples, t)) if len(t) else recording


def _choose(chances: dict[Any, float], random: np.random.Generator) -> Any:
    return random.choice(list(chances), p=list(chances.values()))


def decimated(samples: Floats, t: Floats, rate: float, phase: float = 0.0) -> tuple[Floats, Floats]:
    """What a slower sensor with no filter would read: the nearest sample at each of its ticks."""
    ticks = np.arange(t[0] + phase / rate, t[-1], 1 / rate)
    nearest = np.searchsorted((t[1:] + t[:-1]) / 2, ticks)
    heard = np.abs(t[nearest] - ticks) < 0.25  # a gap stays a gap
    return samples[nearest[heard]], ticks[heard]


def averaged(samples: Floats, t: Floats, rate: float) -> tuple[Floats, Floats]:
    """What a slower sensor with a filter would read: the mean of the samples around each of its ticks."""
    ticks, firsts, counts = np.unique(np.rint((t - t[0]) * rate), return_index=True, return_counts=True)
    return np.add.reduceat(samples, firsts) / counts[:, None], t[0] + ticks / rate


def with_losses(
    samples: Floats, t: Floats, share: float, seconds: float, random: np.random.Generator
) -> Block:
    """What is left when the link loses a share of its blocks, each of so many seconds."""
    blocks = (t // seconds).astype(np.int64)
    arrives = random.random(np.ptp(blocks) + 1) >= share
    return Block(samples, t).rows(arrives[blocks - blocks.min()])


def turned(samples: Floats, matrix: Floats) -> Floats:
    """Rotated or mirrored. In a mirror, a rotation's axis flips the other way from an acceleration."""
    return np.hstack([samples[:, :3] @ matrix, samples[:, 3:] @ matrix * np.linalg.det(matrix)])


def clipped(samples: Floats, g: float, degrees: float) -> Floats:
    limits = np.repeat([g, degrees], 3)
    return np.clip(samples, -limits, limits)
