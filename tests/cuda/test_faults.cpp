#include <cmath>
#include <cstdlib>
#include <thread>

#include "support.hpp"

namespace {

using namespace somite;
using namespace support;
using samples::contains;

SOM create_fitted_map(const char* device, Options options = {}) {
  options.shape = Shape{3, 3};
  options.epochs = 2;
  return copy_with_device(SOM(options).fit(samples::generate_manifold(50, 4, 1).view()), device);
}

/// `fit` and `predict` throw an `Error` that contains `expected`, and the map stays as it was.
template <class Error>
void check_failure(SOM som, const Rows& rows, const std::string& expected) {
  const SOM before = som;
  INFO(expected);
  CHECK(contains(capture_message<Error>([&] { som.fit(rows); }), expected));
  CHECK(contains(capture_message<Error>([&] { (void)som.predict(rows); }), expected));
  CHECK(samples::is_bit_identical(som, before));
}

}  // namespace

TEST_CASE("an infinite value is an error that names its row and column") {
  Table data = samples::generate_manifold(50, 4, 2);
  data.row(31)[2] = INFINITY;
  for (const Metric metric : {Metric::euclidean, Metric::cosine}) {
    check_failure<std::invalid_argument>(create_fitted_map("cuda", {.metric = metric}), data.view(),
                                         "row 31, column 2");
    check_failure<std::invalid_argument>(create_fitted_map("", {.metric = metric}),
                                         DeviceRows(data.view()).view, "row 31, column 2");
  }
}

TEST_CASE("training on a zero row under cosine is an error that names the row") {
  Table data = samples::generate_manifold(50, 4, 2);
  std::ranges::fill(data.row(9), 0);
  SOM som = create_fitted_map("cuda", {.metric = Metric::cosine});
  CHECK(contains(capture_message<std::invalid_argument>([&] { som.fit(data.view()); }), "row 9"));
  CHECK(contains(capture_message<std::invalid_argument>([&] { (void)som.accumulate(data.view()); }),
                 "row 9"));
}

TEST_CASE("an unsupported request is an error on an explicit device, and otherwise uses the CPU") {
  const Table complete = samples::generate_manifold(50, 4, 2);
  const Table missing = complete.replace_random_values(0.05, NAN);
  const auto check_request = [](const Options& options, const Table& data, const char* expected) {
    check_failure<std::runtime_error>(create_fitted_map("cuda", options), data.view(), expected);
    const DeviceRows copy(data.view());
    SOM som = create_fitted_map("", options);
    CHECK(som.predict(copy.view) == som.predict(data.view()));
    CHECK(samples::is_bit_identical(SOM(som).fit(copy.view), SOM(som).fit(data.view())));
  };
  check_request({}, missing, "missing values");
  check_request({.metric = Metric::manhattan}, complete, "metric 'manhattan'");
  check_failure<std::runtime_error>(create_fitted_map("cuda"),
                                    samples::SparseTable(complete).view(), "sparse rows");
  SOM online = create_fitted_map("cuda", {.algorithm = Algorithm::online});
  CHECK(contains(capture_message<std::runtime_error>([&] { online.fit(complete.view()); }),
                 "algorithm 'online'"));
  online.set_device("");
  CHECK(samples::is_bit_identical(SOM(online).fit(DeviceRows(complete.view()).view),
                                  SOM(online).fit(complete.view())));
}

TEST_CASE("an unknown device is an error") {
  for (const char* device : {"gpu", "cuda:", "cuda:-1", "cuda:1x"})
    CHECK(contains(capture_message<std::invalid_argument>([&] { create_fitted_map(device); }),
                   "device must be"));
  check_failure<std::runtime_error>(create_fitted_map("cuda:99"),
                                    samples::generate_manifold(50, 4, 2).view(),
                                    "no device has that ordinal");
}

TEST_CASE("a cancelled fit leaves the map as it was, and the device usable") {
  const Table data = samples::generate_manifold(50, 4, 2);
  SOM som({.shape = Shape{3, 3}, .epochs = 1'000'000, .device = "cuda"});
  CHECK_THROWS_AS(som.fit(data.view(), {.progress = [](double) { return true; }}), Cancelled);
  CHECK(!som.fitted());
  CHECK(create_fitted_map("cuda").predict(data.view()) ==
        create_fitted_map("cpu").predict(data.view()));
}

TEST_CASE("a fork after CUDA started is an error in the child") {
  const Table data = samples::generate_manifold(50, 4, 2);
  const SOM som = create_fitted_map("cuda");
  const std::vector<std::int64_t> expected = som.predict(data.view());
  CHECK(samples::run_in_child_process([&] {
    return contains(capture_message<std::runtime_error>([&] { (void)som.predict(data.view()); }),
                    "forked") &&
           copy_with_device(som, "cpu").predict(data.view()) == expected;
  }));
}

TEST_CASE("threads query different maps at once") {
  const Table data = samples::generate_manifold(50, 4, 2);
  const std::array maps{create_fitted_map("cpu"),
                        create_fitted_map("cpu", {.metric = Metric::cosine})};
  std::array<int, 4> correct_counts{};
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int turn = 0; turn < 4; ++turn) {
        const SOM& som = maps.at((thread + turn) % 2);
        correct_counts.at(thread) +=
            copy_with_device(som, "cuda").predict(data.view()) == som.predict(data.view());
      }
    });
  }
  threads.clear();
  CHECK(correct_counts == std::array{4, 4, 4, 4});
}

TEST_CASE("a device fault is an error, after which calls succeed" *
          doctest::test_suite("emulated")) {
  const Table data = samples::generate_manifold(50, 4, 2);
  // The emulation's second device is unused so far, so its first use runs the self-check.
  const SOM som = create_fitted_map("cuda:1");
  for (const auto& [fault, expected] : {std::pair{"rounding", "self-check"},
                                        {"lost", "device failed"},
                                        {"memory", "out of memory"}}) {
    setenv("SOMITE_EMULATED_FAULT", fault, 1);
    check_failure<std::runtime_error>(som, data.view(), expected);
  }
  unsetenv("SOMITE_EMULATED_FAULT");
  CHECK(som.predict(data.view()) == copy_with_device(som, "cpu").predict(data.view()));
}
