"""A simulated wristband. Scenes move a body and a forearm, and the sensor reads what that motion implies.

The world's z is up. The band's x runs along the forearm to the hand, and its z out of its face. A pose is the
forearm's heading, pitch (90 is hanging straight down) and roll, in degrees.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from firmware_bridge.conventions.units import GRAVITY
from firmware_bridge.errors import unknown
from firmware_bridge.signals import Block, Floats

IMPACT = 1.2  # seconds from the start of a fall to the hand hitting the floor
_FINE = 200  # Hz at which the motion is worked out
_ARM = 0.3  # metres from the wrist to what it turns about
_RANGE = 8.0  # g


class Motion(NamedTuple):
    pose: tuple[float, float, float]  # where the forearm comes to rest
    begins: float  # when it starts to move there, in seconds
    takes: float
    sway: Floats  # degrees about the pose
    push: Floats  # the body's acceleration, and blows to the arm, in g


def _standing(t: Floats, random: Generator) -> Motion:
    return Motion((0, 72, 70), 0, 1.2, _wander(t, random, 1.0, 0.6), _wander(t, random, 0.006, 3))


def _walking(t: Floats, random: Generator) -> Motion:
    stride = 2 * np.pi * random.uniform(0.82, 0.98) * t + _wander(t, random, 0.15, 0.4)[:, 0]
    swing = np.column_stack(
        (5 * np.sin(stride + 1), random.uniform(11, 17) * np.sin(stride), 6 * np.sin(stride + 2))
    )
    bounce = 0.16 * np.cos(2 * stride) + 0.06 * np.cos(4 * stride + 1) + 0.03 * np.cos(6 * stride)
    push = np.column_stack((0.09 * np.sin(2 * stride), 0.04 * np.sin(stride), bounce))
    push += _wander(t, random, 0.025, 6)
    fade = _fade(t, 0.8)
    return Motion((0, 70, 75), 0, 0.9, (swing + _wander(t, random, 2, 2)) * fade, push * fade)


def _clapping(t: Floats, random: Generator) -> Motion:
    period = random.uniform(0.4, 0.5)
    claps = np.arange(1, t[-1] - 0.4, period)
    sway, push = _wander(t, random, 1.5, 2), _wander(t, random, 0.02, 5)
    for at in claps + random.normal(0, 0.01, len(claps)):
        sway += _bump(t, at - period / 2, period / 5) * (-11, 2, 4)
        push += _blow(t, at, 0.012, 18) * random.uniform(1.2, 2) * np.array((0.2, -1, 0.2))
    return Motion((35, -15, 85), 0, 0.9, sway * _fade(t, 0.3), push)


def _sitting(t: Floats, random: Generator) -> Motion:
    """Dropping onto a chair: the seat takes the weight, and the hand comes down on a thigh."""
    drop = random.uniform(0.25, 0.35)
    push = (-drop * _bump(t, 0.85, 0.17) + drop * 0.17 / 0.06 * _bump(t, 1.2, 0.06)) * (0.2, 0, 1)
    push += _blow(t, 1.28, 0.02, 9) * random.uniform(0.3, 0.6) * np.array((-0.3, 0.2, 1))
    sway = _wander(t, random, 2.5, 2) * _bump(t, 1.3, 0.5) + _wander(t, random, 0.8, 0.8)
    return Motion((15, 12, 25), 0.3, 1.1, sway, push + _wander(t, random, 0.008, 3))


def _falling(t: Floats, random: Generator) -> Motion:
    """A trip: the arm flies out as the body drops, the hand lands, the trunk follows, and the arm flops."""
    stumble = IMPACT - 0.75
    reach = (random.uniform(-35, 35), -random.uniform(25, 45), random.uniform(-40, 40))
    sway = _bump(t, IMPACT - 0.4, 0.17) * reach
    sway += _wander(t, random, 7, 3) * _bump(t, IMPACT - 0.3, 0.3)
    push = _blow(t, stumble, 0.04, 5) * (-0.5, 0.1, 0.5) + _bump(t, IMPACT - 0.25, 0.15) * (0.3, 0, -0.8)
    # The hand, then the elbow and trunk, a rebound, and the arm coming to rest.
    rebound, resting = random.uniform(0.4, 0.55), random.uniform(0.7, 0.95)
    for after, size in ((0, 5.0), (0.14, 2.8), (rebound, 1.2), (resting, 1.1)):
        at, blow = IMPACT + after, size * random.uniform(0.85, 1.2)
        direction = np.array((random.uniform(-0.7, 0), random.uniform(-0.5, 0.5), 0.85))
        push += _blow(t, at, 0.03, 7) * blow * direction
        sway += _blow(t, at + 0.04, 0.05, 4) * blow * random.choice((-1, 1), 3) * (1.5, 1.2, 5)
    settling = _bump(t, IMPACT + 0.45, 0.35)
    sway += _wander(t, random, 6, 4) * settling + _wander(t, random, 0.15, 0.5)
    push += _wander(t, random, 0.25, 10) * settling
    heading, pitch = random.uniform(-60, 60), random.uniform(-10, 10)
    roll = random.choice((-25, 160)) + random.uniform(-25, 25)
    return Motion((heading, pitch, roll), stumble, 1.2, sway, push)


def _lying(t: Floats, random: Generator) -> Motion:
    breath = 0.2 * np.sin(2 * np.pi * 0.27 * t)[:, None]
    sway = breath + _wander(t, random, 0.12, 1)
    return Motion((np.nan, 0, np.nan), 0, 2.5, sway, _wander(t, random, 0.002, 4))  # NaN keeps that angle


SCENES: dict[str, Callable[[Floats, Generator], Motion]] = {
    "standing": _standing,
    "walking": _walking,
    "clapping": _clapping,
    "sitting": _sitting,
    "fall": _falling,
    "lying": _lying,
}


def simulate(scenes: Iterable[tuple[str, float]], *, rate: float = 25, seed: int = 0) -> Block:
    """Scenes, each a name and its seconds, one after another. Give `sitting` and `fall` 3 s or more."""
    random = np.random.default_rng(seed)
    pose = np.array((0.0, 72, 70))
    angles, pushes = [], []
    for name, seconds in scenes:
        if name not in SCENES:
            raise unknown("scene", name, SCENES)
        t = np.arange(round(seconds * _FINE)) / _FINE
        motion = SCENES[name](t, random)
        goal = np.where(np.isnan(motion.pose), pose, motion.pose + random.normal(0, 3, 3))
        path = pose + (goal - pose) * _ease((t - motion.begins) / motion.takes)
        angles.append(path + motion.sway * _fade(t, 0.3))
        pushes.append(motion.push)
        pose = path[-1]
    fine = _sensed(np.radians(np.concatenate(angles)), np.concatenate(pushes))
    t = np.arange(round(len(fine) * rate / _FINE)) / rate
    samples = np.column_stack([np.interp(t * _FINE, np.arange(len(fine)), channel) for channel in fine.T])
    samples += random.normal(0, (0.004,) * 3 + (0.15,) * 3, samples.shape)
    samples[:, :3] = samples[:, :3].clip(-_RANGE, _RANGE)
    return Block(samples.round(3), t)


def _sensed(angles: Floats, push: Floats) -> Floats:
    """What an ideal accelerometer and gyroscope on the wrist read."""
    band = _turn(angles[:, 0], 2) @ _turn(angles[:, 1], 1) @ _turn(angles[:, 2], 0)  # its axes, as columns
    swing = np.gradient(np.gradient(_ARM * band[:, :, 0], axis=0), axis=0) * _FINE**2 / GRAVITY
    force = np.einsum("nji,nj->ni", band, push + swing + (0, 0, 1))
    spin = band.transpose(0, 2, 1) @ np.gradient(band, axis=0) * _FINE
    return np.column_stack((force, np.degrees(spin[:, (2, 0, 1), (1, 2, 0)])))


def _turn(angle: Floats, axis: int) -> Floats:
    one, two = (axis + 1) % 3, (axis + 2) % 3
    turn = np.tile(np.eye(3), (len(angle), 1, 1))
    turn[:, one, one] = turn[:, two, two] = np.cos(angle)
    turn[:, two, one], turn[:, one, two] = np.sin(angle), -np.sin(angle)
    return turn


def _ease(progress: Floats) -> Floats:
    """From 0 to 1 with the least jerk, as limbs move."""
    x = progress.clip(0, 1)[:, None]
    eased: Floats = x**3 * (10 - 15 * x + 6 * x**2)
    return eased


def _fade(t: Floats, seconds: float) -> Floats:
    return _ease(t / seconds) * _ease((t[-1] - t) / seconds)


def _bump(t: Floats, at: float, width: float) -> Floats:
    bump: Floats = np.exp(-0.5 * ((t - at) / width) ** 2)[:, None]
    return bump


def _blow(t: Floats, at: float, width: float, hertz: float) -> Floats:
    """A pulse, and the ringing of flesh and strap after it."""
    since = (t - at).clip(0)[:, None]
    ringing = np.sin(2 * np.pi * hertz * since) * np.exp(-since * hertz * 1.2) * _ease((t - at) * hertz)
    blow: Floats = _bump(t, at, width) + 0.6 * ringing
    return blow


def _wander(t: Floats, random: Generator, size: float, hertz: float) -> Floats:
    """Smooth noise on three axes, of about that size and up to that frequency."""
    frequency, phase = random.uniform(0.15, 1, (3, 6)) * hertz, random.uniform(0, 2 * np.pi, (3, 6))
    noise: Floats = np.sin(2 * np.pi * frequency * t[:, None, None] + phase).sum(axis=2) * size / 3**0.5
    return noise
