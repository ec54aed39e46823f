"""The engine for one stream, for use from Python."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edge.core.engine import Engine
from edge.core.events import Alert, Faulted, Reading
from edge.core.model import Model
from edge.signals.profiles import open_monitor
from firmware_bridge.conventions.rates import check_rate
from firmware_bridge.errors import UserError
from firmware_bridge.row_timer import RowTimer
from firmware_bridge.signals import Block

log = logging.getLogger("edgefuse")


class Detector:
    """Takes samples and returns events, exactly as the service would.

    `model` is a shipped model's name, a file, or a loaded `Model` to share between detectors. `settings`
    are a stream's detection settings from the config: `sensitivity`, `chemistry` and so on.
    """

    def __init__(
        self,
        model: str | Path | Model,
        *,
        rate: float | None = None,
        every_window: bool = False,
        **settings: object,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        check_rate(rate)
        self._signal, self._rate = self.model.card.reads, rate or self.model.card.rate
        self._timer = RowTimer(self._rate, stated=bool(rate), hold=self.model.card.first_window - 1)
        self.monitor = open_monitor(Engine(), self.model, settings, rate=rate, every_window=every_window)

    @property
    def fault(self) -> str | None:
        """Why the stream cannot be judged at present, if it cannot."""
        fault = self.monitor.status.fault
        return fault.text if fault else None

    def push(self, samples: ArrayLike, t: ArrayLike | None = None) -> list[Alert | Reading]:
        """Take rows by channels, in the model's units. `t` is each row's time, or the first row's.

        A band without a gyroscope gives three columns, or NaN in the last three.
        """
        if np.size(samples):
            self.monitor.push(self._block(samples, t))
        return self._events()

    def finish(self) -> list[Alert | Reading]:
        """Say that the recording has ended, so that its last moments are judged too."""
        self.monitor.finish()
        return self._events()

    def _events(self) -> list[Alert | Reading]:
        told = []
        for _, event in self.monitor.engine.drain():
            if isinstance(event, Faulted):
                log.warning("the stream cannot be judged: %s", event.fault.text)
            elif isinstance(event, Alert | Reading):
                told.append(event)
        return told

    def _block(self, samples: ArrayLike, t: ArrayLike | None) -> Block:
        signal, rows = self._signal, np.atleast_2d(np.asarray(samples, np.float64))
        if signal.optional and rows.shape[1:] == (len(signal.required),):
            rows = np.concatenate((rows, np.full((len(rows), len(signal.optional)), np.nan)), axis=1)
        if rows.shape[1:] != (len(signal.channels),):
            raise UserError(f"got samples of shape {rows.shape}; give rows of {', '.join(signal.channels)}")
        if t is None:
            return Block(rows)
        times = np.asarray(t, np.float64)
        if times.shape not in ((), (len(rows),)) or not np.isfinite(times).all():
            raise UserError(f"t needs a finite time for each of the {len(rows)} rows")
        if times.ndim:
            return Block(rows, times)
        if signal.fixed_rate:
            return self._timer.place(rows, float(times))
        return Block(rows, times + np.arange(len(rows)) / self._rate)
