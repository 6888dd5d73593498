#include "model/model.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "metric/layers/layers.hpp"
#include "statistics/limits.hpp"

namespace somite::detail {

namespace {

template <class T>
void check_codebook(const std::vector<T>& values, const Model& model, bool is_angular) {
  const Index columns = model.columns;
  if (std::ssize(values) / columns != model.grid.units() || std::ssize(values) % columns != 0) {
    throw_invalid_argument("the codebook has ", values.size(), " values, but the map has ",
                           model.grid.units(), " units of ", columns, " columns");
  }
  std::vector<double> min(values.begin(), values.begin() + columns);
  std::vector<double> max = min;
  if (std::all_of(min.begin(), min.end(), [](double value) { return std::isnan(value); }))
    throw_invalid_argument("the codebook's first unit is NaN in every column");
  for (Index offset = 0; offset < std::ssize(values); offset += columns) {
    for (Index c = 0; c < columns; ++c) {
      const double value = values[offset + c];
      if (std::isinf(value))
        throw_invalid_argument("the codebook is infinite in unit ", offset / columns, ", column ",
                               c);
      if (std::isnan(value) != std::isnan(min[c]))
        throw_invalid_argument(
            "column ", c,
            " of the codebook is NaN in some units only; a masked column is NaN in all");
      min[c] = std::min(min[c], value);
      max[c] = std::max(max[c], value);
    }
  }
  if (!is_angular && model.history.empty()) check_spread(min, max, model.scale);
}

bool is_finite_nonnegative(double value) { return value >= 0 && std::isfinite(value); }

}  // namespace

void check_outlier_thresholds(const Model& model) {
  if (!is_finite_nonnegative(model.outlier_threshold.value_or(0)))
    throw_invalid_argument("outlier_threshold is negative or not finite");
  const std::vector<double>& thresholds = model.unit_outlier_thresholds;
  if (thresholds.empty()) return;
  if (!model.outlier_threshold || std::ssize(thresholds) != model.grid.units() ||
      !std::ranges::all_of(thresholds, is_finite_nonnegative)) {
    throw_invalid_argument(
        "unit_outlier_thresholds needs outlier_threshold, and one finite, non-negative value per "
        "unit");
  }
}

void validate_model(const Model& model, Metric metric) {
  if (model.columns < 1 || !model.codebook) throw_invalid_argument("the codebook has no columns");
  if (std::ssize(model.scale) != model.columns)
    throw_invalid_argument("the scale has ", model.scale.size(), " values for ", model.columns,
                           " columns");
  if (!std::ranges::all_of(model.scale, is_finite_nonnegative)) {
    throw_invalid_argument("the scale must be finite and not negative");
  }
  const bool is_angular = get_metric_traits(metric).normalize_row != nullptr;
  std::visit([&](const auto& values) { check_codebook(values, model, is_angular); },
             *model.codebook);
  if (!(model.sigma > 0 && std::isfinite(model.sigma) && model.learning_rate >= 0 &&
        model.learning_rate <= 1) ||
      !(model.mean_weight > 0 && std::isnormal(model.mean_weight)) || model.updates < 0) {
    throw_invalid_argument("the training state is out of range: sigma = ", model.sigma,
                           ", learning_rate = ", model.learning_rate,
                           ", mean_weight = ", model.mean_weight, ", updates = ", model.updates);
  }
  if (const auto& clusters = model.clusters)
    check_cluster_names(clusters->names, count_clusters(clusters->unit_clusters, model.grid));
  if (model.sums) {
    model.sums->validate();
    if (model.sums->units != model.grid.units() || model.sums->columns != model.columns)
      throw_invalid_argument("sums has shape (", model.sums->units, ", ", model.sums->columns,
                             "), expected (", model.grid.units(), ", ", model.columns, ")");
  }
  if (!model.centering_direction.empty() &&
      (std::ssize(model.centering_direction) != model.columns ||
       !std::ranges::all_of(model.centering_direction, is_finite_nonnegative)))
    throw_invalid_argument(
        "centering_direction must have one finite, non-negative value per column");
  check_outlier_thresholds(model);
  if (model.magnitude && !std::isfinite(model.magnitude->norm + model.magnitude->offset))
    throw_invalid_argument("magnitude is not finite");
  if (model.prior) {
    const Index count = std::ssize(model.prior->weights);
    if ((count != model.grid.units() && count != model.grid.units() * model.columns) ||
        !std::ranges::all_of(model.prior->weights, is_finite_nonnegative))
      throw_invalid_argument(
          "prior.weights must have one finite, non-negative value per unit, or per unit and "
          "column");
    if (model.prior->codebook->index() != model.codebook->index())
      throw_invalid_argument("prior.codebook and codebook have different types");
    if (model.prior->codebook != model.codebook)
      std::visit([&](const auto& values) { check_codebook(values, model, true); },
                 *model.prior->codebook);
  }
  if (const auto& checkpoint = model.checkpoint) {
    const auto [start, end] = checkpoint->default_sigma;
    if (checkpoint->done < 0 || checkpoint->rows < 1 || !(start > 0 && end.value_or(1) > 0) ||
        !std::isfinite(start + end.value_or(1)))
      throw_invalid_argument("the checkpoint is damaged: done = ", checkpoint->done,
                             ", rows = ", checkpoint->rows, ", sigma = (", start, ", ",
                             end.value_or(start), ")");
  }
}

MetricSpace create_metric_space(const Model& model, Metric metric) {
  std::vector<Index> masked_columns;
  for (Index c = 0; c < model.columns; ++c) {
    if (std::visit([&](const auto& values) { return std::isnan(values[c]); }, *model.codebook))
      masked_columns.push_back(c);
  }
  MetricSpace space(metric, model.scale, std::move(masked_columns), model.centering_direction);
  space.exclude_from_counts(model.trailing_indicators);
  set_metric_parameters(space, model.metric_parameters);
  return space;
}

}  // namespace somite::detail
