// `ClusterMethod::graph`: clusters of any shape, separated by minima of the density.
//
// 1. Summarize a sample of the rows by prototypes, and link each to its nearest ones.
// 2. Segment that graph into more regions than there are clusters.
// 3. Merge adjacent regions until each border is a significant minimum of the density.
// 4. If a count is given, split or merge the result to reach it.
// 5. Give each unit the cluster of most of its rows.
//
// The constants were tuned on the development sets of bench/clusters.py.
#pragma once

#include <optional>

#include "clustering/vector_set.hpp"

namespace somite::detail {

/// Returns each unit's cluster. `rows` is the data or a weighted sample of it, and `hits` the
/// weight of the data that each unit wins. `cluster_count` is at most the number of units with
/// hits.
Labels cluster_by_graph(const MapView& map, const Selection& rows, std::span<const double> hits,
                        std::optional<Index> cluster_count, Executor& executor);

}  // namespace somite::detail
