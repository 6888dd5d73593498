#include "clustering/neighbor_graph.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace somite::detail {

namespace {

constexpr Index min_neighbor_count = 8;

/// The nearest other prototypes of one prototype, nearest first.
struct NeighborList {
  Labels indices;
  std::vector<double> lengths;
  double mean_length = 0;  ///< Weighted as the wide edges are.
};

std::vector<NeighborList> list_neighbors(const MapView& map, const VectorSet& vectors, Index k,
                                         Executor& executor) {
  const Rows rows = vectors.get_rows();
  const Neighbors nearest =
      find_neighbors(*vectors.build_backend(map, executor), Selection(rows), k + 1, executor);
  std::vector<NeighborList> lists(vectors.size());
  for (Index i = 0; i < vectors.size(); ++i) {
    for (Index at = i * (k + 1); std::ssize(lists[i].indices) < k; ++at) {
      if (nearest.indices[at] == i) continue;
      lists[i].indices.push_back(nearest.indices[at]);
      // The lower limit keeps the reciprocal finite for prototypes that coincide.
      lists[i].lengths.push_back(
          std::max(to_length(nearest.distances[at], vectors.space()), 1e-200));
    }
  }
  return lists;
}

/// In `d` dimensions, the expected logarithm of the ratio between the lengths to neighbors `far`
/// and `near` is `(1 / near + ... + 1 / (far - 1)) / d` (Levina and Bickel, 2004).
double estimate_dimension(const std::vector<NeighborList>& lists, Index near, Index far) {
  if (std::ssize(lists[0].lengths) < min_neighbor_count) return 1;
  double harmonic_sum = 0;
  for (Index rank = near; rank < far; ++rank) harmonic_sum += 1 / static_cast<double>(rank);
  double total = 0;
  for (const NeighborList& list : lists)
    total += std::log(list.lengths[far - 1] / list.lengths[near - 1]);
  return harmonic_sum * static_cast<double>(lists.size()) / std::max(total, 1e-9);
}

/// Returns the neighbors' weights times `(1 - rank / width) ^ power`, normalized to a sum of 1.
std::vector<double> compute_rank_kernel(const NeighborList& list, std::span<const double> weights,
                                        double width, int power) {
  std::vector<double> kernel;
  for (const Index neighbor : list.indices) {
    const auto rank = static_cast<double>(kernel.size());
    kernel.push_back(weights[neighbor] * std::pow(std::max(0.0, 1 - (rank / width)), power));
  }
  const double total = std::accumulate(kernel.begin(), kernel.end(), 0.0);
  for (double& value : kernel) value /= total;
  return kernel;
}

/// Returns how many neighbors of prototype `i` precede a stretch of empty space. A rare cluster has
/// fewer prototypes than a list has entries, so the other entries would attach it to other
/// clusters.
Index count_contiguous_neighbors(const Prototypes& prototypes,
                                 const std::vector<NeighborList>& lists, Index i) {
  const NeighborList& list = lists[i];
  Index row_count = prototypes.row_counts[i];
  double radius = prototypes.radii[i];
  for (Index rank = 0; rank < std::ssize(list.indices); ++rank) {
    const Index neighbor = list.indices[rank];
    // The length must be large on the scales of both sides.
    if (row_count >= min_isolated_row_count && list.lengths[rank] > 1.5 * radius &&
        list.lengths[rank] > 2 * lists[neighbor].mean_length)
      return rank;
    row_count += prototypes.row_counts[neighbor];
    radius = std::max(radius, list.lengths[rank]);
  }
  return std::ssize(list.indices);
}

void add_edge(std::vector<Edge>& edges, Index target, const Link& link) {
  const auto edge = std::ranges::find(edges, target, &Edge::target);
  if (edge == edges.end()) return edges.push_back({target, link});
  edge->link += link;
}

}  // namespace

NeighborGraph build_neighbor_graph(const MapView& map, const Prototypes& prototypes,
                                   Executor& executor) {
  const std::vector<double>& weights = prototypes.vectors.weights;
  const Index size = std::ssize(weights);
  NeighborGraph graph{weights, std::vector<std::vector<Edge>>(size), prototypes.row_weight};
  if (size == 1) return graph;
  const Index k =
      std::min(size - 1, std::max(min_neighbor_count, static_cast<Index>(std::sqrt(size))));
  std::vector<NeighborList> lists = list_neighbors(map, prototypes.vectors, k, executor);
  const double local_dimension = estimate_dimension(lists, 2, min_neighbor_count);
  // A thick curve has one dimension only at the wide scale.
  graph.dimension = std::min(local_dimension, estimate_dimension(lists, k / 2, k));

  // Only curves need a narrow local scale. From 4 dimensions on, it would merely add noise.
  const auto wide_width = static_cast<double>(k);
  const double local_width =
      wide_width * std::lerp(0.18, 1.0, std::clamp((local_dimension - 1.3) / (4 - 1.3), 0.0, 1.0));
  std::vector<std::vector<double>> wide_kernels;
  for (NeighborList& list : lists) {
    const auto& kernel =
        wide_kernels.emplace_back(compute_rank_kernel(list, weights, wide_width, 1));
    list.mean_length = std::inner_product(kernel.begin(), kernel.end(), list.lengths.begin(), 0.0);
  }
  for (Index i = 0; i < size; ++i) {
    const std::vector<double> local_kernel = compute_rank_kernel(lists[i], weights, local_width, 2);
    const Index neighbor_count = count_contiguous_neighbors(prototypes, lists, i);
    for (Index rank = 0; rank < neighbor_count; ++rank) {
      const Index j = lists[i].indices[rank];
      // The lower limit keeps one short edge from dominating a cut.
      const double length = std::max(lists[i].lengths[rank],
                                     std::midpoint(lists[i].mean_length, lists[j].mean_length));
      const double wide = weights[i] * wide_kernels[i][rank];
      const Link link{weights[i] * local_kernel[rank], wide, wide / length};
      add_edge(graph.edges[i], j, link);
      add_edge(graph.edges[j], i, link);
    }
  }
  return graph;
}

}  // namespace somite::detail
