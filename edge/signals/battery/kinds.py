"""The kinds of alert that a battery raises, and the causes that one can give."""

RUNAWAY = "runaway"
OVERHEAT = "overheat"
OVERVOLTAGE = "overvoltage"
UNDERVOLTAGE = "undervoltage"
COLD_CHARGE = "cold_charge"
INTERNAL_SHORT = "internal_short"
SENSE_WIRE = "sense_wire"
IMBALANCE = "imbalance"
CELL_SPREAD = "cell_spread"
TEMPERATURE_SPREAD = "temperature_spread"

SELF_DISCHARGE, RESISTANCE, CAPACITY = "self_discharge", "resistance", "capacity"  # SENSE_WIRE is one too

VOLTAGE_LIMITS = (OVERVOLTAGE, UNDERVOLTAGE)
CELL_LIMITS = (*VOLTAGE_LIMITS, INTERNAL_SHORT, SENSE_WIRE)  # each says more than a wide spread would
KINDS = (RUNAWAY, OVERHEAT, *CELL_LIMITS, COLD_CHARGE, IMBALANCE, CELL_SPREAD, TEMPERATURE_SPREAD)
