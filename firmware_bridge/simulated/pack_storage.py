"""A seeded stationary pack that reports every cell around the clock, stepped through time.

Unlike a vehicle's log, its life depends on its cells: the charger stops for the fullest one, a balancer moves
charge between them, and a heating pad keeps them from freezing. Faults are given in physical units.
"""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from firmware_bridge.signals import Block, Floats
from firmware_bridge.simulated.pack import OPEN_CIRCUIT, SOC_KNOTS, in_steps, number_from_one, ramp_up
from firmware_bridge.simulated.pack_duty import DAY, lag

Cause = Literal["self_discharge", "resistance", "capacity", "sense_wire"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
Use = Literal["solar", "tariff", "float"]

_TAPER = 600.0  # seconds in which a charger at constant voltage closes most of what is left
_ABSORPTION = 2 * 3600.0  # seconds at the top, before the charger drops to its float voltage
# A cell's volts: the charger's aim, its float, the BMS's cut-off, and where the balancer starts.
_SETTINGS = {
    "lfp": (3.46, 3.39, 3.60, 3.40),
    "nmc": (4.10, 4.08, 4.18, 3.90),
    "lto": (2.55, 2.50, 2.70, 2.35),
    "sodium-ion": (3.85, 3.80, 3.95, 3.50),
}
_ACTIVE = 0.5  # amperes; a weaker balancer only bleeds the high cells
_UNBALANCED = 0.01  # volts between cells, from which a balancer works


class CellFault(NamedTuple):
    cause: Cause
    size: float  # amperes of leak, ohms, the share of capacity lost, or volts moved to the next cell
    day: float
    cell: int = 7  # counted from 1


def simulate_storage(
    seed: int,
    chemistry: str = "lfp",
    *,
    days: float = 30,
    fault: CellFault | None = None,
    use: Use = "solar",
    balancer: float = 0.0,
    winter: bool = False,
    cells: int = 16,
    capacity: float = 280.0,
    period: float = 120.0,
    resolution: float = 0.001,
) -> Block:
    """`balancer` is in amperes. In `winter` the sun and the warmth fade, and a pad heats one end."""
    rng = np.random.default_rng(seed)
    t = np.arange(0, days * DAY, period)
    cold = ramp_up(t, 8, 10) if winter else np.zeros(len(t))
    harm = dict.fromkeys(CAUSES, np.zeros((len(t), 1)))
    if fault:
        chosen = np.arange(cells) == fault.cell - 1
        harm[fault.cause] = np.outer(fault.size * ramp_up(t, fault.day, 0), chosen)

    knots = np.array(SOC_KNOTS)
    knots = np.where(knots > 0.9, 1 - (1 - knots) * rng.uniform(0.5, 1), knots)  # some knees are sharper
    curve = knots, np.array(OPEN_CIRCUIT[chemistry])
    settings = np.array(_SETTINGS[chemistry]) + rng.uniform(-0.02, 0.04) * np.array([1, 1, 0, 0])
    sizes = capacity * rng.normal(1, rng.uniform(0.003, 0.015), cells) * (1 - harm["capacity"])
    leaks = capacity * rng.uniform(0.01, 0.03, cells) / (30 * 24) + harm["self_discharge"]  # 1 to 3% a month
    start = 0.6 + rng.normal(0, rng.uniform(0.001, 0.008), cells)
    offered = capacity * _supply(rng, t, use, cold)
    current, soc = _charge(settings, curve, start, offered, sizes, leaks, balancer, period)

    probes = _temperatures(rng, t, current / capacity, cold, period)
    along = probes[:, :1] + (probes[:, -1:] - probes[:, :1]) * np.linspace(0.3, 1, cells)
    ohms = rng.uniform(0.05, 0.12) / capacity * rng.normal(1, 0.06, cells) * np.exp((25 - along) / 30)
    links = np.where(np.arange(cells) == cells // 2, rng.uniform(0, 0.08) / capacity, 0)  # a longer cable
    volts = np.interp(soc, *curve) + rng.normal(0, 0.0012, cells)
    volts += ohms * (current + 0.6 * lag(current, 300 / period))[:, None]
    volts += (links + harm["resistance"]) * current[:, None]
    if chemistry == "lfp":  # hysteresis
        volts += 0.008 * np.tanh(lag(current, 3600 / period) / (0.02 * capacity))[:, None]
    total = volts.sum(axis=1)
    volts += harm["sense_wire"] - np.roll(harm["sense_wire"], 1, axis=1)
    volts += rng.normal(0, rng.uniform(0.0005, 0.003), volts.shape)
    volts = in_steps(volts, resolution)
    gauge = (100 * soc.mean(axis=1) + rng.uniform(0, 3)).clip(0, 100).round()
    extremes = [pick(each, axis=1) for each in (volts, probes) for pick in (np.max, np.min)]
    samples = np.column_stack([total.round(2), current.round(1), gauge, *extremes])
    return Block(samples, t, number_from_one(volts), number_from_one(probes))


def _supply(rng: np.random.Generator, t: Floats, use: Use, cold: Floats) -> Floats:
    """The current on offer, in C: the sun or the cheap hours less the house, or a mains charger."""
    if use == "float":
        return np.full(len(t), 0.1)
    day, slot = (t // DAY).astype(int), (t // 1200).astype(int)
    weather = rng.uniform(0.35, 1, day[-1] + 1)[day] * rng.uniform(0.7, 1, slot[-1] + 1)[slot]
    sun = rng.uniform(0.2, 0.3) * weather * (1 - 0.5 * cold) * np.sin(2 * np.pi * (t / DAY - 0.25)).clip(0)
    if use == "tariff":
        sun = rng.uniform(0.15, 0.4) * (t % DAY < 5 * 3600)
    appliances = rng.uniform(0.04, 0.2, slot[-1] + 1) * (rng.random(slot[-1] + 1) < 0.12)
    return np.asarray(sun - rng.uniform(0.008, 0.02) - appliances[slot])


def _charge(
    settings: Floats,
    curve: tuple[Floats, Floats],
    soc: Floats,
    offered: Floats,
    sizes: Floats,
    leaks: Floats,
    balancer: float,
    period: float,
) -> tuple[Floats, Floats]:
    """The current that really flows, and each cell's state of charge."""
    aim, floating, cut_off, balancing = np.interp(settings, curve[1], curve[0]).tolist()
    current, socs, topped = np.empty(len(offered)), np.empty((len(offered), len(soc))), 0.0
    whole = float(sizes[0].mean()) * 3600 / period  # the amperes that fill a cell in one step
    closing = whole * period / max(_TAPER, period)
    for row, amperes in enumerate(offered.tolist()):
        levels = sorted(soc.tolist())
        middle = levels[len(levels) // 2]
        topped = topped + period if middle > aim - 0.002 else 0.0 if middle < 0.9 else topped
        room = min((aim if topped < _ABSORPTION else floating) - middle, cut_off - levels[-1])
        flowing = min(amperes, closing * max(room, 0)) if amperes > 0 else amperes * (levels[0] > 0.12)
        current[row], socs[row] = flowing, soc
        net = flowing - leaks[row]
        if balancer and levels[-1] > balancing:
            volts = np.interp(soc, *curve)
            high = volts > volts.min() + _UNBALANCED
            moved = min(balancer, whole * (levels[-1] - levels[0]) / 3)
            if balancer < _ACTIVE:
                net -= moved * (high & (soc > balancing))
            elif high.any():
                net[soc.argmax()] -= moved
                net[soc.argmin()] += moved
        soc = soc + net * period / 3600 / sizes[row]
    return current, socs


def _temperatures(rng: np.random.Generator, t: Floats, c_rate: Floats, cold: Floats, period: float) -> Floats:
    """Rows by four probes. The first lies on a heating pad, whose thermostat cycles in the cold."""
    room = rng.uniform(17, 26) * (1 - 0.85 * cold) + 2 * np.sin(2 * np.pi * (t / DAY - 0.35))
    pad = (room < 6) & (t % 5400 < 5400 * (8 - room) / 10)
    heat = rng.uniform(10, 22) * np.outer(lag(pad * 1.0, 600 / period), (1, 0.35, 0.2, 0.15))
    own = np.outer(lag(c_rate**2, 3000 / period), rng.uniform(25, 45, 4))
    return np.asarray((room[:, None] + heat + own + rng.normal(0, 0.4, 4)).round(1))


def varied_storage(
    seed: int, cause: Cause | None = None, days: float = 20
) -> tuple[Block, str, CellFault | None]:
    """A pack of any size, use and logger, with its chemistry, and a fault that begins in mid-life."""
    rng = np.random.default_rng([seed, 1])

    def one_of(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    chemistry = one_of("lfp", "lfp", "lfp", "lfp", "nmc", "nmc", "lto", "sodium-ion")
    cells, capacity = one_of(4, 8, 14, 16, 16, 16, 24, 48), one_of(50, 100, 200, 280, 280, 560)
    # Capacity and resistance show only while current flows.
    uses = ("solar", "solar", "tariff", "solar" if cause in ("resistance", "capacity") else "float")
    options = {
        "cells": cells,
        "capacity": capacity,
        "use": one_of(*uses),
        "balancer": one_of(0, 0, 0.06, 0.15, 1, 2),
        "winter": one_of(False, False, False, True),
        "period": one_of(150, 300, 300, 600, 900),
        "resolution": one_of(0.001, 0.001, 0.001, 0.005, 0.01),
    }
    # The least sizes are those of a 280 Ah pack with a 200 mA leak, a 0.5 mOhm joint or a 40 mV wire.
    least = dict(zip(CAUSES, (capacity / 1400, 0.14 / capacity, 0.15, 0.04), strict=True))
    size, day, cell = 2 ** rng.random(), days * rng.uniform(0.4, 0.5), int(rng.integers(1, cells))
    fault = CellFault(cause, least[cause] * size, day, cell) if cause else None
    return simulate_storage(seed, chemistry, days=days, fault=fault, **options), chemistry, fault
