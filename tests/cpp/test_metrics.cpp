// Layers, Tanimoto, DTW and a callable metric, against scalar loops over their definitions.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>
#include <vector>

#include "samples.hpp"

using namespace samples;
using somite::Metric;
using somite::Rows;
using somite::SOM;

namespace {

constexpr Index series_length = 6;

double compute_tanimoto(const double* x, const double* w) {
  double dot = 0;
  double squares = 0;
  for (Index c = 0; c < series_length; ++c) {
    dot += x[c] * w[c];
    squares += (x[c] * x[c]) + (w[c] * w[c]);
  }
  return 1 - (dot / (squares - dot));
}

/// The least cost of a path to cell `(i, j)`, with a window of 1.
double compute_path_cost(const double* x, const double* w, Index i, Index j) {
  if (i < 0 && j < 0) return 0;
  if (i < 0 || j < 0 || std::abs(i - j) > 1) return std::numeric_limits<double>::infinity();
  return std::pow(x[i] - w[j], 2) +
         std::min({compute_path_cost(x, w, i - 1, j - 1), compute_path_cost(x, w, i - 1, j),
                   compute_path_cost(x, w, i, j - 1)});
}

double compute_dtw(const double* x, const double* w) {
  return std::sqrt(compute_path_cost(x, w, series_length - 1, series_length - 1));
}

double compute_layer_sum(const double* x, const double* w) {
  const double cosine =
      ((x[4] * w[4]) + (x[5] * w[5])) / std::hypot(x[4], x[5]) / std::hypot(w[4], w[5]);
  return (3 * std::pow(x[0] - w[0], 2)) + (std::abs(x[1] - w[1]) / 4) +
         std::max(std::abs(x[2] - w[2]), std::abs(x[3] - w[3])) + (1 - cosine);
}

void write_tanimoto_matrix(const Rows& rows, const Rows& units, std::span<double> distances) {
  for (Index i = 0; i < std::ssize(distances); ++i) {
    distances[i] =
        compute_tanimoto(static_cast<const double*>(rows.data) + (i / units.rows * rows.columns),
                         static_cast<const double*>(units.data) + (i % units.rows * rows.columns));
  }
}

/// Trains, saves and loads a map, and compares its winners with those of `compute_distance`.
void check_metric(somite::Options options,
                  double (*compute_distance)(const double*, const double*)) {
  constexpr Index row_count = 12;
  std::vector<double> values(row_count * series_length);
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = 1.1 + std::sin(i * i);
  const Rows rows = Rows::dense(values.data(), row_count, series_length);
  options.shape = {5, 7};
  options.epochs = 2;
  for (const auto algorithm : {somite::Algorithm::batch, somite::Algorithm::online}) {
    options.algorithm = algorithm;
    const SOM som = SOM::from_bytes(SOM(options).fit(rows).to_bytes(), options.metric_function);
    CHECK(som.options() == options);
    const std::vector<double> units = som.codebook_values();
    for (Index i = 0; i < row_count; i += 2) {
      const double* const row = &values[i * series_length];
      const somite::Match match = som.winner(std::span(row, series_length));
      std::vector<double> expected;
      for (Index first = 0; first < std::ssize(units); first += series_length)
        expected.push_back(compute_distance(row, &units[first]));
      CHECK(std::abs(match.distance - expected[match.unit]) < 1e-13);
      CHECK(match.distance < std::ranges::min(expected) + 1e-13);
    }
  }
}

}  // namespace

TEST_CASE("Tanimoto winners are those of brute force") {
  check_metric({.metric = Metric::tanimoto}, compute_tanimoto);
}

TEST_CASE("DTW winners are those of brute force") {
  check_metric({.metric = Metric::dtw, .dtw_window = 1}, compute_dtw);
}

TEST_CASE("layered winners are those of brute force") {
  check_metric({.layers = {{{0}, Metric::euclidean, 3, 1},
                           {{1}, Metric::manhattan, 1, 4},
                           {{3, 2}, Metric::chebyshev, 1, 1},
                           {{4, 5}, Metric::cosine, 1, 1}}},
               compute_layer_sum);
}

TEST_CASE("a metric function defines the winners") {
  const auto function = std::make_shared<const somite::MetricFunction>(write_tanimoto_matrix);
  check_metric({.metric = Metric::callable, .metric_function = function}, compute_tanimoto);
}

TEST_CASE("layers must partition the columns" * doctest::test_suite("once")) {
  const std::vector<double> values{1, 2, 3, 4};
  const auto fit = [&](std::vector<Index> second_columns) {
    SOM({.layers = {{{0}}, {std::move(second_columns)}}}).fit(Rows::dense(values.data(), 1, 4));
  };
  CHECK_THROWS_WITH_AS(fit({0, 1, 2, 3}), doctest::Contains("overlap"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(fit({1, 3}), doctest::Contains("column 2 is in no"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(fit({1, 2, 4}), doctest::Contains("has column 4"), std::invalid_argument);
}
