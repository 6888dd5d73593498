#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <somite/grid.hpp>

#include "base/errors.hpp"

namespace somite {
namespace {

std::int64_t wrap_steps(std::int64_t steps, std::int64_t period, bool toroidal) {
  if (!toroidal) return steps;
  const std::int64_t forward = std::abs(steps) % period;
  return std::min(forward, period - forward);
}

double get_row_height(GridKind kind) { return kind == GridKind::hex ? std::numbers::sqrt3 / 2 : 1; }

}  // namespace

Grid::Grid(Shape shape, GridKind kind, bool toroidal)
    : shape_(shape), kind_(kind), toroidal_(toroidal) {
  if (shape.rows < 1 || shape.cols < 1) {
    detail::throw_invalid_argument("shape must have at least one row and one column, but is (",
                                   shape.rows, ", ", shape.cols, ")");
  }
  if (shape.rows > max_units / shape.cols) {
    detail::throw_invalid_argument("shape (", shape.rows, ", ", shape.cols,
                                   ") is too large: a map has at most ", max_units, " units");
  }
  if (kind == GridKind::hex && toroidal && shape.rows % 2 != 0 && shape.rows > 1) {
    detail::throw_invalid_argument(
        "a toroidal hex grid needs an even number of rows, but shape has ", shape.rows);
  }
}

Position Grid::position(std::int64_t unit) const {
  const std::int64_t row = unit / shape_.cols;
  return {static_cast<double>((2 * (unit % shape_.cols)) + shift(row)) / 2,
          static_cast<double>(row) * get_row_height(kind_)};
}

Position Grid::period() const {
  return {static_cast<double>(shape_.cols),
          static_cast<double>(shape_.rows) * get_row_height(kind_)};
}

double Grid::squared_dx(std::int64_t half_steps) const {
  const std::int64_t steps = wrap_steps(half_steps, 2 * shape_.cols, toroidal_);
  return static_cast<double>(steps * steps) / 4;
}

double Grid::squared_dy(std::int64_t row_steps) const {
  const std::int64_t steps = wrap_steps(row_steps, shape_.rows, toroidal_);
  return static_cast<double>(steps * steps * (kind_ == GridKind::hex ? 3 : 4)) / 4;
}

double Grid::squared_distance(std::int64_t a, std::int64_t b) const {
  const std::int64_t row_a = a / shape_.cols;
  const std::int64_t row_b = b / shape_.cols;
  const std::int64_t cols = (a % shape_.cols) - (b % shape_.cols);
  return squared_dx((2 * cols) + shift(row_a) - shift(row_b)) + squared_dy(row_a - row_b);
}

double Grid::distance(std::int64_t a, std::int64_t b) const {
  return std::sqrt(squared_distance(a, b));
}

// On a hex grid the next distance after 1 is sqrt(3), so one threshold applies to both kinds.
bool Grid::adjacent(std::int64_t a, std::int64_t b) const {
  return a != b && squared_distance(a, b) <= 2;
}

Position Grid::displacement(std::int64_t a, std::int64_t b) const {
  const auto wrap_signed = [&](std::int64_t steps, std::int64_t period) {
    const bool crosses_edge = toroidal_ && 2 * std::abs(steps) > period;
    return static_cast<double>(crosses_edge ? steps - (steps > 0 ? period : -period) : steps);
  };
  const std::int64_t row_a = a / shape_.cols;
  const std::int64_t row_b = b / shape_.cols;
  const std::int64_t cols = (b % shape_.cols) - (a % shape_.cols);
  return {wrap_signed((2 * cols) + shift(row_b) - shift(row_a), 2 * shape_.cols) / 2,
          wrap_signed(row_b - row_a, shape_.rows) * get_row_height(kind_)};
}

std::vector<std::int64_t> Grid::units_within(std::int64_t unit, double radius) const {
  // The first index, before wrapping, and the number of indices to test along one axis.
  const auto get_window = [](std::int64_t center, std::int64_t size, double extent) {
    const auto steps = static_cast<std::int64_t>(std::fmin(std::fmax(extent, 0), size));
    return std::pair(center - steps + size, std::min((2 * steps) + 1, size));
  };
  const auto [first_row, row_count] =
      get_window(unit / shape_.cols, shape_.rows, (radius / get_row_height(kind_)) + 1e-6);
  const auto [first_col, col_count] = get_window(unit % shape_.cols, shape_.cols, radius + 0.5);
  std::vector<std::int64_t> units;
  for (std::int64_t row = first_row; row < first_row + row_count; ++row) {
    for (std::int64_t col = first_col; col < first_col + col_count; ++col) {
      const std::int64_t other = (row % shape_.rows * shape_.cols) + (col % shape_.cols);
      if (distance(unit, other) <= radius) units.push_back(other);
    }
  }
  std::ranges::sort(units);
  return units;
}

std::vector<std::int64_t> Grid::neighbors(std::int64_t unit) const {
  std::vector<std::int64_t> units = units_within(unit, std::numbers::sqrt2);
  std::erase(units, unit);
  return units;
}

}  // namespace somite
