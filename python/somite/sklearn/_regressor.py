"""Regression from the targets of the rows that each unit won."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array

from .._data import align_rows, as_array, as_weights, is_frame, is_sparse
from .._types import Data, Floats, Weights
from ._base import rollback_on_error
from ._supervised import SupervisedEstimator


@dataclass(eq=False, repr=False, kw_only=True)
class SOMRegressor(MultiOutputMixin, RegressorMixin, SupervisedEstimator):
    """Predict the mean target of the training rows that a row's nearest units won.

    A unit that won no row takes its value from the nearest units that did.

    Parameters
    ----------
    label_weight : float, default 1
        The influence of the targets on the codebook: 0 is none, and 1 is as much as all the
        columns together.
    n_neighbors : int, default 5
        The number of nearest units to average, weighted by the inverse eighth power of their
        distance. 1 uses only the winner.
    **parameters
        The parameters of `somite.SOM`.

    Attributes
    ----------
    som_ : somite.SOM
        The fitted map.
    unit_values_ : ndarray of shape (rows, cols) or (rows, cols, targets)
        The prediction of each unit.
    """

    label_weight: float = 1.0

    @rollback_on_error
    def fit(self, X: Data, y: Any, sample_weight: Weights = None) -> Self:
        """Train the map and compute each unit's prediction.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, columns)
            The training rows.
        y : array of shape (n,) or (n, targets)
            The targets, without missing values.
        sample_weight : array of shape (n,), optional
            One weight per row.

        Returns
        -------
        SOMRegressor
            This estimator.
        """
        y = _validate_targets(X, y)
        is_labeled = np.ones(len(y), bool)
        values = self._fit_targets(X, y.reshape(len(y), -1), is_labeled, sample_weight)
        self.unit_values_ = values[..., 0] if y.ndim == 1 else values
        return self

    def predict(self, X: Data) -> Floats:
        """Return each row's prediction, or the overall mean for a row with no observed value."""
        values = np.vstack(list(self._iter_predictions(X)))
        return values[:, 0] if self.unit_values_.ndim == 2 else values

    def score(self, X: Data, y: Any, sample_weight: Weights = None) -> float:
        """Return the coefficient of determination (R squared) of the predictions."""
        weights = as_weights(X, sample_weight)
        return float(r2_score(_validate_targets(X, y), self.predict(X), sample_weight=weights))


def _validate_targets(X: Data, y: Any) -> Floats:
    if y is None:
        raise ValueError("SOMRegressor requires y to be passed, but the target y is None")
    y = align_rows(X, y, "y")
    if not is_frame(y) and not is_sparse(y):
        y = as_array(y, "y")
        if np.ma.is_masked(y):
            raise ValueError("y has masked values: drop those rows from X and y")
    targets: Floats = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    return targets
