"""Outlier detection by the distance from a row to its winner."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import OutlierMixin

from .._analysis import check_contamination, compute_sample_threshold, estimate_outlier_threshold
from .._data import Block
from .._types import Data, Floats, Integers, Weights
from ._base import MapEstimator, rollback_on_error


@dataclass(eq=False, repr=False, kw_only=True)
class SOMOutlierDetector(OutlierMixin, MapEstimator):
    """Flag the rows whose distance to their winner exceeds a threshold.

    Parameters
    ----------
    contamination : float, default 0.05
        The fraction of rows to flag, from 0 to 0.5.
    novelty : bool, default True
        If True, `threshold_` is calibrated for new rows from the same source as the training rows,
        by cross-validation, which trains up to 10 more maps. If False, it is calibrated for the
        training rows themselves, which are closer to their winners than new rows are.
    **parameters
        The parameters of `somite.SOM`.

    Attributes
    ----------
    som_ : somite.SOM
        The fitted map.
    threshold_ : float
        A distance in the map's metric and scale. It is also stored in `som_`, so that the saved map
        flags the same rows in C++ and on the command line.
    offset_ : float
        The negated `threshold_`, as scikit-learn defines it.
    """

    contamination: float = 0.05
    novelty: bool = True

    @rollback_on_error
    def fit(self, X: Data, y: object = None, sample_weight: Weights = None) -> Self:
        """Train the map and compute `threshold_`.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, columns)
            The training rows.
        y : ignored
            Present for scikit-learn.
        sample_weight : array of shape (n,), optional
            One weight per row.

        Returns
        -------
        SOMOutlierDetector
            This estimator.
        """
        self._fit_threshold(X, sample_weight)
        return self

    @rollback_on_error
    def fit_predict(self, X: Data, y: object = None, sample_weight: Weights = None) -> Integers:
        """Call `fit`, and flag the fraction `contamination` of the training rows.

        As with `LocalOutlierFactor`, this differs from `fit(X).predict(X)` if `novelty` is True.

        Returns
        -------
        ndarray of shape (n,)
            -1 for outliers and 1 for inliers.
        """
        block = self._fit_threshold(X, sample_weight)
        distances = -self.som_.score_samples(block.values)
        threshold = compute_sample_threshold(block, distances, self.contamination)
        return np.where(distances > threshold, -1, 1)

    def score_samples(self, X: Data) -> Floats:
        """Return each row's negated distance to its winner, or NaN if it has no observed value."""
        rows = self._validate_query(X)
        return self.som_.score_samples(rows)

    def decision_function(self, X: Data) -> Floats:
        """Return `threshold_` minus each row's distance, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> Integers:
        """Return -1 for outliers, and 1 for inliers and for rows with no observed value."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _fit_threshold(self, X: Data, sample_weight: Weights) -> Block:
        check_contamination(self.contamination)
        if not isinstance(self.novelty, bool | np.bool_):
            raise TypeError(f"novelty must be True or False, not {self.novelty!r}")
        self.som_, block = self._fit_map(X, sample_weight)
        if self.novelty:
            self.threshold_ = estimate_outlier_threshold(
                self.som_._model, block, self.contamination, self.n_threads, is_training_data=True
            )
        else:
            distances = -self.som_.score_samples(block.values)
            self.threshold_ = compute_sample_threshold(block, distances, self.contamination)
        self.som_._state = self.som_._model.with_outlier_threshold(self.threshold_)
        self.offset_ = -self.threshold_
        return block
