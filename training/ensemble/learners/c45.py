"""Quinlan's C4.5: gain ratio, the MDL charge on thresholds, and error-based pruning with subtree raising."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from c50py import C5Classifier
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Classifier


class Node(NamedTuple):
    """A split, which sends rows at or under its threshold left, or a leaf, which has probabilities."""

    feature: int = 0
    threshold: float = 0.0
    left: int = 0
    right: int = 0
    probabilities: tuple[float, ...] = ()


@dataclass(eq=False, repr=False, kw_only=True)
class C45Classifier(Classifier):
    """c50py's tree, without the later C5.0 additions. The defaults are C4.5's."""

    confidence: float = 0.25
    min_samples_leaf: int = 2

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        self.tree_ = C5Classifier(
            cf=self.confidence,
            min_samples_leaf=self.min_samples_leaf,
            global_pruning=False,
            infer_categorical=False,
        ).fit(rows.astype(np.float64), labels, sample_weight)
        self.classes_ = self.tree_.classes_
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float32, reset=False)
        return np.asarray(self.tree_.predict_proba(rows.astype(np.float64)))

    def nodes(self) -> list[Node]:
        """The tree, breadth first."""
        queue, nodes = [self.tree_.tree_], []
        for node in queue:
            if node.is_leaf:
                counts = np.array([node.class_distribution.get(label, 0.0) for label in self.classes_])
                if not counts.any():  # No training row reached this leaf.
                    counts[:] = 1
                nodes.append(Node(probabilities=tuple(counts / counts.sum())))
            else:
                nodes.append(Node(node.feature_index, node.threshold, len(queue), len(queue) + 1))
                queue += [node.children["left"], node.children["right"]]
        return nodes
