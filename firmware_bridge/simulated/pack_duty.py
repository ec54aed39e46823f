"""How a simulated vehicle's pack is used: discharges, rests and charges, and which parts get logged."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.signals import Floats

Charger = Literal["steady", "stepped", "solar"]
CHARGERS: tuple[Charger, ...] = get_args(Charger)
DAY = 86_400


class Duty(NamedTuple):
    """The logged samples of a life. Currents are in C: multiples of the capacity an hour."""

    t: Floats
    cycle: Floats  # counts charges from 0
    soc: Floats  # 0 to 1
    current: Floats
    polarised: Floats  # the current, lagged as the cells' RC branch lags it
    warmth: Floats  # its square, lagged as the pack's temperature lags it
    swing: Floats  # the size of its last change


def make_duty(rng: np.random.Generator, charger: Charger, charges: int, period: float, logged: float) -> Duty:
    """A cycle a day. At most about `logged` seconds of each charge are kept, as gateways miss parts."""
    usual = rng.uniform(*{"steady": (0.1, 0.6), "stepped": (0.5, 1.3), "solar": (0.15, 0.5)}[charger])
    floor, ceiling = rng.uniform(0.12, 0.5), rng.choice([0.8, 0.9, 1.0, 1.0])
    soc, days = 0.7, []
    for cycle in range(charges):
        low = min(floor + rng.uniform(0, 0.25), soc - 0.05)
        high = ceiling if rng.random() < 0.6 else rng.uniform(low + 0.1, max(ceiling, low + 0.1))
        rate = usual * rng.uniform(0.85, 1.15) if rng.random() < 0.8 else rng.uniform(0.1, 1.0)
        use = _discharge(rng, soc - low, period, moving=charger != "solar")
        rest = np.zeros(round(rng.uniform(120, 900) / period))
        soc += float(use.sum()) * period / 3600
        charge = _charge(rng, charger, rate, soc, high, period)
        current = np.concatenate([use, rest, charge])
        levels = soc + (np.cumsum(current) - use.sum()) * period / 3600
        soc = float(levels[-1])
        logged_use = _stretch(rng, len(use), logged / 2 / period)
        keep = np.concatenate(
            [logged_use, np.ones(len(rest), bool), _stretch(rng, len(charge), logged / period)]
        )
        day = Duty(
            t=cycle * DAY + np.arange(len(current)) * period,
            cycle=np.full(len(current), float(cycle)),
            soc=levels,
            current=current,
            polarised=lag(current, 90 / period),
            warmth=lag(current**2, 1500 / period),
            swing=np.abs(np.diff(current, prepend=0.0)),
        )
        days.append(np.array(day)[:, keep])
    return Duty(*np.concatenate(days, axis=1))


def _discharge(rng: np.random.Generator, depth: float, period: float, moving: bool) -> Floats:
    mean = rng.uniform(0.12, 0.4)
    rows = max(round(depth / mean * 3600 / period), 2)
    if moving:  # traffic, with braking and stops
        load = rng.normal(1.0, 1.3, rows) * (rng.random(rows) > 0.2)
    else:  # appliances that switch every ten minutes
        load = np.repeat(rng.exponential(1.0, rows).clip(max=3), round(600 / period))[:rows]
    current: Floats = -mean * (load + 1 - load.mean())
    return current


def _charge(
    rng: np.random.Generator, charger: Charger, rate: float, soc: float, full: float, period: float
) -> Floats:
    rows = round(min(3 / rate, 10) * 3600 / period)
    supply = np.full(rows, rate)
    if charger == "solar":
        clouds = lag(rng.normal(0, 1, rows), 400 / period)
        shade = np.clip(1 - rng.uniform(0, 0.5) * np.abs(clouds) / clouds.std(), 0.05, 1)
        supply *= np.sin(np.linspace(0.2, np.pi - 0.2, rows)) * shade
    steps = ((0.85, 0.4), (0.7, 0.6), (0.55, 0.8)) if charger == "stepped" else ()
    current = []
    for offered in supply.tolist():
        share = next((share for start, share in steps if soc > start), 1.0)
        current.append(min(offered * share, 0.03 + 6 * (1 - soc)))  # the taper at constant voltage
        soc += current[-1] * period / 3600
        if soc >= min(full, 0.995):
            break
    return np.array(current)


def _stretch(rng: np.random.Generator, rows: int, longest: float) -> NDArray[np.bool_]:
    """Marks one unbroken run of the rows, at random."""
    length = min(rows, round(longest * rng.uniform(0.3, 1)))
    start = rng.integers(rows - length + 1)
    return (np.arange(rows) >= start) & (np.arange(rows) < start + length)


def lag(values: Floats, rows: float) -> Floats:
    """A first-order response that starts from rest."""
    kernel = np.exp(-np.arange(min(len(values), round(5 * rows) + 1)) / rows) * -np.expm1(-1 / rows)
    return np.convolve(values, kernel)[: len(values)]
