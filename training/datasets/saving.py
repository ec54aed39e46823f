"""Writes recordings as plain CSV: a folder a person, and a labels.csv, which every command takes."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import Signal
from training.datasets.recording import Recording


def save_all(recordings: Sequence[Recording], signal: Signal, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty; give a new folder for --save-recordings")
    rows: list[tuple[object, ...]] = [("file", "start", "end", "label", "impact")]
    for recording in recordings:
        group, name = (
            re.sub(r"\W+", "_", text).strip("_")[-100:] for text in (recording.group, recording.name)
        )
        path = folder / group / f"{name}.csv"
        while path.exists():
            path = path.with_stem(f"{path.stem}_")
        path.parent.mkdir(parents=True, exist_ok=True)
        with RecordingWriter(path, signal) as writer:
            for block in recording.blocks():
                writer.write(block)
        for start, end, label, impact in recording.spans:
            rows.append((path.relative_to(folder).as_posix(), start, end, label.lstrip("=+-@"), impact))
    if all(each.unlabelled and not each.spans for each in recordings):
        return  # an empty table would say that all of it is normal
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
