// The geometry of a map: the positions, distances and neighbors of its units.
#pragma once

#include <cstdint>
#include <somite/export.hpp>
#include <vector>

namespace somite {

/// The number of rows and columns of units in a grid.
struct Shape {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  bool operator==(const Shape&) const = default;
};

/// The arrangement of the units: rectangular or hexagonal.
enum class GridKind : std::uint8_t { rect, hex };

/// A point or vector in the grid's plane. Consecutive units of a row are 1 apart.
struct Position {
  double x = 0;
  double y = 0;
};

/// The geometry of a map. A unit's index is `row * cols + col`. On a hex grid, odd rows are offset
/// by 0.5 to the right.
class SOMITE_API Grid {
 public:
  /// The maximum unit count.
  static constexpr std::int64_t max_units = std::int64_t{1} << 24;

  /// Throws std::invalid_argument for an empty or oversized shape, or for a toroidal hex grid with
  /// an odd row count.
  explicit Grid(Shape shape = {1, 1}, GridKind kind = GridKind::rect, bool toroidal = false);

  /// Returns the number of rows and columns.
  [[nodiscard]] Shape shape() const { return shape_; }
  /// Returns the arrangement of the units.
  [[nodiscard]] GridKind kind() const { return kind_; }
  /// Returns whether opposite edges are joined.
  [[nodiscard]] bool toroidal() const { return toroidal_; }
  /// Returns the unit count.
  [[nodiscard]] std::int64_t units() const { return shape_.rows * shape_.cols; }

  /// Returns the coordinates of `unit`.
  [[nodiscard]] Position position(std::int64_t unit) const;
  /// Returns the width and height after which a torus repeats.
  [[nodiscard]] Position period() const;
  /// Returns the Euclidean distance between two units; on a torus, the shortest one.
  [[nodiscard]] double distance(std::int64_t a, std::int64_t b) const;
  /// Returns the shortest vector from `a` to `b`. On a torus it may cross an edge.
  [[nodiscard]] Position displacement(std::int64_t a, std::int64_t b) const;
  /// Returns the units within `radius` of `unit`, itself included, in ascending order.
  [[nodiscard]] std::vector<std::int64_t> units_within(std::int64_t unit, double radius) const;
  /// Returns whether `a` and `b` are neighbors.
  [[nodiscard]] bool adjacent(std::int64_t a, std::int64_t b) const;
  /// Returns the adjacent units, each once, in ascending order: up to 8 on rect and 6 on hex.
  [[nodiscard]] std::vector<std::int64_t> neighbors(std::int64_t unit) const;

  /// Returns the horizontal term of a squared distance, for an offset of `half_steps / 2`. Both
  /// terms are multiples of 0.25, so they add and compare exactly.
  [[nodiscard]] double squared_dx(std::int64_t half_steps) const;
  /// Returns the vertical term of a squared distance, for an offset of `row_steps` rows.
  [[nodiscard]] double squared_dy(std::int64_t row_steps) const;
  /// Returns the horizontal offset of `row` in half steps: 0 or 1.
  [[nodiscard]] std::int64_t shift(std::int64_t row) const {
    return kind_ == GridKind::hex ? row & 1 : 0;
  }

  bool operator==(const Grid&) const = default;

 private:
  [[nodiscard]] double squared_distance(std::int64_t a, std::int64_t b) const;

  Shape shape_;
  GridKind kind_;
  bool toroidal_;
};

}  // namespace somite
