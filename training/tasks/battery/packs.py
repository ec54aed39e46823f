"""Whole lives of packs: a user's recordings joined up, copies with faults added, and simulated ones."""

import fnmatch
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np

from edge.signals.battery.chemistry import CHEMISTRIES, NO_CHEMISTRY, NOTABLE_DEGREES
from edge.signals.battery.readings import CELL_MAX, CELL_MIN, DAY, TEMP_MAX, ReadingFilter
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.signals import Block, Floats, join_blocks
from firmware_bridge.simulated.pack import FAULTS as SIMULATED_FAULTS
from firmware_bridge.simulated.pack import PackFault, simulate
from firmware_bridge.simulated.pack_storage import CAUSES, varied_storage
from training.datasets.labels import FAULTS, canonical
from training.datasets.lazy import Reader, read_lazily
from training.datasets.recording import BY_FOLDER, BY_SIMULATION, Recording, Span

# An excess of voltage weighs more than one of heat: in the public vehicles, healthy voltages reach a fifth of
# their notable size, and healthy temperatures a third of theirs.
VOLTS_WEIGHT = 1.25
FAULTY, SOUND = 0.7, 0.42  # harm from which a window must alert, and under which it must not
_LABELLED = 2.0  # the harm that a label stands for: beyond doubt, charging or not
_CHARGES, _DAYS = 22, 18  # in the life of a simulated vehicle, and of a home pack
_BYTES_A_PACK = 200_000  # a file that takes about as long to read as a pack to make


@dataclass(frozen=True, eq=False, kw_only=True)
class Pack(Recording):
    chemistry: str
    harm: Floats  # for each row: 0 when healthy, and about 1 for a fault that adds the notable spread
    number: int = 0  # among the simulated ones


def recorded_packs(recordings: Sequence[Recording], chemistry_option: str | None) -> list[Pack]:
    """A group's recordings are joined into one life, as far as they follow each other in time."""
    some_normal = any(each.labelled_by == BY_FOLDER and not each.spans for each in recordings)
    chemistries = {
        _read_folder(each, some_normal): _chemistry_of(each, chemistry_option) for each in recordings
    }
    groups: dict[str, list[list[Recording]]] = defaultdict(list)
    for each in sorted(chemistries, key=lambda each: each.start):
        if life := next((life for life in groups[each.group] if life[-1].end < each.start), None):
            life.append(each)
        else:
            groups[each.group].append([each])
    lives = [life for _, lives in sorted(groups.items()) for life in lives]
    return _make([partial(_joined, life, chemistries[life[0]]) for life in lives])


def worsened(packs: Sequence[Pack], copies: int, seed: int) -> list[Pack]:
    """Copies of healthy packs in which one cell drifts away, in voltage or in temperature."""
    return _make([partial(_worsened, pack, copy, seed) for pack, copy in product(packs, range(copies))])


def simulated_packs(count: int, seed: int) -> list[Pack]:
    """Half are healthy. The others develop a fault, at once or slowly. One pair in four are home packs."""
    return _make([partial(_home if n // 2 % 4 == 3 else _vehicle, n, seed) for n in range(count)])


def believed(samples: Floats, chemistry: str) -> Floats:
    """The rows with NaN for what is no reading. Each row is taken alone, without its past."""
    rows = [ReadingFilter(CHEMISTRIES[chemistry]).believe(row, (), ()).row for row in samples.tolist()]
    return np.array(rows)


def _make(makers: Sequence[Reader]) -> list[Pack]:
    made = read_lazily(makers, _BYTES_A_PACK * len(makers), "packs") if makers else ()
    return [pack for pack in chain.from_iterable(made) if isinstance(pack, Pack)]


def _chemistry_of(recording: Recording, option: str | None) -> str:
    """A pattern in `--chemistry` matches a group, a folder or a file. A name without one is for the rest."""
    if not option:
        raise UserError(NO_CHEMISTRY)
    path = Path(recording.name.lower())
    names = (recording.group.lower(), path.stem, *path.parts)
    choices = [choice.strip().rpartition("=") for choice in option.lower().split(",")]
    for pattern, _, name in sorted(choices, key=lambda choice: not choice[0]):
        if name not in CHEMISTRIES:
            raise unknown("chemistry", name, CHEMISTRIES)
        if fnmatch.filter(names, pattern or "*"):
            return name
    raise UserError(f"--chemistry does not cover {recording.name}; add it, as in {path.stem}=lfp")


def _read_folder(recording: Recording, some_normal: bool) -> Recording:
    """A folder names a fault if it says so, or stands beside `normal`. Otherwise it names a pack."""
    if recording.labelled_by != BY_FOLDER or not recording.spans:
        return recording
    label = recording.spans[0].label
    in_subfolder = label != canonical(recording.source)
    if label in FAULTS or (some_normal and in_subfolder):
        return recording
    group = label if in_subfolder else recording.group
    return replace(recording, group=group, spans=(), unlabelled=((recording.start, recording.end),))


def _joined(life: Sequence[Recording], chemistry: str) -> list[Recording]:
    block, first = join_blocks(each.load() for each in life), life[0]
    (_, t), spans = block, [span for each in life for span in each.spans]
    harm = np.zeros(len(t))
    for span in spans:
        harm[(t >= span.start) & (t <= span.end)] = _LABELLED
    if len(spans) == len(life) and harm.all():  # the files of one faulty pack are one fault
        spans = [spans[0]._replace(end=spans[-1].end)]
    name = first.name if len(life) == 1 else first.group
    unlabelled = ((first.start, life[-1].end),) if any(each.unlabelled for each in life) else ()
    fields = {"source": first.source, "group": first.group, "labelled_by": first.labelled_by}
    return [
        _pack(
            block, harm, name=name, chemistry=chemistry, spans=tuple(spans), unlabelled=unlabelled, **fields
        )
    ]


def _worsened(pack: Pack, copy: int, seed: int) -> list[Recording]:
    random, chemistry = np.random.default_rng([seed, copy, pack.rows]), CHEMISTRIES[pack.chemistry]
    ways = {
        "low cell": (CELL_MIN, -chemistry.notable),
        "hot spot": (TEMP_MAX, NOTABLE_DEGREES),
        "high cell": (CELL_MAX, chemistry.notable),
    }
    label, (channel, notable) = list(ways.items())[copy % len(ways)]
    onset, ramp = random.uniform(0.3, 0.6), random.uniform(0.1, 0.35) if copy % 2 else 1e-9
    harm = random.uniform(1.0, 3.0) * np.clip((np.linspace(0, 1, pack.rows) - onset) / ramp, 0, 1)
    readings, t = pack.load()
    samples = believed(readings, pack.chemistry)
    samples[:, channel] += notable * harm
    fields = {
        "name": f"{pack.name}, copy {copy + 1}",
        "source": "copies with faults added",
        "group": pack.group,
    }
    return [_made_up(Block(samples, t), harm, label, chemistry=pack.chemistry, **fields)]


def _vehicle(number: int, seed: int) -> list[Recording]:
    random = np.random.default_rng([seed, number])
    chemistry, fault = str(random.choice(list(CHEMISTRIES), p=(0.52, 0.36, 0.06, 0.06))), None
    if number % 2:
        ramp, kind = float(random.choice([0, random.uniform(2, 20)])), random.integers(len(SIMULATED_FAULTS))
        fault = PackFault(SIMULATED_FAULTS[kind], int(random.integers(5, 13)), ramp, random.uniform(0.15, 1))
    every_cell = random.random() < 0.2
    life = simulate(
        int(random.integers(1 << 62)), chemistry, charges=_CHARGES, fault=fault, every_cell=every_cell
    )
    notable = CHEMISTRIES[chemistry].notable / VOLTS_WEIGHT, NOTABLE_DEGREES
    harm, label = (life.extra / notable).max(axis=1).clip(0), fault.kind if fault else "healthy"
    return [_made_up(life.block, harm, label, chemistry=chemistry, **_named(label, number, "vehicles"))]


def _home(number: int, seed: int) -> list[Recording]:
    """Its fault is known from its first moment, but not how much it adds to the spread of any one window."""
    cause = CAUSES[number // 8 % len(CAUSES)] if number % 2 else None
    block, chemistry, fault = varied_storage(seed * 10_000 + number, cause, _DAYS)
    _, t = block
    onset = fault.day * DAY if fault else np.inf
    spans = (Span(onset, t[-1], fault.cause, onset),) if fault else ()
    fields = _named(cause or "healthy", number, "home packs") | {"labelled_by": BY_SIMULATION}
    return [_pack(block, (t >= onset) * (FAULTY - 0.01), spans=spans, chemistry=chemistry, **fields)]


def _named(label: str, number: int, kind: str) -> dict[str, object]:
    names = {"name": f"{label} {number}", "source": f"simulated {kind}", "group": f"simulated {number}"}
    return {**names, "number": number}


def _made_up(block: Block, harm: Floats, label: str, **fields: object) -> Pack:
    """A fault counts from when it shows. While it is fainter, the pack is neither healthy nor faulty."""
    _, t = block
    begun, showing, certain = (t[harm > least].tolist() for least in (0, SOUND, FAULTY))
    spans = (Span(showing[0], t[-1], label, certain[0]),) if certain else ()
    unlabelled = ((begun[0], showing[0] if certain else t[-1]),) if begun else ()
    return _pack(block, harm, spans=spans, unlabelled=unlabelled, labelled_by=BY_SIMULATION, **fields)


def _pack(block: Block, harm: Floats, **fields: object) -> Pack:
    pack = Pack.of(block, harm=harm.astype(np.float16), **fields)
    return replace(pack, seconds=pack.end - pack.start)  # a pack that is parked and silent is still in use
