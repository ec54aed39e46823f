"""Turns a fitted member into part of a graph."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from firmware_bridge.signals import Floats
from training.ensemble.learners.c45 import C45Classifier
from training.graph.builder import OPSETS, Builder
from training.graph.trees import add_tree, rewrite_trees


def add_member(builder: Builder, estimator: Any, source: str, examples: Floats) -> str:
    """Add a classifier that reads the tensor `source`. Returns its probabilities, rows by classes."""
    if isinstance(estimator, torch.nn.Module):
        return builder.module(estimator, [source], [examples])[0]
    if hasattr(
        estimator, "for_export"
    ):  # it names a torch module or another estimator that predicts as it does
        return add_member(builder, estimator.for_export(), source, examples)
    if isinstance(estimator, FrozenEstimator):
        return add_member(builder, estimator.estimator, source, examples)
    if isinstance(estimator, C45Classifier):
        return add_tree(builder, estimator.nodes(), source)
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            if hasattr(step, "transform"):  # samplers act only in training
                source = _convert(builder, step, source, examples, {})[0]
                with warnings.catch_warnings(action="ignore"):  # of missing feature names
                    examples = np.asarray(step.transform(examples))
        return add_member(builder, estimator[-1], source, examples)
    options = {"zipmap": False} | ({"optim": "cdist"} if isinstance(estimator, KNeighborsClassifier) else {})
    return _convert(builder, estimator, source, examples, options)[1]


def _convert(
    builder: Builder, step: Any, source: str, examples: Floats, options: dict[str, Any]
) -> list[str]:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    with warnings.catch_warnings(action="ignore"):
        model = convert_sklearn(
            step,
            initial_types=[("rows", FloatTensorType([None, examples.shape[1]]))],
            options={id(step): options} if options else None,
            target_opset=OPSETS | {"ai.onnx.ml": 3},
        )
    return builder.part(model, {"rows": source}, rewrite_trees)
