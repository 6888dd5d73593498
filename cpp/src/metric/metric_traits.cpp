#include "metric/metric_traits.hpp"

#include <array>

#include "metric/angular.hpp"
#include "metric/callable/callable.hpp"
#include "metric/dtw/dtw.hpp"
#include "metric/minkowski.hpp"
#include "metric/tanimoto/tanimoto.hpp"

namespace somite::detail {

const MetricTraits& get_metric_traits(Metric metric) {
  // In the order of the enum.
  static constexpr std::array registry{&euclidean_traits, &cosine_traits,    &correlation_traits,
                                       &manhattan_traits, &chebyshev_traits, &tanimoto_traits,
                                       &dtw_traits,       &callable_traits};
  return *registry.at(static_cast<std::size_t>(metric));
}

}  // namespace somite::detail
