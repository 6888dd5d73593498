"""Clusters, outlier thresholds and per-group statistics of a core model."""

from ._aggregate import Grouping, aggregate_rows
from ._cluster import ClusterNames, Cut, as_cluster_names, compute_ward_cuts
from ._distances import UnitDistances, iter_row_distances
from ._group_sums import GroupSums
from ._groups import count_groups, describe_groups
from ._outliers import (
    check_contamination,
    compute_sample_threshold,
    estimate_outlier_threshold,
    fit_outlier_threshold,
)
from ._profiles import describe_clusters, rank_effect_sizes
from ._unit_thresholds import fit_unit_thresholds, get_unit_thresholds
from ._units import (
    ANGULAR_METRICS,
    QUADRATIC_METRICS,
    build_unit_graph,
    get_unit_vectors,
    iter_slices,
    normalize_rows,
)

__all__ = [
    "ANGULAR_METRICS",
    "QUADRATIC_METRICS",
    "ClusterNames",
    "Cut",
    "GroupSums",
    "Grouping",
    "UnitDistances",
    "aggregate_rows",
    "as_cluster_names",
    "build_unit_graph",
    "check_contamination",
    "compute_sample_threshold",
    "compute_ward_cuts",
    "count_groups",
    "describe_clusters",
    "describe_groups",
    "estimate_outlier_threshold",
    "fit_outlier_threshold",
    "fit_unit_thresholds",
    "get_unit_thresholds",
    "get_unit_vectors",
    "iter_row_distances",
    "iter_slices",
    "normalize_rows",
    "rank_effect_sizes",
]
