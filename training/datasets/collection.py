"""Everything under a command's DATA arguments, public sets and a user's own folders alike."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from pathlib import Path

from firmware_bridge.conventions.names import bare
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.recordings import Layout, list_columns, recognise
from firmware_bridge.signals import KNOWN_SIGNALS, WRIST, Signal
from training.datasets.folders import GROUP_HEADINGS, LABEL_HEADINGS, Labelling, read_folder, text_columns
from training.datasets.lazy import read_lazily, size_of
from training.datasets.paths import list_recordings
from training.datasets.recording import Recording
from training.datasets.wrist import PublicSet, public_set_in

# Headings of what somebody wrote or counted beside the readings. No live stream has these.
_ANNOTATIONS = "changepoint|annotation|groundtruth|fault|failure|outlier|attack"
_COUNTERS = "index|unnamed0|row|id|trial|session|run"
_NO_SENSOR_WORDS = "|".join([*LABEL_HEADINGS, *GROUP_HEADINGS, _ANNOTATIONS, _COUNTERS])
_NO_SENSOR = re.compile(rf"(is|has)?({_NO_SENSOR_WORDS})s?(id|name|no|flag|code|type|\d)?")


def signal_of(paths: Sequence[Path], layout: Layout, labelling: Labelling) -> tuple[Signal, list[str]]:
    """What the first recording carries, and the columns left out because their headings name no sensor."""
    if any(map(_public, paths)):
        return WRIST, []
    if not (file := next(_files(paths, labelling), None)):
        raise _empty(paths[0])
    if (signal := recognise(file, layout)) in KNOWN_SIGNALS:
        return signal, []
    taken = {bare(name) for name in (*text_columns(file, layout, labelling), *labelling.ignore) if name}
    others = [name for name in signal.channels if bare(name) not in taken]
    left_out = [name for name in others if _NO_SENSOR.fullmatch(bare(name)) and name not in layout.columns]
    if not (channels := tuple(name for name in others if name not in left_out)):
        raise UserError(f"{file} has no column of numbers but its time and labels; give a recording")
    return Signal(signal.name, channels, ("",) * len(channels)), left_out


def read_all(paths: Sequence[Path], signal: Signal, layout: Layout, labelling: Labelling) -> list[Recording]:
    if labelling.ignore:
        _check_ignored(labelling.ignore, _files(paths, labelling), signal, layout)
    folders = [path.resolve() for path in paths if path.is_dir()]
    recordings: dict[tuple[str, float], Recording] = {}  # a file that two arguments reach counts once
    for path in paths:
        if (known := _public(path)) and signal != WRIST:
            raise UserError(f"{path} holds wrist recordings, not {', '.join(signal.channels)}; leave it out")
        found = _read_public(known, path) if known else read_folder(path, folders, signal, layout, labelling)
        if not found:
            raise _empty(path)
        recordings |= {(each.name, each.start): each for each in found}
    only_clips = all(each.clip for each in recordings.values())
    return [replace(each, clip=False) if only_clips else each for each in recordings.values()]


def credits_of(paths: Sequence[Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(known.credit for path in paths if (known := _public(path))))


def matching(recordings: Sequence[Recording], patterns: Sequence[str]) -> set[str]:
    """The groups that match any of some comma-separated wildcard patterns."""
    groups, found = sorted({each.group for each in recordings}), set[str]()
    for pattern in filter(None, map(str.strip, ",".join(patterns).split(","))):
        if not (matches := {group for group in groups if fnmatchcase(group.lower(), pattern.lower())}):
            raise unknown("group", pattern, groups[:40])
        found |= matches
    return found


def _files(paths: Sequence[Path], labelling: Labelling) -> Iterator[Path]:
    intervals = labelling.intervals and labelling.intervals.resolve()
    return (file for path in paths for file in list_recordings(path) if file.resolve() != intervals)


def _check_ignored(ignored: Sequence[str], files: Iterable[Path], signal: Signal, layout: Layout) -> None:
    """A misspelt heading would leave in the very column that was meant to go."""
    if needed := [name for name in ignored if bare(name) in map(bare, signal.channels)]:
        raise UserError(f"the model reads {needed[0]!r}, so --ignore cannot leave it out")
    headings: dict[str, str] = {}
    for file in files:
        headings |= {bare(name): name for name in list_columns(file, layout) if name}
        if not (ignored := [name for name in ignored if bare(name) not in headings]):
            return
    raise unknown("column in --ignore", ignored[0], list(headings.values())[:40])


def _read_public(known: PublicSet, folder: Path) -> list[Recording]:
    files = sorted(folder.glob(known.files))
    found = read_lazily([partial(_alone, known.read, path) for path in files], size_of(files), folder.name)
    return list(chain.from_iterable(found))


def _alone(read: Callable[[Path], Recording], path: Path) -> list[Recording]:
    return [read(path)]


def _public(path: Path) -> PublicSet | None:
    if known := public_set_in(path):
        return known
    for child in sorted(path.glob("*/")):
        if public_set_in(child):
            raise UserError(
                f"{path} holds whole data sets, such as {child.name}; name each one that you want"
            )
    return None


def _empty(path: Path) -> UserError:
    return UserError(f"{path} holds no recordings; give .csv, .gz or .xlsx files, or mark some clips first")
