"""One member of an ensemble."""

import warnings
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from torch import nn

from firmware_bridge.signals import Floats

Indices = NDArray[np.integer[Any]]  # of rows, or of classes
_BATCH = 512  # rows that a module is given at once


class Member(NamedTuple):
    name: str
    estimator: Any  # a scikit-learn classifier or Pipeline, or a torch module that gives class probabilities
    view: str = "features"  # which of the front's outputs it reads

    @property
    def came_fitted(self) -> bool:
        """Whether it was trained elsewhere, and is used as it is."""
        return isinstance(self.estimator, nn.Module | FrozenEstimator)

    def probabilities(self, rows: Floats) -> Floats:
        """Rows by classes."""
        if isinstance(self.estimator, nn.Module):
            return run_module(for_inference(self.estimator), rows)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.asarray(self.estimator.predict_proba(rows), np.float64)


def for_inference(module: nn.Module) -> nn.Module:
    """A copy of a module as the device runs it: float32, with no dropout."""
    return deepcopy(module).float().eval().requires_grad_(False)


def run_module(module: nn.Module, rows: Floats, dtype: torch.dtype = torch.float32) -> Floats:
    """A module's outputs for any number of rows, as float64."""
    batches = torch.split(torch.tensor(np.ascontiguousarray(rows), dtype=dtype), _BATCH)
    with torch.no_grad():
        return torch.cat([module(batch) for batch in batches]).double().numpy()
