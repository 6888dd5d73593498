#include "metric/dtw/dtw.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "metric/layers/layer_batch.hpp"

namespace somite::detail {

namespace {

LayerRow prepare_series(const MetricLayer& layer, RowPreparation& row) {
  const Index length = std::ssize(layer.columns);
  const double missing_factor = compute_missing_factor(layer, row);
  if (missing_factor == 0) return {};
  double* const values = row.allocate_values(length);
  for (Index n = 0; n < length; ++n) values[n] = row.values[layer.columns[n]];
  return {{layer.columns.data(), values, length}, layer.scale.data(), missing_factor};
}

}  // namespace

const MetricTraits dtw_traits{.compute_distance = compute_packed_distance,
                              .panel_distance = PanelDistance::dtw,
                              .prepare_layer_row = prepare_series,
                              .create_row_batch = create_layer_batch};

RowAligner::RowAligner(const PackedCodebook& units)
    : means(units.space().columns()), counts(means.size()), units_(units) {}

void RowAligner::align_row(const Block& block, Index i, Index unit) {
  for (Index c = 0; c < std::ssize(means); ++c) {
    means[c] = block.value(i, c);
    counts[c] = std::isnan(means[c]) ? 0 : 1;
  }
  for (const MetricLayer& layer : units_.space().layers) {
    if (layer.traits == &dtw_traits && !layer.columns.empty()) align_layer(layer, unit);
  }
}

// The recurrence of `compute_warped_distances`. Ties prefer the diagonal, then the previous value.
void RowAligner::find_steps(const MetricLayer& layer) {
  constexpr double unreachable = std::numeric_limits<double>::infinity();
  const Index length = std::ssize(layer.columns);
  const Index window = layer.window;
  costs_.assign(length, unreachable);
  steps_.resize(length * ((2 * window) + 1));
  double* const costs = costs_.data();
  const double* const unit = unit_series_.data();
  for (Index i = 0; i < length; ++i) {
    const bool is_observed = !std::isnan(row_series_[i]);
    const double value = is_observed ? row_series_[i] : 0;
    const double scale = is_observed ? layer.scale[0] : 0;
    const Index first = std::max<Index>(i - window, 0);
    const Index end = std::min(i + window + 1, length);
    Step* const steps = &steps_[(i * 2 * window) + window];
    double diagonal = i == 0 ? 0 : unreachable;
    if (first > 0) diagonal = costs[first - 1];
    double left = unreachable;
    for (Index j = first; j < end; ++j) {
      const double above = costs[j];
      const double best = std::min(diagonal, above);
      // Arithmetic instead of branches, which would be mispredicted.
      steps[j] = static_cast<Step>(
          std::max(2 * static_cast<int>(left < best), static_cast<int>(above < diagonal)));
      const double difference = (value - unit[j]) * scale;
      costs[j] = left = (difference * difference) + std::min(best, left);
      diagonal = above;
    }
  }
}

void RowAligner::align_layer(const MetricLayer& layer, Index unit) {
  row_series_.clear();
  unit_series_.clear();
  for (const Index c : layer.columns) {
    row_series_.push_back(means[c]);
    unit_series_.push_back(units_.get_unit(unit)[c * units_.panel_width()]);
    means[c] = std::numeric_limits<double>::quiet_NaN();
    counts[c] = 0;
  }
  find_steps(layer);
  for (Index i = std::ssize(layer.columns) - 1, j = i; i >= 0 && j >= 0;) {
    if (const Index c = layer.columns[j]; !std::isnan(row_series_[i])) {
      counts[c] += 1;
      means[c] =
          counts[c] == 1 ? row_series_[i] : means[c] + ((row_series_[i] - means[c]) / counts[c]);
    }
    const Step step = steps_[(i * 2 * layer.window) + layer.window + j];
    i -= static_cast<Index>(step != Step::previous_column);
    j -= static_cast<Index>(step != Step::previous_value);
  }
}

}  // namespace somite::detail
