"""What must outlive the process, in one SQLite file.

Changes gather in memory and `commit` writes them as one transaction. If the disk fails they stay in
memory, `fault` says so, and the next commit tries again: the service never stops for its disk.
"""

import fcntl
import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from firmware_bridge.errors import UserError

FORMAT = 1
FILE = "edgefuse.db"
Table = Literal["outbox", "alarms", "streams", "baselines"]

log = logging.getLogger("edgefuse")


class Store:
    def __init__(self, folder: Path) -> None:
        self.fault: str | None = None
        self._folder = folder
        self._db: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._pending: dict[tuple[Table, str], bytes | None] = {}
        self._unwritten: set[tuple[Table, str]] = set()  # keys that the disk has never had
        self._write()

    def close(self) -> None:
        self.commit()
        self._disconnect()
        if self._lock is not None:
            os.close(self._lock)

    def get(self, table: Table, key: str) -> bytes | None:
        if (table, key) in self._pending:
            return self._pending[table, key]
        rows = self._read(f"SELECT key, value FROM {table} WHERE key = ?", key)
        return rows[0][1] if rows else None

    def items(self, table: Table) -> list[tuple[str, bytes]]:
        """What is on disk, least recently written first."""
        return self._read(f"SELECT key, value FROM {table} ORDER BY rowid")

    def put(self, table: Table, key: str, value: bytes) -> None:
        self._pending[table, key] = value

    def add(self, table: Table, key: str, value: bytes) -> None:
        """`put` for a key that is new, so that deleting it again leaves nothing waiting for a dead disk."""
        self.put(table, key, value)
        self._unwritten.add((table, key))

    def delete(self, table: Table, key: str) -> None:
        if (table, key) in self._unwritten:
            self._unwritten.remove((table, key))
            del self._pending[table, key]
        else:
            self._pending[table, key] = None

    def trim(self, table: Table, most: int) -> None:
        """Delete all but the `most` that were written last."""
        for key, _ in self._read(f"SELECT key, NULL FROM {table} ORDER BY rowid DESC LIMIT -1 OFFSET {most}"):
            self._pending.setdefault((table, key), None)

    def commit(self) -> None:
        if self._pending or self.fault:
            self._write()

    def _write(self) -> None:
        try:
            with self._connect() as db:
                db.execute("BEGIN IMMEDIATE")
                if self.fault or not self._pending:  # prove that the disk takes a write
                    for table in get_args(Table):
                        db.execute(f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, value BLOB)")
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                for (table, key), value in self._pending.items():
                    if value is None:
                        db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
                    else:
                        db.execute(f"REPLACE INTO {table} VALUES (?, ?)", (key, value))
        except (OSError, sqlite3.Error) as error:
            self._failed(error)
            return
        if self.fault:
            log.info("%s can be written again", self._folder)
        self.fault = None
        self._pending.clear()
        self._unwritten.clear()

    def _read(self, query: str, *values: str) -> list[tuple[str, bytes]]:
        try:
            return self._connect().execute(query, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            self._failed(error)
            return []

    def _connect(self) -> sqlite3.Connection:
        if self._db is None:
            self._folder.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._claim()
            self._db = db = sqlite3.connect(self._folder / FILE, timeout=0.2, isolation_level=None)
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise UserError(
                    f"{self._folder / FILE} has format {version}, newer than {FORMAT}; upgrade edgefuse"
                )
            # Unlike a write-ahead log, this journal leaves the file readable on a full or read-only disk.
            db.executescript("PRAGMA journal_mode=PERSIST; PRAGMA synchronous=FULL; PRAGMA cache_size=-128")
        return self._db

    def _claim(self) -> None:
        if self._lock is None:
            self._lock = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(
                    f"another edgefuse uses {self._folder}; stop it, or set another state_dir"
                ) from None

    def _disconnect(self) -> None:
        if self._db:
            with suppress(sqlite3.Error):
                self._db.close()
        self._db = None

    def _failed(self, error: OSError | sqlite3.Error) -> None:
        self._disconnect()
        if getattr(error, "sqlite_errorname", None) in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            aside = self._folder / f"{FILE}.damaged-{os.urandom(3).hex()}"
            with suppress(OSError):
                (self._folder / FILE).rename(aside)
                log.error("the state file was damaged, and is kept as %s; starting a new one", aside)
        if not self.fault:
            cause = getattr(error, "strerror", None) or error
            self.fault = (
                f"cannot write to {self._folder} ({cause}), so alerts are sent from memory; "
                "free some disk space, or check the permissions"
            )
            log.error("%s", self.fault)
