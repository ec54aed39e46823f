"""scikit-learn's estimator checks, on each learner that is ours."""

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks

from training.ensemble.learners.boosting import Boosting
from training.ensemble.learners.c45 import C45Classifier
from training.ensemble.learners.density import Densities
from training.ensemble.learners.kernels import KernelMachine, SupportVectors
from training.ensemble.learners.neighbours import NearestNeighbours
from training.ensemble.learners.network import TorchClassifier
from training.ensemble.learners.ripper import RipperClassifier
from training.ensemble.sampling import Sampled
from training.pipeline.networks import series_networks
from training.tasks.falls.network import ImpactNetwork
from training.tasks.normal_only.channel_members import LevelShift, NoiseChange, TrendChange
from training.tasks.normal_only.window_members import Autoencoder, Isolation, Mixture

LEARNERS = [
    Boosting(max_iter=5, min_samples_leaf=2),
    C45Classifier(),
    Densities(),
    KernelMachine(),
    NearestNeighbours(),
    RipperClassifier(),
    Sampled(LogisticRegression()),
    SupportVectors(tol=1e-12),  # By default libsvm stops before two equal problems have equal answers.
    TorchClassifier(epochs=10, learning_rate=0.02),
    Autoencoder(epochs=2),
    Isolation(trees=3),
    Mixture(),
]
WINDOW_LEARNERS = [
    *(make() for make in series_networks(aligned=False).values()),
    ImpactNetwork(),
    LevelShift(),
    NoiseChange(),
    TrendChange(),
]
WHY_A_WEIGHT_IS_NO_REPEAT = {
    Boosting: "scikit-learn's boosting fails this too: its bins and the least size of a leaf count rows",
    Densities: "scikit-learn's mixtures take no weights, so a weight only moves the share of its class",
    KernelMachine: "a centre has to be the mean of eight rows, and one heavy row would give itself away",
    NearestNeighbours: "one heavy row would fill all five places, which ranks a weighted rare class worse",
    RipperClassifier: "rows are split at random into those that grow a rule and those that prune it",
    Sampled: "it draws rows at random, and evens the classes by their numbers of rows",
    TorchClassifier: "rows are shuffled into batches, and their number sets the number of steps",
}


def expected_failures(learner):
    why = WHY_A_WEIGHT_IS_NO_REPEAT.get(type(learner))
    return {"check_sample_weight_equivalence_on_dense_data": why} if why else {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@estimator_checks.parametrize_with_checks(
    LEARNERS, expected_failed_checks=expected_failures, xfail_strict=True
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("learner", WINDOW_LEARNERS, ids=lambda learner: type(learner).__name__)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_estimators_unfitted,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_the_checks_that_fit_no_table_on_learners_of_windows(learner, check):
    check(type(learner).__name__, learner)
