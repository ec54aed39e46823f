"""Whole samples at a fixed rate: a number for each channel, or an array for each."""

from typing import Any

import numpy as np

from firmware_bridge.conventions.units import Scale
from firmware_bridge.gateways.assembler import Assembler, Plan
from firmware_bridge.gateways.payloads import Unusable, seconds
from firmware_bridge.gateways.routes import Value
from firmware_bridge.signals import Block, Floats

MAX_ROWS = 1024  # in a message


class SteadyAssembler(Assembler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._gathered: dict[str, Any] = {}
        scaled = any(scale != Scale() for scale in plan.scales.values())
        self._scales = np.array(list(plan.scales.values()), float).T if scaled else None

    def _take(self, values: list[Value], now: float) -> Block | None:
        plan = self._plan
        found = {value.target: value.value for value in reversed(values)}
        if plan.form.shape == "values":
            if (found := self._gather(found)) == {}:
                return None
        try:
            samples = np.array([found[name] for name in plan.signal.channels], float).T
        except KeyError as missing:
            raise Unusable(
                f"a message has no {missing.args[0]}; send every channel, or set the mapping"
            ) from None
        except (TypeError, ValueError, OverflowError):
            samples = np.empty(0)
        if samples.ndim == 1:
            samples = samples[None]
        if samples.ndim != 2 or not samples.size or len(samples) > MAX_ROWS:
            raise Unusable(
                f"a message needs a number for each channel, or arrays of one length up to {MAX_ROWS}"
            )
        t = None if found.get("t") is None else row_times(found["t"], len(samples), plan)
        if not np.isfinite(samples).all():
            if not (whole := np.isfinite(samples).all(axis=1)).any():
                raise Unusable("a message has no whole sample; check the sensor")
            samples, t = samples[whole], None if t is None else t[whole]
        return Block(samples if self._scales is None else samples * self._scales[0] + self._scales[1], t)

    def _gather(self, found: dict[str, Any]) -> dict[str, Any]:
        """Every channel's value once the last has come. A channel that comes twice begins a new sample."""
        for name, value in found.items():
            if isinstance(value, list) and len(value) > MAX_ROWS:
                raise Unusable(f"a message has over {MAX_ROWS} values; send less in each")
            if name in self._gathered:
                self._gathered.clear()
                self.bad += 1
            try:
                self._gathered[name] = np.array(value, float)
            except (TypeError, ValueError, OverflowError):
                raise Unusable(f"{name} is not a number; check the stream's format and mapping") from None
        if len(self._gathered) < len(self._plan.signal.channels):
            return {}
        whole, self._gathered = self._gathered, {}
        return whole


def row_times(t: Any, rows: int, plan: Plan) -> Floats:
    """From a time for each row, or for the first."""
    if not isinstance(t, list):
        return seconds(t, plan.tick) + np.arange(rows) / plan.rate
    if len(t) != rows:
        raise Unusable(f"a message has {len(t)} times for {rows} rows; send one, or one a row")
    return np.array([seconds(stamp, plan.tick) for stamp in t])
