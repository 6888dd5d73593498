// Partitions of the neighbor graph into compact regions, whether or not the density separates them.
#pragma once

#include "clustering/neighbor_graph.hpp"

namespace somite::detail {

/// Merges linked prototypes of the same group into `region_count` regions of similar weight. There
/// are more if the groups have more connected components.
Labels segment_graph(const NeighborGraph& graph, const Labels& groups, Index region_count);

/// Merges regions of the same group into `cluster_count` clusters, by Ward's size term times the
/// length between centroids over the link. Each region must lie within one group.
Labels agglomerate_regions(const NeighborGraph& graph, const VectorSet& prototypes,
                           const Labels& regions, const Labels& groups, Index cluster_count);

/// Moves single prototypes between labels while that lowers the normalized cut. No label vanishes.
Labels refine_partition(const NeighborGraph& graph, Labels labels);

}  // namespace somite::detail
