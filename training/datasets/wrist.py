"""The public wrist data sets, each read from its publisher's layout into g and degrees a second."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.datasets.recording import Recording, Span

FALL = "fall"
_G = 9.80665


def read_weda(folder: Path, rate: int = 50) -> Iterator[Recording]:
    """WEDA-FALL. Its stamps come in bursts but their mean rate is right, so rows are spaced evenly."""
    with (folder / "fall_timestamps.csv").open(encoding="utf-8-sig") as file:
        falls = {
            row["filename"]: (Span(float(row["start_time"]), float(row["end_time"]), FALL),)
            for row in csv.DictReader(file)
        }
    for path in sorted(folder.glob(f"{rate}Hz/*/U??_R??_accel.csv")):
        accel = _table(path, skiprows=1)
        gyro = _table(path.with_name(path.name.replace("accel", "gyro")), skiprows=1)
        t = np.linspace(0, accel[-1, 0] - accel[0, 0], len(accel))
        rows = min(len(accel), len(gyro))
        trial = f"{path.parent.name}/{path.name[:7]}"
        yield Recording(
            name=f"weda/{trial}",
            source="weda",
            group=f"weda/{path.name[:3]}",
            samples=np.hstack([accel[:rows, 1:] / _G, np.degrees(gyro[:rows, 1:])]).astype(np.float32),
            t=t[:rows],
            spans=falls.get(trial, ()),
            activity=path.parent.name,
        )


def read_fallalld(folder: Path) -> Iterator[Recording]:
    """FallAllD's wrist device. Each trial is 20 s, and a fall's is centred on its impact."""
    for path in sorted(folder.glob("S*_D2_A*_T*_A.dat")):
        person, _, activity, _, _ = path.stem.split("_")
        gyro = _table(path.with_name(f"{path.stem[:-1]}G.dat"))
        samples = np.hstack([_table(path) * 0.000244, gyro * 0.07]).astype(np.float32)
        yield Recording(
            name=f"fallalld/{path.stem[:-2]}",
            source="fallalld",
            group=f"fallalld/{person}",
            samples=samples,
            t=np.arange(len(samples)) / 238,
            spans=(Span(9.0, 11.0, FALL),) if int(activity[1:]) > 100 else (),
            activity=activity,
        )


def read_wisdm(folder: Path) -> Iterator[Recording]:
    """WISDM's watch recordings, converted to `<activity>/<person>.csv`. They hold no falls."""
    for path in sorted(folder.glob("*/*.csv")):
        table = _table(path, skiprows=1)
        yield Recording(
            name=f"wisdm/{path.parent.name}/{path.stem}",
            source="wisdm",
            group=f"wisdm/{path.stem}",
            samples=table[:, 1:].astype(np.float32),
            t=table[:, 0],
            activity=path.parent.name,
        )


def read_verisilicon(folder: Path) -> Iterator[Recording]:
    """VeriSilicon's exercises, at 25 Hz. It names no people, so files that start together are a group."""
    for path in sorted(folder.glob("*/*.txt")):
        table = _table(path, usecols=range(6))
        started = re.match(r"IMU-([\d-]+_\d\d_\d\d)", path.name)
        yield Recording(
            name=f"verisilicon/{path.parent.name}/{path.stem}",
            source="verisilicon",
            group=f"verisilicon/{started[1] if started else path.stem}",
            samples=np.hstack([table[:, 3:] / 4096, table[:, :3] / 16.4]).astype(np.float32),
            t=np.arange(len(table)) / 25,
            activity=path.parent.name,
        )


class PublicSet(NamedTuple):
    read: Callable[[Path], Iterator[Recording]]
    marker: str  # a pattern that only this set's folder matches
    credit: str


PUBLIC = (
    PublicSet(
        read_weda,
        "fall_timestamps.csv",
        "WEDA-FALL: Marques and Moreno, Sensors 23(3):1146, 2023 (ODC-By 1.0)",
    ),
    PublicSet(
        read_fallalld,
        "S??_D2_A???_T??_A.dat",
        "FallAllD: Saleh, Abbas and Le Bouquin Jeannes, IEEE Sensors Journal 21(2), 2021 (CC BY 4.0)",
    ),
    PublicSet(read_wisdm, "kicking/16[0-9][0-9].csv", "WISDM: Weiss, UCI data set 507, 2019 (CC BY 4.0)"),
    PublicSet(read_verisilicon, "*/IMU-20*.txt", "VeriSilicon embedded software contest, 2023"),
)


def recognise(folder: Path) -> PublicSet | None:
    return next((known for known in PUBLIC if any(folder.glob(known.marker))), None)


def _table(path: Path, **options: Any) -> Floats:
    try:
        return np.loadtxt(path, delimiter=",", ndmin=2, **options)
    except ValueError as error:
        raise UserError(f"{path} is not as its publisher wrote it ({error}); unpack the set again") from None
