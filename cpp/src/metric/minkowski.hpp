// The Euclidean, Manhattan and Chebyshev metrics.
#pragma once

#include "metric/metric_traits.hpp"

namespace somite::detail {

extern const MetricTraits euclidean_traits;
extern const MetricTraits manhattan_traits;
extern const MetricTraits chebyshev_traits;

}  // namespace somite::detail
