"""Trains and evaluates battery models, for `edgefuse train` and `edgefuse evaluate`."""

from training.battery.evaluation import evaluate
from training.battery.trainer import train

__all__ = ["evaluate", "train"]
