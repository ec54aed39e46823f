"""Each signal's own monitor, config keys and alert kinds. A new signal is a folder, and an entry here."""

from collections.abc import Mapping
from typing import NamedTuple

from edge.core.card import Card
from edge.core.engine import Engine
from edge.core.fixed_rate import FixedRateMonitor
from edge.core.model import Model
from edge.core.monitor import Monitor, Settings
from edge.signals.battery.kinds import KINDS
from edge.signals.battery.monitor import BatteryMonitor
from edge.signals.battery.settings import BatterySettings
from edge.signals.table import TableMonitor
from edge.signals.wrist.monitor import WristMonitor, WristSettings
from firmware_bridge.errors import UserError, unknown
from firmware_bridge.settings import convert_settings


class Profile(NamedTuple):
    """All that the rest of the program needs to know of one signal."""

    monitor: type[Monitor]
    settings: type[Settings] = Settings  # its keys in the config; any other is an error
    options: Mapping[str, str] = {}  # the keys that `edgefuse score` takes as options too, with their help
    kinds: tuple[str, ...] = ()  # of the alerts that it raises, besides the kind that a model names
    asks_wearer: tuple[str, ...] = ()  # the kinds that a wearer may answer with "I am fine"
    device: str = "sensor"  # what people call it
    timed: bool = True  # whether its rows follow each other in time; otherwise each stands alone
    grace: float = 60.0  # seconds that a fault may last before a `blind` alert, unless the config says


_FALLS = ("fall", "impact")
_PACK_OPTIONS = {"chemistry": "A battery's cell chemistry.", "limits": "Your own, such as cell_max=3.65."}
PROFILES = {
    "wrist": Profile(WristMonitor, WristSettings, kinds=_FALLS, asks_wearer=_FALLS, device="band"),
    "battery": Profile(BatteryMonitor, BatterySettings, _PACK_OPTIONS, KINDS, device="pack", grace=900.0),
    "table": Profile(TableMonitor, timed=False),
    "custom": Profile(FixedRateMonitor),
}
# Each key that some signal takes, and the settings that it is part of.
SETTING_KEYS = {key: each.settings for each in PROFILES.values() for key in each.settings.__struct_fields__}


def profile_of(card: Card) -> Profile:
    return PROFILES.get(card.signal, PROFILES["custom"])


def open_monitor(
    engine: Engine,
    model: Model,
    settings: Mapping[str, object] | None = None,
    *,
    rate: float | None = None,
    every_window: bool = False,
) -> Monitor:
    """The monitor that suits a model's signal. `rate` is the source's, for rows that come without times."""
    card, profile = model.card, profile_of(model.card)
    given = {key: value for key, value in (settings or {}).items() if value is not None}
    for key in given:
        if key not in SETTING_KEYS:
            raise unknown("setting", key, profile.settings.__struct_fields__)
        if key not in profile.settings.__struct_fields__ or (key == "sensitivity" and not card.policy):
            raise UserError(f"{key} does nothing for the {card.signal} model {card.name}; leave it out")
    return profile.monitor(engine, model, convert_settings(given, profile.settings), rate, every_window)
