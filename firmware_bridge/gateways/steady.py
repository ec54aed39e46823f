"""Whole samples at a fixed rate: a number for each channel, or an array for each."""

from contextlib import suppress
from math import nan
from typing import Any

import numpy as np

from firmware_bridge.conventions.motion import MotionUnits, is_motion, with_gravity
from firmware_bridge.conventions.rates import sample_period
from firmware_bridge.conventions.times import MAX_UNIX_SECONDS, epoch_factor
from firmware_bridge.conventions.units import Scale
from firmware_bridge.gateways.assembler import Assembler, GatewaySetup
from firmware_bridge.gateways.payloads import MAX_ROWS, UNEVEN, Unusable, seconds
from firmware_bridge.row_timer import RowTimer
from firmware_bridge.signals import Block, Floats

_LONGEST_HOLD = 4.0  # seconds, at the model's rate, that a stream's first rows wait for their rate to show
_SLACK = 0.1  # the share by which the arrays of one sensor may differ in length


class SteadyAssembler(Assembler):
    def __init__(self, setup: GatewaySetup) -> None:
        super().__init__(setup)
        self._units = MotionUnits(setup.scales) if is_motion(setup.signal) else None
        self._channels = with_gravity(setup.signal).channels
        self._required, self._optional = setup.signal.required, setup.signal.optional
        self._gathered: dict[str, Any] = {}
        self._timer = RowTimer(setup.rate, stated=setup.rate_stated, hold=round(_LONGEST_HOLD * setup.rate))
        scales = [setup.scales.get(name, Scale()) for name in self._channels]
        self._scales = np.array(scales, float).T if set(scales) != {Scale()} else None

    def _take(self, topic: str, payload: bytes, now: float) -> Block | None:
        setup = self._setup
        stamp, values = setup.routes.values(topic, payload)
        found = {key[0]: value for key, value in reversed(values.items())}  # a channel's first name wins
        if setup.form.shape == "values" and not (found := self._gather(found)):
            return None
        samples = self._table(found)
        if self._scales is not None:
            factors, offsets = self._scales[:, : samples.shape[1]]
            samples = samples * factors + offsets
        t = self._times(stamp, len(samples)) if isinstance(stamp, list) else None
        if self._units:
            period = sample_period(t) if t is not None and self._units.needs_period else 0
            samples = self._units.convert(samples, period or 1 / setup.rate)
        block = Block(samples, t)
        if t is None and stamp is not None:
            block = self._timer.place(samples, seconds(stamp, setup.scales.get("t")))
        return self._whole_rows(block)

    def _table(self, found: dict[str, Any]) -> Floats:
        """Rows by channels, and by gravity's too if the message has it."""
        channels = self._channels if "gravity_x" in found else self._setup.signal.channels
        if all(found.get(name) in (None, []) for name in self._optional):
            first = found.get(channels[0])
            found |= dict.fromkeys(self._optional, [nan] * len(first) if type(first) is list else nan)
        if missing := [name for name in channels if name not in found]:
            raise Unusable(f"a message has no {missing[0]}; send every channel, or set the mapping")
        with suppress(Unusable):
            return np.atleast_2d(_numbers([found[name] for name in channels]).T)
        arrays = {name: _numbers([found[name]])[0] for name in channels}
        rows = arrays[channels[0]].size
        columns = [_stretched(arrays[name], rows, freely=name not in self._required) for name in channels]
        return np.column_stack(columns)

    def _times(self, stamps: list[Any], rows: int) -> Floats:
        tick = self._setup.scales.get("t")
        t: Floats = np.empty(0)
        with suppress(Unusable):
            t = _numbers(stamps)
            t = t * tick.factor + tick.offset if tick else t * epoch_factor(t[0] if t.size else 0)
        if t.ndim != 1 or not len(t) or not abs(t).max() < MAX_UNIX_SECONDS:  # dates, or bad stamps
            t = np.array([seconds(stamp, tick) for stamp in stamps])
        if len(t) == rows:
            return t
        if len(t) < 2 or abs(len(t) - rows) > 1 + _SLACK * rows:
            raise Unusable(f"a message has {len(t)} times for {rows} rows; send one, or one a row")
        return np.linspace(t[0], t[-1], rows)

    def _whole_rows(self, block: Block) -> Block:
        """Leave out the rows that lack a required value."""
        finite = np.isfinite(block.samples)
        if finite.all():
            return block
        optional = slice(len(self._required), None)
        if finite[:, optional].any():  # a sensor gives all its axes, or none
            block.samples[~finite[:, optional].all(axis=1), optional] = np.nan
        finite[:, optional] = True
        if finite.all():
            return block
        if not (whole := np.asarray(finite.all(axis=1))).any():
            raise Unusable("a message has no whole sample; check the sensor")
        return block.rows(whole)

    def _gather(self, found: dict[str, Any]) -> dict[str, Any]:
        """One sample from a topic a channel. It ends with its last channel, or when one comes again."""
        sample: dict[str, Any] = {}
        for name, value in found.items():
            if name in self._gathered:
                sample, self._gathered = self._gathered, {}
                if sample.keys() != set(self._required):
                    self.bad += 1
                    sample = {}
            self._gathered[name] = _numbers([value])[0].tolist()
        if len(self._gathered) == len(self._setup.signal.channels):
            sample, self._gathered = self._gathered, {}
        return sample


def _numbers(columns: list[Any]) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.array(columns, float)
        if numbers.ndim == 1 or (numbers.ndim == 2 and 0 < numbers.shape[1] <= MAX_ROWS):
            return numbers
    raise Unusable(UNEVEN)


def _stretched(values: Floats, rows: int, *, freely: bool) -> Floats:
    """An array of another length is taken to span the same time. Unless `freely`, it must be nearly right."""
    if values.size == rows:
        return values
    if not values.ndim or not (freely or (values.size > 1 and abs(values.size - rows) <= 1 + _SLACK * rows)):
        raise Unusable(UNEVEN)
    return values.take(((np.arange(rows) + 0.5) * (values.size / rows)).astype(int))
