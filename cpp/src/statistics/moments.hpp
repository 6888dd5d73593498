#pragma once

#include <somite/survey.hpp>

#include "data/selection.hpp"
#include "metric/metric_space.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// Returns the statistics of the unmodified rows. Throws for an infinite value, or a row that the
/// metric cannot normalize.
Moments compute_moments(const Selection& rows, const Options& options, Executor& executor);

/// Returns the statistics of rows as training in `space` reads them.
Moments compute_moments(const Selection& rows, const MetricSpace& space, Executor& executor);

}  // namespace somite::detail
