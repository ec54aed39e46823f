"""Makes members. Those that have a name come with settings that suit most data."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from firmware_bridge.errors import unknown
from training.ensemble.learners.boosting import Boosting
from training.ensemble.learners.c45 import C45Classifier
from training.ensemble.learners.density import Densities
from training.ensemble.learners.kernels import KernelMachine, SupportVectors
from training.ensemble.learners.neighbours import NearestNeighbours
from training.ensemble.learners.network import TorchClassifier, periodic_perceptron
from training.ensemble.learners.ripper import RipperClassifier
from training.ensemble.sampling import SAMPLERS, Sampled

_NETWORK = partial(TorchClassifier, epochs=60, max_steps=600, learning_rate=0.01)
# A tree's node takes about 100 bytes of the device's memory, so the forests are capped.
MEMBERS: dict[str, Callable[..., Any]] = {
    "bayes": GaussianNB,
    "boosting": partial(
        Boosting,
        max_iter=150,
        learning_rate=0.07,
        max_leaf_nodes=16,
        min_samples_leaf=10,
        max_features=0.3,
        l2_regularization=1.0,
        early_stopping=False,
    ),
    "c45": C45Classifier,
    "density": Densities,
    "extra-trees": partial(
        ExtraTreesClassifier, n_estimators=100, criterion="entropy", max_features=0.5, max_leaf_nodes=192
    ),
    "forest": partial(RandomForestClassifier, n_estimators=60, max_leaf_nodes=128),
    "kernel": KernelMachine,
    "knn": NearestNeighbours,
    "logistic": partial(LogisticRegression, max_iter=300),
    "mlp": partial(MLPClassifier, hidden_layer_sizes=(64,), learning_rate_init=3e-3, max_iter=100),
    "network": _NETWORK,
    "periodic-network": partial(_NETWORK, periodic_perceptron),
    "ripper": RipperClassifier,
    "smooth-kernel": partial(KernelMachine, mixing=0.7, ridge=0.5, width=0.6),
    "svm": SupportVectors,
}
DEFAULT_MEMBERS = ("boosting", "extra-trees", "kernel", "smooth-kernel", "periodic-network", "density")
_NEED_SCALING = ("bayes", "logistic", "mlp")


def make_member(
    kind: Any,
    kinds: Mapping[str, Callable[..., Any]] = MEMBERS,
    *,
    sampling: str = "original",
    seed: int = 0,
    **settings: Any,
) -> Any:
    """An unfitted classifier, from its name in `kinds` or as a copy of a given one.

    `settings` are the learner's own parameters. A given classifier keeps any seeds that it has.
    """
    if sampling not in SAMPLERS:
        raise unknown("sampling", sampling, SAMPLERS)
    if not isinstance(kind, str):
        learner = clone(kind)
        unset = [key for key, value in learner.get_params().items() if value is None]
    elif kind in kinds:
        learner = kinds[kind]()
        unset = list(learner.get_params())
    else:
        raise unknown("member", kind, kinds)
    if strays := settings.keys() - learner.get_params():
        raise unknown(f"{kind} setting", strays.pop(), learner.get_params())
    learner.set_params(**{key: seed for key in unset if key.endswith("random_state")} | settings)
    if kind in _NEED_SCALING:
        learner = make_pipeline(StandardScaler(), learner)
    return learner if sampling == "original" else Sampled(learner, sampling, seed)
