#include "clustering/graph_method.hpp"

#include <algorithm>

#include "clustering/border_ratio.hpp"
#include "clustering/partition.hpp"
#include "clustering/region_merging.hpp"
#include "clustering/unit_vote.hpp"

namespace somite::detail {

namespace {

constexpr Index initial_region_count = 48;
constexpr Index max_region_count = 4 * initial_region_count;
constexpr Index min_prototypes_per_region = 12;
/// With a given count, a shallower minimum must not take the place of a balanced split.
constexpr double max_threshold_for_given_count = 0.7;

/// The prototypes' regions, and the groups of regions that minima of the density separate.
struct Segmentation {
  Labels regions;
  Labels groups;
};

Segmentation find_groups(const NeighborGraph& graph, double threshold, Executor& executor) {
  const Index limit =
      std::clamp<Index>(graph.size() / min_prototypes_per_region, 2, max_region_count);
  for (Index count = std::min(initial_region_count, limit);; count = std::min(2 * count, limit)) {
    Labels regions = refine_partition(graph, segment_graph(graph, Labels(graph.size()), count));
    Labels groups = merge_regions(graph, regions, threshold, 1, executor);
    // If most regions are groups, some region may contain several.
    if (count == limit || 3 * count_labels(groups) <= 2 * count)
      return {std::move(regions), std::move(groups)};
  }
}

/// Returns the two labels of `finer` that lie in the same group.
IndexPair find_split(const Labels& groups, const Labels& finer) {
  Labels first_labels(count_labels(groups), -1);
  for (Index i = 0;; ++i) {
    Index& first = first_labels[groups[i]];
    if (first < 0) first = finer[i];
    if (first != finer[i]) return {first, finer[i]};
  }
}

Labels find_automatic_clusters(const NeighborGraph& graph, const Prototypes& prototypes,
                               Executor& executor) {
  // A few distinct rows that all repeat are too few to estimate a density, and need no estimate.
  if (graph.size() < 2 * min_prototypes_per_region &&
      std::ranges::min(prototypes.row_counts) >= min_isolated_row_count)
    return create_singletons(graph.size());

  const double threshold = get_ratio_threshold(graph);
  auto [regions, groups] = find_groups(graph, threshold, executor);
  // Greedy merging can cross a shallow minimum one small region at a time. So the split that a
  // larger count would make is tested too.
  for (Index count = count_labels(groups); count < count_labels(regions); ++count) {
    Labels finer = agglomerate_regions(graph, prototypes.vectors, regions, groups, count + 1);
    const auto [a, b] = find_split(groups, finer);
    if (!(compute_border_ratio(graph, refine_partition(graph, finer), a, b) < threshold)) break;
    groups = std::move(finer);
    executor.poll();
  }
  return refine_partition(graph, std::move(groups));
}

Labels find_clusters(const NeighborGraph& graph, const Prototypes& prototypes, Index cluster_count,
                     Executor& executor) {
  const double threshold = std::min(get_ratio_threshold(graph), max_threshold_for_given_count);
  auto [regions, groups] = find_groups(graph, threshold, executor);
  if (count_labels(groups) > cluster_count) {
    regions = merge_regions(graph, std::move(groups), 0, cluster_count, executor);
    groups = Labels(graph.size());
  } else if (count_labels(regions) < 2 * cluster_count && count_labels(groups) < cluster_count) {
    const Index count = std::max(cluster_count, std::min(2 * cluster_count, max_region_count));
    regions = segment_graph(graph, groups, count);
  }
  return refine_partition(
      graph, agglomerate_regions(graph, prototypes.vectors, regions, groups, cluster_count));
}

}  // namespace

Labels cluster_by_graph(const MapView& map, const Selection& rows, std::span<const double> hits,
                        std::optional<Index> cluster_count, Executor& executor) {
  const Prototypes prototypes = build_prototypes(map, rows, executor);
  const NeighborGraph graph = build_neighbor_graph(map, prototypes, executor);
  const Labels clusters = cluster_count ? find_clusters(graph, prototypes, *cluster_count, executor)
                                        : find_automatic_clusters(graph, prototypes, executor);
  return assign_units(map, prototypes, clusters, hits, cluster_count, executor);
}

}  // namespace somite::detail
