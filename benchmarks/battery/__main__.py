"""The figures in docs/battery.md: `EDGEFUSE_DATA=FOLDER python -m benchmarks.battery [PART]...`."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

import click
import numpy as np
from matplotlib.figure import Figure

from benchmarks.battery import added_faults
from benchmarks.battery.running import alerts, watch
from benchmarks.battery.vehicles import FILES, data, load
from edge.core.model import Model
from edge.signals.battery.readings import DAY
from firmware_bridge.recordings import Layout, read_recording
from firmware_bridge.signals import BATTERY
from firmware_bridge.simulated.pack_storage import CAUSES, CellFault, simulate_storage, varied_storage

SEED = 8_000_000  # of the first simulated pack; training uses none of these
ONSET = 9  # days
# Each fault of a 280 Ah LFP pack: its cause and size, the days in which it is to be found, and the balancer.
TARGETS = {
    "200 mA leak": ("self_discharge", 0.2, 7, 0),
    "200 mA leak, 2 A balancer": ("self_discharge", 0.2, 14, 2),
    "0.5 mOhm busbar": ("resistance", 0.0005, 3, 0),
    "40 mV sense wire": ("sense_wire", 0.04, 1, 0),
}
HEALTHY = {
    "2 A balancer": {"balancer": 2},
    "winter, with a heater": {"winter": True},
    "float": {"use": "float", "balancer": 0.15},
}


def vehicles(model, _):
    """Real vehicles."""
    for name in FILES:
        chemistry, block = load(name)
        raised, learned = watch(model, chemistry, block)
        days = "never" if learned is None else f"in {(learned - block.t[0]) / DAY:.1f} days"
        print(f"{name}: from {when(block.t[0])} to {when(block.t[-1])}, learned {days}")
        for alert in raised:
            print(f"  {when(alert.t)} {alert.severity} {alert.kind} {list(alert.cells)}: {alert.reason}")


def crush(model, _):
    """Real crush tests, each as cell 7 of a made-up pack."""
    for path in sorted(data("cell-abuse").glob("*.csv")):
        block = read_recording(path, BATTERY, Layout(columns={"cells": "c*", "temps": "p*"}))
        raised = alerts(model, path.name[:3], block)
        print(path.stem, *(f"{each.severity} {each.kind} {list(each.cells)}" for each in raised), sep="; ")


def targets(model, _, count=6):
    """Simulated 280 Ah LFP packs."""
    for name, (cause, size, within, balancer) in TARGETS.items():
        fault, delays = CellFault(cause, size, ONSET), []
        for seed in range(SEED, SEED + count):
            block = simulate_storage(
                seed, days=ONSET + within + 3, fault=fault, balancer=balancer, period=300
            )
            delays.append(delay(alerts(model, "lfp", block), fault))
        in_time = f"{np.sum(np.array(delays) <= within)} of {count} within {within} days"
        print(f"{name}: {in_time}; days: {' '.join(f'{each:.1f}' for each in sorted(delays))}")
    for name, options in HEALTHY.items():
        lives = (simulate_storage(seed, days=35, period=600, **options) for seed in range(SEED, SEED + count))
        print(
            f"healthy, {name}: {sum(bool(alerts(model, 'lfp', life)) for life in lives)} of {count} alerted"
        )


def varied(model, _, count=96):
    """Simulated home packs of every chemistry, size, use and logger."""
    outcomes, delays = defaultdict(Counter), defaultdict(list)
    for number in range(count):
        cause = (*CAUSES, None, None)[number % 6]
        block, chemistry, fault = varied_storage(SEED + number, cause)
        raised = alerts(model, chemistry, block)
        outcomes[cause][outcome(raised, fault)] += 1
        if fault and (days := delay(raised, fault)) < np.inf:
            delays[cause].append(days)
    for cause, counts in outcomes.items():
        median = f"median {np.median(delays[cause]):.1f} days" if delays[cause] else ""
        print(f"{cause or 'healthy'}: {dict(counts)} {median}")


def table(model, plot):
    """The model against the plain table."""
    sets = {
        "real vehicles": (added_faults.real(model), added_faults.REAL_ONSETS, 2),
        "simulated vehicles": (added_faults.simulated(model, 100), [(3, 1)], 20),
    }
    figure = Figure(figsize=(10, 6), layout="constrained")
    for row, (title, arguments) in zip(figure.subplots(2, 3, sharey=True), sets.items(), strict=True):
        for axes, panel in zip(row, added_faults.PANELS, strict=True):
            print(f"{title}, {panel.title}: percent found at {panel.sizes} {panel.unit}")
            for name, (alarmed, shares) in added_faults.compare(model, panel, *arguments).items():
                print(f"  {name}: {(100 * shares).round().tolist()}; {alarmed} healthy packs alarmed")
                axes.plot(panel.sizes, 100 * shares, "o-", markersize=3, label=f"{name} ({alarmed} false)")
            axes.set(title=f"{panel.title}, {title}", xlabel=f"added spread, {panel.unit}")
            axes.title.set_fontsize(10)
            axes.legend(fontsize=7, loc="lower right")
        row[0].set_ylabel("found within three charges, %")
    if plot:
        figure.savefig(plot, dpi=110)


def delay(raised, fault):
    """The days until the fault was told with its cell and cause."""
    right = [
        each.t / DAY - fault.day for each in raised if fault.cell in each.cells and each.cause == fault.cause
    ]
    return right[0] if outcome(raised, fault) == "cell and cause" else np.inf


def outcome(raised, fault):
    if not raised:
        return "no alert"
    if not fault or raised[0].t < fault.day * DAY:
        return "false alert"
    if any(fault.cell not in each.cells for each in raised):
        return "another cell, or none"
    causes = {each.cause for each in raised} - {None}
    return "cell and cause" if causes == {fault.cause} else "wrong cause" if causes else "cell alone"


def when(t):
    return f"{datetime.fromtimestamp(t, UTC):%m-%d %H:%M:%S}"


PARTS = {part.__name__: part for part in (vehicles, crush, targets, varied, table)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--model", default="battery", help="A model file, in place of the shipped one.")
@click.option("--plot", metavar="FILE", help="Where `table` draws its curves.")
def main(parts, model, plot):
    for name in parts or PARTS:
        print(f"\n{PARTS[name].__doc__}")
        PARTS[name](Model(model), plot)


if __name__ == "__main__":
    main()
