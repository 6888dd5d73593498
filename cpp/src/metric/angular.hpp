// The cosine and correlation metrics. Rows and units are normalized so that `vector * scale` has
// norm 1, after which one minus the similarity is half of the squared Euclidean distance.
#pragma once

#include "metric/metric_space.hpp"

namespace somite::detail {

extern const MetricTraits cosine_traits;
extern const MetricTraits correlation_traits;

/// Maps a normalized vector to the data's units: `norm * vector + offset * centering_direction`.
struct Magnitude {
  double norm = 1;
  double offset = 0;
};

/// The least-squares fit of the normalized `vector` to the observed columns of `row`.
Magnitude fit_magnitude(const double* row, const double* vector, const MetricSpace& space);

/// Returns `column` of the normalized `vector` in the data's units.
inline double denormalize_value(const double* vector, Index column, Magnitude magnitude,
                                const MetricSpace& space) {
  return (magnitude.norm * vector[column]) + (magnitude.offset * space.get_direction(column));
}

}  // namespace somite::detail
