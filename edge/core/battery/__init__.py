"""Watches a battery pack: hard limits on every sample, and a model that compares it with its own past."""

from edge.core.battery.kinds import KINDS
from edge.core.battery.monitor import BatteryMonitor

__all__ = ["KINDS", "BatteryMonitor"]
