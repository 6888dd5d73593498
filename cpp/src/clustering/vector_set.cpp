#include "clustering/vector_set.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace somite::detail {

double to_length(double distance, const MetricSpace& space) {
  return space.is_quadratic() ? std::sqrt(std::max(distance, 0.0)) : distance;
}

Neighbors find_neighbors(const Backend& backend, const Selection& rows, Index k,
                         Executor& executor) {
  Neighbors neighbors{Labels(rows.count * k), std::vector<double>(rows.count * k)};
  backend.search_all(rows, {k, neighbors.indices.data(), neighbors.distances.data()}, executor);
  return neighbors;
}

void VectorSet::append(const Block& block, Index i, double weight) {
  for (Index c = 0; c < space_->columns(); ++c) values_.push_back(block.value(i, c));
  weights.push_back(weight);
}

VectorSet VectorSet::select(std::span<const Index> indices) const {
  VectorSet subset(*space_);
  const Index columns = space_->columns();
  subset.values_.reserve(indices.size() * columns);
  for (const Index i : indices) {
    const double* const vector = &values_[i * columns];
    subset.values_.insert(subset.values_.end(), vector, vector + columns);
    subset.weights.push_back(weights[i]);
  }
  return subset;
}

VectorSet VectorSet::compute_centroids(const Labels& labels) const {
  VectorSet centroids(*space_);
  const Index columns = space_->columns();
  centroids.weights = sum_by_label(labels, weights);
  centroids.values_.resize(centroids.size() * columns);
  for (Index i = 0; i < size(); ++i) {
    const double fraction = weights[i] / centroids.weights[labels[i]];
    double* const centroid = centroids.get_vector(labels[i]);
    for (Index c = 0; c < columns; ++c) centroid[c] += fraction * values_[(i * columns) + c];
  }
  return centroids;
}

void VectorSet::merge(Index target, Index source) {
  weights[target] += weights[source];
  const double fraction = weights[source] / weights[target];
  double* const mean = get_vector(target);
  const double* const other = get_vector(source);
  for (Index c = 0; c < space_->columns(); ++c) mean[c] += fraction * (other[c] - mean[c]);
}

std::vector<double> VectorSet::compute_lengths(std::span<const IndexPair> pairs) const {
  if (pairs.empty()) return {};
  // Only the vectors that occur in a pair are prepared.
  Labels used;
  Labels positions(size(), -1);
  for (const auto& [a, b] : pairs) {
    for (const Index i : {a, b}) {
      if (positions[i] >= 0) continue;
      positions[i] = std::ssize(used);
      used.push_back(i);
    }
  }
  const PreparedCodebook prepared(std::make_shared<const Codebook>(select(used).values_), *space_);
  const Index columns = space_->columns();
  std::vector<double> lengths;
  lengths.reserve(pairs.size());
  for (const auto& [a, b] : pairs) {
    const double reduced_distance =
        prepared.compute_reduced_distance(prepared.block(), positions[a], columns, positions[b]);
    lengths.push_back(to_length(prepared.finalize_distance(reduced_distance, columns), *space_));
  }
  return lengths;
}

std::vector<double> VectorSet::compute_length_matrix() const {
  std::vector<IndexPair> pairs;
  for (Index a = 0; a < size(); ++a) {
    for (Index b = 0; b < a; ++b) pairs.emplace_back(a, b);
  }
  const std::vector<double> lengths = compute_lengths(pairs);
  std::vector<double> matrix(size() * size());
  for (Index i = 0; i < std::ssize(pairs); ++i) {
    const auto [a, b] = pairs[i];
    matrix[(a * size()) + b] = matrix[(b * size()) + a] = lengths[i];
  }
  return matrix;
}

std::unique_ptr<Backend> VectorSet::build_backend(const MapView& map, Executor& executor) const {
  std::vector<double> codebook = values_;
  for (Index first = 0; first < std::ssize(codebook); first += space_->columns()) {
    for (const Index c : space_->masked_columns)
      codebook[first + c] = std::numeric_limits<double>::quiet_NaN();
  }
  const Model chain{.grid = Grid({1, size()}),
                    .columns = map.model.columns,
                    .codebook = std::make_shared<const Codebook>(std::move(codebook)),
                    .scale = map.model.scale,
                    .centering_direction = map.model.centering_direction,
                    .metric_parameters = map.model.metric_parameters,
                    .trailing_indicators = map.model.trailing_indicators};
  return create_cpu_backend(chain, map.options, executor);
}

}  // namespace somite::detail
