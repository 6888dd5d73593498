#include "clustering/prototypes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.hpp"
#include "statistics/sampler.hpp"

namespace somite::detail {

namespace {

constexpr Index max_prototype_count = 2048;  // Half as many no longer resolve concentric rings.
constexpr Index max_prototype_values = Index{1} << 23U;
constexpr Index sample_rows_per_prototype = 32;
constexpr Index lloyd_step_count = 2;  // They even out the prototypes, which reduces noise.

/// Rows of positive weight that have a winner, with those winners.
struct MatchedSample {
  RowSample rows;
  Labels units;
};

MatchedSample draw_matched_sample(const MapView& map, const Selection& rows, Index count,
                                  Index round, Executor& executor) {
  const RowSample drawn = draw_stratified_sample(
      rows, count, Random(map.options.random_state, Purpose::clusters, round));
  const Selection selection = drawn.select_from(rows);
  const Labels units = find_neighbors(map.backend, selection, 1, executor).indices;
  MatchedSample sample;
  for (Index i = 0; i < selection.count; ++i) {
    if (units[i] < 0 || selection.weight(i) == 0) continue;
    sample.rows.rows.push_back(selection.row(i));
    sample.rows.weights.push_back(selection.weight(i));
    sample.units.push_back(units[i]);
  }
  return sample;
}

/// Returns about `count` of the rows, with missing values taken from their winners.
VectorSet draw_seeds(const MapView& map, const Selection& rows, Index count, Executor& executor) {
  const MatchedSample sample = draw_matched_sample(map, rows, count, 1, executor);
  const Selection selection = sample.rows.select_from(rows);
  VectorSet seeds(map.codebook.space());
  MetricReader reader(&seeds.space());
  for (Index i = 0; i < selection.count; ++i) {
    seeds.append(reader.read(selection.slice(i, 1)), 0, 1);
    double* const seed = seeds.get_vector(i);
    for (Index c = 0; c < map.model.columns; ++c) {
      if (std::isnan(seed[c])) seed[c] = map.codebook.block().value(sample.units[i], c);
    }
  }
  return seeds;
}

/// Moves each vector to the mean of the rows that it wins.
void run_lloyd_step(const MapView& map, const Selection& rows, VectorSet& vectors,
                    Executor& executor) {
  Sums sums;
  vectors.build_backend(map, executor)->accumulate_rows(rows, sums, executor);
  for (Index i = 0; i < vectors.size(); ++i) {
    double* const vector = vectors.get_vector(i);
    for (Index c = 0; c < sums.columns; ++c) {
      const Index at = (i * sums.columns) + c;
      const double weight = sums.column_weights.empty() ? sums.weights[i] : sums.column_weights[at];
      if (weight > 0) vector[c] = sums.origin[c] + (sums.values[at] / weight);
    }
  }
}

}  // namespace

Prototypes build_prototypes(const MapView& map, const Selection& rows, Executor& executor) {
  // Very wide data gets no more prototypes than the map has units, which bounds the memory.
  const Index count =
      std::min(max_prototype_count,
               std::max(max_prototype_values / map.model.columns, map.codebook.count()));
  MatchedSample sample =
      draw_matched_sample(map, rows, sample_rows_per_prototype * count, 0, executor);
  // If nearly all rows lack a winner, the sample can miss the others.
  if (sample.units.empty()) sample = draw_matched_sample(map, rows, rows.count, 0, executor);
  if (sample.units.empty())
    throw_invalid_argument("too few rows have a value in a column that the map uses");
  const Selection selection = sample.rows.select_from(rows);
  VectorSet vectors = draw_seeds(map, selection, count, executor);
  for (Index step = 0; step < lloyd_step_count && vectors.size() < selection.count; ++step)
    run_lloyd_step(map, selection, vectors, executor);

  // A vector that wins no row, such as a duplicate, is dropped.
  const Neighbors nearest =
      find_neighbors(*vectors.build_backend(map, executor), selection, 1, executor);
  const Labels labels = compact_labels(nearest.indices);
  Labels kept(count_labels(labels));
  for (Index i = 0; i < selection.count; ++i) kept[labels[i]] = nearest.indices[i];

  Prototypes prototypes{
      vectors.select(kept), Labels(kept.size()), std::vector<double>(kept.size()), {}};
  std::vector<double>& weights = prototypes.vectors.weights;
  weights = sum_by_label(labels, sample.rows.weights);
  for (Index i = 0; i < selection.count; ++i) {
    prototypes.rows.push_back({sample.units[i], labels[i], selection.weight(i)});
    ++prototypes.row_counts[labels[i]];
    prototypes.radii[labels[i]] += to_length(nearest.distances[i], vectors.space()) *
                                   (selection.weight(i) / weights[labels[i]]);
  }
  const double mean_weight =
      std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(weights.size());
  for (double& weight : weights) weight /= mean_weight;
  prototypes.row_weight =
      std::min(1.0, static_cast<double>(count) / static_cast<double>(selection.count));
  return prototypes;
}

}  // namespace somite::detail
