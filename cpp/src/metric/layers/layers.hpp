// Divides a metric space into layers, each with its own metric and factor.
#pragma once

#include <span>
#include <vector>

#include "metric/metric_space.hpp"

namespace somite::detail {

/// Applies `parameters` to a space that has none yet. The normalizers must be set.
void set_metric_parameters(MetricSpace& space, MetricParameters parameters);

/// Returns the columns of each layer that has `metric`, or all columns if there are no layers and
/// `options.metric` equals it.
std::vector<std::vector<Index>> find_metric_columns(Metric metric, const Options& options,
                                                    Index columns);

/// Throws for a weight, metric or column that is invalid whatever the data.
void validate_layers(std::span<const Layer> layers);
/// Returns the layers with their encoded columns, of which there are `columns`. Throws unless they
/// partition the source columns.
std::vector<Layer> resolve_layers(const Options& options, Index columns);

}  // namespace somite::detail
