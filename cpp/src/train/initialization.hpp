// Computes the initial state of a fit: the grid and the codebook.
#pragma once

#include <vector>

#include "metric/metric_space.hpp"
#include "model/model.hpp"
#include "train/source.hpp"

namespace somite::detail {

/// Returns the mean magnitude of a sample of the rows, under an angular metric.
Magnitude compute_mean_magnitude(const Selection& rows, const MetricSpace& space);

/// Returns the statistics of the rows as training reads them, with 0 in masked columns.
Moments compute_training_moments(const Source& source, const MetricSpace& space,
                                 Executor& executor);

Model create_initial_model(const Options& options, const Source& source, const MetricSpace& space,
                           const Moments& moments, Executor& executor);

}  // namespace somite::detail
