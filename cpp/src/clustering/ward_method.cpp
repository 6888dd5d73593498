#include "clustering/ward_method.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "clustering/ward_tree.hpp"

namespace somite::detail {

namespace {

constexpr Index max_automatic_ward_count = 40;
// Both were tuned on Gaussian blobs of 1 to 50 columns, Hepta, iris, wine, seeds and digits.
constexpr double silhouette_penalty_per_cluster = 0.002;
constexpr double well_separated_silhouette = 0.6;

/// A unit on a ridge of the U-matrix wins few rows.
std::vector<double> estimate_hits(std::span<const double> umatrix, const MetricSpace& space) {
  std::vector<double> heights;
  for (const double distance : umatrix) {
    if (distance > 0) heights.push_back(to_length(distance, space));
  }
  std::vector<double> hits(umatrix.size(), 1);
  if (heights.empty()) return hits;
  std::ranges::sort(heights);
  const double median =
      std::midpoint(heights[(heights.size() - 1) / 2], heights[heights.size() / 2]);
  for (Index unit = 0; unit < std::ssize(hits); ++unit)
    hits[unit] = std::pow(median / std::max(to_length(umatrix[unit], space), median), 2);
  return hits;
}

/// Returns a tree of at least `min_region_count` regions.
WardTree build_ward_tree(const MapView& map, std::span<const double> hits,
                         std::span<const double> umatrix, Index min_region_count) {
  std::vector<double> weights = hits.empty() ? estimate_hits(umatrix, map.codebook.space())
                                             : std::vector(hits.begin(), hits.end());
  const double max_weight = std::ranges::max(weights);
  double min_weight = 1;
  for (double& weight : weights) {
    weight /= max_weight;
    if (weight > 0) min_weight = std::min(min_weight, weight);
  }
  if (std::ssize(weights) - std::ranges::count(weights, 0.0) < min_region_count) {
    for (double& weight : weights)
      weight = std::max(weight, min_weight / static_cast<double>(weights.size()));
  }
  return {map, weights};
}

/// Estimates the length between the rows of each two regions. Empty if all centroids coincide.
std::vector<double> estimate_row_lengths(const VectorSet& centroids) {
  std::vector<double> lengths = centroids.compute_length_matrix();
  const double tolerance = 1e-7 * std::ranges::max(lengths);
  if (tolerance == 0) return {};
  Tally spacing;
  for (Index a = 0; a < centroids.size(); ++a) {
    double nearest = std::numeric_limits<double>::infinity();
    for (const double length : std::span(lengths).subspan(a * centroids.size(), centroids.size())) {
      if (length > tolerance) nearest = std::min(nearest, length);
    }
    spacing.total += centroids.weights[a] * nearest;
    spacing.weight += centroids.weights[a];
  }
  // Rows scatter around their centroid. Without this term, one unit would be a perfect cluster.
  for (double& length : lengths) length = std::hypot(length, 2 * spacing.total / spacing.weight);
  return lengths;
}

struct Silhouettes {
  double mean;
  double min_cluster_mean;
};

Silhouettes compute_silhouettes(const std::vector<double>& lengths, const Labels& labels,
                                const std::vector<double>& weights) {
  const std::vector<double> cluster_weights = sum_by_label(labels, weights);
  const Index count = std::ssize(labels);
  std::vector<double> totals(cluster_weights.size());
  for (Index a = 0; a < count; ++a) {
    std::vector<double> means(cluster_weights.size());
    for (Index b = 0; b < count; ++b)
      means[labels[b]] += lengths[(a * count) + b] * (weights[b] / cluster_weights[labels[b]]);
    const double inside = std::exchange(means[labels[a]], std::numeric_limits<double>::infinity());
    const double outside = std::ranges::min(means);
    totals[labels[a]] += weights[a] * (outside - inside) / std::max(inside, outside);
  }
  Silhouettes result{std::accumulate(totals.begin(), totals.end(), 0.0) /
                         std::accumulate(weights.begin(), weights.end(), 0.0),
                     1};
  for (Index label = 0; label < std::ssize(totals); ++label)
    result.min_cluster_mean =
        std::min(result.min_cluster_mean, totals[label] / cluster_weights[label]);
  return result;
}

}  // namespace

std::vector<WardCut> compute_ward_cuts(const MapView& map, std::span<const double> hits,
                                       std::span<const double> umatrix, Executor& executor) {
  WardTree tree = build_ward_tree(map, hits, umatrix, 1);
  tree.merge_down_to(WardTree::exact_region_count, executor);
  const Labels regions = tree.get_regions();
  const VectorSet centroids = tree.centroids().select(regions);
  const std::vector<double> lengths = estimate_row_lengths(centroids);
  if (lengths.empty()) return {{1, Labels(map.codebook.count()), 0, true}};

  std::vector<WardCut> cuts;
  Index best = 0;
  double best_score = -std::numeric_limits<double>::infinity();
  Index finest_well_separated = max_automatic_ward_count;
  for (Index count = std::min(centroids.size(), max_automatic_ward_count); count > 1; --count) {
    tree.merge_down_to(count, executor);
    const Silhouettes silhouettes = compute_silhouettes(
        lengths, compose_labels(tree.get_region_clusters(), regions), centroids.weights);
    const double score =
        silhouettes.mean - (silhouette_penalty_per_cluster * static_cast<double>(count));
    if (score >= best_score) {
      best_score = score;
      best = std::ssize(cuts);
    }
    // With estimated hits, the units between two groups would be well separated too.
    if (!hits.empty() && silhouettes.min_cluster_mean > well_separated_silhouette)
      finest_well_separated = std::min<Index>(finest_well_separated, std::ssize(cuts));
    cuts.push_back({count, tree.get_unit_clusters(), silhouettes.mean, false});
  }
  // The mean silhouette favors merging two well-separated groups if the others are much farther.
  cuts[std::min(best, finest_well_separated)].is_best = true;
  return cuts;
}

Labels cluster_by_ward(const MapView& map, std::span<const double> hits,
                       std::span<const double> umatrix, std::optional<Index> cluster_count,
                       Executor& executor) {
  if (!cluster_count) {
    const std::vector<WardCut> cuts = compute_ward_cuts(map, hits, umatrix, executor);
    return std::ranges::find_if(cuts, &WardCut::is_best)->unit_clusters;
  }
  WardTree tree = build_ward_tree(map, hits, umatrix, *cluster_count);
  tree.merge_down_to(*cluster_count, executor);
  return tree.get_unit_clusters();
}

}  // namespace somite::detail
