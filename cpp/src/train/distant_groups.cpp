#include "train/distant_groups.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/errors.hpp"

namespace somite::detail {
namespace {

/// In multiples of the mean unit weight. With 3, the last epoch moved a unit 20% of the way back.
constexpr double target_group_weight = 8;
/// A row is distant beyond this multiple of the median distance to the winner.
constexpr double min_distance_ratio = 3;

/// The distant rows that have one winner.
struct DistantGroup {
  std::vector<Index> indices;
  double weight = 0;
  double squared_error = 0;
};

}  // namespace

Index get_distant_search_time(const Fit& fit, const Grid& grid) {
  const Options& options = fit.options;
  // These options select the standard rule. With few rows per unit, no group needs extra weight.
  if (options.init == Init::given || !options.subsample || options.learning_rate ||
      options.order == Order::given || grid.units() < 25 ||
      fit.source.moments().counted < std::max<Index>(32 * grid.units(), 8192)) {
    return -1;
  }
  // The time at which an exponential schedule reaches about twice its final radius.
  const Index last = fit.schedule.length - 1;
  const double halvings = std::log2(fit.schedule.sigma.at(0) / fit.schedule.sigma.at(last));
  const double fraction = halvings > 2.2 ? 1 - (1.1 / halvings) : 0.5;
  return last < 6 ? -1
                  : std::min<Index>(std::llround(fraction * static_cast<double>(last)), last - 3);
}

RowSample find_distant_groups(const Fit& fit, const DrawSample& draw_sample, Index row_count,
                              const Backend& backend, const Grid& grid) {
  const Selection& rows = fit.source.resident_rows();
  const RowSample sample = draw_sample(std::clamp<Index>(row_count / 32, 1024, 16384), -1);
  std::vector<std::int64_t> units(sample.rows.size());
  std::vector<double> distances(sample.rows.size());
  backend.search_all(sample.select_from(rows), {1, units.data(), distances.data()}, fit.executor);
  for (double& distance : distances) {
    if (std::isnan(distance)) distance = 0;
    if (fit.space.is_quadratic()) distance = std::sqrt(distance);
  }
  std::vector<double> sorted = distances;
  const auto median = sorted.begin() + (std::ssize(sorted) / 2);
  std::nth_element(sorted.begin(), median, sorted.end());

  std::map<Index, DistantGroup> groups_by_unit;
  double squared_error = 0;
  for (Index i = 0; i < std::ssize(distances); ++i) {
    const double row_error = sample.weights[i] * distances[i] * distances[i];
    if (distances[i] <= min_distance_ratio * *median) {
      squared_error += row_error;
      continue;
    }
    DistantGroup& group = groups_by_unit[units[i]];
    group.indices.push_back(i);
    group.weight += sample.weights[i];
    group.squared_error += row_error;
  }

  // A group must have several rows, and more error than the units that the other rows would lose.
  const auto unit_count = static_cast<double>(grid.units());
  const double target_weight = target_group_weight * fit.source.moments().total_weight / unit_count;
  std::vector<DistantGroup> groups;
  for (auto& [unit, group] : groups_by_unit) {
    if (group.indices.size() >= 3 && group.weight < target_weight &&
        group.squared_error > 2 * squared_error / unit_count)
      groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater(), &DistantGroup::squared_error);
  groups.resize(std::min<Index>(std::ssize(groups), ceil_div(grid.units(), 64)));
  RowSample distant;
  for (const DistantGroup& group : groups) {
    for (const Index i : group.indices) {
      distant.rows.push_back(sample.rows[i]);
      distant.weights.push_back(sample.weights[i] / group.weight * (target_weight - group.weight));
    }
  }
  return distant;
}

RowSample restore_distant_groups(const Fit& fit, const Model& model) {
  if (!model.checkpoint) return {};
  RowSample distant{model.checkpoint->distant_rows, model.checkpoint->distant_weights};
  const auto is_row = [&](Index row) { return row >= 0 && row < fit.source.resident_rows().count; };
  const auto is_weight = [](double weight) { return weight >= 0 && std::isfinite(weight); };
  if (distant.rows.size() != distant.weights.size() || !std::ranges::all_of(distant.rows, is_row) ||
      !std::ranges::all_of(distant.weights, is_weight))
    throw_invalid_argument("the checkpoint's distant rows do not match this data");
  return distant;
}

}  // namespace somite::detail
