import numpy as np
from sklearn.tree import DecisionTreeClassifier

from training.ensemble.learners.c45 import C45Classifier


def test_it_prunes_the_noise_that_cart_keeps():
    random = np.random.default_rng(0)
    rows = random.random((600, 3))
    y = (rows[:, 1] > 0.6) ^ (random.random(600) < 0.08)
    nodes = C45Classifier().fit(rows, y).nodes()
    assert (nodes[0].feature, round(nodes[0].threshold, 1)) == (1, 0.6)
    assert len(nodes) < DecisionTreeClassifier(min_samples_leaf=2).fit(rows, y).tree_.node_count / 5
