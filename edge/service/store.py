"""What must outlive the process, in one SQLite file. The service never stops for its disk.

- Changes gather in memory, and `commit` writes them as one transaction. If that fails they stay in memory,
  `fault` says so, and the next commit tries again.
- Nothing is written while something that `restore` wanted is still unread, so it cannot be overwritten.
- Every record has a checksum. A damaged or emptied file is set aside, its sound records are copied to a new
  one, and `loss` says so until a person accepts it.
"""

import fcntl
import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, get_args
from zlib import crc32

import msgspec

from edge.core.events import Fault
from firmware_bridge.errors import UserError

FORMAT = 2  # format 1 had no checksums, and only the first four tables
FILE = "edgefuse.db"
Table = Literal["outbox", "alarms", "streams", "baselines", "mutes", "history", "notices", "flags"]

# SQLite's errors that tell of the disk or of another program. Any other means that the file is damaged.
_NOT_DAMAGE = ("BUSY", "LOCKED", "FULL", "IOERR", "READONLY", "CANTOPEN", "PERM", "NOMEM", "PROTOCOL")
_SOUND = "checksum IS crc(CAST(key AS BLOB), value)"
_ERRORS = (OSError, sqlite3.Error, UnicodeDecodeError)  # the last, when an error quotes a damaged name
LOSS = Fault(
    "state_lost",
    "the state file was damaged, so an open alarm may have been lost; check that all is well, "
    "then acknowledge this",
)

log = logging.getLogger("edgefuse")


class Store:
    def __init__(self, folder: Path, if_unwritten: str = "alerts are sent from memory") -> None:
        """`if_unwritten` is what the fault gives as the consequence of a disk that takes no write."""
        self.fault: Fault | None = None
        self.loss: Fault | None = None
        self._folder, self._path, self._if_unwritten = folder, folder / FILE, if_unwritten
        self._db: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._pending: dict[tuple[Table, str], bytes | None] = {}
        self._unwritten: set[tuple[Table, str]] = set()  # keys that the disk has never had
        self._unread: list[Callable[[], None]] = []  # what `restore` must call again
        self._unreadable = False  # whether a read has failed since the last try to write
        self._rereading = self._verified = False
        self._existed = self._path.exists()
        self._damaged: Path | None = None  # a file that was set aside, until its records are copied
        self.restore(self._recall_loss)
        self._write()  # which also goes on to a new file, if that read found this one damaged

    @property
    def restored(self) -> bool:
        """Whether everything that `restore` wanted has been read."""
        return not self._unread

    def close(self) -> None:
        self.commit()
        self._disconnect()
        if self._lock is not None:
            os.close(self._lock)

    def restore(self, reader: Callable[[], None]) -> None:
        """Call `reader`. If the file cannot be read now, call it again once it can, with only the disk's."""
        reader()
        if self._unreadable:
            self._unread.append(reader)

    def get(self, table: Table, key: str) -> bytes | None:
        if (table, key) in self._pending and not self._rereading:
            return self._pending[table, key]
        rows = self._read(f"SELECT key, value FROM {table} WHERE key = ? AND {_SOUND}", key)
        return rows[0][1] if rows else None

    def load[T](self, table: Table, key: str, shape: type[T]) -> T | None:
        """A record that holds JSON."""
        try:
            return msgspec.json.decode(value, type=shape) if (value := self.get(table, key)) else None
        except ValueError:  # it was damaged before it had a checksum
            self.delete(table, key)
            self.report_loss()
            return None

    def items(self, table: Table, newest: int = -1) -> list[tuple[str, bytes]]:
        """What is on disk, or only the `newest` of it, least recently written first."""
        rows = self._read(f"SELECT key, value FROM {table} WHERE {_SOUND} ORDER BY rowid DESC LIMIT {newest}")
        return rows[::-1]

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
        for waiting in [each for each in self._pending if each[0] == table][:-most]:
            del self._pending[waiting]  # or a dead disk would fill the memory
        for key, _ in self._read(f"SELECT key, NULL FROM {table} ORDER BY rowid DESC LIMIT -1 OFFSET {most}"):
            self._pending.setdefault((table, key), None)

    def report_loss(self) -> None:
        self.loss = LOSS
        self.put("flags", "loss", b"1")

    def accept_loss(self) -> None:
        if self.loss:
            self.loss = None
            self.delete("flags", "loss")

    def commit(self) -> None:
        if self._pending or self.fault:
            self._write()

    def _recall_loss(self) -> None:
        if self.get("flags", "loss"):
            self.loss = LOSS

    def _write(self) -> None:
        self._unreadable, self._rereading = False, True
        while self._unread and not self._unreadable:
            self.restore(self._unread.pop(0))
        self._rereading = False
        if self._unread:
            return
        try:
            with self._connect() as db:
                db.execute("BEGIN IMMEDIATE")
                if self.fault or not self._pending:  # prove that the disk takes a write
                    db.execute(f"PRAGMA user_version = {FORMAT}")
                for (table, key), value in self._pending.items():
                    if value is None:
                        db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
                    else:
                        record = (key, value, _checksum(key.encode(), value))
                        db.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", record)
        except _ERRORS as error:
            self._failed(error)
            return
        if self.fault:
            log.info("%s can be written again", self._folder)
        self.fault = None
        self._pending.clear()
        self._unwritten.clear()

    def _read(self, query: str, *values: str) -> list[tuple[str, bytes]]:
        if self._unreadable:  # each try could wait for a lock, so the next is left to `commit`
            return []
        try:
            return self._connect().execute(query, values).fetchall()
        except _ERRORS as error:
            self._failed(error)
            self._unreadable = True
            return []

    def _connect(self) -> sqlite3.Connection:
        if self._db:
            return self._db
        self._folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        self._claim()
        self._db = db = connect(self._path, timeout=0.2)
        version = format_of(db, self._path)
        if self._existed and not version:
            raise sqlite3.DatabaseError("the file is empty")
        # Unlike a write-ahead log, this journal leaves the file readable on a full or read-only disk.
        db.executescript("PRAGMA journal_mode=PERSIST; PRAGMA synchronous=FULL; PRAGMA cache_size=-128")
        if version < FORMAT:
            _migrate(db, self._damaged)
        self._existed, self._damaged = True, None
        if not self._verified:
            verify(db)
            self._verified = True
        return db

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

    def _failed(self, error: Exception) -> None:
        self._disconnect()
        name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        with suppress(OSError):
            if not isinstance(error, OSError) and not name.startswith(_NOT_DAMAGE):
                self._set_aside()
            elif not self._existed and not self._path.stat().st_size:
                self._path.unlink()  # or the next start would take it for a file that was emptied
        if not self.fault:
            cause = getattr(error, "strerror", None) or error
            remedy = "free some disk space, or check the permissions"
            if name == "BUSY":
                remedy = f"close the program that has {FILE} open"
            text = f"cannot write to {self._folder} ({cause}), so {self._if_unwritten}; {remedy}"
            self.fault = Fault("disk", text)
            log.error("%s", text)

    def _set_aside(self) -> None:
        self.report_loss()
        self._damaged = self._path.rename(f"{self._path}.damaged-{os.urandom(3).hex()}")
        self._existed = False
        log.error("the state file was damaged, and is kept as %s; starting a new one", self._damaged)


def connect(path: Path, *, timeout: float, mode: str = "rwc") -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    db = sqlite3.connect(uri, timeout=timeout, isolation_level=None, uri=True)
    db.create_function("crc", 2, _checksum, deterministic=True)
    return db


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """The file's format, which is 0 if it is empty. One that is newer than ours is refused."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, newer than {FORMAT}; upgrade edgefuse")
    return version


def _checksum(key: object, value: object) -> int | None:
    return crc32(value, crc32(key)) if isinstance(key, bytes) and isinstance(value, bytes) else None


def _migrate(db: sqlite3.Connection, damaged: Path | None) -> None:
    """Bring a new or older file to this format, with whatever is sound in a `damaged` one."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for table in get_args(Table):
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, value BLOB)")
            db.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
            db.execute(f"UPDATE {table} SET checksum = crc(CAST(key AS BLOB), value)")
            if damaged:
                with suppress(*_ERRORS), closing(connect(damaged, timeout=0, mode="ro")) as old:
                    sound = old.execute(f"SELECT * FROM {table} NOT INDEXED WHERE {_SOUND} ORDER BY rowid")
                    db.executemany(f"REPLACE INTO {table} VALUES (?, ?, ?)", sound)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def verify(db: sqlite3.Connection) -> None:
    unsound = (db.execute(f"SELECT 1 FROM {name} WHERE NOT {_SOUND}").fetchone() for name in get_args(Table))
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",) or any(unsound):
        raise sqlite3.DatabaseError("the file is damaged")
