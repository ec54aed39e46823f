"""What a battery can really read. A BMS says "no reading" with values outside: 0 V, 65535, -40 C, 255 C."""

import numpy as np

from firmware_bridge.signals import BATTERY, Floats

POSSIBLE = {  # both ends are excluded
    "voltage": (0.0, 2000.0),
    "current": (-3000.0, 3000.0),
    "soc": (-0.5, 110.0),
    "cell_max": (0.0, 6.0),
    "cell_min": (0.0, 6.0),
    "temp_max": (-40.0, 200.0),
    "temp_min": (-40.0, 200.0),
}
DIGITS = 9  # scaled values are rounded, so that 4250 mV is exactly 4.25 V
_LOW, _HIGH = np.array([POSSIBLE[channel] for channel in BATTERY.channels]).T


def blank_impossible(samples: Floats) -> Floats:
    """Battery rows with NaN for each impossible value."""
    possible = (samples > _LOW) & (samples < _HIGH)
    possible[samples[:, 0] == 0, 1:3] = (
        False  # a BMS that reads 0 V has no current or charge to report either
    )
    return np.where(possible, samples, np.nan)
