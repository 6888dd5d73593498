// Compares the batch and online rules with their formulas.
#include <doctest/doctest.h>

#include <cmath>

#include "reference.hpp"

using namespace samples;
using somite::Algorithm;
using somite::Grid;
using somite::GridKind;
using somite::Neighborhood;
using somite::Options;
using somite::SOM;

namespace {

// Returns options for a short, deterministic fit that uses no defaults.
Options create_explicit_options(Algorithm algorithm, const Grid& grid, Index columns) {
  Options options = apply_grid(grid, {.algorithm = algorithm, .sigma = {{2.7, 1.1}}});
  options.init = somite::Init::given;
  // The units are drawn from the data's distribution, so that most of them win rows. Otherwise the
  // grid's symmetry would make units equal up to rounding, which would then determine the winners.
  options.start.codebook = generate_manifold(grid.units(), columns, 7).values;
  if (algorithm == Algorithm::batch) {
    options.epochs = 3;
    options.subsample = false;
  } else {
    options.steps = 170;
    options.learning_rate = {{0.4, 0.05}};
    options.order = somite::Order::given;
  }
  return options;
}

Table train_reference(const Table& data, const Options& options,
                      std::span<const double> weights = {}) {
  const auto train =
      options.algorithm == Algorithm::batch ? reference::train_batch : reference::train_online;
  return train(data, options, weights);
}

// The online rule may skip influences below 1e-7.
double get_tolerance(const Options& options) {
  return options.algorithm == Algorithm::batch ? 1e-9 : 1e-5;
}

void check_rule(const Table& data, const Options& options, std::span<const double> weights = {}) {
  INFO(somite::name(options.algorithm), ", ", data.columns, " columns");
  const auto actual = SOM(options).fit(data.view().weighted(weights)).codebook_values();
  CHECK(compute_max_difference(actual, train_reference(data, options, weights).values) <
        get_tolerance(options));
}

}  // namespace

TEST_CASE("both rules follow their formulas on every kind of grid") {
  for (const Index columns : {3, 150}) {
    const Table data = generate_manifold(60, columns, 1);
    for (const Grid& grid : create_test_grids()) {
      INFO(describe_grid(grid));
      for (const Algorithm algorithm : algorithms)
        check_rule(data, create_explicit_options(algorithm, grid, columns));
    }
  }
}

TEST_CASE("both rules follow their formulas with every neighborhood on every kind of grid") {
  const Table data = generate_manifold(80, 5, 1);
  for (const Grid& grid : create_test_grids()) {
    for (const auto neighborhood : {Neighborhood::gaussian, Neighborhood::bubble,
                                    Neighborhood::triangle, Neighborhood::epanechnikov}) {
      INFO(describe_grid(grid), ", ", somite::name(neighborhood));
      for (const Algorithm algorithm : algorithms) {
        Options options = create_explicit_options(algorithm, grid, data.columns);
        options.neighborhood = neighborhood;
        if (neighborhood == Neighborhood::gaussian) options.cutoff = 1.25;
        // Units at exactly the radius are inside it.
        if (neighborhood == Neighborhood::bubble) options.sigma = {{2}};
        // Units whose support covers the same rows become equal, and rounding would decide a second
        // epoch.
        if (algorithm == Algorithm::batch) options.epochs = 1;
        check_rule(data, options);
      }
    }
  }
}

TEST_CASE("both rules follow every schedule") {
  const Table data = generate_manifold(80, 4, 1);
  for (const Algorithm algorithm : algorithms) {
    Options options = create_explicit_options(algorithm, Grid({5, 6}), data.columns);
    for (const auto decay : {somite::Decay::linear, somite::Decay::inverse}) {
      options.decay = decay;
      check_rule(data, options);
    }
    options.decay = somite::Decay::exponential;
    options.sigma = {{2.3}};
    if (algorithm == Algorithm::online) options.learning_rate = {{0.3}};
    check_rule(data, options);
    options.time_constant = algorithm == Algorithm::online ? 150 : 2.5;
    check_rule(data, options);
  }
}

TEST_CASE("both rules follow their formulas with weights, missing values and other metrics") {
  for (const Index columns : {1, 6, 33, 300}) {
    const Table data = generate_manifold(70, columns, 1);
    const auto weights = generate_weights(data.rows);
    for (const Algorithm algorithm : algorithms) {
      Options options = create_explicit_options(algorithm, Grid({4, 5}, GridKind::hex), columns);
      check_rule(data, options, weights);
      check_rule(data.replace_random_values(0.2, NAN), options);
      options.feature_weight = generate_weights(columns);
      check_rule(data.replace_random_values(0.2, NAN), options, weights);
      for (const auto metric : {somite::Metric::manhattan, somite::Metric::chebyshev}) {
        INFO(somite::name(metric));
        options.metric = metric;
        check_rule(data, options);
      }
    }
  }
}

TEST_CASE("both rules give the same map from sparse rows and from chunks") {
  const Table data = generate_manifold(90, 40, 1).replace_random_values(0.7, 0);
  for (const Algorithm algorithm : algorithms) {
    INFO(somite::name(algorithm));
    const Options options = create_explicit_options(algorithm, Grid({5, 4}), data.columns);
    const auto expected = train_reference(data, options).values;
    const auto from_sparse = SOM(options).fit(SparseTable(data).view()).codebook_values();
    const auto from_chunks = SOM(options).fit(data.split_into_chunks(23)).codebook_values();
    CHECK(compute_max_difference(from_sparse, expected) < get_tolerance(options));
    CHECK(compute_max_difference(from_chunks, expected) < get_tolerance(options));
  }
}

TEST_CASE("float32 rows far from the origin train to the precision of float32") {
  for (const Index columns : {4, 150}) {
    const TypedTable<float> data(generate_manifold(60, columns, 1).scale_values(1, 1000));
    for (const Algorithm algorithm : algorithms) {
      INFO(somite::name(algorithm), ", ", columns, " columns");
      Options options = create_explicit_options(algorithm, Grid({3, 4}), columns);
      options.start.codebook =
          TypedTable<float>(generate_noise(12, columns, 7).scale_values(1, 1000)).exact.values;
      if (algorithm == Algorithm::batch) options.epochs = 1;
      const SOM som = SOM(options).fit(data.view());
      CHECK(som.codebook().dtype == somite::DType::float32);
      CHECK(compute_max_difference(som.codebook_values(),
                                   train_reference(data.exact, options).values) < 1e-4);
    }
  }
}

TEST_CASE("a distant unit is updated only while its denominator exceeds the threshold") {
  const Grid chain({1, 40});
  Options options = create_explicit_options(Algorithm::batch, chain, 1);
  for (Index unit = 0; unit < 40; ++unit) options.start.codebook[unit] = unit;
  options.epochs = 1;
  options.sigma = {{1}};
  const Table data{3, 1, {0.2, 0.9, 2.1}};
  check_rule(data, options);
  const auto actual = SOM(options).fit(data.view()).codebook_values();
  CHECK(actual[7] < 2.1);
  CHECK(actual[8] == 8);
}

TEST_CASE("merged sums of chunks give the same batch epoch as all rows") {
  const Table data = generate_manifold(90, 6, 1).replace_random_values(0.02, NAN);
  Options options =
      create_explicit_options(Algorithm::batch, Grid({4, 6}, GridKind::hex, true), data.columns);
  options.epochs = 1;
  SOM som = SOM::from_codebook(Table{24, 6, options.start.codebook}.view(),
                               apply_grid(Grid({4, 6}, GridKind::hex, true)));
  somite::Sums sums;
  data.split_into_chunks(7)([&](const somite::Rows& chunk) { sums.merge(som.accumulate(chunk)); });
  som.update(sums, options.sigma->start);
  CHECK(sums.rows == data.rows);
  CHECK(compute_max_difference(som.codebook_values(), train_reference(data, options).values) <
        1e-9);
}
