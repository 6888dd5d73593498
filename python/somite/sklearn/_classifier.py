"""Classification from the labels of the rows that each unit won."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._data import align_rows, as_array, as_weights, is_sparse
from .._types import Array, Data, Floats, Weights
from ._base import rollback_on_error
from ._supervised import SupervisedEstimator


@dataclass(eq=False, repr=False, kw_only=True)
class SOMClassifier(ClassifierMixin, SupervisedEstimator):
    """Predict the most frequent class among the training rows that a row's nearest units won.

    A unit that won no labeled row takes its probabilities from the nearest units that did.

    Parameters
    ----------
    unlabeled : scalar, optional
        The value of `y`, such as -1, "" or NaN, that marks an unlabeled row. Such rows train the
        map, but do not vote. NaN also matches None and a frame's nulls. A masked entry of `y` is
        always unlabeled.
    label_weight : float, default 0
        The influence of the labels on the codebook: 0 is none, and 1 is as much as all the columns
        together.
    n_neighbors : int, default 5
        The number of nearest units to average, weighted by the inverse eighth power of their
        distance. 1 uses only the winner.
    **parameters
        The parameters of `somite.SOM`.

    Attributes
    ----------
    som_ : somite.SOM
        The fitted map.
    classes_ : ndarray of shape (classes,)
        The distinct labels, sorted.
    unit_probabilities_ : ndarray of shape (rows, cols, classes)
        The class probabilities of each unit.
    unit_labels_ : ndarray of shape (rows, cols)
        The most probable class of each unit.
    """

    unlabeled: Any = None

    @rollback_on_error
    def fit(self, X: Data, y: Any, sample_weight: Weights = None) -> Self:
        """Train the map on all rows, and compute class probabilities from the labeled ones.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n, columns)
            The training rows.
        y : array of shape (n,)
            The class labels.
        sample_weight : array of shape (n,), optional
            One weight per row.

        Returns
        -------
        SOMClassifier
            This estimator.
        """
        labels, is_labeled = self._split_labels(X, y)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        one_hot = sparse.csr_array(
            (np.ones(len(labels)), (np.flatnonzero(is_labeled), class_indices)),
            shape=(len(is_labeled), len(self.classes_)),
        )
        self.unit_probabilities_ = self._fit_targets(X, one_hot, is_labeled, sample_weight)
        self.unit_labels_ = self.classes_[self.unit_probabilities_.argmax(axis=2)]
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Return `(n, classes)` probabilities; the class frequencies for an all-missing row."""
        return np.vstack(list(self._iter_predictions(X)))

    def predict(self, X: Data) -> Array:
        """Return each row's most probable class."""
        class_indices = [probabilities.argmax(1) for probabilities in self._iter_predictions(X)]
        labels: Array = self.classes_[np.concatenate(class_indices)]
        return labels

    def score(self, X: Data, y: Any, sample_weight: Weights = None) -> float:
        """Return the accuracy on the labeled rows."""
        predicted = self.predict(X)
        labels, is_labeled = self._split_labels(X, y)
        check_consistent_length(predicted, is_labeled)
        weights = as_weights(X, sample_weight, len(predicted))
        weights = None if weights is None else weights[is_labeled]
        return float(accuracy_score(labels, predicted[is_labeled], sample_weight=weights))

    def _split_labels(self, X: Data, y: Any) -> tuple[Array, Array]:
        """Return the labels of the labeled rows, and a boolean mask of those rows."""
        y = align_rows(X, y, "y")
        if y is not None and not hasattr(y, "iloc") and not is_sparse(y):
            y = as_array(y, "y")
        labels = column_or_1d(y, warn=True)
        is_masked = np.ma.getmaskarray(y).ravel() if np.ma.isMaskedArray(y) else False
        is_labeled = ~(_is_equal(labels, self.unlabeled) | is_masked)
        if is_labeled.all():
            return labels, is_labeled
        if not is_labeled.any():
            raise ValueError(f"every row is unlabeled: y is masked or equals {self.unlabeled!r}")
        labels = labels[is_labeled]
        # Without the unlabeled entries, an object array may be all numbers or all text.
        return np.array(labels.tolist()) if labels.dtype == object else labels, is_labeled


def _is_equal(labels: Array, sentinel: Any) -> Array:
    if sentinel is None:
        return np.zeros(len(labels), bool)
    if labels.dtype.kind in "US":
        # NumPy converts a list that mixes text and numbers to text.
        return np.asarray(labels == np.array(sentinel).astype(labels.dtype.kind))
    if not _is_null(sentinel):
        return np.asarray(labels == sentinel)
    return np.fromiter(map(_is_null, labels), bool) if labels.dtype == object else np.isnan(labels)


def _is_null(label: object) -> bool:
    """Return whether `label` is None, NaN or pandas' NA, for which `==` does not return a bool."""
    equals_itself = label == label
    return label is None or not (isinstance(equals_itself, bool | np.bool_) and equals_itself)
