#include "train/column_scale.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "data/encoding.hpp"
#include "metric/layers/layers.hpp"
#include "model/sums.hpp"
#include "statistics/limits.hpp"
#include "train/metric_fitting.hpp"

namespace somite::detail {
namespace {

/// Multiplies each indicator by the root of the mean scaled variance of the non-constant numeric
/// columns: those of its layer, else all, else 1. Its own spread would amplify a rare level.
void scale_indicators(const Options& options, const Moments& moments,
                      const std::vector<Index>& indicators, std::span<double> scale) {
  if (indicators.empty()) return;
  const auto is_indicator = [&](Index c) { return std::ranges::binary_search(indicators, c); };
  const auto compute_multiplier = [&](const std::vector<Index>& columns, double fallback) {
    double total = 0;
    double count = 0;
    for (const Index c : columns) {
      if (moments.weight[c] == 0 || is_constant_column(moments, c) || is_indicator(c)) continue;
      const double deviation = std::sqrt(moments.squares[c] / moments.weight[c]);
      total += std::pow(deviation * divide_by_spread(1, options.scale, moments, c), 2);
      ++count;
    }
    return count > 0 ? std::sqrt(total / count) : fallback;
  };
  Layer all{.columns = std::vector<Index>(scale.size())};
  std::iota(all.columns.begin(), all.columns.end(), 0);
  const double overall = compute_multiplier(all.columns, 1);
  for (const Layer& layer :
       options.layers.empty() ? std::vector{all} : resolve_layers(options, std::ssize(scale))) {
    const double multiplier = compute_multiplier(layer.columns, overall);
    for (const Index c : layer.columns) scale[c] *= is_indicator(c) ? multiplier : 1;
  }
}

/// Removes the weight of earlier rows from `columns`, in which they were read as 0.
void clear_column_weights(Model& model, const std::vector<Index>& columns) {
  const auto clear_columns = [&](std::vector<double>& values) {
    for (Index first = 0; first < std::ssize(values); first += model.columns) {
      for (const Index c : columns) values[first + c] = 0;
    }
  };
  if (model.sums) {
    auto sums = std::make_shared<Sums>(*model.sums);
    expand_column_weights(*sums);
    clear_columns(sums->column_weights);
    clear_columns(sums->values);
    model.sums = std::move(sums);
  }
  if (model.prior) {
    std::vector<double>& weights = model.prior->weights;
    if (std::ssize(weights) == model.grid.units()) {
      for (const double weight : std::exchange(weights, {}))
        weights.insert(weights.end(), model.columns, weight);
    }
    clear_columns(weights);
  }
}

/// Divides the multipliers of the columns that `is_new` marks by their spreads.
void divide_by_spreads(const Options& options, const Moments& moments, std::vector<bool> is_new,
                       std::span<double> scale) {
  share_series_scale(options, moments, is_new, scale);
  for (Index c = 0; c < std::ssize(scale); ++c) {
    if (is_new[c]) scale[c] = divide_by_spread(scale[c], get_scale_method(options), moments, c);
  }
}

}  // namespace

double divide_by_spread(double multiplier, Scale method, const Moments& moments, Index column) {
  if (method == Scale::none || multiplier == 0 || moments.weight[column] == 0) return multiplier;
  const double range = moments.max[column] - moments.min[column];
  // The spread of a constant column is 1, unless its rounding errors would then be visible.
  if (is_constant_column(moments, column)) return multiplier / std::max(1.0, 1000 * range);
  const double variance = moments.squares[column] / moments.weight[column];
  const double spread = method == Scale::range ? range : std::sqrt(variance);
  if (!std::isnormal(method == Scale::range ? spread : variance) ||
      !std::isfinite(multiplier / spread)) {
    throw_invalid_argument(
        "the spread of column ", column,
        " is outside the range of float64 when it is squared or inverted; rescale the data");
  }
  return multiplier / spread;
}

std::vector<double> get_feature_scale(const Options& options, Index columns) {
  if (options.feature_weight.empty())
    return std::vector<double>(columns, 1);  // NOLINT(modernize-return-braced-init-list)
  std::vector<double> scale = expand_source_values(options.encoding, options.feature_weight);
  if (std::ssize(scale) != columns)
    throw_invalid_argument("feature_weight has ", options.feature_weight.size(),
                           " values, but the data has ", columns, " columns");
  for (double& value : scale) value = std::sqrt(value);
  return scale;
}

Scale get_scale_method(const Options& options) {
  return options.start.scale.empty() ? options.scale : options.start.scale_method;
}

bool is_constant_column(const Moments& moments, Index column) {
  const double min = moments.min[column];
  const double max = moments.max[column];
  const double magnitude = std::max(std::abs(min), std::abs(max));
  // Values representable in float32 may have been computed in it, unless they can be
  // integers of 32 bits, such as dates.
  const bool is_float32 = magnitude <= std::numeric_limits<float>::max() &&
                          static_cast<float>(min) == min && static_cast<float>(max) == max &&
                          (max - min < 1 || magnitude > 0x1p31);
  return max - min <= magnitude * (is_float32 ? 0x1p-20 : 0x1p-47);
}

MetricSpace compute_metric_space(const Options& options, const Moments& moments) {
  const Index columns = std::ssize(moments.mean);
  static_cast<void>(options.encoding.get_offsets(columns));
  const Start& start = options.start;
  std::vector<double> scale =
      start.scale.empty() ? get_feature_scale(options, columns) : start.scale;
  if (std::ssize(scale) != columns)
    throw_invalid_argument("the data has ", columns, " columns, but the map given as init has ",
                           scale.size());
  const std::vector<Index> indicators = list_indicators(options.encoding);
  if (start.scale.empty()) scale_indicators(options, moments, indicators, scale);
  std::vector<Index> masked_columns;
  std::vector<bool> is_new(columns);
  for (Index c = 0; c < columns; ++c) {
    if (moments.weight[c] == 0) masked_columns.push_back(c);
    is_new[c] =
        !std::ranges::binary_search(indicators, c) &&
        (start.scale.empty() || (c < std::ssize(start.codebook) && std::isnan(start.codebook[c])));
  }
  divide_by_spreads(options, moments, std::move(is_new), scale);
  MetricSpace space(options.metric, std::move(scale), std::move(masked_columns));
  space.exclude_from_counts(list_indicators(options.encoding, 1));
  if (!space.is_angular()) check_spread(moments.min, moments.max, space.scale);
  return space;
}

bool activate_columns(const Options& options, const Moments& moments, Model& model) {
  const MetricSpace space = create_metric_space(model, options.metric);
  std::vector<Index> columns = space.masked_columns;
  std::erase_if(columns, [&](Index c) { return moments.weight[c] == 0; });
  if (columns.empty()) return false;
  auto codebook = std::make_shared<Codebook>(*model.codebook);
  const std::vector<Index> indicators = list_indicators(options.encoding);
  std::vector<bool> is_new(model.columns);
  for (const Index c : columns) {
    is_new[c] = !std::ranges::binary_search(indicators, c);
    std::visit(
        [&]<class T>(std::vector<T>& values) {
          for (Index index = c; index < std::ssize(values); index += model.columns)
            values[index] = space.is_angular() ? 0 : static_cast<T>(moments.mean[c]);
        },
        *codebook);
  }
  divide_by_spreads(options, moments, std::move(is_new), model.scale);
  model.codebook = std::move(codebook);
  clear_column_weights(model, columns);
  return true;
}

}  // namespace somite::detail
