"""Plain detectors to compare with. Each learns from the first charges, and flags charging windows."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import IsolationForest

from benchmarks.battery.vehicles import Vehicle

LEARNING = 4  # charges
CONFIRM = 2  # windows in a row
MARGINS = {"nmc": (0.018, 4.5), "lfp": (0.028, 4.5)}  # about 70% of the sizes to find, as for the model
FIXED = {"nmc": (0.100, 10.0), "lfp": (0.100, 10.0)}  # just clear of the widest healthy vehicle


class Medians(NamedTuple):
    """Of each three-minute charging window."""

    t: np.ndarray
    charge: np.ndarray
    soc: np.ndarray
    current: np.ndarray
    spreads: np.ndarray  # cells, temperatures


def medians(vehicle: Vehicle, samples) -> Medians:
    columns = np.column_stack([samples[:, [2, 1]], samples[:, 3::2] - samples[:, 4::2]])
    whole = np.isfinite(columns).all(axis=1)
    rows = []
    for run in vehicle.runs:
        inside = np.arange(run.start, run.stop)[whole[run]]
        number = (vehicle.t[inside] - vehicle.t[run.start]) // 180
        for part in np.split(inside, np.flatnonzero(np.diff(number)) + 1):
            if len(part) >= 3:
                rows.append(
                    (vehicle.t[part[-1]], vehicle.charge[part[-1]], *np.median(columns[part], axis=0))
                )
    table = np.array(rows)
    table = table[(table[:, 2] >= 20) & (table[:, 2] <= 95)]  # off the knees, as the model is
    return Medians(*table[:, :4].T, table[:, 4:])


def fixed_limit(windows: Medians, chemistry: str):
    return (windows.spreads > FIXED[chemistry]).any(axis=1)


def plain_table(windows: Medians, chemistry: str):
    """The mean spread in the first charges, for each 10% of charge and each doubling of the current."""
    cells = windows.soc // 10 * 100 + np.log2(windows.current) // 1
    flags = np.zeros(len(cells), bool)
    for cell in np.unique(cells[windows.charge < LEARNING]):
        usual = windows.spreads[(cells == cell) & (windows.charge < LEARNING)].mean(axis=0)
        flags |= (cells == cell) & (windows.spreads > usual + MARGINS[chemistry]).any(axis=1)
    return flags


def isolation_forest(windows: Medians, chemistry: str):
    """Flags what is more isolated than any window of the first charges."""
    rows = np.column_stack([windows.soc, windows.current, windows.spreads])
    known = windows.charge < LEARNING
    normality = IsolationForest(random_state=0).fit(rows[known]).score_samples(rows)
    return normality < normality[known].min()


RIVALS = {"fixed limit": fixed_limit, "plain table": plain_table, "isolation forest": isolation_forest}


def alarms(name: str, windows: Medians, chemistry: str):
    """The times of the windows that alarm."""
    flags = RIVALS[name](windows, chemistry) & (windows.charge >= LEARNING)
    return windows.t[np.convolve(flags, np.ones(CONFIRM))[: len(flags)] >= CONFIRM]
