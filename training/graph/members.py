"""Turns a fitted member into part of a graph."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from firmware_bridge.signals import Floats
from training.ensemble.learners.c45 import C45Classifier
from training.graph.builder import OPSETS, Builder
from training.graph.trees import add_tree, rewrite_trees, with_raised_splits

_EXACT = {StandardScaler: {"div": "div_cast"}}  # in float64, or rounding would carry values across splits
_TRANSFORMER_SLACK = 1e-6  # about ten steps of a float32


def add_member(builder: Builder, estimator: Any, source: str, examples: Floats, slack: float = 0.0) -> str:
    """Add a classifier that reads the tensor `source`. Returns its probabilities, rows by classes.

    `slack` is the rounding error that transformers have put into `source`.
    """
    if isinstance(estimator, torch.nn.Module):
        return builder.module(estimator, [source], examples)[0]
    if hasattr(estimator, "for_export"):  # it names a module or an estimator that predicts as it does
        return add_member(builder, estimator.for_export(), source, examples, slack)
    if isinstance(estimator, FrozenEstimator):
        return add_member(builder, estimator.estimator, source, examples, slack)
    if isinstance(estimator, C45Classifier):
        return add_tree(builder, estimator.nodes(), source)
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            if hasattr(step, "transform"):  # samplers act only in training
                source = _convert(builder, step, source, examples, _EXACT.get(type(step), {}))[0]
                with warnings.catch_warnings(action="ignore"):  # of missing feature names
                    examples = np.asarray(step.transform(examples))
        return add_member(builder, estimator[-1], source, examples, _TRANSFORMER_SLACK)
    if isinstance(estimator, HistGradientBoostingClassifier):
        estimator = with_raised_splits(estimator, slack)
    options: dict[str, Any] = {"zipmap": False}
    if isinstance(estimator, KNeighborsClassifier):
        options["optim"] = "cdist"
    return _convert(builder, estimator, source, examples, options)[1]


def _convert(
    builder: Builder, step: Any, source: str, examples: Floats, options: dict[str, Any]
) -> list[str]:
    from skl2onnx import to_onnx

    with warnings.catch_warnings(action="ignore"):
        model = to_onnx(
            step,
            np.asarray(examples[:1], np.float32),
            options={id(step): options} if options else None,
            target_opset=OPSETS | {"ai.onnx.ml": 3},
        )
    return builder.part(model, {"X": source}, rewrite_trees)
