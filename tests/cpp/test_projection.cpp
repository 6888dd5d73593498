// Continuous positions, the spanning tree and per-unit outlier thresholds.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "samples.hpp"

using namespace samples;
using somite::SOM;

TEST_SUITE("once") {
  TEST_CASE("embed returns a row's coordinate along a straight chain") {
    const Table units{3, 1, {0, 10, 20}};
    const SOM som = SOM::from_codebook(units.view(), {.shape = {{1, 3}}});
    const Table rows{2, 1, {13, NAN}};
    std::vector<double> positions(4);
    som.embed(rows.view(), positions);
    CHECK(std::abs(positions[0] - 1.3) < 1e-3);
    CHECK(positions[1] == 0);
    CHECK(std::isnan(positions[2]));
    CHECK_THROWS_AS(som.embed(units.view(), positions), std::invalid_argument);
  }

  TEST_CASE("spanning_tree joins the nearest vectors, not the adjacent units") {
    const Table units{4, 1, {0, 7, 1, 3}};
    const SOM som = SOM::from_codebook(units.view(), {.shape = {{2, 2}}});
    CHECK(som.spanning_tree() == std::vector<Index>{0, 2, 2, 3, 3, 1});
  }

  TEST_CASE("per-unit outlier thresholds are validated, saved and applied") {
    const Table units{2, 1, {0, 10}};
    SOM som = SOM::from_codebook(units.view(), {.shape = {{1, 2}}});
    CHECK_THROWS_AS(som.set_outlier_threshold(1, {1}), std::invalid_argument);
    CHECK_THROWS_AS(som.set_outlier_threshold(1, {1, -1}), std::invalid_argument);
    som = SOM::from_bytes(som.set_outlier_threshold(9, {1, 3}).to_bytes());
    const Table rows{3, 1, {2, 12, NAN}};
    std::array<bool, 3> flags{};
    som.predict_outlier(rows.view(), flags);
    CHECK(flags == std::array{true, false, false});
    CHECK(som.set_outlier_threshold(1).unit_outlier_thresholds().empty());
  }
}
