"""scikit-learn's histogram boosting, with bins that suit weights and export."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier


class Boosting(HistGradientBoostingClassifier):  # type: ignore[misc]
    def _bin_data(self, X: Any, sample_weight: Any, is_training_data: bool) -> Any:
        binned = super()._bin_data(X, None, is_training_data)  # with weights, this takes longer than the fit
        if is_training_data:
            # An edge often lies on a value, where rounding picks the side. Move it between values.
            for column, edges in zip(X.T, self._bin_mapper.bin_thresholds_, strict=True):
                values = np.unique(column[np.isfinite(column)])
                above = np.searchsorted(values, edges, "right")
                inner = (above > 0) & (above < len(values))
                edges[inner] = (values[above[inner] - 1] + values[above[inner]]) / 2
        return binned
