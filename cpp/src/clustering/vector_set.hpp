// Weighted vectors in a map's metric space: units, prototypes, or the centroids of regions.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backend/backend.hpp"
#include "clustering/labels.hpp"

namespace somite::detail {

using IndexPair = std::pair<Index, Index>;

/// Converts a distance to a length, which is proportional to a small displacement. A quadratic
/// distance is proportional to its square.
double to_length(double distance, const MetricSpace& space);

/// The `k` nearest vectors of each row, nearest first. A row with no observed value has index -1.
struct Neighbors {
  Labels indices;
  std::vector<double> distances;
};

Neighbors find_neighbors(const Backend& backend, const Selection& rows, Index k,
                         Executor& executor);

/// A fitted map, as the clustering methods read it.
struct MapView {
  const Model& model;
  const Options& options;
  const PreparedCodebook& codebook;
  const Backend& backend;
};

class VectorSet {
 public:
  /// An empty set. `space` must outlive it.
  explicit VectorSet(const MetricSpace& space) : space_(&space) {}

  [[nodiscard]] const MetricSpace& space() const { return *space_; }
  [[nodiscard]] Index size() const { return std::ssize(weights); }
  [[nodiscard]] double* get_vector(Index i) { return &values_[i * space_->columns()]; }
  [[nodiscard]] Rows get_rows() const {
    return Rows::dense(values_.data(), size(), space_->columns());
  }

  /// Appends row `i` of a block that a `MetricReader` of this space returned.
  void append(const Block& block, Index i, double weight);
  [[nodiscard]] VectorSet select(std::span<const Index> indices) const;
  /// Returns each label's weighted mean and total weight.
  [[nodiscard]] VectorSet compute_centroids(const Labels& labels) const;
  /// Replaces vector `target` by the weighted mean of `target` and `source`.
  void merge(Index target, Index source);

  [[nodiscard]] std::vector<double> compute_lengths(std::span<const IndexPair> pairs) const;
  /// Returns the `size()` by `size()` matrix of lengths.
  [[nodiscard]] std::vector<double> compute_length_matrix() const;
  /// Returns a back end that searches a copy of the vectors.
  [[nodiscard]] std::unique_ptr<Backend> build_backend(const MapView& map,
                                                       Executor& executor) const;

  std::vector<double> weights;

 private:
  const MetricSpace* space_;
  std::vector<double> values_;  ///< A masked column is 0.
};

}  // namespace somite::detail
