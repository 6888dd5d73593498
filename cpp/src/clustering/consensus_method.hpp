// `ClusterMethod::consensus`: FlowSOM's metaclustering. Units form a cluster if average linkage
// joins them in most of 100 random subsets of the units.
#pragma once

#include <optional>

#include "clustering/vector_set.hpp"

namespace somite::detail {

/// Returns each unit's cluster, numbered by descending `hits`. Only units with hits are clustered,
/// and each other unit joins the nearest of those. `cluster_count` is at most their number.
Labels cluster_by_consensus(const MapView& map, std::span<const double> hits,
                            std::optional<Index> cluster_count, Executor& executor);

}  // namespace somite::detail
