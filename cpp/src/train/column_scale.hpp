// Computes each column's multiplier, in the first fit or when an empty column gets values.
#pragma once

#include <somite/survey.hpp>
#include <vector>

#include "metric/metric_space.hpp"
#include "model/model.hpp"

namespace somite::detail {

/// Returns `multiplier` divided by the column's spread.
double divide_by_spread(double multiplier, Scale method, const Moments& moments, Index column);

/// Returns the multipliers of `feature_weight` alone.
std::vector<double> get_feature_scale(const Options& options, Index columns);

/// Returns how the map's multipliers were computed: by its own options, or by those of its start.
Scale get_scale_method(const Options& options);

/// Returns whether the column's values differ by no more than rounding errors.
bool is_constant_column(const Moments& moments, Index column);

/// Computes the multipliers and masked columns from the data and the options.
MetricSpace compute_metric_space(const Options& options, const Moments& moments);

/// Activates the masked columns that have values in `moments`: sets their multipliers, starts them
/// at their mean, and gives earlier rows no weight in them. Returns false if there are none.
bool activate_columns(const Options& options, const Moments& moments, Model& model);

}  // namespace somite::detail
