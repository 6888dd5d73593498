// The measures, the queries and the validation of their input.
#include <doctest/doctest.h>

#include <cmath>

#include "reference.hpp"

using namespace samples;
using doctest::Approx;
using somite::Metric;
using somite::Rows;
using somite::SOM;

TEST_CASE("the measures follow their definitions on every kind of grid") {
  const Table data = generate_noise(90, 5, 2);
  const auto weights = generate_weights(data.rows);
  int grid_index = 0;
  for (const auto& grid : create_test_grids()) {
    if (grid.units() == 1) continue;
    const auto metric = static_cast<Metric>(grid_index++ % 5);
    INFO(describe_grid(grid), ", ", somite::name(metric));
    const SOM som = SOM::from_codebook(generate_noise(grid.units(), 5, 1).view(),
                                       apply_grid(grid, {.metric = metric}));
    const Table codebook = get_codebook(som);

    double total_weight = 0;
    double error = 0;
    double non_adjacent_weight = 0;
    std::vector<Index> hits(grid.units());
    for (Index i = 0; i < data.rows; ++i) {
      const auto nearest = reference::find_nearest(data.row(i), codebook, 2, metric);
      total_weight += weights[i];
      error += weights[i] * nearest[0].distance;
      if (!reference::is_adjacent(grid, nearest[0].unit, nearest[1].unit))
        non_adjacent_weight += weights[i];
      ++hits[nearest[0].unit];
    }
    const Rows weighted = data.view().weighted(weights);
    CHECK(som.quantization_error(weighted) == Approx(error / total_weight).epsilon(1e-12));
    CHECK(som.topographic_error(weighted) ==
          Approx(non_adjacent_weight / total_weight).epsilon(1e-12));
    CHECK(som.hits(data.view()) == hits);

    std::vector<double> umatrix(grid.units());
    for (Index a = 0; a < grid.units(); ++a) {
      const auto neighbors = grid.neighbors(a);
      for (const Index b : neighbors) {
        umatrix[a] += reference::compute_distance(codebook.row(a), codebook.row(b), metric);
      }
      umatrix[a] /= neighbors.size();
    }
    CHECK(compute_max_difference(som.umatrix(), umatrix) < 1e-12);
  }
}

TEST_CASE("a hand-worked map gives the expected positions, vectors and distances") {
  const Table codebook{4, 2, {0, 0, 3, 0, 0, 4, 3, 4}};
  const SOM som =
      SOM::from_codebook(codebook.view(), {.shape = {{2, 2}}, .grid = somite::GridKind::hex});
  const Table data{3, 2, {3, 0, NAN, 5, NAN, NAN}};
  const double root2 = std::sqrt(2.0);
  std::vector<double> out(6);

  CHECK(som.predict(data.view()) == std::vector<Index>{1, 2, -1});
  som.transform(data.view(), out);
  CHECK(compute_max_difference(out, {{1, 0, 0.5, std::sqrt(0.75), NAN, NAN}}) < 1e-15);
  som.quantize(data.view(), out);
  CHECK(compute_max_difference(out, {{3, 0, 0, 4, NAN, NAN}}) == 0);
  som.impute(data.view(), out);
  CHECK(compute_max_difference(out, {{3, 0, 0, 5, NAN, NAN}}) == 0);
  out.resize(12);
  som.distances(data.view(), out);
  CHECK(compute_max_difference(
            out, {{3, 0, 5, 4, 5 * root2, 5 * root2, root2, root2, NAN, NAN, NAN, NAN}}) < 1e-14);
  CHECK(som.quantization_error(data.view()) == Approx(root2 / 2));
  CHECK(som.unit_distance(0, 3) == 5);
}

TEST_CASE("invalid rows throw an error with their index and leave the map unchanged") {
  const Table valid = generate_noise(300, 6, 1);
  Table infinite = valid;
  infinite.row(271)[4] = INFINITY;
  std::vector<double> weights(valid.rows, 1);
  weights[17] = -1;

  for (const auto algorithm : {somite::Algorithm::batch, somite::Algorithm::online}) {
    SOM som({.shape = {{4, 4}}, .algorithm = algorithm, .epochs = 2});
    const auto before = som.fit(valid.view()).to_bytes();
    for (const auto& message :
         {capture_error_message([&] { som.fit(infinite.view()); }),
          capture_error_message([&] { som.fit(infinite.split_into_chunks(100)); }),
          capture_error_message([&] { som.partial_fit(infinite.view()); }),
          capture_error_message([&] { (void)som.predict(infinite.view()); })}) {
      INFO(message);
      CHECK((contains(message, "row 271") && contains(message, "column 4")));
    }
    CHECK(contains(capture_error_message([&] { som.fit(valid.view().weighted(weights)); }),
                   "weight"));
    CHECK(contains(capture_error_message([&] { som.fit(generate_noise(0, 6, 1).view()); }), "row"));
    CHECK(contains(capture_error_message([&] { som.partial_fit(generate_noise(9, 5, 1).view()); }),
                   "column"));
    CHECK(
        contains(capture_error_message([&] { (void)som.predict(generate_noise(9, 7, 1).view()); }),
                 "column"));
    CHECK_THROWS_AS(som.fit(valid.scale_values(1e200).view()), std::invalid_argument);
    CHECK_THROWS_AS(som.fit(valid.scale_values(NAN).view()), std::invalid_argument);
    CHECK_THROWS_AS(som.fit(valid.view().weighted(std::span(weights).first(9))),
                    std::invalid_argument);
    CHECK(som.to_bytes() == before);
  }
}

TEST_CASE("wrong sizes and malformed sparse rows throw before they are read") {
  const Table data = generate_noise(10, 3, 1);
  const SOM som = SOM::from_codebook(generate_noise(4, 3, 2).view(), {.shape = {{2, 2}}});
  std::vector<double> values(50);
  std::vector<Index> units(50);
  CHECK_THROWS_AS(som.predict(data.view(), units), std::invalid_argument);
  CHECK_THROWS_AS(som.transform(data.view(), values), std::invalid_argument);
  CHECK_THROWS_AS(som.distances(data.view(), values), std::invalid_argument);
  CHECK_THROWS_AS(som.quantize(data.view(), values), std::invalid_argument);
  CHECK_THROWS_AS(som.nearest(data.view(), 5, values, units), std::invalid_argument);
  CHECK_THROWS_AS((void)som.winner(values), std::invalid_argument);
  CHECK_THROWS_AS((void)som.unit_distance(0, 4), std::invalid_argument);
  CHECK_THROWS_AS(SOM::from_codebook(data.view(), {.shape = {{2, 2}}}), std::invalid_argument);

  for (const std::int32_t column : {-1, 0, 3}) {
    SparseTable sparse(data);
    sparse.column_indices[5] = column;
    CHECK_THROWS_AS((void)som.predict(sparse.view()), std::invalid_argument);
    CHECK_THROWS_AS(SOM().fit(sparse.view()), std::invalid_argument);
  }
}

TEST_CASE("an invalid option throws an error with its name") {
  const auto check_error = [](const char* parameter, const somite::Options& options) {
    const auto message =
        capture_error_message([&] { SOM(options).fit(generate_noise(20, 3, 1).view()); });
    CHECK_MESSAGE(contains(message, parameter), message);
  };
  check_error("epochs", {.epochs = 0});
  check_error("steps", {.steps = 100});
  check_error("sigma", {.sigma = {{-1}}});
  check_error("sigma", {.sigma = {{NAN}}});
  check_error("learning_rate", {.algorithm = somite::Algorithm::online, .learning_rate = {{1.5}}});
  check_error("cutoff", {.cutoff = -1});
  check_error("feature_weight", {.feature_weight = {1, 1}});
  check_error("n_threads", {.n_threads = -2});
  CHECK(contains(capture_error_message([] { somite::parse<Metric>("taxicab"); }), "manhattan"));
}

TEST_CASE(
    "principal_axes returns the axes of the scaled codebook in descending order of variance") {
  const Table codebook{4, 3, {2, 0, 7, -2, 0, 7, 0, 1, 7, 0, -1, 7}};
  const auto compute_axes = [&](std::vector<double> scale) {
    return SOM::from_codebook(codebook.view(), {.shape = {{2, 2}}}, scale).principal_axes();
  };
  CHECK(compute_max_difference(compute_axes({1, 1, 1}), {{1, 0, 0, 0, 1, 0}}) < 1e-14);
  CHECK(compute_max_difference(compute_axes({1, 5, 1}), {{0, 1, 0, 1, 0, 0}}) < 1e-14);
}

TEST_CASE("principal_axes returns a zero second axis for collinear units") {
  const Table codebook{3, 2, {0, 0, 3, 4, 6, 8}};
  const SOM som = SOM::from_codebook(codebook.view(), {.shape = {{1, 3}}});
  CHECK(compute_max_difference(som.principal_axes(), {{0.6, 0.8, 0, 0}}) < 1e-14);
}

TEST_CASE("tally_matches equals a hand-worked tally and skips rows without a winner") {
  const SOM som = SOM::from_codebook(generate_noise(4, 2, 1).view(), {.shape = {{1, 4}}});
  const std::vector<double> distances{1, 2, 3, 4, NAN, NAN, 0.5, 9};
  const std::vector<Index> units{0, 1, 0, 3, -1, -1, 3, 2};
  const auto [quantization, topographic] = som.tally_matches(distances, units, 2);
  CHECK(quantization.total == 4.5);
  CHECK(quantization.weight == 3);
  CHECK(topographic.total == 1);
  CHECK(topographic.weight == 3);
  CHECK_THROWS_AS((void)som.tally_matches(distances, units, 1), std::invalid_argument);
  CHECK_THROWS_AS((void)som.tally_matches(distances, units, 3), std::invalid_argument);
}

TEST_CASE("with_codebook returns a chain with the map's metric and scale") {
  const SOM som = SOM::from_codebook(
      generate_noise(4, 2, 1).view(),
      {.shape = {{2, 2}}, .toroidal = true, .metric = Metric::manhattan}, {{1, 10}});
  const SOM chain = som.with_codebook(Table{3, 2, {0, 0, 5, 1, 9, 9}}.view());
  CHECK(chain.grid() == somite::Grid({1, 3}));
  const somite::Match match = chain.winner(std::vector<double>{1, 0.75});
  CHECK(match.unit == 1);
  CHECK(match.distance == 6.5);
  CHECK_THROWS_AS((void)som.with_codebook(generate_noise(3, 5, 1).view()), std::invalid_argument);
}

TEST_CASE("normalize matches hand-worked rows under each metric") {
  const auto normalize_row = [](Metric metric, const Table& codebook) {
    const SOM som = SOM::from_codebook(codebook.view(), {.shape = {{1, 1}}, .metric = metric});
    std::vector<double> out(3);
    som.normalize(Table{1, 3, {2, 1, 2}}.view(), out);
    return out;
  };
  const Table complete{1, 3, {1, 2, 4}};
  const Table masked{1, 3, {1, NAN, 4}};
  const double third = 1.0 / 3;
  const double centered = 1 / std::sqrt(6.0);
  CHECK(normalize_row(Metric::euclidean, complete) == std::vector<double>{2, 1, 2});
  CHECK(normalize_row(Metric::euclidean, masked) == std::vector<double>{2, 0, 2});
  CHECK(compute_max_difference(normalize_row(Metric::cosine, complete),
                               {{2 * third, third, 2 * third}}) < 1e-14);
  CHECK(compute_max_difference(normalize_row(Metric::correlation, complete),
                               {{centered, -2 * centered, centered}}) < 1e-14);
}

TEST_CASE("a map cannot be queried or saved before it is fitted") {
  const SOM som;
  CHECK_FALSE(som.fitted());
  CHECK_THROWS_AS((void)som.predict(generate_noise(1, 2, 1).view()), std::logic_error);
  CHECK_THROWS_AS((void)som.to_bytes(), std::logic_error);
}
