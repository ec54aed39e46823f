from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from firmware_bridge.errors import UserError
from training.tasks.falls.features import ROWS
from training.tasks.falls.network import ImpactNetwork

IMPACTS = np.random.default_rng(0).normal(size=(40, 6, ROWS))
Y = np.arange(40) % 2


def fit_and_predict(seed):
    return ImpactNetwork(max_steps=1, widths=(4,), random_state=seed).fit(IMPACTS, Y).predict_proba(IMPACTS)


def test_a_seed_gives_the_same_network_while_another_thread_trains():
    with ThreadPoolExecutor(2) as threads:
        together, _ = threads.map(fit_and_predict, [0, 1])
    np.testing.assert_array_equal(together, fit_and_predict(0))


def test_it_refuses_a_view_that_is_not_the_impact():
    with pytest.raises(UserError, match="reads the view `impact`"):
        ImpactNetwork(max_steps=1).fit(np.hstack([IMPACTS, IMPACTS]), Y)
