"""Sends a band's blocks over a simulated link, through the service's own decoder, link and monitor."""

import json
from typing import NamedTuple

import numpy as np

from edge.core.engine import Engine
from edge.core.events import Alert
from edge.signals.profiles import open_monitor
from edge.sources.link import FixedRateLink, Tally
from firmware_bridge.gateways import Gateway, MqttSettings
from firmware_bridge.signals import WRIST

_START = 1_800_000_000.3
# How a device may stamp a block, given its rows' true times.
CLOCKS = {
    "none": lambda t: None,
    "each row": lambda t: t.tolist(),
    "first row": lambda t: t[0],
    "each row as the first": lambda t: [t[0]] * len(t),
    "jittered": lambda t: t[0] + 0.04 * np.sin(1e3 * t[0]),
    "whole seconds": lambda t: t[0] // 1,
    "each row in whole seconds": lambda t: (t // 1).tolist(),
}


class Outcome(NamedTuple):
    alerts: list[tuple[float, str]]  # when each was raised, and its kind
    faults: list[str | None]  # each second's code


def transmit(model, samples, rate, fate, *, stated=False, clock="first row", seconds=1.0, step=(0, 0)):
    """`fate` takes a block's true times, and gives its delay, or None if it is lost.

    `step` says when the device's clock is set, and by how many seconds.
    """
    t, size = np.arange(len(samples)) / rate, max(round(seconds * rate), 1)
    stamps = _START + t + step[1] * (t >= step[0])
    happenings = [(second + 0.5, None) for second in range(int(t[-1]))]  # the service's ticks
    for start in range(0, len(t), size):
        rows, times = samples[start : start + size], t[start : start + size]
        if (delay := fate(times)) is not None:
            message = dict(
                zip(WRIST.channels, rows.T.tolist(), strict=False),
                t=CLOCKS[clock](stamps[start : start + size]),
            )
            happenings.append((times[-1] + delay, json.dumps(message).encode()))

    source = MqttSettings(topic="band", rate=rate if stated or clock == "none" else None)
    decoder = Gateway(source, WRIST, model.card.rate).assembler()
    monitor = open_monitor(Engine(), model, rate=source.rate)
    link = FixedRateLink(monitor, source.rate or model.card.rate, 0.0)
    outcome = Outcome([], [])
    for now, message in sorted(happenings, key=lambda happening: happening[0]):
        if message is None:
            link.check(Tally(decoder.good, decoder.bad, link.last_sample), now)
            fault = link.fault or monitor.status.fault
            outcome.faults.append(fault.code if fault and link.started else None)
        elif len((block := decoder.feed("band", message, now)).samples):
            link.take(block, now)
        outcome.alerts.extend(
            (now, event.kind) for _, event in monitor.engine.drain() if isinstance(event, Alert)
        )
    return outcome
