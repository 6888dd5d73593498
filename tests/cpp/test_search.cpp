// Winners and the k nearest against brute force.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "reference.hpp"

using namespace samples;
using somite::Metric;
using somite::Rows;
using somite::Shape;
using somite::SOM;

namespace {

constexpr Metric all_metrics[] = {Metric::euclidean, Metric::cosine, Metric::correlation,
                                  Metric::manhattan, Metric::chebyshev};

// Two float64 sums of the same terms may differ in their last bits, and so order a near tie either
// way. Where the arithmetic is exact they may not.
enum class Ties : std::uint8_t { rounded, exact };

// Checks `predict`, `nearest` and `winner` on `view`, which contains the values of `data`.
void check_search(const SOM& som, const Table& data, const Rows& view, Ties ties = Ties::rounded) {
  const Table codebook = get_codebook(som);
  const Metric metric = som.options().metric;
  const bool is_angular = metric == Metric::cosine || metric == Metric::correlation;
  const Index k = std::min<Index>(4, codebook.rows);
  const auto winners = som.predict(view);
  std::vector<double> distances(data.rows * k);
  std::vector<Index> units(data.rows * k);
  som.nearest(view, k, distances, units);

  for (Index i = 0; i < data.rows; ++i) {
    const auto row = data.row(i);
    const auto expected = reference::find_nearest(row, codebook, k, metric, som.scale());
    const auto check = [&](somite::Match actual, somite::Match expected_match) {
      INFO("row ", i, ": unit ", actual.unit, " at ", actual.distance, ", expected ",
           expected_match.unit, " at ", expected_match.distance);
      if (expected_match.unit < 0) {
        REQUIRE((actual.unit == -1 && std::isnan(actual.distance)));
        return;
      }
      const double tolerance = 1e-13 * (is_angular ? 1 : expected_match.distance);
      REQUIRE(std::abs(actual.distance - expected_match.distance) <= tolerance);
      if (actual.unit == expected_match.unit) return;
      REQUIRE((ties == Ties::rounded && actual.unit >= 0 && actual.unit < codebook.rows));
      const auto vector = codebook.row(actual.unit);
      REQUIRE(compute_max_difference(vector, codebook.row(expected_match.unit)) > 0);
      const double true_distance = reference::compute_distance(row, vector, metric, som.scale());
      REQUIRE(std::abs(true_distance - expected_match.distance) <= tolerance);
    };
    for (Index j = 0; j < k; ++j) check({units[i * k + j], distances[i * k + j]}, expected[j]);
    check({winners[i], distances[i * k]}, expected[0]);
    if (i % 8 == 0) check(som.winner(row), expected[0]);
  }
}

void check_both_precisions(const Table& codebook, const Table& data, const somite::Options& options,
                           Ties ties = Ties::rounded) {
  {
    INFO("float64");
    check_search(SOM::from_codebook(codebook.view(), options), data, data.view(), ties);
  }
  INFO("float32");
  const TypedTable<float> rows(data);
  const SOM som = SOM::from_codebook(TypedTable<float>(codebook).view(), options);
  check_search(som, rows.exact, rows.view(), ties);
  const auto first = std::span(rows.values).first(data.columns);
  CHECK(som.winner(first).unit == som.winner(rows.exact.row(0)).unit);
}

Table train_codebook(Shape shape, Index columns) {
  const Table data = generate_manifold(1000, columns, 1);
  return get_codebook(SOM({.shape = shape, .epochs = 4}).fit(data.view()));
}

}  // namespace

TEST_CASE("search is exact for sizes that are not multiples of a register or tile") {
  for (const Index columns : {1, 2, 3, 7, 16, 17, 33, 130}) {
    for (const Shape shape : {Shape{1, 1}, {1, 2}, {3, 5}, {17, 1}, {3, 11}, {9, 15}}) {
      INFO(shape.rows, "x", shape.cols, " units, ", columns, " columns");
      const Index rows = 1 + (7 * columns + shape.cols) % 41;
      check_both_precisions(generate_noise(shape.rows * shape.cols, columns, 1),
                            generate_noise(rows, columns, 2), {.shape = shape});
    }
  }
}

TEST_CASE("search is exact on trained and random maps that are large enough to prune") {
  const Shape shape{19, 21};
  for (const Index columns : {3, 24, 150}) {
    INFO(columns, " columns");
    Table data = generate_manifold(columns > 100 ? 600 : 2000, columns, 2);
    for (Index i = 0; i < data.rows; i += 50) data.row(i)[i % columns] += 30;
    check_both_precisions(train_codebook(shape, columns), data, {.shape = shape});
  }
  check_both_precisions(generate_noise(399, 48, 1), generate_noise(1000, 48, 2), {.shape = shape});
}

TEST_CASE("search is exact far from the origin, and for tiny and huge values") {
  const Shape shape{10, 13};
  const Table codebook = train_codebook(shape, 20);
  const Table data = generate_manifold(150, 20, 2);
  for (const double offset : {1e2, -1e4, 1e6}) {
    INFO("offset ", offset);
    check_both_precisions(codebook.scale_values(1, offset), data.scale_values(1, offset),
                          {.shape = shape});
  }
  for (const double factor : {1e-41, 1e-25, 1e25, 1e37}) {
    INFO("factor ", factor);
    check_both_precisions(codebook.scale_values(factor), data.scale_values(factor),
                          {.shape = shape});
  }
  for (const double factor : {1e-120, 1e120, 1.0}) {
    const double offset = factor == 1 ? 1e13 : 0;
    INFO("beyond float32: factor ", factor, ", offset ", offset);
    const Table rows = data.scale_values(factor, offset);
    const SOM som =
        SOM::from_codebook(codebook.scale_values(factor, offset).view(), {.shape = shape});
    check_search(som, rows, rows.view());
  }
  for (const double factor : {1e-30, 1e6, 1e30}) {
    INFO("rows scaled differently from the map: factor ", factor);
    check_both_precisions(codebook, data.scale_values(factor), {.shape = shape});
  }
}

TEST_CASE("search distinguishes units that are closer than float32's resolution") {
  const Shape shape{8, 9};
  Table codebook = generate_noise(72, 12, 1).scale_values(1e-9);
  for (Index unit = 0; unit < 72; ++unit) codebook.row(unit)[0] += unit % 2 == 0 ? 1 : -1;
  const Table data = generate_noise(200, 12, 2);
  check_search(SOM::from_codebook(codebook.view(), {.shape = shape}), data, data.view());
}

TEST_CASE("search resolves ties to the lowest unit index") {
  for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
    for (const Index columns : {1, 3, 40}) {
      INFO(somite::name(metric), ", ", columns, " columns");
      check_both_precisions(generate_integers(143, columns, 3, 1),
                            generate_integers(200, columns, 4, 2),
                            {.shape = Shape{11, 13}, .metric = metric}, Ties::exact);
    }
  }
}

TEST_CASE("search is exact on degenerate codebooks") {
  const Shape shape{12, 12};
  Table codebook = generate_noise(144, 36, 1);
  const Table original = codebook;
  SUBCASE("all zero") { codebook = codebook.scale_values(0); }
  SUBCASE("five units, repeated") {
    for (Index i = 0; i < 144 * 36; ++i) codebook.values[i] = original.values[i % (5 * 36)];
  }
  SUBCASE("on a line") {
    for (Index i = 0; i < 144 * 36; ++i) {
      codebook.values[i] = original.values[i % 36] * original.values[i / 36];
    }
  }
  SUBCASE("one outlier unit") { codebook.row(77)[5] = 1e12; }
  SUBCASE("one column with a much larger range") {
    for (Index unit = 0; unit < 144; ++unit) codebook.row(unit)[3] = 1e7 * (unit % 3);
  }
  check_both_precisions(codebook, generate_noise(200, 36, 2), {.shape = shape});
  check_both_precisions(codebook, codebook, {.shape = shape});
}

TEST_CASE("every metric is exact, with column weights, missing values and sparse rows") {
  const Shape shape{7, 10};
  for (const Index columns : {19, 70}) {
    const Table codebook = train_codebook(shape, columns);
    const Table data = generate_manifold(120, columns, 2);
    for (const Metric metric : all_metrics) {
      for (const auto& weights : {std::vector<double>(), generate_weights(columns)}) {
        INFO(somite::name(metric), ", ", columns, " columns, ", weights.size(), " weights");
        const somite::Options options{.shape = shape, .metric = metric, .feature_weight = weights};
        check_both_precisions(codebook, data, options);
        {
          INFO("missing values");
          check_both_precisions(codebook, data.replace_random_values(0.15, NAN), options);
        }
        INFO("sparse");
        const Table with_zeros = data.replace_random_values(0.5, 0);
        check_search(SOM::from_codebook(codebook.view(), options), with_zeros,
                     SparseTable(with_zeros).view());
      }
    }
  }
}

TEST_CASE(
    "angular search with missing values is exact for units nearly constant on observed columns") {
  Table codebook = generate_noise(40, 6, 1).scale_values(1e-4, 1);
  for (Index unit = 0; unit < 40; unit += 3) codebook.row(unit)[unit % 6] = 1e7;
  const Table data = generate_noise(200, 6, 2).replace_random_values(0.1, NAN);
  for (const Metric metric : {Metric::cosine, Metric::correlation}) {
    const SOM som = SOM::from_codebook(codebook.view(), {.shape = {{5, 8}}, .metric = metric});
    std::vector<double> distances(data.rows * codebook.rows);
    som.distances(data.view(), distances);
    const auto winners = som.predict(data.view());
    for (Index i = 0; i < data.rows; ++i) {
      const auto row_distances = std::span(distances).subspan(i * codebook.rows, codebook.rows);
      REQUIRE(winners[i] ==
              std::min_element(row_distances.begin(), row_distances.end()) - row_distances.begin());
    }
  }
}

TEST_CASE("search ignores a masked column and gives no winner for a row without observed values") {
  Table codebook = generate_noise(30, 4, 1);
  for (Index unit = 0; unit < 30; ++unit) codebook.row(unit)[2] = NAN;
  Table data = generate_noise(200, 4, 2).replace_random_values(0.4, NAN);
  for (double& value : data.row(0)) value = NAN;
  for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
    INFO(somite::name(metric));
    check_both_precisions(codebook, data, {.shape = Shape{5, 6}, .metric = metric});
  }
}

TEST_CASE("every element type and layout gives the same winners") {
  const Table data = generate_integers(70, 11, 100, 2);
  const SOM som = SOM::from_codebook(generate_noise(35, 11, 1).scale_values(30, 50).view(),
                                     {.shape = {{5, 7}}});
  const auto check_types = [&](auto... zero) {
    (check_search(som, data, TypedTable<decltype(zero)>(data).view()), ...);
  };
  check_types(std::int8_t{}, std::uint8_t{}, std::int16_t{}, std::uint16_t{}, std::int32_t{},
              std::uint32_t{}, std::int64_t{}, std::uint64_t{}, float{});

  // Column by column, last row first, and one byte off alignment.
  std::vector<std::byte> bytes(1 + 8 * data.values.size());
  const Rows view{.data = &bytes[1 + 8 * (data.rows - 1)],
                  .dtype = somite::DType::float64,
                  .rows = data.rows,
                  .columns = data.columns,
                  .row_stride = -8,
                  .column_stride = 8 * data.rows};
  for (Index i = 0; i < data.rows; ++i) {
    for (Index j = 0; j < data.columns; ++j) {
      const auto value = std::as_bytes(data.row(i).subspan(j, 1));
      std::copy(value.begin(), value.end(), &bytes[1 + 8 * (data.rows * (j + 1) - 1 - i)]);
    }
  }
  check_search(som, data, view);
}
