"""Trees as the TreeEnsemble operator, which needs about a third of the memory of skl2onnx's older ones."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import from_array
from sklearn.ensemble import HistGradientBoostingClassifier

from firmware_bridge.signals import Floats
from training.ensemble.learners.c45 import Node
from training.graph.builder import Builder

_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "LEAF")
_LEAF = _MODES.index("LEAF")
_TRANSFORMS = {b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}


class _Forest(NamedTuple):
    """A row for each node, tree after tree, each tree's root first. Children are given by row."""

    tree: NDArray[Any]
    mode: NDArray[Any]
    feature: NDArray[Any]
    threshold: Floats
    yes: NDArray[Any]
    no: NDArray[Any]
    missing_is_yes: NDArray[Any]
    values: Floats  # what a leaf adds to each output


def add_tree(builder: Builder, nodes: Sequence[Node], source: str) -> str:
    """Add a C4.5 tree, whose last node is always a leaf. Returns its probabilities."""
    feature, exact, left, right = map(np.array, zip(*(node[:4] for node in nodes), strict=True))
    # Rounded down, a threshold parts float32 values just as it did.
    nearest = exact.astype(np.float32)
    threshold = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
    mode = np.array([_LEAF if node.probabilities else _MODES.index("BRANCH_LEQ") for node in nodes])
    values = np.array([node.probabilities or [0] * len(nodes[-1].probabilities) for node in nodes])
    zeros = np.zeros(len(nodes), int)
    return _add(builder, _Forest(zeros, mode, feature, threshold, left, right, zeros, values), source)


def with_raised_splits(boosting: HistGradientBoostingClassifier, slack: float) -> Any:
    """A copy for skl2onnx, which knows no subclass.

    Splits can lie right on a value. `slack` keeps that value on its side when it arrives with rounding error.
    """
    copy = HistGradientBoostingClassifier()
    vars(copy).update(deepcopy(vars(boosting)))
    for tree in chain.from_iterable(copy._predictors):
        exact = tree.nodes["num_threshold"].clip(-1e38, 1e38)
        tree.nodes["num_threshold"] = exact + slack * (1 + np.abs(exact))
    return copy


def rewrite_trees(builder: Builder, node: onnx.NodeProto) -> list[str] | None:
    """What stands in for the outputs of one of skl2onnx's nodes, if it holds trees."""
    if node.op_type not in ("TreeEnsembleClassifier", "TreeEnsembleRegressor"):
        return None
    given = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    leaves = "class" if node.op_type == "TreeEnsembleClassifier" else "target"
    trees = given["nodes_treeids"]
    row = {key: index for index, key in enumerate(zip(trees, given["nodes_nodeids"], strict=True))}

    def rows(tree_ids: list[int], node_ids: list[int]) -> NDArray[Any]:
        return np.array([row.get(key, 0) for key in zip(tree_ids, node_ids, strict=True)])

    values = np.zeros((len(trees), max(given[f"{leaves}_ids"]) + 1), np.float32)
    places = rows(given[f"{leaves}_treeids"], given[f"{leaves}_nodeids"]), given[f"{leaves}_ids"]
    values[places] = given[f"{leaves}_weights"]
    forest = _Forest(
        np.unique(trees, return_inverse=True)[1],
        np.array([_MODES.index(mode.decode()) for mode in given["nodes_modes"]]),
        np.array(given["nodes_featureids"]),
        np.array(given["nodes_values"], np.float32),
        rows(trees, given["nodes_truenodeids"]),
        rows(trees, given["nodes_falsenodeids"]),
        np.array(given.get("nodes_missing_value_tracks_true", [0] * len(trees))),
        values,
    )
    scores = _add(builder, forest, node.input[0])
    if "base_values" in given:
        scores = builder.op("Add", scores, np.array(given["base_values"][-values.shape[1] :], np.float32))
    if transform := _TRANSFORMS.get(given.get("post_transform", b"")):
        scores = builder.op(transform, scores)
    if leaves == "target":
        return [scores]
    if values.shape[1] == 1:  # with two classes, the trees score the second
        scores = builder.op("Concat", builder.op("Sub", np.ones(1, np.float32), scores), scores, axis=1)
    return [builder.op("ArgMax", scores, axis=1, keepdims=0), scores]


def _add(builder: Builder, forest: _Forest, source: str) -> str:
    """The sum of the leaves that each row reaches."""
    leaf = forest.mode == _LEAF
    roots = np.unique(forest.tree, return_index=True)[1]
    split = ~leaf
    split[roots] = True  # a tree that is one leaf gets a split with that leaf on both sides
    itself = np.arange(len(leaf))
    yes, no = (np.where(leaf, itself, child)[split] for child in (forest.yes, forest.no))
    # The operator numbers its leaves and its splits apart.
    place = np.where(leaf, leaf.cumsum(), split.cumsum()) - 1

    # The operator's leaves feed one output each. Where ours feed more, it finds their rows in a table.
    values = forest.values[leaf].astype(np.float32)
    looked_up = (np.count_nonzero(values, axis=1) > 1).any()
    table, entries = np.unique(values, axis=0, return_inverse=True)
    missing = forest.missing_is_yes[split]
    found = builder.op(
        "TreeEnsemble",
        source,
        domain="ai.onnx.ml",
        n_targets=len(roots) if looked_up else values.shape[1],
        tree_roots=(split.cumsum() - 1)[roots].tolist(),
        nodes_modes=from_array(np.where(leaf, 0, forest.mode)[split].astype(np.uint8)),
        nodes_featureids=np.where(leaf, 0, forest.feature)[split].tolist(),
        nodes_splits=from_array(forest.threshold[split].astype(np.float32)),
        nodes_truenodeids=place[yes].tolist(),
        nodes_trueleafs=leaf[yes].astype(int).tolist(),
        nodes_falsenodeids=place[no].tolist(),
        nodes_falseleafs=leaf[no].astype(int).tolist(),
        nodes_missing_value_tracks_true=missing.astype(int).tolist() if missing.any() else None,
        leaf_targetids=(forest.tree[leaf] if looked_up else np.abs(values).argmax(axis=1)).tolist(),
        leaf_weights=from_array(entries.astype(np.float32) if looked_up else values.sum(axis=1)),
    )
    if not looked_up:
        return found
    reached = builder.op("Gather", table, builder.op("Cast", found, to=onnx.TensorProto.INT64))
    return builder.op("ReduceSum", reached, np.array([1]), keepdims=0)
