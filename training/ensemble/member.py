"""One member of an ensemble."""

import warnings
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch

from firmware_bridge.signals import Floats


class Member(NamedTuple):
    name: str
    estimator: Any  # a scikit-learn classifier or Pipeline, or a torch module that gives class probabilities
    view: str = "features"  # which of the front's outputs it reads

    def probabilities(self, rows: Floats) -> Floats:
        """Rows by classes."""
        if not isinstance(self.estimator, torch.nn.Module):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                return np.asarray(self.estimator.predict_proba(rows), np.float64)
        module = for_inference(self.estimator)
        with torch.no_grad():
            batches = torch.split(torch.tensor(np.ascontiguousarray(rows, np.float32)), 1024)
            return torch.cat([module(batch) for batch in batches]).double().numpy()


def for_inference(module: torch.nn.Module) -> torch.nn.Module:
    """A copy of a module as the device runs it: float32, with no dropout."""
    return deepcopy(module).float().eval().requires_grad_(False)
