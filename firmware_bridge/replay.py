"""Plays samples as their device would send them. `speed` is times real time, or 0 for no waiting."""

import os
import time
import tty
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from select import POLLHUP, poll, select

import msgspec
import numpy as np

from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.errors import UserError
from firmware_bridge.gateways.payloads import MAX_CONTAINERS, MAX_PAYLOAD, MAX_ROWS
from firmware_bridge.resample import Resampler
from firmware_bridge.signals import WRIST, Block, Floats, Signal
from firmware_bridge.transports.mqtt import Connection, Published
from firmware_bridge.wire import frames, text, witmotion

LONGEST_PAUSE = 30.0  # seconds of the recording: a night spent parked passes as quickly as this
# MQTT cannot tell a sender that a subscriber is falling behind, so a replay keeps to what the service takes.
MOST_MESSAGES = 1000  # a second
MOST_BYTES = 1 << 20  # a second
_LONGEST_BURST = 0.05  # seconds of those allowances that may be saved up
_IN_FLIGHT = 16  # messages
_LONGEST_NUMBER = 32  # bytes of JSON
_PATIENCE = 10.0  # seconds for which a port may stay full before its reader is looked for
_STEADY_BLOCK = 12  # rows in a band's message
_OPENING = 500  # the first messages, which hold as many rows as a device's would
_BEHIND = 8  # messages overdue, from which later rows go in larger blocks


class Pty:
    """A pseudo-terminal that stands in for a device's port, at `path`."""

    def __init__(self, link: Path | None = None) -> None:
        """`link` is a fixed name for it, which lasts as long as it does."""
        self._link = link

    def __enter__(self) -> Pty:
        link = self._link
        left_over = link and link.is_symlink() and os.path.realpath(link).startswith("/dev/pts/")
        if link and os.path.lexists(link) and not left_over:
            raise UserError(f"{link} exists already; remove it, or choose another name for the link")
        self._device, self._port = os.openpty()
        tty.setraw(self._port)
        os.set_blocking(self._device, False)
        self.path = os.ttyname(self._port)
        if link:
            link.unlink(missing_ok=True)
            link.symlink_to(self.path)
        return self

    def __exit__(self, *_: object) -> None:
        if self._link and os.path.realpath(self._link) == self.path and self._link.is_symlink():
            self._link.unlink()
        os.close(self._device)
        os.close(self._port)

    def write(self, data: bytes) -> None:
        """Waits while the reader is behind, and for a while if it has gone, as it may be restarting."""
        left = memoryview(data)
        while left:
            if select([], [self._device], [], _PATIENCE)[1]:
                with suppress(BlockingIOError):
                    left = left[os.write(self._device, left) :]
            elif not self._has_reader():
                raise UserError(f"nothing reads {self.path} any more; start its reader, and play again")

    def wait_for_reader(self) -> None:
        """Return once someone has read or discarded a newline: pyserial discards what waits when it opens."""
        self.write(b"\n")
        while self._unread():
            time.sleep(0.01)
        time.sleep(0.25)  # a reader may discard again as it sets the port up

    def drain(self) -> None:
        """Return once the reader has taken everything or has gone, since closing throws the rest away."""
        while self._unread() and self._has_reader():
            time.sleep(0.01)

    def _unread(self) -> bool:
        # The wait is for what the kernel has yet to hand over, just after the reader has made room.
        return bool(select([self._port], [], [], 0.05)[0])

    def _has_reader(self) -> bool:
        """The device end hangs up when nobody holds the port, so let go of it for a moment."""
        os.close(self._port)
        watcher = poll()
        watcher.register(self._device, POLLHUP)
        held = not watcher.poll(0)
        self._port = os.open(self.path, os.O_RDWR | os.O_NOCTTY)
        return held


def at_device_rate(blocks: Iterable[Block]) -> tuple[float, Iterator[Block]]:
    """A steady recording's rate, and its rows exactly that far apart, as a reader that counts them assumes.

    Rows that are so already are unchanged. A few lost samples are filled in just as scoring would fill them.
    A port cannot say "no reading", so an absent gyroscope gives zeros, which are judged alike.
    """
    blocks = iter(blocks)
    first = next(blocks)
    if (period := sample_period(_times(first), span=1)) <= 0:
        raise UserError("the recording is too short to show its rate; give a longer one")
    rate = _usual_rate(1 / period)
    return rate, _on_grid(chain([first], blocks), float(_times(first)[0]), rate)


def _usual_rate(exact: float) -> float:
    """A rate that is no whole number, and is within 2% of a multiple of five, is taken for that."""
    nominal, whole = 5 * round(exact / 5), abs(exact - round(exact)) < 1e-4 * exact
    return nominal if not whole and abs(nominal - exact) < 0.02 * exact else float(f"{exact:.4g}")


def _on_grid(blocks: Iterable[Block], origin: float, rate: float) -> Iterator[Block]:
    period = round(1 / rate, 6)  # the resampler counts microseconds, so time is stretched to fit them
    resampler = Resampler(1 / period)
    for block in blocks:
        slots = (_times(block) - origin) * rate
        slots = np.where(np.abs(slots - slots.round()) < 2e-6 * rate, slots.round(), slots)
        for run in resampler.push(np.nan_to_num(block.samples), slots * period):
            slots = run.origin / period + run.offset + np.arange(len(run.samples))
            yield Block(run.samples, origin + slots / rate)


def paced(blocks: Iterable[Block], speed: float, step: int = 1) -> Iterator[Block]:
    """Rows as they fall due, in multiples of `step`. Deadlines count from the start, so none drifts."""
    start, elapsed, last = time.monotonic(), 0.0, None
    for block in blocks:
        t, at = _times(block), 0
        if not speed:
            yield block
            continue
        pauses = np.diff(t, prepend=t[0] if last is None else last).clip(0, LONGEST_PAUSE)
        due = elapsed + pauses.cumsum() / speed
        elapsed, last = float(due[-1]), t[-1]
        while at < len(t):
            time.sleep(max(0.0, start + due.item(min(at + step, len(t)) - 1) - time.monotonic()))
            ready = int(np.searchsorted(due, time.monotonic() - start, "right")) - at
            stop = at + max(step, ready - ready % step)
            yield block.rows(slice(at, stop))
            at = stop


def play_serial(
    blocks: Iterable[Block],
    write: Callable[[bytes], object],
    *,
    signal: Signal = WRIST,
    rate: float = 25,
    format: str = "csv",
    timed: bool = False,
    speed: float = 1,
) -> int:
    """Send rows in a wire format, and return how many. With `timed`, each line begins with its time."""
    rows, origin = 0, None
    if format == "csv":
        write(b"\n")  # a reader drops what comes before the first newline
    for block in paced(blocks, speed):
        samples, t = block.samples, _times(block)
        origin = t[0] if origin is None else origin
        if format == "frames":
            write(frames.encode(samples, np.rint((t - origin) * rate).astype(int).tolist(), signal))
        elif format == "witmotion":
            write(witmotion.encode(samples))
        else:
            write(text.encode(np.column_stack((t.round(6), samples)) if timed else samples))
        rows += len(samples)
    return rows


def play_mqtt(
    blocks: Iterable[Block], connection: Connection, topic: str, signal: Signal, *, speed: float = 1
) -> int:
    """Publish rows as JSON with their times. Returns how many, once the broker has accepted them all."""
    rows, earliest = 0, time.monotonic()
    unconfirmed: set[int | None] = set()

    def wait_until_at_most(count: int) -> None:
        while len(unconfirmed) > count:
            notices = connection.wait_for(lambda notice: isinstance(notice, Published))
            unconfirmed.difference_update(each.ticket for each in notices if isinstance(each, Published))

    usual = _STEADY_BLOCK if signal.fixed_rate else 1
    for block in paced(blocks, speed, usual):
        count = len(block.samples)
        behind = count > _BEHIND * usual and rows + count > _OPENING * usual
        size = min(_most_rows(block), MAX_ROWS if behind else usual)
        for at in range(0, count, size):
            payload = _message(block.rows(slice(at, at + size)), signal, arrays=size > 1)
            time.sleep(max(0.0, earliest - time.monotonic()))
            share = max(1 / MOST_MESSAGES, len(payload) / MOST_BYTES)  # of a second, that this one uses up
            earliest = max(earliest, time.monotonic() - _LONGEST_BURST) + share
            unconfirmed.add(connection.publish(topic, payload, qos=1))
            wait_until_at_most(_IN_FLIGHT)
        rows += count
    wait_until_at_most(0)
    return rows


def _most_rows(block: Block) -> int:
    """How many one message can hold. Several rows take an array for each column, and three objects."""
    numbered = sum(len(each.numbers) for each in (block.cells, block.temps) if each)
    columns = 1 + block.samples.shape[1] + numbered
    return max(1, MAX_PAYLOAD // _LONGEST_NUMBER // columns) if columns + 3 < MAX_CONTAINERS else 1


def _message(block: Block, signal: Signal, *, arrays: bool) -> bytes:
    def by_name(names: Iterable[object], table: Floats) -> dict[str, object]:
        return dict(zip(map(str, names), (table.T if arrays else table[0]).tolist(), strict=True))

    message = by_name(("t", *signal.channels), np.column_stack((_times(block).round(6), block.samples)))
    for family, inputs in (("cells", block.cells), ("temps", block.temps)):
        if inputs:
            message[family] = by_name(*inputs)
    return msgspec.json.encode(message)


def _times(block: Block) -> Floats:
    if block.t is None:
        raise ValueError("a replay needs each row's time")
    return block.t
