"""Turns a fitted member into part of a graph."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from firmware_bridge.signals import Floats
from training.ensemble.learners.c45 import C45Classifier, Node
from training.graph.builder import OPSETS, Builder


def add_member(builder: Builder, estimator: Any, source: str, examples: Floats) -> str:
    """Add a classifier that reads the tensor `source`. Returns its probabilities, rows by classes."""
    if isinstance(estimator, torch.nn.Module):
        return builder.module(estimator, [source], [examples])[0]
    if hasattr(
        estimator, "for_export"
    ):  # it names a torch module or another estimator that predicts as it does
        return add_member(builder, estimator.for_export(), source, examples)
    if isinstance(estimator, C45Classifier):
        return _add_tree(builder, estimator.nodes(), source)
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            if hasattr(step, "transform"):  # samplers act only in training
                source = _convert(builder, step, source, examples, {})[0]
                examples = step.transform(examples)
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
            target_opset=OPSETS,
        )
    return builder.part(model, {"rows": source})


def _add_tree(builder: Builder, nodes: list[Node], source: str) -> str:
    exact = np.array([node.threshold for node in nodes])
    rounded = exact.astype(np.float32)
    leaves = [(index, *share) for index, node in enumerate(nodes) for share in enumerate(node.probabilities)]
    leaf_nodes, leaf_classes, leaf_shares = zip(*leaves, strict=True)
    return builder.op(
        "TreeEnsembleRegressor",
        source,
        domain="ai.onnx.ml",
        n_targets=max(leaf_classes) + 1,
        nodes_treeids=[0] * len(nodes),
        nodes_nodeids=range(len(nodes)),
        nodes_modes=["LEAF" if node.probabilities else "BRANCH_LEQ" for node in nodes],
        nodes_featureids=[node.feature for node in nodes],
        # Rounded down, a threshold parts float32 values exactly as it did.
        nodes_values=np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded).tolist(),
        nodes_truenodeids=[node.left for node in nodes],
        nodes_falsenodeids=[node.right for node in nodes],
        target_treeids=[0] * len(leaves),
        target_nodeids=leaf_nodes,
        target_ids=leaf_classes,
        target_weights=leaf_shares,
    )
