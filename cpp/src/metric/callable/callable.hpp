// A metric that the caller's `MetricFunction` defines.
#pragma once

#include "metric/metric_traits.hpp"

namespace somite::detail {

extern const MetricTraits callable_traits;

}  // namespace somite::detail
