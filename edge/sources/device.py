"""Reads one device through a port, waking as seldom as it can without making an alert late.

Waking for each sample would cost more than all the scoring. So it reads what waits a few times a second
(unplugging destroys what is unread), and decodes that only when a window may be due. For the last sample
of such a window, and whenever the port is silent or faster than real time, it waits on the port.
Each wake finds the processor's caches cold, so a read that decodes nothing touches as little code as it can.
"""

import math
from abc import abstractmethod
from contextlib import closing
from select import select
from time import monotonic
from typing import Any

from edge.core.events import Fault
from edge.sources.band import Band
from edge.sources.link import Tally
from edge.sources.source import BrokerState, Host, Source, SourcedStream
from firmware_bridge.transports.port import Packet, Port, PortError
from firmware_bridge.wire import Decoder

READ_INTERVAL = 0.24  # seconds, at most
CAPTURE = 2.0  # seconds that `check` listens for, to suggest settings
_MOST_CAPTURED = 4096  # reads
_BURST = 2048  # bytes: half of what a terminal holds, and so the most that may gather between reads
_FAST = 1.3  # times real time
_FEW_EARLY = 3  # rows that may come sooner than a live device would send them
_PACE_MEMORY = 20.0  # seconds over which a device's clock is compared with ours
_LONGEST_UNSEEN = 0.025  # seconds for which a window's last sample may lie unread: half of an alert's 50 ms
_LEAST_WAIT = 0.01  # seconds after part of a line, or garbage, so as never to spin on single bytes
_BUTTON_WAIT = 0.8  # seconds for which a press may lie undecoded


class DeviceSource(Source):
    retry = 0.5  # seconds between tries to open the port

    def __init__(
        self, config: SourcedStream, host: Host[Any], decoder: Decoder, if_bad: str, if_silent: str
    ) -> None:
        super().__init__(config, host)
        self._read_at = 0.0
        self._decoder, self._advice = decoder, (if_bad, if_silent)
        self._link = host.open(config, config.name, "")
        self._link.band = self._band = Band(self._send)
        self._port: Port | None = None
        self._undecoded: list[Packet] = []
        self._interval = READ_INTERVAL
        self._heard: float | None = None
        self._decode_at = self._decoded_at = 0.0
        self._t = 0.0  # the newest sample's, if samples have times
        self._early_rows = 0.0
        self._pace = 1.0  # the device's seconds in one of ours; if they are more, its windows are due early
        self._row_size = 128.0  # bytes a sample, until that has been measured
        self._lost = False

    @abstractmethod
    def _open(self) -> Port:
        """Raises PortError."""

    def due(self) -> float:
        return self._port.due if self._port and self._port.due < self._read_at else self._read_at

    def fileno(self) -> int:
        assert self._port
        return self._port.fileno()

    def poll(self, now: float) -> bool:
        try:
            if self._port is None:
                self._decoder.reset()
                self._port, self._read_at, self.waiting = self._open(), math.inf, True
                return False
            packets = self._port.read(now)
        except PortError as error:
            self._lose(error, now)
            return True
        size = 0
        for packet in packets:
            self._undecoded.append(packet)
            size += len(packet[1])
            self._heard, self._lost = now, False
        decoding = now >= self._decode_at or not 0 < size < _BURST
        if decoding:
            self._decode(now)
        self.waiting = not packets or self._decode_at <= now
        self._read_at = math.inf if self.waiting else min(now + self._interval, self._decode_at)
        return decoding

    def check(self, broker: BrokerState, now: float) -> None:
        if not self._lost:
            decoder = self._decoder
            tally = Tally(decoder.good, decoder.bad, self._heard, *self._advice)
            self._link.check(tally, now, decoder.trouble and Fault(*decoder.trouble))

    def drain(self, now: float) -> None:
        if self._port:
            self._decode_at = now
            self.poll(now)

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port, self.waiting = None, False

    def _capture(self, port: Port, patience: float) -> bytes:
        """What a port sends in CAPTURE seconds, once it has begun to. It is then closed."""
        packets: list[Packet] = []
        began, end = math.inf, monotonic() + patience
        with closing(port):
            while (now := monotonic()) < end and len(packets) < _MOST_CAPTURED:
                select([port], [], [], max(min(end, port.due) - now, 0))
                fresh = port.read(now := monotonic())
                if now > began:
                    packets += fresh
                elif fresh:  # a backlog or a banner, which would spoil the rate
                    began, end = now, now + CAPTURE
        return self._decoder.join(packets)

    def _send(self, line: bytes) -> None:
        if self._port:
            self._port.write(line)

    def _lose(self, error: PortError, now: float) -> None:
        self._decode(now)
        if held := self._decoder.finish():
            self._link.take(held, now, as_sent=False)
        self.close()
        # A device that has said why it is silent is believed.
        trouble = self._decoder.trouble if error.code == "no_data" else None
        self._link.lose(Fault(*trouble) if trouble else Fault(error.code, str(error)))
        self._lost, self._read_at = True, now + self.retry

    def _decode(self, now: float) -> None:
        decoder = self._decoder
        block, size = decoder.decode(self._undecoded), sum(len(data) for _, data in self._undecoded)
        self._undecoded = []
        rows = progress = float(len(block.samples))
        if rows:
            self._row_size += (size / rows - self._row_size) * rows / (rows + self._rate)
            self._link.take(block, self._heard or now, as_sent=False)
            if block.t is not None:
                progress, self._t = (block.t.item(-1) - self._t) * self._rate, block.t.item(-1)
        if decoder.battery is not None:
            self._band.battery = decoder.battery
        while decoder.statuses:
            if self._band.hear(decoder.statuses.popleft()):
                self._host.bands_with_events[self.config.name] = self._band
        self._plan_reads(now, size, progress, sampled=rows > 0)

    def _plan_reads(self, now: float, size: int, progress: float, sampled: bool) -> None:
        """Since the last decoding, `size` bytes have come, and they took the stream on by `progress` rows."""
        elapsed = now - self._decoded_at
        # Going by the nominal rate is right from the first read, and the real flow covers a wrong `rate`.
        flow = max(self._rate * self._row_size, size / max(elapsed, READ_INTERVAL / 4))
        self._interval = min(READ_INTERVAL, _BURST / flow)
        gained = progress / self._rate - self._pace * elapsed
        self._pace = min(max(self._pace + gained / _PACE_MEMORY, 1.0), _FAST)
        expected = _FAST * self._rate * elapsed
        self._early_rows = min(max(self._early_rows + progress - expected, 0.0), self._rate / 2)
        self._decoded_at, self._decode_at = now, now + self._time_to_spare(sampled)

    def _time_to_spare(self, sampled: bool) -> float:
        if self._early_rows > _FEW_EARLY:
            return 0.0
        if not sampled:
            return _LEAST_WAIT
        wait = self._link.sink.seconds_until_due() / self._pace - 1 / self._rate
        if wait > 0:
            wait += _LONGEST_UNSEEN
        return min(wait, _BUTTON_WAIT) if self._band.answerable else wait
