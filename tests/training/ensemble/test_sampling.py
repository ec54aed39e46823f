import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from training.ensemble.sampling import Sampled

ROWS = np.random.default_rng(0).normal(size=(100, 2, 3))


class Witness(DummyClassifier):
    def fit(self, X, y, sample_weight=None):
        self.seen_ = X
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    ("sampling", "rare", "rows"), [("under", 10, 20), ("smote", 10, 180), ("smote", 1, 198)]
)
def test_classes_come_out_even_and_keep_their_weights(sampling, rare, rows):
    y = np.arange(100) < rare
    witness = Sampled(Witness(), sampling).fit(ROWS, y, np.where(y, 3, 1)).estimator_
    assert witness.seen_.shape == (rows, 2, 3)
    assert witness.class_prior_ == pytest.approx([0.25, 0.75])


def test_smote_makes_new_rows():
    witness = Sampled(Witness(), "smote").fit(ROWS, np.arange(100) < 10).estimator_
    assert len(np.unique(witness.seen_, axis=0)) == 180
