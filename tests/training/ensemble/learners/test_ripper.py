import numpy as np

from training.ensemble.learners.ripper import RipperClassifier

RANDOM = np.random.default_rng(0)
X = RANDOM.random((1500, 5))
TRUTH = ((X[:, 0] > 0.7) & (X[:, 1] <= 0.4)) | (X[:, 2] > 0.9)


def test_it_recovers_the_rules_behind_noisy_labels():
    model = RipperClassifier().fit(X, TRUTH ^ (RANDOM.random(1500) < 0.05))
    shapes = {frozenset((each.feature, each.above) for each in rule) for rule, label in model.rules_ if label}
    assert shapes == {frozenset({(0, True), (1, False)}), frozenset({(2, True)})}
    assert model.score(X, TRUTH) > 0.99


def test_noise_earns_no_rule():
    assert RipperClassifier().fit(X, RANDOM.random(1500) < 0.2).rules_ == [((), False)]


def test_the_rarest_class_goes_first_and_the_commonest_is_the_default():
    y = np.select([X[:, 0] > 0.9, X[:, 0] > 0.6], ["rare", "some"], "most")
    assert [label for _, label in RipperClassifier().fit(X, y).rules_] == ["rare", "some", "most"]
