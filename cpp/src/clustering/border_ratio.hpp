// The test of whether a minimum of the density separates two regions of the neighbor graph.
#pragma once

#include "clustering/neighbor_graph.hpp"

namespace somite::detail {

/// Returns an upper estimate of the flux across the border of regions `a` and `b`, divided by the
/// flux across parallel cuts inside the region where that is lower. It is about 1 or more within a
/// unimodal group, and 0 if no edge joins the regions.
double compute_border_ratio(const NeighborGraph& graph, const Labels& regions, Index a, Index b);

/// Returns the ratio below which a border is a significant minimum.
double get_ratio_threshold(const NeighborGraph& graph);

}  // namespace somite::detail
