#include "metric/metric_space.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace somite::detail {

MetricSpace::MetricSpace(Metric metric_kind, std::vector<double> multipliers,
                         std::vector<Index> masked, std::vector<double> direction)
    : metric(metric_kind),
      traits(get_metric_traits(metric_kind)),
      given_scale(multipliers),
      scale(std::move(multipliers)),
      masked_columns(std::move(masked)),
      zeros(scale.size()) {
  for (const Index c : masked_columns) scale[c] = 0;
  for (Index c = 0; c < columns(); ++c) {
    if (scale[c] == 0) ignored_columns.push_back(c);
  }
  if (!traits.centers_rows) return;
  centering_direction = std::move(direction);
  centering_direction.resize(columns(), 1);
  for (const Index c : masked_columns) centering_direction[c] = 0;
  scaled_direction = scale;
  for (Index c = 0; c < columns(); ++c) scaled_direction[c] *= centering_direction[c];
  if (const double max_value = std::ranges::max(scaled_direction); max_value > 0) {
    for (double& value : scaled_direction) value /= max_value;
  }
  const auto is_one = [](double value) { return value == 1; };
  centers_uniformly = std::ranges::all_of(centering_direction, is_one) &&
                      std::ranges::all_of(scaled_direction, is_one);
}

void MetricSpace::exclude_from_counts(const std::vector<Index>& indicators) {
  const std::vector<Index> previous = std::exchange(ignored_columns, {});
  std::ranges::set_union(previous, indicators, std::back_inserter(ignored_columns));
}

}  // namespace somite::detail
