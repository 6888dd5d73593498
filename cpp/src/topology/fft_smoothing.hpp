// Smoothing by FFT, whose cost does not depend on the radius.
#pragma once

#include "topology/smoother.hpp"

namespace somite::detail {

/// The arguments of `Smoother::set_radius`, and what they apply to.
struct SmoothingKernel {
  const Grid& grid;
  const NeighborhoodFunction& function;
  double sigma;
  double min_influence;
  Shape max_offset;  ///< The function is 0 for units that are more rows or columns apart.
};

/// As `Smoother::smooth_field`, unless that would cost more than `max_cost` multiply-adds for each
/// unit. In that case it returns false, and has not called `consumer`.
bool smooth_by_fft(const SmoothingKernel& kernel, FieldView field, double max_cost,
                   const BlockConsumer& consumer, Executor& executor);

}  // namespace somite::detail
