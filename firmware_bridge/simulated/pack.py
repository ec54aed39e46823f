"""A seeded vehicle's pack: equivalent-circuit cells in series, seen through coarse and fallible sensors.

Each cell is an open-circuit voltage, a resistance and one RC branch. The cells of a healthy pack differ in
capacity, balance and resistance, wander from charge to charge, and age a little.
"""

from math import ceil
from typing import Literal, NamedTuple, get_args

import numpy as np

from firmware_bridge.signals import Block, Floats, Numbered
from firmware_bridge.simulated.pack_duty import CHARGERS, DAY, Charger, Duty, make_duty

FaultKind = Literal["short", "resistance", "capacity", "cooling", "voltage-sensor", "temperature-sensor"]
FAULTS: tuple[FaultKind, ...] = get_args(FaultKind)

# fmt: off
SOC_KNOTS = (
    -0.2, 0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9, 0.95, 0.98, 1, 1.03,
)
OPEN_CIRCUIT = {
    "nmc": (2.9, 3.1, 3.38, 3.47, 3.51, 3.56, 3.61, 3.64, 3.68, 3.72, 3.77, 3.83, 3.88, 3.98, 4.08, 4.13,
            4.16, 4.18, 4.21),
    "lfp": (2.6, 2.8, 3.1, 3.2, 3.215, 3.24, 3.275, 3.288, 3.292, 3.295, 3.305, 3.325, 3.33, 3.333, 3.336,
            3.345, 3.39, 3.52, 3.62),
    "lto": (1.7, 1.85, 2.05, 2.1, 2.12, 2.14, 2.165, 2.19, 2.22, 2.24, 2.26, 2.29, 2.32, 2.39, 2.47, 2.53,
            2.6, 2.68, 2.76),
    "sodium-ion": (1.7, 1.9, 2.2, 2.42, 2.56, 2.67, 2.83, 2.95, 3.08, 3.16, 3.25, 3.34, 3.43, 3.6, 3.77, 3.85,
                   3.9, 3.93, 3.98),
}
# fmt: on
_MODULE = 12  # cells that a vehicle's BMS reads at one moment


class PackFault(NamedTuple):
    kind: FaultKind
    onset: int  # the charge at which it starts, counted from 0
    ramp: float = 0.0  # the charges that it takes to reach its size
    size: float = 1.0  # 1 is severe: 12% of a cell's charge lost, three times its resistance, 14 C


class Life(NamedTuple):
    block: Block
    chemistry: str
    extra: Floats  # rows by two: the volts and the degrees that the fault adds to the spreads
    cell: int = 1  # the one that fails, if any does


def simulate(
    seed: int,
    chemistry: str = "nmc",
    *,
    charges: int = 30,
    fault: PackFault | None = None,
    charger: Charger | None = None,
    cells: int | None = None,
    period: float = 30.0,
    logged: float = 5400.0,
    glitches: bool = True,
    every_cell: bool = False,
) -> Life:
    """A pack's life, a charge a day. The seed decides what is not given; a fault changes nothing else.

    It reports only its extremes, unless `every_cell`.
    """
    rng = np.random.default_rng(seed)
    drawn = CHARGERS[rng.integers(len(CHARGERS))], round(4 * 50 ** rng.random())
    duty = make_duty(rng, charger or drawn[0], charges, period, logged)
    count = cells or drawn[1]
    kind = fault.kind if fault else None
    harm = fault.size * ramp_up(duty.t, fault.onset, fault.ramp) if fault else np.zeros(len(duty.t))

    cold, warmer = _temperatures(rng, duty, charges)
    sound, harmed = _cell_voltages(rng, duty, chemistry, count, every_cell, cold, kind, harm)
    heat: dict[FaultKind | None, Floats | float]
    heat = {"cooling": 9 + 7 * np.tanh(2 * duty.warmth), "temperature-sensor": 14.0, "short": 2.0}
    hotter = heat.get(kind, 0.0) * harm
    high, low = harmed.max(axis=0), harmed.min(axis=0)
    extra = np.column_stack([high - low - np.ptp(sound, axis=0), hotter])

    drift = 2.5 if chemistry == "lfp" else 1.0  # a flat voltage curve gives a gauge little to go by
    gauge = duty.soc + drift * _each_cycle(duty, rng.normal(-0.04 * rng.random() ** 3, 0.01, charges))
    capacity = 10 * 50 ** rng.random()
    truth = [harmed.sum(axis=0), duty.current * capacity, 100 * gauge.clip(0.02, 1), high, low]
    samples = _sense(rng, duty, np.column_stack([*truth, cold + warmer + hotter, cold]))
    single, shift = None, 0
    if every_cell:
        shift = int(rng.integers(count))
        single = number_from_one(_read_cells(rng, duty, np.roll(harmed, shift, 0).T))
        samples[:, 3], samples[:, 4] = single.values.max(axis=1), single.values.min(axis=1)
    if glitches:
        _glitch(rng, samples)
    return Life(Block(samples, duty.t, single), chemistry, extra, shift + 1)


def demo_life() -> Life:
    """A pack that is learned, stays well for some days, develops a short, and at last runs away."""
    fault = PackFault("short", 9, 6, 0.6)
    life = simulate(1, charges=16, fault=fault, charger="stepped", cells=96, logged=9000, glitches=False)
    samples, t = life.block
    seconds = np.arange(1.0, 41.0) * 5
    burning = np.tile(samples[-1], (len(seconds), 1))
    progress = np.clip((seconds - 100) / 100, 0, 1) ** 2
    voltage, current, _, _, cell_min, temp_max, _ = burning.T
    volts, degrees = 1.8 * progress, 85 * progress
    current[:] = 0
    voltage -= volts.round(1)
    cell_min -= volts.round(3)
    temp_max += degrees.round()
    block = Block(np.vstack([samples, burning]), np.concatenate([t, t[-1] + seconds]))
    extra = np.vstack([life.extra, life.extra[-1] + np.column_stack([volts, degrees])])
    return Life(block, life.chemistry, extra)


def ramp_up(t: Floats, day: float, days: float) -> Floats:
    """The share of its size that a fault has reached, if it begins on `day` and grows for `days`."""
    return np.clip((t / DAY - day) / (days or 1e-9), 0, 1)


def in_steps(values: Floats, step: Floats | float) -> Floats:
    """As a sensor reads them that counts in `step`."""
    rounded: Floats = (values / step).round() * step
    return rounded.round(3)


def number_from_one(values: Floats) -> Numbered:
    return Numbered(tuple(range(1, values.shape[1] + 1)), values)


def _each_cycle(duty: Duty, values: Floats) -> Floats:
    taken: Floats = values.take(duty.cycle.astype(int))
    return taken


def _odd_days(rng: np.random.Generator, duty: Duty, charges: int) -> Floats:
    """Near 0 on most days, and up to 1 on a few: sun on one side, an odd charger, a missed balancing."""
    return _each_cycle(duty, rng.random(charges) * np.where(rng.random(charges) < 0.08, 1.0, 0.2))


def _temperatures(rng: np.random.Generator, duty: Duty, charges: int) -> tuple[Floats, Floats]:
    """The coldest probe, and how much warmer the hottest is."""
    season = rng.uniform(8, 30) + rng.uniform(-8, 8) * duty.cycle / 30
    ambient = season + _each_cycle(duty, rng.normal(0, 3, charges))
    cold = ambient.clip(3, 36) + rng.uniform(4, 11) * np.tanh(duty.warmth)
    gradient = rng.uniform(0.3, 3) + rng.uniform(0.5, 4) * np.tanh(2 * duty.warmth)
    return cold, gradient + rng.uniform(1, 7) * _odd_days(rng, duty, charges)


def _cell_voltages(
    rng: np.random.Generator,
    duty: Duty,
    chemistry: str,
    count: int,
    every_cell: bool,
    temperature: Floats,
    kind: FaultKind | None,
    harm: Floats,
) -> tuple[Floats, Floats]:
    """Cells by rows, without the fault and with it. The first cell is the one that fails."""

    def scatter(width: float) -> Floats:
        """A value for each cell, over a range of `width` however many cells there are."""
        values = rng.normal(size=(count, 1))
        return np.asarray(width * (values - values.mean()) / np.ptp(values))

    lfp, charges = chemistry == "lfp", int(duty.cycle[-1]) + 1
    # Where each cell is seen, one that is several percent behind or that strays alone is a true finding.
    widest, strays = (0.016, ceil(count / 4)) if every_cell else (0.056, 1)
    ageing = rng.uniform(0, 0.008) * duty.cycle / charges  # healthy cells part by up to 1% a month
    balance = scatter(1) * (0.004 * (widest / 0.004) ** rng.random() + ageing)
    balance += scatter(0.004) * _each_cycle(duty, rng.normal(size=charges))
    capacity = 1 + scatter(rng.uniform(0.005, 0.04))
    resistance = 1 + scatter(rng.uniform(0.08, 0.4))
    drop = rng.uniform(0.025, 0.06) * np.exp((25 - temperature) / 40) * (duty.current + 0.6 * duty.polarised)
    offsets = scatter(rng.uniform(0.001, 0.008))
    stray = (0.04 if lfp else 0.025) * rng.uniform(0.2, 1.5) * _odd_days(rng, duty, charges)
    sign = rng.choice([-1, 1])

    def voltages(cells: slice, kind: FaultKind | None) -> Floats:
        amount = {each: harm if each == kind else 0.0 for each in FAULTS}
        left = capacity[cells] * (1 - 0.25 * amount["capacity"])
        soc = 1 - (1 - duty.soc) / left + balance[cells] - 0.12 * amount["short"]
        volts = np.interp(soc, SOC_KNOTS, OPEN_CIRCUIT[chemistry]) + offsets[cells]
        volts += drop * resistance[cells] * (1 + 2 * amount["resistance"])
        return np.asarray(volts + sign * 0.1 * amount["voltage-sensor"])

    sound = voltages(slice(None), None)
    sound[-strays:] -= stray
    return sound, np.vstack([voltages(slice(1), kind), sound[1:]])


def _sense(rng: np.random.Generator, duty: Duty, truth: Floats) -> Floats:
    """Add noise and round. Cells are read one after another, so a changing current widens their spread."""
    rows = len(truth)
    skew = rng.uniform(0, 0.03) * duty.swing * rng.exponential(1, rows)
    truth[:, 3] += skew / 2 + rng.normal(0, 0.0006, rows)
    truth[:, 4] -= skew / 2 + rng.normal(0, 0.0006, rows)
    volts, degrees = rng.choice([0.001, 0.001, 0.001, 0.002, 0.005, 0.01]), rng.choice([0.1, 0.5, 1, 1])
    steps = np.array([0.1, 0.1, rng.choice([0.1, 1]), volts, volts, degrees, degrees])
    samples = in_steps(truth, steps)
    samples[:, 3] = samples[:, 3:5].max(axis=1)
    return samples


def _read_cells(rng: np.random.Generator, duty: Duty, volts: Floats) -> Floats:
    """Rows by cells. Modules are read one after another, so a changing current sets them apart."""
    module = np.arange(volts.shape[1]) // _MODULE
    skew = rng.uniform(0, 0.02) * duty.swing[:, None] * rng.normal(size=(len(volts), module[-1] + 1))
    boards = rng.normal(0, rng.uniform(0, 0.002), module[-1] + 1)
    noisy = volts + (skew + boards)[:, module] + rng.normal(0, rng.uniform(0.0005, 0.003), volts.shape)
    return in_steps(noisy, rng.choice([0.001, 0.001, 0.002, 0.005, 0.01]))


def _glitch(rng: np.random.Generator, samples: Floats) -> None:
    """What healthy BMSs send: "no reading" codes, often, and a wild value now and then."""
    rows = len(samples)
    samples[rng.random(rows) < rng.choice([0, 0, 0.02, 0.5]), 3:5] = 65535
    wild = ((3, 4.6), (4, 0.0), (4, 1.2), (5, 255.0), (5, 85.0), (6, -40.0), (6, 0.0), (2, 0.0))
    for row in np.flatnonzero(rng.random(rows // 40) < 0.1) * 40:
        channel, value = wild[rng.integers(len(wild))]
        samples[row, channel] = value
