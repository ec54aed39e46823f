"""What differs from one cell chemistry to another. Voltages are a single cell's."""

from typing import NamedTuple

import numpy as np

from firmware_bridge.signals import Floats

NOTABLE_DEGREES = 6.0  # as `Chemistry.notable` and `gross`, for the spread of temperatures
GROSS_DEGREES = 18.0
HOTTEST = 60.0  # degrees C; makers rate cells of every chemistry up to about this
CHILLED, WARMEST_PAD = 12.0, 40.0  # heating pads come on below the first, and stay under the second
_PERCENTS = (0, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 97.3, 98.5, 99.3, 100)


class Chemistry(NamedTuple):
    name: str
    highest: float  # the hard limits, a little outside the range that makers allow
    lowest: float
    coldest_charge: float  # degrees C
    nominal: float  # a cell above this is not empty
    low_knee: float  # outside the knees the voltage curve is so steep that healthy cells spread widely
    notable: float  # the extra spread that a failing cell must not reach unnoticed
    gross: float  # a spread that no healthy pack has between the knees
    curve: tuple[float, ...]  # a typical resting voltage at each of `_PERCENTS`
    plateau: float = 10.0  # a resting cell above this is at the upper knee, if the curve has one
    fullest: float = 100.0  # the highest state of charge that is clear of the upper knee
    flat: float = 15.0  # the percent of charge over which the voltage can stay the same

    @property
    def label(self) -> str:
        return self.name if "-" in self.name else self.name.upper()

    @property
    def has_plateau(self) -> bool:
        return self.fullest < 100

    def charge(self, volts: Floats | float) -> Floats:
        """The rough state of charge of resting cells, in percent."""
        return np.asarray(np.interp(volts, self.curve, _PERCENTS))

    def volts(self, charge: Floats) -> Floats:
        return np.asarray(np.interp(charge, _PERCENTS, self.curve))


# fmt: off
CHEMISTRIES = {each.name: each for each in (
    Chemistry(
        "nmc", highest=4.35, lowest=2.5, coldest_charge=0, nominal=3.65, low_knee=3.52,
        notable=0.025, gross=0.125,
        curve=(3.0, 3.4, 3.48, 3.56, 3.61, 3.65, 3.7, 3.78, 3.88, 3.98, 4.08, 4.14, 4.17, 4.19, 4.21, 4.23),
    ),
    Chemistry(
        "lfp", highest=3.80, lowest=2.1, coldest_charge=0, nominal=3.28, low_knee=3.18,
        notable=0.040, gross=0.100, plateau=3.39, fullest=95, flat=45,
        curve=(2.5, 3.1, 3.2, 3.24, 3.27, 3.285, 3.29, 3.3, 3.32, 3.326, 3.33, 3.334, 3.35, 3.38, 3.44, 3.65),
    ),
    Chemistry(
        "lto", highest=2.95, lowest=1.4, coldest_charge=-30, nominal=2.25, low_knee=2.1,
        notable=0.025, gross=0.125, plateau=2.55,
        curve=(1.5, 2.0, 2.08, 2.14, 2.17, 2.2, 2.23, 2.27, 2.32, 2.38, 2.46, 2.53, 2.58, 2.63, 2.68, 2.8),
    ),
    Chemistry(
        "sodium-ion", highest=4.15, lowest=1.3, coldest_charge=-10, nominal=3.0, low_knee=2.5,
        notable=0.060, gross=0.250,
        curve=(1.5, 2.1, 2.35, 2.62, 2.8, 2.93, 3.07, 3.24, 3.42, 3.6, 3.78, 3.87, 3.91, 3.93, 3.95, 4.0),
    ),
)}
# fmt: on
NO_CHEMISTRY = (
    'a battery\'s safe voltages depend on its cells: set chemistry = "nmc", "lfp", "lto" or "sodium-ion" for '
    "the stream, or give --chemistry"
)
