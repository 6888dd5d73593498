// Merges the regions of the neighbor graph that no minimum of the density separates.
#pragma once

#include "clustering/neighbor_graph.hpp"

namespace somite::detail {

/// Merges the adjacent regions with the highest border ratio, while that exceeds `threshold` and
/// more than `min_count` regions remain.
Labels merge_regions(const NeighborGraph& graph, Labels regions, double threshold, Index min_count,
                     Executor& executor);

}  // namespace somite::detail
