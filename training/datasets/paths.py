"""What paths say: which files are recordings, which folder names the class, and which the person."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from firmware_bridge.conventions.names import bare
from firmware_bridge.errors import UserError
from firmware_bridge.recordings.folders import INTERVAL_FILES, NO_RECORDINGS, stem_of, without_gyroscope_files
from training.datasets.labels import FAULTS, canonical
from training.datasets.recording import FALL, NORMAL

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx")
_OTHER_SUFFIXES = (".zip", ".json", ".jsonl")  # beside tables, these are more often archives and settings
_EXPORT_MARKS = ("Metadata.csv", "meta")  # in the folder that Sensor Logger or phyphox makes of one recording
_PERSON = r"(?i)(?<![a-z])(?:person|subject|subj|sub|participant|user|machine|device|[psu])[ _-]?\d+"
_UNMARKED = "unmarked"  # clips that nobody has judged yet
_MOST_ABOVE = 2  # folders above an argument's own that may name its class


class RecordingPath(NamedTuple):
    """A recording's path, taken apart."""

    path: Path
    source: str  # the data set
    folders: tuple[str, ...]  # between the source's and the file, but for one that is plainly a class
    guess: int | None  # which of those is taken for the class, if nothing else gives labels
    label: str | None  # None for a file that lies beside the folders of classes

    def group(self, pattern: str | None, *, labels: bool) -> str:
        """`labels` says whether the path gives the label, so that one of its folders names no person."""
        folders = [name for at, name in enumerate(self.folders) if not labels or at != self.guess]
        if self.is_clip:
            return self.path.resolve().parent.parent.name
        if pattern:
            try:
                found = re.search(pattern, self.path.as_posix())
            except re.error as error:
                raise UserError(
                    f"--group-pattern is not a regular expression ({error}); correct it"
                ) from None
            if not found:
                raise UserError(
                    f"--group-pattern does not match {self.path}; correct it, or leave that file out"
                )
            return found[1 if found.lastindex else 0]
        if person := re.search(_PERSON, "/".join([*folders, self.path.name])):
            return bare(person[0])
        return folders[0] if folders else str(self.path)

    @property
    def is_clip(self) -> bool:
        """The service keeps them as clips/<stream>/<class>/<alert id>.csv."""
        stream = self.path.resolve().parent.parent
        return stream.parent.name == "clips" or (stream / _UNMARKED).is_dir()


def list_recordings(root: Path) -> list[Path]:
    if not root.exists():
        raise UserError(f"there is no {root}; give a recording, or a folder of them")
    if root.is_file() or _is_export(root):
        return [root]
    hidden = (".", "~$", "__MACOSX")
    entries = [path for path in root.iterdir() if root.name != _UNMARKED and not path.name.startswith(hidden)]
    # A link to a folder above would be followed without end.
    folders = [
        path for path in entries if path.is_dir() and not root.resolve().is_relative_to(path.resolve())
    ]
    files = [path for path in entries if path.is_file() and stem_of(path) not in NO_RECORDINGS]
    inside = [path for folder in folders for path in list_recordings(folder)]
    tables = [path for path in files if path.suffix.lower() in _SUFFIXES] + inside
    return sorted(tables or [path for path in files if path.suffix.lower() in _OTHER_SUFFIXES])


def find_intervals(root: Path) -> Path | None:
    entries = sorted((root if root.is_dir() else root.parent).iterdir())
    return next((p for p in entries if stem_of(p) in INTERVAL_FILES and p.suffix.lower() in _SUFFIXES), None)


def find_places(root: Path, folders_given: Sequence[Path], expected: Collection[str]) -> list[RecordingPath]:
    """Each recording under one argument, given all that are folders, and any labels that are expected.

    A recording's label is the first of these that it has: a folder whose name is a known class; its folder at
    the level where the others have their class; its own name, if that is a known class; the argument's name.
    """

    def names_class(name: str) -> bool:
        return canonical(name) in (NORMAL, FALL, *FAULTS, *expected)

    paths = without_gyroscope_files(list_recordings(root))
    own = root.parent if paths == [root] else root
    top, inside = own.resolve(), [path.relative_to(own).parts[:-1] for path in paths]
    named = Counter(at for parts in inside for at, name in enumerate(parts) if names_class(name))
    above: tuple[str, ...] = ()
    if named:
        class_level: int | None = named.most_common(1)[0][0]
    elif folder := _class_folder(top, folders_given, names_class):
        top, above, class_level = folder.parent, top.relative_to(folder.parent).parts, 0
    else:
        class_level = _first_unlike_people(inside)

    beside_classes = class_level is not None or (
        root.is_file() and any(each.parent == top for each in folders_given)
    )
    places = []
    for path, parts in zip(paths, inside, strict=True):
        folders, stem = [*above, *parts], stem_of(path).strip("0123456789 _-()")
        levels = [at for at, name in enumerate(folders) if names_class(name) or (above and at == 0)]
        label, guess = None, None
        if levels:
            label = folders.pop(levels[-1])
        elif class_level is not None and class_level < len(folders):
            label, guess = folders[class_level], class_level
        elif stem and names_class(stem):
            label = stem
        elif not beside_classes:
            label = top.name
        places.append(RecordingPath(path, top.name, tuple(folders), guess, label))
    return places


def _class_folder(folder: Path, given: Sequence[Path], names_class: Callable[[str], bool]) -> Path | None:
    """The folder itself if it or an argument beside it names a class, or one above among other classes."""
    beside = [each for each in given if each.parent == folder.parent]
    if any(names_class(each.name) for each in (beside if folder in beside else [folder])):
        return folder
    for parent in folder.parents[:_MOST_ABOVE]:
        if names_class(parent.name) and sum(names_class(each.name) for each in parent.parent.iterdir()) > 1:
            return parent
    return None


def _first_unlike_people(folders: Sequence[tuple[str, ...]]) -> int | None:
    for level in range(max(map(len, folders), default=0)):
        if not all(re.search(_PERSON, parts[level]) for parts in folders if len(parts) > level):
            return level
    return None


def _is_export(folder: Path) -> bool:
    entries = list(folder.iterdir())
    return any(each.name in _EXPORT_MARKS for each in entries) and any(
        each.is_file() and re.match("(?i)(total|linear )?accel|wristmotion", each.name) for each in entries
    )
