"""What a file does not say about itself, and the command-line options that say it."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import click
import msgspec

from firmware_bridge.conventions.rates import check_rate
from firmware_bridge.conventions.units import SENSORS
from firmware_bridge.errors import UserError
from firmware_bridge.settings import convert_settings, read_toml


class Layout(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rate: float | None = None  # for a file without times
    preset: str | None = None
    # Each channel's heading, or every column's channel in order.
    columns: dict[str, str] | tuple[str, ...] = {}
    scales: dict[str, float | str] = {}
    charging: Literal["positive", "negative"] | None = None  # the sign of the current; usually positive
    time_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        check_rate(self.rate)

    @property
    def by_heading(self) -> dict[str, str]:
        return self.columns if isinstance(self.columns, dict) else {}

    @property
    def in_order(self) -> tuple[str, ...]:
        return self.columns if isinstance(self.columns, tuple) else ()


PLAIN = Layout()
_OPTIONS = [
    click.option("--rate", type=float, metavar="HZ", help="Samples a second, for a file without times."),
    click.option(
        "--columns",
        multiple=True,
        metavar="LIST",
        help="Each channel's heading (t=Time,soc=SOC_real), or the columns in order (gx,gy,gz,ax,ay,az).",
    ),
    click.option(
        "--scales", multiple=True, metavar="LIST", help="Units or factors: accel=m/s2,gyro=1/16.4,t=ms."
    ),
    click.option("--preset", type=click.Choice(list(SENSORS)), help="A known sensor's columns and scales."),
    click.option(
        "--charging",
        type=click.Choice(["positive", "negative"]),
        help="The file's sign for a charging current.",
    ),
    click.option(
        "--time-format", metavar="PATTERN", help="How times are written: DMY, MDDhhmmss, '%d/%m/%Y %H:%M'."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read in a workbook."),
    click.option("--layout", metavar="FILE", help="A TOML file of these settings."),
]


def layout_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that describe a recording. They reach the command as one `layout`."""

    @wraps(command)
    def with_layout(*, layout: str | None, **others: Any) -> None:
        given = {
            key: value for key in Layout.__struct_fields__ if (value := others.pop(key)) not in (None, ())
        }
        settings = read_toml(Path(layout)) if layout else {}
        for key in given.keys() & {"columns", "scales"}:
            items = [item.strip() for item in ",".join(given[key]).split(",")]
            if key == "columns" and not any("=" in item for item in items):
                given[key] = items
            else:
                saved = settings.get(key)
                pairs = dict(_pair(key, item) for item in items)
                given[key] = saved | pairs if isinstance(saved, dict) else pairs
        command(layout=convert_settings(settings | given, Layout, layout), **others)

    for option in reversed(_OPTIONS):
        option(with_layout)
    return with_layout


def _pair(option: str, item: str) -> tuple[str, str]:
    name, equals, value = item.partition("=")
    if not equals:
        raise UserError(f"cannot use {item!r} in --{option}; write each item as NAME=VALUE")
    return name.strip(), value.strip()
