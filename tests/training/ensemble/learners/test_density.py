import numpy as np

from training.ensemble.registry import make_member


def test_a_row_unlike_the_common_class_is_an_anomaly_even_where_none_was_seen():
    random = np.random.default_rng(0)
    usual = random.normal(size=(600, 1)) + random.normal(0, 0.05, (600, 4))  # along one line
    odd = random.normal(1, 1, (12, 4))
    member = make_member("density").fit(np.vstack([usual, odd]), np.repeat([0, 1], [600, 12]))
    assert member.predict([[-1, -1, -1, -1], [-1, 1, -1, 0], [1, 1, 1, 1]]).tolist() == [0, 1, 0]


def test_a_wide_table_and_a_class_of_one_row():
    rows = np.random.default_rng(0).normal(size=(40, 300))
    rows[:20] += 3
    labels = np.repeat([0, 1, 2], [20, 19, 1])
    assert make_member("density").fit(rows, labels).predict(rows).tolist() == labels.tolist()
