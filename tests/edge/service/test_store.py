import sqlite3
from contextlib import closing

import pytest

from edge.service import outbox
from edge.service.outbox import Outbox
from edge.service.store import FILE, Store
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import Broker, Connection


def test_what_is_committed_is_there_in_order_after_a_restart(tmp_path):
    with closing(Store(tmp_path)) as store:
        for key in "cab":
            store.put("outbox", key, key.encode())
        store.commit()
        store.delete("outbox", "a")
    with closing(Store(tmp_path)) as store:
        assert store.items("outbox") == [("c", b"c"), ("b", b"b")]
        store.trim("outbox", 1)
        assert (store.get("outbox", "c"), store.get("outbox", "b")) == (None, b"b")


def test_changes_wait_in_memory_for_a_disk_that_comes_back(tmp_path):
    folder = tmp_path / "state"
    folder.touch()
    with closing(Store(folder)) as store:
        store.put("alarms", "wrist", b"open")
        store.commit()
        assert "cannot write" in store.fault
        assert store.get("alarms", "wrist") == b"open"
        folder.unlink()
        store.commit()
        assert (store.fault, store.items("alarms")) == (None, [("wrist", b"open")])


def test_a_damaged_file_is_kept_aside_and_a_new_one_begun(tmp_path):
    (tmp_path / FILE).write_bytes(b"not a database" * 100)
    with closing(Store(tmp_path)) as store:
        store.commit()
        assert store.fault is None
    assert [path.read_bytes() for path in tmp_path.glob("*.damaged-*")] == [b"not a database" * 100]


def test_a_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 2")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(UserError, match="upgrade edgefuse"):
        Store(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


def test_a_full_outbox_takes_from_the_stream_that_fills_it(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "CAPACITY", 4)
    with closing(Store(tmp_path)) as store:
        box = Outbox(store, Connection(Broker()))
        box.add("quiet", "q", b"")
        for count in range(10):
            box.add("noisy", str(count), b"")
        store.commit()
        assert [key for key, _ in store.items("outbox")] == ["q", "7", "8", "9"]
        assert (len(box), box.dropped) == (4, 7)
