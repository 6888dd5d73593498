"""Clustering of rows by the stored clusters of a map."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import ClusterMixin

from .._counts import as_count
from .._types import Data, Integers, Weights
from ._base import MapEstimator, rollback_on_error


@dataclass(eq=False, repr=False, kw_only=True)
class SOMClusterer(ClusterMixin, MapEstimator):
    """Train a map, cluster its units, and assign each row to the cluster of its winner.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. By default it is chosen from the data, and may be 1.
    method : {"graph", "ward"}, default "graph"
        As for `somite.SOM.fit_clusters`.
    **parameters
        The parameters of `somite.SOM`.

    Attributes
    ----------
    som_ : somite.SOM
        The fitted map, which stores the clusters.
    labels_ : ndarray of shape (n,)
        The cluster of each training row. Cluster 0 is the largest.
    """

    n_clusters: int | None = None
    method: str = "graph"

    @rollback_on_error
    def fit(self, X: Data, y: object = None, sample_weight: Weights = None) -> Self:
        """Train the map and find its clusters.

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
        SOMClusterer
            This estimator.
        """
        if self.n_clusters is not None:
            as_count(self.n_clusters, "n_clusters")
        self.som_, block = self._fit_map(X, sample_weight)
        self.som_.fit_clusters(
            block.values, self.n_clusters, self.method, sample_weight=block.weights
        )
        self.labels_ = self.som_.predict_cluster(block.values)
        return self

    def predict(self, X: Data) -> Integers:
        """Return each row's cluster, or -1 for a row with no observed value."""
        rows = self._validate_query(X)
        return self.som_.predict_cluster(rows)

    @property
    def unit_labels_(self) -> Integers:
        """The cluster of each unit: `som_.unit_clusters_`."""
        return self.som_.unit_clusters_

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return len(self.som_.cluster_names_)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle whose map has file format 1 stores the clusters beside the map.
        if (unit_labels := state.pop("unit_labels_", None)) is not None:
            del state["n_clusters_"]
            state["som_"]._state = state["som_"]._model.with_clusters(unit_labels)
            state["method"] = "ward"
        super().__setstate__(state)
