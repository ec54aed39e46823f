"""The recordings in a folder or a zip. One recording may be several files, and is known by its main one."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.recordings.columns import named_channels
from firmware_bridge.recordings.exports import open_table
from firmware_bridge.recordings.files import File
from firmware_bridge.recordings.messages import is_message_log
from firmware_bridge.recordings.sensor_files import sensor_named, sensor_of, sibling
from firmware_bridge.signals import WRIST

MAX_ZIPPED = 200  # files and folders in a zip
INTERVAL_FILES = ("labels", "intervals")
NO_RECORDINGS = (*INTERVAL_FILES, "readme", "license", "licence", "notes")  # as `stem_of` gives their names
_DEEPEST = 4  # levels of folders
_SKIPPED_FOLDERS = re.compile(r"meta|magnetometer|__macosx|\..*", re.IGNORECASE)
_DATA = re.compile(r"[^.~].*\.(csv|tsv|txt|dat|log|xls[xm]|json|jsonl|ndjson)(\.gz)?", re.IGNORECASE)
_NOT_SAMPLES = re.compile("uncalibrated|headphone|metadata|annotation|readme|licen[cs]e", re.IGNORECASE)
_WATCH = re.compile("wristmotion|watch(total)?accel", re.IGNORECASE)  # as Sensor Logger names them


def each_recording(paths: Iterable[Path]) -> list[Path]:
    """The paths, with a folder of several recordings replaced by those."""
    found: list[Path] = []
    for path in paths:
        inside = [Path(str(file)) for file in _recordings_in(path)] if path.is_dir() else []
        zips = sorted(path.glob("*.zip"))
        found += inside + zips if len(inside) > 1 or zips else [path]
    return without_gyroscope_files(found)


def main_file(path: Path) -> File:
    """The file itself, or the main one of the only recording in a folder or zip."""
    if not _is_container(path):
        return path
    if not (files := _recordings_in(path)):
        raise UserError(f"{path} holds no recording; give a CSV file, or a folder or zip that holds one")
    if len(files) > 1:
        remedy = "name its files instead" if path.is_dir() else "unpack it, and name its files instead"
        raise UserError(f"{path} holds several recordings; {remedy}")
    return files[0]


def without_gyroscope_files[AnyFile: File](files: Iterable[AnyFile]) -> list[AnyFile]:
    """The files, less each that is read along with an accelerometer's file among them."""
    listed = list(files)
    known = set(map(str, listed))

    def is_read_with_another(file: File) -> bool:
        if not _is_container(file) and (main := str(sibling(file, "accel"))) in known and main != str(file):
            with suppress(UserError), open_table(file) as table:
                return sensor_of(table) is not None
        return False

    return [file for file in listed if not is_read_with_another(file)]


def stem_of(file: File) -> str:
    return file.name.partition(".")[0].lower()


def _is_container(path: File) -> bool:
    return path.is_dir() or path.name.lower().endswith(".zip")


def _recordings_in(path: Path) -> list[File]:
    try:
        folder: File = path if path.is_dir() else zipfile.Path(path)
        if isinstance(folder, zipfile.Path) and len(folder.root.namelist()) > MAX_ZIPPED:
            raise UserError(f"{path} holds over {MAX_ZIPPED} files; unpack it, and name its files instead")
        files = list(_data_files(folder, _DEEPEST))
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"cannot open {path} ({error}); check the path, or copy it again") from None
    # The files beside an accelerometer's are other sensors', unless they are whole recordings.
    named = [file for file in files if _WATCH.match(file.name) or _is_named_for_acceleration(file)]
    exports, kept = {str(file.parent) for file in named}, set(map(str, named))
    files = [
        file for file in files if str(file.parent) not in exports or str(file) in kept or _is_whole(file)
    ]
    with_watch = {str(file.parent) for file in named if _WATCH.match(file.name)}
    return without_gyroscope_files(
        file for file in files if _WATCH.match(file.name) or str(file.parent) not in with_watch
    )


def _is_named_for_acceleration(file: File) -> bool:
    """A lone `A` may be anything."""
    return "acc" in file.name.lower() and sensor_named(file) == "accel"


def _is_whole(file: File) -> bool:
    with suppress(UserError), open_table(file) as table:
        return "ax" in named_channels(table, WRIST)
    return is_message_log(file)


def _data_files(folder: File, depth: int) -> Iterator[File]:
    entries: list[File] = list(folder.iterdir())
    for entry in sorted(entries, key=str):
        if entry.is_dir():
            if depth and not _SKIPPED_FOLDERS.fullmatch(entry.name):
                yield from _data_files(entry, depth - 1)
        elif _DATA.fullmatch(entry.name) and not (
            _NOT_SAMPLES.search(entry.name) or stem_of(entry) in NO_RECORDINGS
        ):
            yield entry
