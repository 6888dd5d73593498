// The rates of an online step on a rectangular or hexagonal grid.
#pragma once

#include <array>
#include <vector>

#include "topology/smoother.hpp"

namespace somite::detail {

/// Computes each unit's rate for one online step.
template <class T>
class PlanarRates {
 public:
  PlanarRates(const Grid& grid, const NeighborhoodFunction& function);

  /// `out` has `max_lanes` padding elements after the units, which may be set to 0.
  void compute_rates(Index winner, const OnlineStep& step, T* out);

 private:
  Grid grid_;
  NeighborhoodFunction function_;
  /// Squared offsets from `-(n - 1)` to `n - 1`. `dx2_` is indexed by the relative shift of the
  /// rows.
  std::array<std::vector<T>, 3> dx2_;
  std::vector<T> dy2_;
  std::vector<T> scratch_;
};

}  // namespace somite::detail
