"""A user's own recordings as packs to train on or to test with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.battery.chemistry import TELLING_DEGREES, chemistry_named
from edge.core.battery.readings import CELL_MAX, CELL_MIN, TEMP_MAX, screen
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, list_columns, read_labelled
from firmware_bridge.signals import BATTERY, Block, Floats
from training.battery.packs import Pack

HEALTHY = ("normal", "healthy", "ok", "0", "0.0", "false", "no", "")  # labels; any other is a fault
FAULTY_FOLDERS = ("fault", "faulty", "faults")
_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx")
_LABELLED = 2.0  # the harm that a label stands for: beyond doubt, charging or not


def recorded_packs(paths: Sequence[Path], layout: Layout, chemistry: str | None) -> list[Pack]:
    """A pack for each file, or for each subfolder of files.

    A `label` column marks faulty rows. Without one, all that is under a `fault` folder is faulty.
    """
    if not paths:
        return []
    cells = chemistry_named(chemistry).name
    files: dict[Path, list[Path]] = defaultdict(list)
    faulty = set()
    for path in paths:
        for file in _files(path):
            folders = file.absolute().parts[len(path.absolute().parts) - (1 if path.is_dir() else 2) : -1]
            if any(name.lower() in FAULTY_FOLDERS for name in folders):
                faulty.add(file)
            joined = len(folders) > 1 and folders[-1].lower() not in (*HEALTHY, *FAULTY_FOLDERS)
            files[file.parent if joined else file].append(file)
    packs = []
    for name, parts in files.items():
        read = sorted((_read(file, layout, file in faulty) for file in parts), key=lambda part: part[1][0])
        samples, t, harm = map(np.concatenate, zip(*read, strict=True))
        packs.append(Pack(str(name), Block(samples, t), cells, harm))
    return packs


def worsened(pack: Pack, rng: np.random.Generator, copies: int) -> Iterator[Pack]:
    """Copies of a healthy pack in which one cell drifts away, in voltage or in temperature."""
    chemistry = chemistry_named(pack.chemistry)
    volts, readings = (
        chemistry.telling,
        np.array([screen(row, chemistry) for row in pack.block.samples.tolist()]),
    )
    ways = ((CELL_MIN, -volts), (TEMP_MAX, TELLING_DEGREES), (CELL_MAX, volts))
    life = np.linspace(0, 1, len(pack.harm))
    for copy in range(copies):
        channel, telling = ways[copy % len(ways)]
        onset, ramp = rng.uniform(0.3, 0.6), rng.uniform(0.1, 0.35) if copy % 2 else 1e-9
        harm = rng.uniform(1.0, 3.0) * np.clip((life - onset) / ramp, 0, 1)
        samples = readings.copy()
        samples[:, channel] += telling * harm
        yield Pack(pack.name, Block(samples, pack.block.t), pack.chemistry, harm)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES)
    if not found:
        raise UserError(f"{path} holds no recordings; give a folder of {', '.join(_SUFFIXES)} files")
    return found


def _read(file: Path, layout: Layout, faulty: bool) -> tuple[Floats, Floats, Floats]:
    columns = [name for name in list_columns(file, layout) if name.strip().lower() == "label"][:1]
    (samples, t), texts = read_labelled(file, BATTERY, columns, layout)
    assert t is not None
    marked = np.full(len(t), faulty)
    for labels in texts.values():
        marked = ~np.isin(np.strings.lower(np.strings.strip(labels)), HEALTHY)
    return samples, t, _LABELLED * marked
