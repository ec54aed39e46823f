"""The device's record of each alert, and of what became of it."""

import csv
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TextIO

import msgspec

from edge.service.store import FILE, Store, Table, connect, format_of, verify
from edge.service.topics import AlertMessage, Record
from firmware_bridge.errors import UserError

# Notices and tests have caps of their own, so that one outage of a fleet cannot push out its alarms.
KEPT: dict[Table, int] = {"history": 5000, "notices": 1000}
RECENT: dict[Table, int] = {"history": 100, "notices": 25}

_ALERT_COLUMNS = ["time", "node", "stream", "display_name", "kind", "severity", "reason", "follow_up"]
_RECORD_COLUMNS = ("outcome", "answered_by", "answered_at", "real", "marked_by")
_FORMULA_STARTS = tuple("=+-@\t\r")

_decode = msgspec.json.Decoder(Record).decode


class History:
    def __init__(self, store: Store) -> None:
        self.changed = True  # whoever publishes `recent` clears this
        self._store, self._grown = store, False
        self._recent: dict[Table, dict[str, Record]] = {table: {} for table in KEPT}
        store.restore(self._restore)

    def write(self, record: Record) -> None:
        table: Table = "notices" if record.alert.is_notice or record.alert.test else "history"
        recent = self._recent[table]
        recent[record.alert.id] = record
        if len(recent) > RECENT[table]:
            del recent[next(iter(recent))]
        self._store.put(table, record.alert.id, msgspec.json.encode(record))
        self.changed = self._grown = True

    def find(self, stream: str, alert_id: str) -> Record | None:
        found = (self._store.load(table, alert_id, Record) for table in KEPT)
        return next((record for record in found if record and record.alert.stream == stream), None)

    def trim(self) -> None:
        if self._grown:
            for table, most in KEPT.items():
                self._store.trim(table, most)
            self._grown = False

    def recent(self) -> list[Record]:
        """Newest first."""
        return _in_order(record for table in self._recent.values() for record in table.values())[::-1]

    def _restore(self) -> None:
        for table, most in RECENT.items():
            stored = {key: _decode(value) for key, value in self._store.items(table, newest=most)}
            self._recent[table] = dict(list((stored | self._recent[table]).items())[-most:])
        self.changed = True


def read_history(folder: Path) -> list[Record]:
    """Every record in a state folder, oldest first. A service may be running in it."""
    path = folder / FILE
    try:
        path.open("rb").close()  # SQLite would not say why it cannot
        with closing(connect(path, timeout=5.0, mode="ro")) as db:
            if format_of(db, path) == 1:  # that release kept only the open alarms
                lists = (msgspec.json.decode(each, type=list[AlertMessage]) for each in _values(db, "alarms"))
                return _in_order(Record(alert, "open") for alerts in lists for alert in alerts)
            verify(db)
            values = [value for table in KEPT for value in _values(db, table)]
        return _in_order(map(_decode, values))
    except FileNotFoundError:
        raise UserError(
            f"there is no history in {folder}; run this as the service's user, or set state_dir"
        ) from None
    except PermissionError:
        raise UserError(f"no permission to read {path}; run this with sudo") from None
    except (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path} ({error}); start the service, which repairs it") from None


def write_csv(records: Iterable[Record], file: TextIO, clips: Mapping[str, str | None] = {}) -> None:
    """`clips` holds the path of each alert's clip, by its id."""
    writer = csv.writer(file)
    writer.writerow([*_ALERT_COLUMNS, "score", "cells", "cause", *_RECORD_COLUMNS, "id", "clip_file"])
    for record in records:
        alert = record.alert
        row = [getattr(alert, column) for column in _ALERT_COLUMNS]
        row += [alert.score, " ".join(map(str, alert.cells)), alert.cause or None]
        row += [*(getattr(record, column) for column in _RECORD_COLUMNS), alert.id, clips.get(alert.id)]
        writer.writerow(map(_as_text, row))


def _as_text(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    formula = isinstance(value, str) and value.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{value}" if formula else value


def _values(db: sqlite3.Connection, table: Table) -> list[bytes]:
    return [value for (value,) in db.execute(f"SELECT value FROM {table} ORDER BY rowid")]


def _in_order(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: (record.alert.time or "", record.alert.sequence or 0))
