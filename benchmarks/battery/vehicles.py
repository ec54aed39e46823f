"""The public vehicles, read as they are, and their charges."""

import os
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firmware_bridge.recordings import Layout, read_recording
from firmware_bridge.signals import BATTERY, Block, Floats
from training.tasks.battery.packs import believed

_CHANNELS = ("t", *BATTERY.channels)
_FAULTS = (
    "tboxTime BMSBatteryVoltage BMSBatteryCurrent vehBMSPackSOC "
    "BMSCellVoltageMax BMSCellVoltageMin BMSProbeTempMax BMSProbeTempMin"
)
_FLEET = "time hv_voltage hv_current bcell_soc bcell_maxVoltage bcell_minVoltage bcell_maxTemp bcell_minTemp"
EV_FAULTS = Layout(columns=dict(zip(_CHANNELS, _FAULTS.split(), strict=True)), charging="negative")
EV_FLEET = Layout(
    columns=dict(zip(_CHANNELS, _FLEET.split(), strict=True)), charging="negative", time_format="MDDhhmmss"
)
FILES = {
    "car1": ("ev-faults/car1_processed.csv", EV_FAULTS, "nmc"),
    "car2": ("ev-faults/car2.csv", EV_FAULTS, "nmc"),
    "car4": ("ev-faults/car4.csv", EV_FAULTS, "nmc"),
    "fleet car": ("ev-fleet/vehicle#1.xlsx", EV_FLEET, "nmc"),
    "fleet bus": ("ev-fleet/vehicle#8.xlsx", EV_FLEET, "lfp"),
    "car2, each cell": ("ev-cells/car2.csv", Layout(), "nmc"),
    "car4, each cell": ("ev-cells/car4.csv", Layout(), "nmc"),
    "Leaf, each cell": ("ev-cells/leaf.csv", Layout(), "nmc"),
}


class Vehicle(NamedTuple):
    chemistry: str
    samples: Floats  # with NaN for the "no reading" codes, for the table and to add faults to
    t: Floats
    runs: list[slice]  # unbroken stretches of charging, of three minutes or more
    charge: Floats  # for each row, the number of the last charge that began, from 0

    @property
    def charging(self):
        mask = np.zeros(len(self.t), bool)
        for run in self.runs:
            mask[run] = True
        return mask


def data(name: str) -> Path:
    return Path(os.environ["EDGEFUSE_DATA"], name)


def load(name: str) -> tuple[str, Block]:
    """Its chemistry, and its log."""
    file, layout, chemistry = FILES[name]
    return chemistry, read_recording(data(file), BATTERY, layout)


def with_charges(chemistry: str, block: Block) -> Vehicle:
    """Charges are found here from the current alone, apart from the monitor's own idea of them."""
    raw, t = block
    samples = believed(raw, chemistry)
    inward = samples[:, 1] > 1
    edges = np.flatnonzero(np.r_[True, (inward[1:] != inward[:-1]) | (np.diff(t) > 120), True])
    runs = [
        slice(start, stop)
        for start, stop in pairwise(edges)
        if inward[start] and t[stop - 1] - t[start] >= 180 and samples[stop - 1, 2] > samples[start, 2]
    ]
    starts, last = np.zeros(len(t)), -np.inf
    for run in runs:
        starts[run.start] = t[run.start] - last > 1800
        last = t[run.stop - 1]
    return Vehicle(chemistry, samples, t, runs, starts.cumsum() - 1)
