// Estimates of location and spread that are insensitive to outliers.
#pragma once

#include <vector>

#include "data/selection.hpp"
#include "metric/metric_space.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

struct RobustStatistics {
  std::vector<double> center;    ///< Per column, the median; NaN if the sample has no value.
  double spread = 0;             ///< The maximum scaled interquartile range.
  std::vector<double> ranges{};  ///< Per column, the unscaled interquartile range.
};

/// Uses up to 31 evenly spaced rows of positive weight. Each median is one of their values.
RobustStatistics compute_robust_statistics(const Selection& rows, const MetricSpace& space,
                                           Executor& executor);

}  // namespace somite::detail
