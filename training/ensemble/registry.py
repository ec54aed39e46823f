"""Members by name, with settings that suit most data."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from firmware_bridge.errors import unknown
from training.ensemble.learners.c45 import C45Classifier
from training.ensemble.learners.kernels import SupportVectors
from training.ensemble.learners.network import TorchClassifier
from training.ensemble.learners.ripper import RipperClassifier
from training.ensemble.sampling import SAMPLERS, sampled

__all__ = ["MEMBERS", "SAMPLERS", "STORES_ROWS", "make_member"]

# A tree's node takes about 400 bytes of the device's memory, so the forests are capped.
MEMBERS: dict[str, Callable[..., Any]] = {
    "bayes": GaussianNB,
    "boosting": partial(HistGradientBoostingClassifier, early_stopping=False, l2_regularization=1.0),
    "c45": C45Classifier,
    "extra-trees": partial(ExtraTreesClassifier, n_estimators=60, max_leaf_nodes=128),
    "forest": partial(RandomForestClassifier, n_estimators=60, max_leaf_nodes=128),
    "knn": KNeighborsClassifier,
    "logistic": partial(LogisticRegression, max_iter=300),
    "mlp": partial(MLPClassifier, hidden_layer_sizes=(64,), learning_rate_init=3e-3, max_iter=100),
    "network": TorchClassifier,
    "ripper": RipperClassifier,
    "svm": SupportVectors,
}
STORES_ROWS = frozenset({"knn", "svm"})  # their model files hold training rows
_NEED_SCALING = frozenset({"bayes", "knn", "logistic", "mlp"})


def make_member(kind: str, *, sampling: str = "original", seed: int = 0, **settings: Any) -> Any:
    """An unfitted classifier. `settings` are the learner's own parameters."""
    if kind not in MEMBERS:
        raise unknown("member", kind, MEMBERS)
    learner = MEMBERS[kind]()
    known = learner.get_params()
    for setting in settings.keys() - known:
        raise unknown(f"{kind} setting", setting, known)
    learner.set_params(**({"random_state": seed} if "random_state" in known else {}) | settings)
    return sampled(
        make_pipeline(StandardScaler(), learner) if kind in _NEED_SCALING else learner, sampling, seed
    )
