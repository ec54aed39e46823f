"""The public wrist data sets, each read from its publisher's layout into g and degrees a second."""

import csv
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from firmware_bridge.conventions.units import GRAVITY
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import read_recording
from firmware_bridge.signals import WRIST, Block, Floats
from training.datasets.recording import FALL, Recording, Span

DAILY_LIFE = "daily life"  # the activity of a recording that followed no script


def read_weda(path: Path) -> Recording:
    """A trial of WEDA-FALL. Its stamps come in bursts at the right mean rate, so rows are spaced evenly."""
    trial = f"{path.parent.name}/{path.name[:7]}"
    with (path.parents[2] / "fall_timestamps.csv").open(encoding="utf-8-sig") as file:
        falls = [row for row in csv.DictReader(file) if row["filename"] == trial]
    accel = _table(path, skiprows=1)
    gyro = _table(path.with_name(path.name.replace("accel", "gyro")), skiprows=1)
    t = np.linspace(0, accel[-1, 0] - accel[0, 0], len(accel))
    rows = min(len(accel), len(gyro))
    samples = np.hstack([accel[:rows, 1:] / GRAVITY, np.degrees(gyro[:rows, 1:])]).astype(np.float32)
    spans = [Span(float(row["start_time"]), float(row["end_time"]), FALL) for row in falls[-1:]]
    return _recording(Block(samples, t[:rows]), f"weda/{trial}", path.name[:3], path.parent.name, spans)


def read_fallalld(path: Path) -> Recording:
    """A trial of FallAllD's wrist device. It lasts 20 s, and a fall's is centred on its impact."""
    person, _, activity, _, _ = path.stem.split("_")
    gyro = _table(path.with_name(f"{path.stem[:-1]}G.dat"))
    samples = np.hstack([_table(path) * 0.000244, gyro * 0.07]).astype(np.float32)
    block = Block(samples, np.arange(len(samples)) / 238)
    spans = [Span(9.0, 11.0, FALL)] if int(activity[1:]) > 100 else []
    return _recording(block, f"fallalld/{path.stem[:-2]}", person, activity, spans)


def read_wisdm(path: Path) -> Recording:
    """One of WISDM's watch recordings, converted to `<activity>/<person>.csv`. They hold no falls."""
    person, activity = path.stem, path.parent.name
    return _recording(_plain_block(path), f"wisdm/{activity}/{person}", person, activity)


def read_verisilicon(path: Path) -> Recording:
    """One of VeriSilicon's exercises. It names no people, so files that start together are a group."""
    table = _table(path, usecols=range(6))
    samples = np.hstack([table[:, 3:] / 4096, table[:, :3] / 16.4]).astype(np.float32)
    started = re.match(r"IMU-([\d-]+_\d\d_\d\d)", path.name)
    group, activity = started[1] if started else path.stem, path.parent.name
    block = Block(samples, np.arange(len(table)) / 25)
    return _recording(block, f"verisilicon/{activity}/{path.stem}", group, activity)


def read_nurses(path: Path) -> Recording:
    """A session of a nurse's shift, from an Empatica E4. Nobody kept a diary, so no falls are assumed."""
    person, session = path.parts[-3:-1]
    return _recording(read_recording(path, WRIST), f"nurses/{session}", person, DAILY_LIFE)


def read_trial(source: str, activity: str, path: Path) -> Recording:
    """A trial of a set that was converted to `<fall or normal>/<person>/<trial>.csv` in the usual columns.

    These sets do not say when a fall came. `activity` is a pattern that finds the activity in a file's name.
    """
    _, t = block = _plain_block(path)
    label, person = path.parts[-3:-1]
    named = re.search(activity, path.stem)
    spans = [Span(t[0], t[-1], FALL)] if label == FALL else []
    return _recording(block, f"{source}/{person}/{path.stem}", person, named[1] if named else label, spans)


def _recording(block: Block, name: str, person: str, activity: str, spans: Iterable[Span] = ()) -> Recording:
    """`name` begins with the set's own, and a slash."""
    source = name.partition("/")[0]
    return Recording.of(
        block, name=name, source=source, group=f"{source}/{person}", spans=tuple(spans), activity=activity
    )


def _plain_block(path: Path) -> Block:
    """A file in the plain form, with or without a gyroscope. Its times stay as they are written."""
    table = _table(path, skiprows=1)
    samples = np.full((len(table), len(WRIST.channels)), np.nan, np.float32)
    samples[:, : table.shape[1] - 1] = table[:, 1:]
    return Block(samples, table[:, 0])


class PublicSet(NamedTuple):
    read: Callable[[Path], Recording]  # one of its files
    files: str  # the pattern of those
    marker: str  # a pattern that only this set's folder matches
    credit: str

    def recordings(self, folder: Path) -> list[Recording]:
        return [self.read(path) for path in sorted(folder.glob(self.files))]


WEDA = PublicSet(
    read_weda,
    "50Hz/*/U??_R??_accel.csv",
    "fall_timestamps.csv",
    "WEDA-FALL: Marques and Moreno, Sensors 23(3):1146, 2023 (ODC-By 1.0)",
)
FALLALLD = PublicSet(
    read_fallalld,
    "S*_D2_A*_T*_A.dat",
    "S??_D2_A???_T??_A.dat",
    "FallAllD: Saleh, Abbas and Le Bouquin Jeannes, IEEE Sensors Journal 21(2), 2021 (CC BY 4.0)",
)
WISDM = PublicSet(
    read_wisdm, "*/*.csv", "kicking/16[0-9][0-9].csv", "WISDM: Weiss, UCI data set 507, 2019 (CC BY 4.0)"
)
VERISILICON = PublicSet(
    read_verisilicon, "*/*.txt", "*/IMU-20*.txt", "VeriSilicon embedded software contest, 2023"
)
NURSES = PublicSet(
    read_nurses,
    "*/*/ACC.csv",
    "??/??_1?????????/ACC.csv",
    "Nurses' shifts: Hosseini et al., Scientific Data 9:255, 2022 (CC0)",
)


def _converted(source: str, activity: str, marker: str, credit: str) -> PublicSet:
    return PublicSet(partial(read_trial, source, activity), "*/*/*.csv", marker, credit)


PUBLIC = (
    WEDA,
    FALLALLD,
    WISDM,
    VERISILICON,
    NURSES,
    _converted(
        "bits2",
        r"user\d+_(.*)",
        "fall/user*/user*_fall1_forward_knees.csv",
        "BITS-2: Nandi et al., Data in Brief, 10.1016/j.dib.2023.109812 (CC BY 4.0)",
    ),
    _converted(
        "ozdemir",
        r"_(9.*)_Test",
        "fall/??/??_901-front-lying_Test_?.csv",
        "Simulated Falls: Ozdemir and Barshan, Sensors 14:10691, 2014 (CC BY 4.0)",
    ),
    _converted(
        "umafall",
        r"^(.*?)_\d",
        "fall/S??/backwardFall_?_201*.csv",
        "UMAFall: Casilari et al., Procedia Computer Science 110:32, 2017 (CC BY 4.0)",
    ),
    _converted(
        "daily-sports",
        r"p\d_(.*)_right",
        "normal/p?/p?_cross_trainer_right.csv",
        "Daily and Sports Activities: Altun, Barshan and Tuncel, Pattern Recognition 43, 2010 (CC BY 4.0)",
    ),
    _converted(
        "hmp",
        r"\d-([a-z_]+)_[fm]\d",
        "normal/??/201?-*-standup_chair_??.csv",
        "HMP: Bruno et al., ICRA 2013 (CC BY 4.0)",
    ),
    _converted(
        "up-and-go",
        r"_sw_(.*)",
        "normal/s??/s??_??_sw_timed_up_and_go.csv",
        "Timed Up and Go: Matey-Sanz et al., Data in Brief 109809, 2023 (CC BY 4.0)",
    ),
    _converted(
        "up-fall",
        r"p\d+_(.*)_\d",
        "fall/p?/p?_sideways_?.csv",
        "UP-Fall: Martinez-Villasenor et al., Sensors 19:1988, 2019",
    ),
    _converted("swimming", r"_(swim.*)", "normal/s*/s*_?_swim_*.csv", "Swimming: Brunner et al., ISWC 2019"),
)


def public_set_in(folder: Path) -> PublicSet | None:
    return next((known for known in PUBLIC if any(folder.glob(known.marker))), None)


def _table(path: Path, **options: Any) -> Floats:
    try:
        return np.loadtxt(path, delimiter=",", ndmin=2, **options)
    except ValueError as error:
        raise UserError(f"{path} is not as its publisher wrote it ({error}); unpack the set again") from None
