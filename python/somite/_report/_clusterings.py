"""The clusterings that the page offers: the stored one, and Ward's for other cluster counts."""

from typing import NamedTuple

import numpy as np

from .._analysis import Cut, compute_ward_cuts
from .._core import Model
from .._presentation._cells import get_cluster_names
from .._types import Integers

_MAX_WARD_CLUSTER_COUNT = 12


class Clustering(NamedTuple):
    """The result of `som.cluster(n_clusters)` for one count."""

    unit_clusters: Integers
    #: One name per cluster. An unnamed cluster has its index.
    names: list[str]
    #: Ward's cut, or None for the stored clusters.
    cut: Cut | None
    #: Whether `som.cluster()` returns it.
    is_default: bool


def list_clusterings(model: Model) -> list[Clustering]:
    """Return one clustering per count, by descending count."""
    is_stored = model.has_clusters
    by_count = {
        cut.size: Clustering(
            cut.regions, get_cluster_names(model, cut.size), cut, cut.is_best and not is_stored
        )
        for cut in compute_ward_cuts(model)
        if cut.size <= _MAX_WARD_CLUSTER_COUNT or (cut.is_best and not is_stored)
    }
    if names := model.cluster_names:
        by_count[len(names)] = Clustering(np.ravel(model.cluster()), names, None, True)
    return [by_count[count] for count in sorted(by_count, reverse=True)]


def intersect_clusterings(clusterings: list[Clustering]) -> Integers:
    """Return each unit's group, such that every cluster is a union of groups."""
    memberships = np.column_stack([clustering.unit_clusters for clustering in clusterings])
    return np.unique(memberships, axis=0, return_inverse=True)[1].ravel()
