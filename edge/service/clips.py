"""The samples that led up to each alert, as ordinary recordings in a capped folder.

A clip starts in `<stream>/unmarked/`. Marking moves it to a folder named for its class, which is how
`edgefuse train` reads labels.
"""

import logging
import os
import re
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.service.topics import LARGEST_PAYLOAD, Clip
from firmware_bridge.errors import UserError
from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import Block, Floats, Signal

UNMARKED, FALSE_ALARM = "unmarked", "normal"
NO_CLIP = "the device has no clip of that alert"
MOST_MARKED = 2000  # these are someone's work, so at the cap new marks are refused and none is deleted

log = logging.getLogger("edgefuse")


def clip_message(alert_id: str, signal: Signal, clip: Block) -> bytes:
    """A clip as it is published. One of very many cells loses its first rows, until it fits."""
    assert clip.t is not None
    message = Clip(
        id=alert_id,
        channels=list(signal.channels),
        units=list(signal.units),
        t=clip.t.round(3).tolist(),
        samples=_table(clip.samples),
    )
    if clip.cells:
        message.cell_numbers, message.cells = clip.cells.numbers, _table(clip.cells.values)
    if clip.temps:
        message.probe_numbers, message.probes = clip.temps.numbers, _table(clip.temps.values)
    payload = msgspec.json.encode(message)
    if len(payload) > LARGEST_PAYLOAD and len(clip.t) > 1:
        return clip_message(alert_id, signal, clip.rows(slice(len(clip.t) // 2, None)))
    return payload


def _table(values: Floats) -> list[list[float | None]]:
    rows: list[list[float | None]] = values.astype(float).round(4).tolist()  # NaN is written as null
    return rows


class ClipFolder:
    def __init__(self, folder: Path, keep: int) -> None:
        self._folder, self._keep = folder, keep
        self._unmarked: deque[Path] = deque()  # oldest first
        with suppress(OSError):
            self._unmarked += sorted(folder.glob(f"*/{UNMARKED}/*.csv"), key=os.path.getmtime)

    def save(self, stream: str, alert_id: str, signal: Signal, clip: Block) -> None:
        while self._unmarked and len(self._unmarked) >= self._keep:
            with suppress(OSError):
                self._unmarked.popleft().unlink()
        if not self._keep:
            return
        draft = self._folder / stream / UNMARKED / ".draft"
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            with RecordingWriter(draft, signal) as writer:
                writer.write(clip)
            self._unmarked.append(draft.replace(draft.with_name(f"{alert_id}.csv")))
        except (OSError, ValueError) as error:
            log.warning("%s: cannot save the alert's clip (%s)", stream, error)
            with suppress(OSError):
                draft.unlink()

    def find(self, stream: str, alert_id: str) -> str | None:
        """Where an alert's clip is, marked or not. This is asked for each record, so it avoids pathlib."""
        folder = f"{self._folder}/{stream}"
        with suppress(OSError):
            paths = (f"{folder}/{label}/{alert_id}.csv" for label in os.listdir(folder))  # noqa: PTH208
            return next(filter(os.path.isfile, paths), None) if alert_id.isalnum() else None
        return None

    def mark(self, stream: str, alert_id: str, label: str) -> None:
        """File a clip under a class, or under another if it was marked before. UserError says why not."""
        if (found := self.find(stream, alert_id)) is None:
            raise UserError(NO_CLIP)
        target = self._folder / stream / re.sub(r"[^\w-]", "_", label)
        try:
            marked = (folder for folder in self._folder.glob("*/*/") if folder.name != UNMARKED)
            if sum(len(os.listdir(folder)) for folder in marked) >= MOST_MARKED:  # noqa: PTH208
                raise UserError(f"the device holds {MOST_MARKED} marked clips, its limit; move them away")
            target.mkdir(exist_ok=True)
            Path(found).replace(target / f"{alert_id}.csv")
        except OSError as error:
            raise UserError(f"the clip cannot be moved ({error.strerror}); check the device's disk") from None
        with suppress(ValueError):  # it was marked before
            self._unmarked.remove(Path(found))
