#include <doctest/doctest.h>

#include <cmath>

#include "reference.hpp"

using namespace samples;
using somite::Grid;
using somite::GridKind;
using Units = std::vector<Index>;

TEST_SUITE_BEGIN("once");

TEST_CASE("positions, distances and neighbors follow the formulas on every kind of grid") {
  for (const Grid& grid : create_test_grids()) {
    INFO(describe_grid(grid));
    for (Index a = 0; a < grid.units(); ++a) {
      REQUIRE(grid.position(a).x == reference::compute_position(grid, a).x);
      REQUIRE(grid.position(a).y ==
              doctest::Approx(reference::compute_position(grid, a).y).epsilon(1e-14));
      Units neighbors;
      for (Index b = 0; b < grid.units(); ++b) {
        REQUIRE(grid.distance(a, b) == reference::compute_grid_distance(grid, a, b));
        REQUIRE(grid.adjacent(a, b) == reference::is_adjacent(grid, a, b));
        if (reference::is_adjacent(grid, a, b)) neighbors.push_back(b);
      }
      REQUIRE(grid.neighbors(a) == neighbors);
    }
  }
}

TEST_CASE("neighbors match hand-worked cases") {
  CHECK(Grid({3, 3}).neighbors(4) == Units{0, 1, 2, 3, 5, 6, 7, 8});
  CHECK(Grid({3, 3}).neighbors(0) == Units{1, 3, 4});
  CHECK(Grid({4, 4}, GridKind::hex).neighbors(5) == Units{1, 2, 4, 6, 9, 10});
  CHECK(Grid({4, 4}, GridKind::hex).neighbors(9) == Units{4, 5, 8, 10, 12, 13});
  CHECK(Grid({4, 4}, GridKind::hex, true).neighbors(0) == Units{1, 3, 4, 7, 12, 15});
  CHECK(Grid({1, 5}, GridKind::rect, true).neighbors(0) == Units{1, 4});
}

TEST_CASE("hex neighbors are at distance 1 exactly, also for the last unit of the largest grid") {
  const Grid grid({4096, 4096}, GridKind::hex, true);
  const Index last = grid.units() - 1;
  REQUIRE(grid.neighbors(last).size() == 6);
  for (const Index unit : grid.neighbors(last)) CHECK(grid.distance(last, unit) == 1);
  CHECK(grid.period().x == 4096);
  CHECK(grid.period().y == doctest::Approx(2048 * std::sqrt(3.0)));
}

TEST_CASE("Grid throws for an invalid shape") {
  CHECK_THROWS_AS(Grid({0, 3}), std::invalid_argument);
  CHECK_THROWS_AS(Grid({-2, -2}), std::invalid_argument);
  CHECK_THROWS_AS(Grid({1, Grid::max_units + 1}), std::invalid_argument);
  CHECK_THROWS_AS(Grid({Index{1} << 32, Index{1} << 32}), std::invalid_argument);
  CHECK_THROWS_AS(Grid({3, 4}, GridKind::hex, true), std::invalid_argument);
}

TEST_CASE("displacement matches hand-worked cases") {
  const auto check_displacement = [](const Grid& grid, Index a, Index b, double dx, double dy) {
    CHECK(grid.displacement(a, b).x == dx);
    CHECK(grid.displacement(a, b).y == doctest::Approx(dy));
  };
  check_displacement(Grid({4, 5}), 0, 19, 4, 3);
  check_displacement(Grid({4, 5}), 19, 0, -4, -3);
  check_displacement(Grid({4, 5}, GridKind::rect, true), 0, 19, -1, -1);
  check_displacement(Grid({4, 5}, GridKind::hex), 0, 5, 0.5, std::sqrt(0.75));
  check_displacement(Grid({4, 5}, GridKind::hex, true), 0, 19, -0.5, -std::sqrt(0.75));
}

TEST_CASE("displacement has the length of the grid distance on every kind of grid") {
  for (const Grid& grid : create_test_grids()) {
    INFO(describe_grid(grid));
    for (Index a = 0; a < grid.units(); ++a) {
      for (Index b = 0; b < grid.units(); ++b) {
        const auto [dx, dy] = grid.displacement(a, b);
        REQUIRE(std::hypot(dx, dy) ==
                doctest::Approx(reference::compute_grid_distance(grid, a, b)));
      }
    }
  }
}

TEST_CASE("units_within equals a brute-force scan on every kind of grid") {
  for (const Grid& grid : create_test_grids()) {
    for (const double radius : {-1.0, 0.0, 1.0, std::sqrt(3.0), 2.0, 2.7, 1e300}) {
      INFO(describe_grid(grid), ", radius ", radius);
      for (Index a = 0; a < grid.units(); ++a) {
        Units expected;
        for (Index b = 0; b < grid.units(); ++b) {
          if (reference::compute_grid_distance(grid, a, b) <= radius) expected.push_back(b);
        }
        REQUIRE(grid.units_within(a, radius) == expected);
      }
    }
  }
}

TEST_SUITE_END();
