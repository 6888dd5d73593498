// `ClusterMethod::ward`: connected regions of the map, from a cut of Ward's tree.
//
// `hits` is the weight of the rows that each unit wins. If it is empty, weights are estimated from
// `umatrix`, which is otherwise unused.
#pragma once

#include <optional>
#include <somite/clusters.hpp>

#include "clustering/vector_set.hpp"

namespace somite::detail {

/// Returns the cuts among which an automatic count chooses, finest first.
std::vector<WardCut> compute_ward_cuts(const MapView& map, std::span<const double> hits,
                                       std::span<const double> umatrix, Executor& executor);

/// Returns each unit's cluster. `cluster_count` is at most the number of units.
Labels cluster_by_ward(const MapView& map, std::span<const double> hits,
                       std::span<const double> umatrix, std::optional<Index> cluster_count,
                       Executor& executor);

}  // namespace somite::detail
