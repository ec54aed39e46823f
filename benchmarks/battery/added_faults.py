"""The model against the plain table, on faults that are added to healthy logs which hold only extremes.

A fault moves the highest cell, the lowest cell or the hottest probe of the charging rows only, so that the
model gets no help from rest. It is a step, or a ramp that reaches its size in 20 charges. None of this comes
from the code that makes the model's training faults.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.battery import table
from benchmarks.battery.running import alerts, watch
from benchmarks.battery.vehicles import Vehicle, load, with_charges
from edge.signals.battery.readings import DAY
from firmware_bridge.signals import Block
from firmware_bridge.simulated.pack import simulate

RAMP = 20
WITHIN = 3  # charges, counting the one in which the fault reaches its size
REAL_ONSETS = ((0, 1), (5, 1), (9, 1), (14, 1), (0, RAMP), (3, RAMP))  # charges after `ok`, and the ramp
SEED = 7_000_000  # of the first simulated pack


class Panel(NamedTuple):
    title: str
    chemistries: tuple[str, ...]
    spread: int  # 0 for the cells, and 1 for temperature
    unit: str
    scale: float
    sizes: tuple[float, ...]
    margin: float  # the table's, as it was first set: 70% of the size that the model is built to find


PANELS = (
    Panel("NMC cell spread", ("nmc",), 0, "mV", 1e-3, (8, 12, 15, 20, 25, 35, 50), 18),
    Panel("LFP cell spread", ("lfp",), 0, "mV", 1e-3, (12, 20, 25, 32, 40, 55, 80), 28),
    Panel("Temperature spread", ("nmc", "lfp"), 1, "C", 1, (2, 3, 4, 5, 6, 8, 10), 4.5),
)


class Healthy(NamedTuple):
    vehicle: Vehicle
    first: int  # the first charge that begins with the baseline learned
    false: tuple[bool, bool]  # whether the model raised an alert about each spread
    highest: np.ndarray  # the table's largest excess of each


def healthy(model, chemistry, block) -> Healthy:
    vehicle, (raised, learned) = with_charges(chemistry, block), watch(model, chemistry, block)
    first = int(vehicle.charge[vehicle.t <= (learned or np.inf)][-1]) + 1
    heat = [alert.kind == "temperature_spread" for alert in raised]
    highest = table.excesses(vehicle, vehicle.samples)[1].max(axis=0, initial=0)
    return Healthy(vehicle, max(first, table.LEARNING), (not all(heat), any(heat)), highest)


def real(model):
    """The first two charge often enough to have faults added. car4 is taken up to the day of its runaway."""
    logs = [load(name) for name in ("fleet car", "fleet bus", "Leaf, each cell", "car4")]
    ends = (np.inf, np.inf, np.inf, logs[-1][1].t[-1] - DAY)
    return [
        healthy(model, chemistry, Block(block.samples, block.t).rows(block.t < end))
        for (chemistry, block), end in zip(logs, ends, strict=True)
    ]


def simulated(model, count):
    lives = (simulate(SEED + number, ("nmc", "lfp")[number % 2], charges=22) for number in range(count))
    return [healthy(model, life.chemistry, life.block) for life in lives]


def compare(model, panel: Panel, packs: list[Healthy], onsets, tried: int):
    """For each detector, the healthy packs that alarmed, and the share of faults of each size found."""
    tried = [pack for pack in packs[:tried] if pack.vehicle.chemistry in panel.chemistries]
    packs = [pack for pack in packs if pack.vehicle.chemistry in panel.chemistries]
    highest = np.sort([pack.highest[panel.spread] for pack in packs])[::-1]
    false = sum(pack.false[panel.spread] for pack in packs)
    # The second margin is the tightest that alarms on no more of these very packs than the model does.
    margins = (panel.margin * panel.scale, highest[false] * (1 + 1e-6))
    shares = [
        np.mean(
            [
                found
                for number, pack in enumerate(tried)
                for turn, onset in enumerate(onsets, number)
                if (found := trial(model, pack, panel, size * panel.scale, *onset, turn % 2, margins))
            ],
            axis=0,
        )
        for size in panel.sizes
    ]
    names = ["edgefuse", *(f"table at {margin / panel.scale:.3g} {panel.unit}" for margin in margins)]
    alarmed = [false, *((highest > margin).sum() for margin in margins)]
    return {
        name: (f"{count} of {len(packs)}", found)
        for name, count, found in zip(names, alarmed, np.transpose(shares), strict=True)
    }


def trial(model, pack: Healthy, panel: Panel, size, after, ramp, lowest, margins):
    """Whether the model, and the table at each margin, found the fault. None if the log is too short."""
    vehicle, onset = pack.vehicle, pack.first + after
    if (last := onset + ramp + WITHIN - 2) > vehicle.charge[-1]:
        return None
    share = np.clip((vehicle.charge - onset + 1) / ramp, 0, 1) * vehicle.charging
    channel, sign = (5, 1) if panel.spread else (4, -1) if lowest else (3, 1)
    samples = vehicle.samples.copy()
    samples[:, channel] += sign * panel.scale * np.round(size * share / panel.scale)  # as coarse as a sensor
    start, end = vehicle.t[(vehicle.charge >= onset) & (vehicle.charge <= last)][[0, -1]]
    # Only the charges, and the rows that end them, are played: the model keeps its view of rest apart.
    rows = (np.convolve(vehicle.charging, np.ones(3))[: len(samples)] > 0) & (vehicle.t <= end)
    raised = alerts(model, vehicle.chemistry, Block(samples[rows], vehicle.t[rows]))
    t, excess = table.excesses(vehicle, samples)
    highest = excess[(t >= start) & (t <= end), panel.spread].max(initial=0)
    return [any(alert.t >= start for alert in raised), *(highest > margin for margin in margins)]
