// Complete fits: defaults, invariants, cancellation and resuming.
#include <doctest/doctest.h>

#include <cmath>
#include <thread>

#include "samples.hpp"

using namespace samples;
using somite::Algorithm;
using somite::Init;
using somite::Options;
using somite::SOM;

TEST_CASE("a chain on a line is monotonic and spans the data, for every init") {
  const Table data = generate_integers(500, 1, 1000, 1);
  for (const Algorithm algorithm : algorithms) {
    for (const Init init : {Init::pca, Init::random, Init::sample}) {
      INFO(somite::name(algorithm), " from ", somite::name(init));
      SOM som({.shape = {{1, 10}}, .algorithm = algorithm, .init = init});
      const auto chain = som.fit(data.view()).codebook_values();
      const double span = chain.back() - chain.front();
      CHECK(std::abs(span) > 700);
      for (int unit = 1; unit < 10; ++unit) CHECK((chain[unit] - chain[unit - 1]) * span > 0);
    }
  }
}

TEST_CASE("fit supports constant columns, one row, one epoch and more units than rows") {
  Table constant_column = generate_noise(40, 3, 1);
  for (Index i = 0; i < constant_column.rows; ++i) constant_column.row(i)[1] = 7;
  const Table single_row{1, 3, {1, 7, 3}};
  for (const Algorithm algorithm : algorithms) {
    for (const Table& data : {constant_column, single_row}) {
      INFO(somite::name(algorithm), ", ", data.rows, " rows");
      SOM som({.shape = {{9, 9}},
               .algorithm = algorithm,
               .epochs = 1,
               .scale = somite::Scale::standard});
      const Table codebook = get_codebook(som.fit(data.view()));
      for (Index unit = 0; unit < codebook.rows; ++unit) {
        REQUIRE(std::isfinite(codebook.row(unit)[0]));
        REQUIRE(codebook.row(unit)[1] == doctest::Approx(7));
      }
      CHECK(som.scale()[1] == 1);
    }
  }
}

TEST_CASE("a weight of 2 equals a repeated row, in the shape, the scale and the start too") {
  const Table data = generate_manifold(120, 5, 1);
  Table repeated = data;
  std::vector<double> weights(data.rows, 1);
  for (Index i = 0; i < data.rows; i += 2) {
    weights[i] = 2;
    repeated.values.insert(repeated.values.end(), data.row(i).begin(), data.row(i).end());
    ++repeated.rows;
  }
  const Options options{.epochs = 5, .subsample = false, .scale = somite::Scale::standard};
  const SOM a = SOM(options).fit(data.view().weighted(weights));
  const SOM b = SOM(options).fit(repeated.view());
  CHECK(a.grid() == b.grid());
  CHECK(compute_max_difference(a.scale(), b.scale()) < 1e-12);
  CHECK(compute_max_difference(a.codebook_values(), b.codebook_values()) < 1e-7);
}

TEST_CASE("random_state determines the result of a randomized fit") {
  const Table data = generate_manifold(200, 4, 1);
  Options options{.algorithm = Algorithm::online, .epochs = 2, .init = Init::random};
  const SOM first = SOM(options).fit(data.view());
  CHECK(is_bit_identical(first, SOM(options).fit(data.view())));
  options.random_state = 1;
  CHECK_FALSE(is_bit_identical(first, SOM(options).fit(data.view())));
}

TEST_CASE("partial_fit adds to the running sums, which decay by the half-life") {
  SOM som({.shape = {{1, 1}}});
  som.partial_fit(Table{2, 1, {1, 3}}.view());
  som.partial_fit(Table{2, 1, {5, 7}}.view());
  CHECK(som.codebook_values()[0] == doctest::Approx(4));
  som.partial_fit(Table{2, 1, {10, 10}}.view(), 1);
  CHECK(som.codebook_values()[0] == doctest::Approx((16.0 / 4 + 20) / (4.0 / 4 + 2)));
}

TEST_CASE("a fit that was stopped and saved resumes to a bit-identical result") {
  for (const Index columns : {4, 150}) {
    const TypedTable<float> data(generate_manifold(300, columns, 1).scale_values(1, 50));
    for (const Algorithm algorithm : algorithms) {
      INFO(somite::name(algorithm), ", ", columns, " columns");
      const Options options{.shape = {{5, 6}}, .algorithm = algorithm, .epochs = 4};
      const Index interval = algorithm == Algorithm::online ? 257 : 0;
      std::vector<std::vector<std::byte>> saved;
      const auto save_snapshot = [&](const SOM& map, Index) {
        saved.push_back(map.to_bytes());
        return false;
      };
      const SOM uninterrupted =
          SOM(options).fit(data.view(), {.callback = save_snapshot, .callback_every = interval});
      REQUIRE(saved.size() >= 4);
      CHECK(is_bit_identical(uninterrupted, SOM(options).fit(data.view())));
      for (const auto& bytes : {saved[0], saved[2]}) {
        CHECK(is_bit_identical(uninterrupted,
                               SOM::from_bytes(bytes).fit(data.view(), {.resume = true})));
      }

      SOM stopped(options);
      stopped.fit(data.view(), {.callback = [](const SOM&, Index t) { return t == 2; }});
      CHECK(stopped.history().size() == 2);
      const Table other = generate_noise(299, columns, 1);
      CHECK_THROWS_AS(stopped.fit(other.view(), {.resume = true}), std::invalid_argument);
      CHECK(is_bit_identical(uninterrupted, stopped.fit(data.view(), {.resume = true})));
    }
  }
}

TEST_CASE("a cancelled fit throws on the calling thread and leaves the map unchanged") {
  const Table data = generate_noise(3000, 8, 1);
  // These would run for hours.
  for (const Options& long_running :
       {Options{.epochs = 1'000'000, .subsample = false},
        Options{.algorithm = Algorithm::online, .epochs = 1'000'000}}) {
    SOM som = SOM(apply_grid(somite::Grid({20, 20}), long_running));
    som.fit(data.view(), {.callback = [](const SOM&, Index) { return true; }});
    const auto before = som.to_bytes();

    std::vector<double> fractions;
    const auto cancel = [&, caller = std::this_thread::get_id()](double fraction) {
      CHECK(std::this_thread::get_id() == caller);
      fractions.push_back(fraction);
      return fractions.size() == 2;
    };
    CHECK_THROWS_AS(som.fit(data.view(), {.n_threads = 2, .progress = cancel}), somite::Cancelled);
    REQUIRE(fractions.size() == 2);
    CHECK((0 <= fractions[0] && fractions[0] <= fractions[1] && fractions[1] < 1));

    const auto throw_error = [](auto&&...) -> bool { throw std::range_error("callback error"); };
    CHECK_THROWS_AS(som.fit(data.view(), {.n_threads = 2, .progress = throw_error}),
                    std::range_error);
    CHECK_THROWS_AS(som.fit(data.view(), {.callback = throw_error}), std::range_error);
    CHECK(som.to_bytes() == before);
  }
}

TEST_CASE("a long query can be cancelled") {
  const SOM som = SOM::from_codebook(generate_noise(900, 64, 1).view(), {.shape = {{30, 30}}});
  // A stride of 0 repeats one row 10^9 times.
  const Table row = generate_noise(1, 64, 2);
  somite::Rows long_running = row.view();
  long_running.rows = 1'000'000'000;
  long_running.row_stride = 0;
  const somite::Control cancel{.n_threads = 2, .progress = [](double) { return true; }};
  CHECK_THROWS_AS((void)som.hits(long_running, cancel), somite::Cancelled);
}

TEST_CASE("fit throws if the chunks change between passes or differ in column count") {
  const Table data = generate_noise(50, 3, 1);
  const Table wider = generate_noise(50, 4, 1);
  const Options options{.shape = {{3, 3}}, .subsample = false};
  int pass_count = 0;
  const somite::Chunks single_pass = [&](const auto& visit) {
    if (pass_count++ == 0) visit(data.view());
  };
  const somite::Chunks inconsistent_columns = [&](const auto& visit) {
    visit(data.view());
    visit(wider.view());
  };
  CHECK(contains(capture_error_message([&] { SOM(options).fit(single_pass); }), "pass"));
  CHECK(contains(capture_error_message([&] { SOM(options).fit(inconsistent_columns); }), "column"));
}
