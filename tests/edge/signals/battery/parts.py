"""A pack under watch, and rows to feed it."""

from functools import cache

import numpy as np

from edge.core.engine import Engine
from edge.core.events import Alert, Reading
from edge.core.model import Model
from edge.signals.profiles import open_monitor
from firmware_bridge.signals import BATTERY, Block, Numbered

DAY = 86_400
COLUMN = {name: index for index, name in enumerate(BATTERY.channels)}


@cache
def shipped():
    return Model("battery")


class Watched:
    def __init__(self, chemistry="nmc", engine=None, limits=None, model=None, **options):
        self.chemistry, self.limits = chemistry, limits
        settings = {"chemistry": chemistry, "limits": limits}
        self.monitor = open_monitor(engine or Engine(), model or shipped(), settings, **options)

    def feed(self, samples, t, cells=None, temps=None):
        return self.watch(Block(np.asarray(samples, float), np.asarray(t, float), cells, temps))

    def watch(self, block):
        self.monitor.push(block)
        return [event for _, event in self.monitor.engine.drain() if isinstance(event, Alert | Reading)]

    def restarted(self):
        again = Watched(self.chemistry, limits=self.limits)
        again.monitor.restore(self.monitor.snapshot())
        return again


def resting(rows, period=10.0, chemistry="nmc", **channels):
    """A pack at 60% with no current. `channels` replace columns."""
    cell = 3.77 if chemistry == "nmc" else 3.30
    samples = np.tile([16 * cell, 0, 60, cell + 0.01, cell, 26, 24], (rows, 1))
    for name, values in channels.items():
        samples[:, COLUMN[name]] = values
    return samples, np.arange(rows) * period


def single(cells, probes, period=10.0, current=0.0, voltage=None):
    """The arguments of `feed` for a pack that sends each cell and probe, as rows by cells and by probes."""
    extremes = [pick(values, axis=1) for values in (cells, probes) for pick in (np.nanmax, np.nanmin)]
    total = np.nansum(cells, axis=1) if voltage is None else voltage
    samples = np.column_stack(np.broadcast_arrays(total, current, 60, *extremes))
    numbered = [Numbered(tuple(range(1, each.shape[1] + 1)), each) for each in (cells, probes)]
    return samples, np.arange(len(cells)) * period, *numbered


def calm(rows, volts=3.77, count=16):
    """Cells and two probes of a resting pack, to be changed and given to `single`."""
    noise = np.random.default_rng(0).normal(0, 0.001, (rows, count))
    return (volts + noise).round(3), np.tile([26.0, 24.0], (rows, 1))


def charges(count, *, volts=0.0, degrees=0.0, first_day=0, period=30.0, chemistry="nmc", minutes=36):
    """A charge a day, from 40 to 70%. `volts` and `degrees` widen the spreads: one value, or one a charge."""
    seconds = np.arange(0, 60 * minutes, period)
    soc = 40 + 30 * seconds / seconds[-1]
    cell = 3.45 + 0.006 * soc if chemistry == "nmc" else 3.32 + 0.0006 * soc
    rng, days = np.random.default_rng(0), []
    for wider, hotter in zip(np.broadcast_to(volts, count), np.broadcast_to(degrees, count), strict=True):
        high = cell + 0.015 + rng.normal(0, 0.001, len(soc))
        columns = np.broadcast_arrays(16 * cell, 50, soc.round(), high, cell - wider, 27 + hotter, 25)
        days.append(np.column_stack(columns).round(3))
    return np.concatenate(days), np.add.outer((first_day + np.arange(count)) * DAY, seconds).ravel()


def kinds(alerts):
    return [(alert.kind, alert.severity) for alert in alerts]
