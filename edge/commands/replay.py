"""`edgefuse replay`."""

import signal as signals
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import click
import numpy as np
import serial

from edge.commands.options import broker_options
from firmware_bridge.conventions.motion import is_motion
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, layout_options, read_blocks, recognise
from firmware_bridge.replay import Pty, at_device_rate, play_mqtt, play_serial
from firmware_bridge.signals import Signal
from firmware_bridge.transports.mqtt import Broker, Connected, Connection
from firmware_bridge.wire import FORMATS
from firmware_bridge.wire.suggest import as_toml

type Write = Callable[[bytes], object]


@click.command()
@click.argument("recording", type=click.Path(path_type=Path))
@click.option(
    "--speed", type=float, default=1.0, help="Times real time; 0 is as fast as the reader takes it."
)
@click.option("--link", type=click.Path(path_type=Path), help="A fixed name for the new pseudo-terminal.")
@click.option("--port", metavar="PORT", help="Write to this port, or pyserial URL, instead.")
@click.option(
    "--baud", type=click.IntRange(1, 100_000_000), default=115_200, metavar="N", help="The port's speed."
)
@click.option(
    "--format", type=click.Choice([*FORMATS, "json"]), help="csv on a port and json over MQTT, unless set."
)
@click.option("--timed", is_flag=True, help="Begin each csv line with its time, so that long gaps show.")
@click.option("--mqtt", "url", metavar="URL", help="Publish JSON to this broker instead.")
@click.option("--topic", metavar="TOPIC", help="The topic to publish on.")
@broker_options
@layout_options
def command(
    recording: Path,
    speed: float,
    link: Path | None,
    port: str | None,
    baud: int,
    format: str | None,
    timed: bool,
    topic: str | None,
    broker: Broker | None,
    layout: Layout,
) -> None:
    """Play a recording as its device would.

    Unless told otherwise, it makes a pseudo-terminal, prints its path, and starts when something opens it.
    """
    if speed != 0 and not speed >= 1e-3:
        raise UserError(f"a speed of {speed:g} is not possible; give 1 for real time, or 0 for no waiting")
    if sum(map(bool, (link, port, broker))) > 1:
        raise UserError("--link, --port and --mqtt are different places to play to; give one")
    if bool(broker) != bool(topic):
        raise UserError(
            "--mqtt and --topic go together; give both, as in --mqtt mqtt://localhost --topic bms/pack"
        )
    if topic and (set(topic) & set("+#") or not topic.isprintable() or len(topic) > 1000):
        raise UserError(f"cannot publish on {topic[:80]!r}; give one topic, without + or #")
    signal = recognise(recording, layout)
    format = _choose_format(format, signal, broker is not None, timed)
    blocks = read_blocks(recording, signal, layout)
    first = next(blocks)  # a file that cannot be read says so before anything is opened
    blocks = chain([first], blocks)
    if broker and topic:
        with Connection(broker) as connection:
            connection.wait_for(lambda notice: isinstance(notice, Connected))
            rows = play_mqtt(blocks, connection, topic, signal, speed=speed)
    elif not signal.fixed_rate and np.isnan(first.samples).all(axis=0).any():
        raise UserError(f"{recording} lacks a channel, which a line on a port cannot; play it with --mqtt")
    else:
        rate, blocks = at_device_rate(blocks) if signal.fixed_rate else (1, blocks)
        settings: dict[str, object] = {"format": format}
        if signal.fixed_rate:
            settings["rate"] = int(rate) if rate.is_integer() else rate
        if timed:
            settings["columns"] = ["t", *signal.channels]
        with _existing_port(port, baud) if port else _new_port(link, settings) as write:
            rows = play_serial(
                blocks, write, signal=signal, rate=rate, format=format, timed=timed, speed=speed
            )
    click.echo(f"played {rows} {signal.name} samples", err=True)


def _choose_format(format: str | None, signal: Signal, over_mqtt: bool, timed: bool) -> str:
    format = format or ("json" if over_mqtt else "csv")
    if (format == "json") != over_mqtt:
        raise UserError("json is the format for --mqtt, and the others are for a port; leave --format out")
    if format in ("frames", "witmotion") and not is_motion(signal):
        raise UserError(f"the {format} format carries wrist data, not {signal.name}; leave --format out")
    if timed and format != "csv":
        raise UserError("--timed applies to the csv format only; leave it out")
    return format


@contextmanager
def _new_port(link: Path | None, settings: dict[str, object]) -> Iterator[Write]:
    signals.signal(signals.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the link is removed
    with Pty(link) as pty:
        click.echo(pty.path)
        table = as_toml({"port": str(link or pty.path)} | settings)
        click.echo(f"waiting for a reader: serial = {table}", err=True)
        pty.wait_for_reader()
        yield pty.write
        pty.drain()


@contextmanager
def _existing_port(name: str, baud: int) -> Iterator[Write]:
    try:
        port = serial.serial_for_url(name, baud)
    except (OSError, ValueError) as error:
        remedy = "check the port, or leave --port out for a new one"
        raise UserError(f"cannot open {name} ({error}); {remedy}") from None
    with port:
        try:
            yield port.write
            port.flush()
        except serial.SerialException as error:
            remedy = "check the cable, and the program at its other end"
            raise UserError(f"lost {name} ({error}); {remedy}") from None
