"""Makes the synthetic inputs that a model tests itself with at each load."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edge.core.card import Probe, Tensor
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.graph.builder import Arrays

_PROBE_ROWS = 4
_CANDIDATES = 48
_JITTER = 2e-6  # tens of float32 steps: more than another CPU's rounding
_STEADY = 2e-4  # a fifth of what the self-test allows


def make_probe(run: Callable[[Arrays], Arrays], examples: Arrays) -> Probe:
    """Noise with the examples' mean and spread, away from any edge that another CPU could round across."""
    random = np.random.default_rng(0)
    inputs = {"windows": _noise(examples["windows"], random)}
    if "state" in examples:
        inputs["state"] = np.zeros((_CANDIDATES, examples["state"].shape[1]), np.float32)
        for _ in range(3):  # half of the streams have a past
            inputs["state"][::2] = run(inputs)["next_state"][::2]
    outputs = run(inputs)

    # Rounding goes with a value's size. But where an offset dwarfs the signal, that is all of the signal.
    for size in (inputs["windows"], inputs["windows"] - inputs["windows"].mean(axis=(0, 1))):
        steady = np.ones(_CANDIDATES, bool)
        for nudge in _JITTER * size * random.uniform(-1, 1, (3, *size.shape)):
            for windows in (inputs["windows"] + nudge, inputs["windows"] - nudge):
                steady &= _alike(run(inputs | {"windows": windows.astype(np.float32)}), outputs)
        if steady.any():
            break
    else:
        raise UserError("rounding alone changes this model's outputs; scale its inputs, or check it for NaN")

    ranked = np.flatnonzero(steady)[outputs["scores"][steady, -1].argsort(kind="stable")]
    chosen = np.unique(ranked[np.linspace(0, len(ranked) - 1, _PROBE_ROWS).astype(int)])  # low scores to high
    return Probe(
        {name: Tensor.of(values[chosen]) for name, values in inputs.items()},
        {name: Tensor.of(values[chosen]) for name, values in outputs.items()},
    )


def _alike(moved: Arrays, outputs: Arrays) -> NDArray[np.bool_]:
    close = [np.isclose(moved[name], values, rtol=_STEADY, atol=_STEADY) for name, values in outputs.items()]
    return np.asarray(np.hstack([each.reshape(_CANDIDATES, -1) for each in close]).all(axis=1))


def _noise(windows: Floats, random: np.random.Generator) -> Floats:
    known = np.ma.masked_invalid(windows.astype(np.float64))
    mean, spread = known.mean(axis=(0, 1)).filled(0), known.std(axis=(0, 1)).filled(0)
    level = random.normal(size=(_CANDIDATES, 1, windows.shape[2]))
    ripple = random.normal(size=(_CANDIDATES, *windows.shape[1:]))
    strength = np.geomspace(0.1, 2, _CANDIDATES)[:, None, None]
    noise: Floats = (mean + spread * strength * (level + ripple)).astype(np.float32)
    return noise
