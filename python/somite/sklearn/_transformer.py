"""A map as a feature transformer."""

from dataclasses import dataclass
from typing import Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._data import as_weights
from .._types import Data, Floats, Weights
from ._base import MapEstimator, rollback_on_error


@dataclass(eq=False, repr=False, kw_only=True)
class SOMTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MapEstimator):
    """Transform rows into positions on a map, or into distances to its units.

    Parameters
    ----------
    output : {"position", "distances"}, default "position"
        The winner's `(x, y)`, or one distance per unit.
    **parameters
        The parameters of `somite.SOM`.

    Attributes
    ----------
    som_ : somite.SOM
        The fitted map.
    """

    output: str = "position"

    @rollback_on_error
    def fit(self, X: Data, y: object = None, sample_weight: Weights = None) -> Self:
        """Train the map.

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
        SOMTransformer
            This estimator.
        """
        self._get_query_method()
        self.som_, _ = self._fit_map(X, sample_weight)
        return self

    def transform(self, X: Data) -> Floats:
        """Return `(n, 2)` positions or `(n, units)` distances; NaN for an all-missing row."""
        rows = self._validate_query(X)
        return self.som_._map_rows(self._get_query_method(), rows)

    def score(self, X: Data, y: object = None, sample_weight: Weights = None) -> float:
        """Return the negated quantization error, so that higher is better. `y` is ignored."""
        rows = self._validate_query(X)
        return self.som_.score(rows, sample_weight=as_weights(X, sample_weight))

    @property
    def _n_features_out(self) -> int:
        unit_count = len(self.som_.positions_)
        return unit_count if self._get_query_method() == "distances" else 2

    def _get_query_method(self) -> str:
        if self.output not in ("position", "distances"):
            raise ValueError(f"output must be 'position' or 'distances', not {self.output!r}")
        return "transform" if self.output == "position" else "distances"
