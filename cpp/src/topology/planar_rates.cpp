#include "topology/planar_rates.hpp"

#include <algorithm>

namespace somite::detail {

template <class T>
PlanarRates<T>::PlanarRates(const Grid& grid, const NeighborhoodFunction& function)
    : grid_(grid), function_(function) {
  const auto [rows, cols] = grid.shape();
  for (Index half_step = -1; half_step <= 1; ++half_step) {
    std::vector<T>& offsets = dx2_.at(half_step + 1);
    for (Index step = 1 - cols; step < cols + max_lanes; ++step)
      offsets.push_back(static_cast<T>(grid.squared_dx((2 * step) + half_step)));
  }
  for (Index step = 1 - rows; step < rows + max_lanes; ++step)
    dy2_.push_back(static_cast<T>(grid.squared_dy(step)));
  scratch_.resize(rows + (2 * cols) + (3 * max_lanes));
}

template <class T>
void PlanarRates<T>::compute_rates(Index winner, const OnlineStep& step, T* out) {
  const auto [sigma, rate, weight] = step;
  const auto [rows, cols] = grid_.shape();
  const Index row = static_cast<std::int32_t>(winner) / static_cast<std::int32_t>(cols);
  const Index first_dx = cols - 1 - (winner - (row * cols));
  NeighborhoodArguments<T> arguments = function_.make_arguments<T>(sigma);
  arguments.min_value = static_cast<T>(std::max(1e-7 / std::max(weight, 1.0), 1e-17));
  arguments.rate = static_cast<T>(std::max(rate, 1e-20));
  arguments.weight = static_cast<T>(std::clamp(weight, 1e-20, 1e30));
  arguments.even_dx2 = &dx2_[1 + grid_.shift(0) - grid_.shift(row)][first_dx];
  arguments.odd_dx2 = &dx2_[1 + grid_.shift(1) - grid_.shift(row)][first_dx];
  arguments.dy2 = &dy2_[rows - 1 - row];
  arguments.rows = rows;
  arguments.cols = cols;
  arguments.scratch = scratch_.data();
  arguments.out = out;
  get_kernels().for_type<T>().compute_neighborhood(arguments);
}

template class PlanarRates<float>;
template class PlanarRates<double>;

}  // namespace somite::detail
