"""What runs on a workstation: ensembles, export, training on recordings, and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING

import edge  # noqa: F401  turns onnxruntime's telemetry off before anything here imports it

if TYPE_CHECKING:
    from training.ensemble.classifier import FuncBaggingClassifier
    from training.ensemble.fusion import fuse
    from training.graph.table import export

__all__ = ["FuncBaggingClassifier", "export", "fuse"]

# Loaded on first use, since torch takes seconds to import.
_HOMES = {"FuncBaggingClassifier": "ensemble.classifier", "export": "graph.table", "fuse": "ensemble.fusion"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'training' has no attribute {name!r}")
    return getattr(import_module(f"training.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
