#include "clustering/consensus_method.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "clustering/average_linkage.hpp"
#include "clustering/unit_vote.hpp"

namespace somite::detail {

namespace {

constexpr Index resample_count = 100;
/// The size of the largest default map. Time and memory grow with the square of this count.
constexpr Index max_consensus_unit_count = 4096;
constexpr Index max_automatic_consensus_count = 40;

class Consensus {
 public:
  /// Builds the tree of each subset, which has 90% of `units` and at least `min_subset_size`.
  Consensus(const MapView& map, const Labels& units, Index min_subset_size, Executor& executor)
      : count_(std::ssize(units)), subsets_(resample_count), trees_(resample_count) {
    compute_lengths(map.codebook, units, executor);
    const Index size = std::max(count_ * 9 / 10, min_subset_size);
    executor.for_each(resample_count, [&](Index round, int) {
      // The other clustering method has the first rounds.
      const Random random(map.options.random_state, Purpose::clusters, 1000 + round);
      Labels& subset = subsets_[round];
      for (Index i = 0; i < size; ++i) subset.push_back(random.permute_index(i, count_));
      std::ranges::sort(subset);
      std::vector<float> lengths(size * size);
      auto length = lengths.begin();
      for (const Index a : subset) {
        for (const Index b : subset) *length++ = lengths_[(a * count_) + b];
      }
      trees_[round] = AverageLinkage(std::move(lengths), size);
    });
  }

  [[nodiscard]] Labels find_clusters(Index cluster_count, Executor& executor) const {
    // Per unit and subset: its cluster plus one, or 0 if it is not in the subset.
    std::vector<std::int16_t> labels(count_ * resample_count);
    for (Index round = 0; round < resample_count; ++round) {
      const Labels cut = trees_[round].cut_tree(cluster_count);
      for (Index i = 0; i < std::ssize(cut); ++i)
        labels[(subsets_[round][i] * resample_count) + round] =
            static_cast<std::int16_t>(cut[i] + 1);
    }
    std::vector<float> disagreements(count_ * count_);
    executor.for_ranges(count_, count_ * resample_count, [&](Index first, Index end) {
      for (Index a = first; a < end; ++a) {
        for (Index b = 0; b < a; ++b) {
          disagreements[(a * count_) + b] = disagreements[(b * count_) + a] =
              compute_disagreement(&labels[a * resample_count], &labels[b * resample_count]);
        }
      }
    });
    return AverageLinkage(std::move(disagreements), count_).cut_tree(cluster_count);
  }

  /// Returns the sum of squared lengths from the units to their clusters' centroids.
  [[nodiscard]] double compute_squared_error(const Labels& labels) const {
    const std::vector<double> sizes = sum_by_label(labels, std::vector<double>(count_, 1));
    double total = 0;
    for (Index a = 0; a < count_; ++a) {
      for (Index b = 0; b < a; ++b) {
        const double length = lengths_[(a * count_) + b];
        if (labels[a] == labels[b]) total += length * length / sizes[labels[a]];
      }
    }
    return total;
  }

 private:
  void compute_lengths(const PreparedCodebook& codebook, const Labels& units, Executor& executor) {
    std::vector<double> lengths(count_ * count_);
    executor.for_each(count_, [&](Index a, int) {
      std::vector<double> distances(units[a] + 1);
      codebook.compute_distances(codebook.block(), units[a], codebook.columns(), 0, distances);
      for (Index b = 0; b < a; ++b) {
        lengths[(a * count_) + b] = lengths[(b * count_) + a] =
            std::min(to_length(distances[units[b]], codebook.space()), 1e300);
      }
    });
    const double max_length = std::max(std::ranges::max(lengths), 1e-300);
    for (const double length : lengths) lengths_.push_back(static_cast<float>(length / max_length));
  }

  /// Returns the fraction of the subsets with both units in which their clusters differ.
  static float compute_disagreement(const std::int16_t* a, const std::int16_t* b) {
    std::int16_t both_count = 0;
    std::int16_t equal_count = 0;
    for (Index round = 0; round < resample_count; ++round) {
      const int has_both = static_cast<int>(std::min(a[round], b[round]) > 0);
      both_count = static_cast<std::int16_t>(both_count + has_both);
      equal_count = static_cast<std::int16_t>(equal_count + (a[round] == b[round] ? has_both : 0));
    }
    return both_count > 0 ? 1 - (static_cast<float>(equal_count) / static_cast<float>(both_count))
                          : 1;
  }

  Index count_;
  std::vector<float> lengths_;  ///< Between all units, relative to the largest.
  std::vector<Labels> subsets_;
  std::vector<AverageLinkage> trees_;
};

/// Returns the total absolute residual of the least-squares line through equally spaced values.
double compute_line_residual(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  if (count < 3) return 0;
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  const auto get_x = [&](Index i) { return static_cast<double>(i) - ((count - 1) / 2); };
  double slope = 0;
  for (Index i = 0; i < std::ssize(values); ++i)
    slope += get_x(i) * values[i] * 12 / (count * ((count * count) - 1));
  double residual = 0;
  for (Index i = 0; i < std::ssize(values); ++i)
    residual += std::abs(values[i] - mean - (slope * get_x(i)));
  return residual;
}

/// Returns the index at which the second of the two best-fitting lines starts, after smoothing.
Index find_elbow(std::vector<double> values) {
  const Index last = std::ssize(values) - 1;
  for (Index i = 1; i < last; ++i)
    values[i] = (0.1 * values[i - 1]) + (0.8 * values[i]) + (0.1 * values[i + 1]);
  std::pair best(std::numeric_limits<double>::infinity(), last);
  for (Index i = 1; i < last; ++i) {
    best = std::min(best, {compute_line_residual(std::span(values).first(i)) +
                               compute_line_residual(std::span(values).subspan(i)),
                           i});
  }
  return best.second;
}

}  // namespace

Labels cluster_by_consensus(const MapView& map, std::span<const double> hits,
                            std::optional<Index> cluster_count, Executor& executor) {
  Labels units = create_singletons(std::ssize(hits));
  std::erase_if(units, [&](Index unit) { return hits[unit] == 0; });
  if (std::ssize(units) > max_consensus_unit_count) {
    throw_invalid_argument("the consensus method clusters at most ", max_consensus_unit_count,
                           " units, but ", units.size(),
                           " win a row; use a smaller map or the graph method");
  }
  const Index max_count =
      cluster_count.value_or(std::min<Index>(std::ssize(units), max_automatic_consensus_count));
  const Consensus consensus(map, units, max_count, executor);
  if (!cluster_count) {
    std::vector<double> errors;
    for (Index count = 1; count <= max_count; ++count)
      errors.push_back(consensus.compute_squared_error(consensus.find_clusters(count, executor)));
    cluster_count = find_elbow(std::move(errors)) + 1;
  }
  const Labels clusters = consensus.find_clusters(*cluster_count, executor);
  Labels unit_clusters(hits.size(), -1);
  for (Index i = 0; i < std::ssize(units); ++i) unit_clusters[units[i]] = clusters[i];
  fill_unlabeled_units(map, unit_clusters, executor);
  return rank_labels(unit_clusters, sum_by_label(unit_clusters, hits));
}

}  // namespace somite::detail
