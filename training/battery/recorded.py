"""A user's own recordings as packs to train on or to test with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.battery.chemistry import TELLING_DEGREES, chemistry_named
from edge.core.battery.readings import CELL_MAX, CELL_MIN, TEMP_MAX, screen
from firmware_bridge.recordings import Layout
from firmware_bridge.signals import BATTERY, Block, Floats
from training.battery.packs import Pack
from training.datasets.collection import read_all
from training.datasets.folders import Labelling
from training.datasets.labels import BINARY, canonical
from training.datasets.recording import NORMAL, Recording

UNSAID = Labelling()
_FAULT = ("fault", "faults", "faulty")
_LABELLED = 2.0  # the harm that a label stands for: beyond doubt, charging or not


def recorded_packs(
    paths: Sequence[Path], layout: Layout, labelling: Labelling, chemistry: str | None
) -> list[Pack]:
    """A group's recordings are joined into one life, as far as they follow each other in time."""
    if not paths:
        return []
    cells = chemistry_named(chemistry).name
    recordings = sorted(read_all(paths, BATTERY, layout, labelling), key=lambda each: each.t[0])
    # Folders are classes only if one is `normal`. Otherwise any but `fault` is just where a pack is kept.
    classed = any(canonical(span.label) == NORMAL for each in recordings for span in each.spans)
    groups: dict[str, list[list[Recording]]] = defaultdict(list)
    harms = {}
    for each in recordings:
        folder = None if classed else _folder(each)
        harms[each] = np.zeros(len(each.t)) if folder else _harm(each)
        lives = groups[folder if folder and folder != each.source else each.group]
        if life := next((life for life in lives if life[-1].t[-1] < each.t[0]), None):
            life.append(each)
        else:
            lives.append([each])
    return [
        Pack(name, Block(samples, t), cells, harm)
        for name, lives in sorted(groups.items())
        for life in lives
        for samples, t, harm in [
            map(np.concatenate, zip(*((r.samples, r.t, harms[r]) for r in life), strict=True))
        ]
    ]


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


def _folder(recording: Recording) -> str | None:
    """The folder that a recording is in, if that is its only label and names no fault."""
    label = recording.spans[0].label if len(recording.spans) == 1 else None
    return label if label in Path(recording.name).resolve().parts and canonical(label) not in _FAULT else None


def _harm(recording: Recording) -> Floats:
    harm = np.zeros(len(recording.t))
    for start, end, label, *_ in recording.spans:
        if BINARY.get(canonical(label), canonical(label) != NORMAL):
            harm[(recording.t >= start) & (recording.t <= end)] = _LABELLED
    return harm
