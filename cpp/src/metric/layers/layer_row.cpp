#include "metric/layers/layer_row.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace somite::detail {

namespace {

/// Subtracts the weighted mean from `centered`, and writes the weights, whose sum is 1.
void remove_weighted_mean(std::span<double> centered, const double* scale, double* weights) {
  const Index count = std::ssize(centered);
  const double max_scale = *std::max_element(scale, scale + count);
  double total = 0;
  for (Index n = 0; n < count; ++n) total += weights[n] = std::pow(scale[n] / max_scale, 2);
  const double first = centered[0];
  double mean = 0;
  for (Index n = 0; n < count; ++n) mean += (centered[n] - first) * (weights[n] /= total);
  for (double& value : centered) value = value - first - mean;
}

}  // namespace

double compute_missing_factor(const MetricLayer& layer, const RowPreparation& row) {
  if (row.is_complete) return 1;
  const auto observed_count = std::ranges::count_if(
      layer.counted_columns, [&](std::int32_t c) { return !std::isnan(row.values[c]); });
  if (observed_count == 0) return 0;
  return static_cast<double>(layer.counted_columns.size()) / static_cast<double>(observed_count);
}

LayerRow gather_observed_values(const MetricLayer& layer, RowPreparation& row) {
  const Index size = std::ssize(layer.columns);
  double* const values = row.allocate_values(size);
  if (row.is_complete) {
    for (Index n = 0; n < size; ++n) values[n] = row.values[layer.columns[n]];
    return {{layer.columns.data(), values, size}, layer.scale.data()};
  }
  std::int32_t* const columns = row.allocate_columns(size);
  double* const scale = row.allocate_values(size);
  Index count = 0;
  for (Index n = 0; n < size; ++n) {
    columns[count] = layer.columns[n];
    values[count] = row.values[layer.columns[n]];
    scale[count] = layer.scale[n];
    count += static_cast<Index>(!std::isnan(values[count]));
  }
  return {{columns, values, count},
          scale,
          layer.traits->compensates_missing ? compute_missing_factor(layer, row) : 1};
}

LayerRow prepare_angular_row(const MetricLayer& layer, RowPreparation& row) {
  double* const values = row.free_values;
  LayerRow result = gather_observed_values(layer, row);
  const Index count = result.observed.count;
  if (count == 0) return result;
  const std::span products(row.allocate_values(count), count);
  std::copy_n(values, count, products.begin());
  if (layer.traits->centers_rows) remove_weighted_mean(products, result.scale, values);
  // Dividing by the largest value keeps the direction, and the squares in range.
  double max_magnitude = 0;
  for (Index n = 0; n < count; ++n)
    max_magnitude = std::max(max_magnitude, std::abs(products[n] *= result.scale[n]));
  for (Index n = 0; n < count && max_magnitude > 0; ++n) {
    const double value = products[n] / max_magnitude;
    result.squared_norm += value * value;
    products[n] = value * result.scale[n];
  }
  result.products = {result.observed.columns, products.data(), count};
  return result;
}

}  // namespace somite::detail
