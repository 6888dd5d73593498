#include <cmath>

#include "support.hpp"

namespace {

using namespace somite;
using namespace support;

SOM fit_on_device(const char* device, Options options, const auto& data,
                  const FitControl& control = {}) {
  options.device = device;
  return SOM(options).fit(data, control);
}

void check_close(const SOM& result, const SOM& expected, double tolerance) {
  CHECK(samples::compute_max_difference(result.codebook_values(), expected.codebook_values()) <
        tolerance);
  CHECK(samples::compute_max_difference(result.scale(), expected.scale()) < 1e-12);
  CHECK(samples::compute_max_difference(result.sums().weights, expected.sums().weights) < 1e-6);
  CHECK(result.sums().rows == expected.sums().rows);
  CHECK(result.history().back().error == doctest::Approx(expected.history().back().error));
}

}  // namespace

TEST_CASE("fit follows the batch rule on every grid and neighborhood") {
  const Table data = samples::generate_manifold(60, 3, 1);
  const std::vector<double> weights = samples::generate_weights(data.rows);
  std::vector<Grid> grids = samples::create_test_grids();
  grids.emplace_back(Shape{14, 15}, GridKind::hex, true);
  Index case_index = 0;
  for (const Grid& grid : grids) {
    for (const Neighborhood neighborhood :
         {Neighborhood::gaussian, static_cast<Neighborhood>(1 + (case_index++ % 3))}) {
      INFO(samples::describe_grid(grid), ", ", name(neighborhood));
      const Options options = samples::apply_grid(
          grid, {.epochs = 2,
                 .sigma = Range{2.6, 1.1},
                 .neighborhood = neighborhood,
                 .subsample = false,
                 .init = Init::given,
                 .start = {samples::generate_manifold(grid.units(), 3, 2).values}});
      CHECK(samples::compute_max_difference(
                fit_on_device("cuda", options, data.view().weighted(weights)).codebook_values(),
                reference::train_batch(data, options, weights).values) < 1e-11);
    }
  }
}

TEST_CASE("fit gives the CPU's map for each metric, scale and initialization") {
  for (const auto& [metric, scale, init, columns] :
       {std::tuple{Metric::euclidean, Scale::standard, Init::pca, 11},
        {Metric::euclidean, Scale::range, Init::random, 3},
        {Metric::euclidean, Scale::none, Init::pca, 100},
        {Metric::cosine, Scale::none, Init::sample, 5},
        {Metric::correlation, Scale::standard, Init::pca, 18}}) {
    INFO(name(metric), ", ", name(init), ", ", columns, " columns");
    const Table data = samples::generate_manifold(100, columns, 1)
                           .scale_values(1, 1000 * (metric == Metric::euclidean));
    const std::vector<double> weights = samples::generate_weights(data.rows);
    const Options options{
        .shape = Shape{3, 4}, .epochs = 2, .metric = metric, .scale = scale, .init = init};
    const Rows rows = data.view().weighted(weights);
    check_close(fit_on_device("cuda", options, rows), fit_on_device("cpu", options, rows), 1e-8);
  }
}

TEST_CASE("fit gives the same bits from host rows, device rows, a callback and a resumed fit") {
  const samples::TypedTable<float> data(samples::generate_manifold(1500, 4, 1));
  const Options options{.shape = Shape{2, 3}, .epochs = 3};
  const SOM expected = fit_on_device("cuda", options, data.view());
  check_close(expected, fit_on_device("cpu", options, data.view()), 1e-5);
  const DeviceRows copy(data.view());
  CHECK(samples::is_bit_identical(fit_on_device("", options, copy.view), expected));
  SOM stopped =
      fit_on_device("", options, copy.view, {.callback = [&](const SOM& som, Index epoch) {
                      CHECK(som.sums().values.size() == 24);
                      return epoch == 2;
                    }});
  CHECK(samples::is_bit_identical(stopped.fit(copy.view, {.resume = true}), expected));
  CHECK(samples::is_bit_identical(fit_on_device("cpu", options, copy.view),
                                  fit_on_device("cpu", options, data.view())));
}

TEST_CASE("chunks, accumulate and partial_fit give the CPU's map") {
  const Table data = samples::generate_manifold(300, 4, 1).scale_values(1, 1e6);
  const Options options{.shape = Shape{3, 3}, .epochs = 2};
  SOM cpu = fit_on_device("cpu", options, data.split_into_chunks(70));
  SOM gpu = fit_on_device("cuda", options, data.split_into_chunks(70));
  check_close(gpu, cpu, 1e-8);
  check_close(gpu.partial_fit(data.view()), cpu.partial_fit(data.view()), 1e-8);
  check_close(gpu.update(gpu.accumulate(data.view()), 1),
              cpu.update(cpu.accumulate(data.view()), 1), 1e-8);
}

TEST_CASE("fit runs on the device that holds the chunks, unless a value is missing") {
  const Table complete = samples::generate_manifold(200, 4, 1);
  const std::vector<double> weights = samples::generate_weights(complete.rows);
  const Options options{.shape = Shape{3, 3}, .epochs = 2};
  for (const auto& [data, expected_device] :
       {std::pair{complete, "cuda"}, {complete.replace_random_values(0.01, NAN), "cpu"}}) {
    const auto repeat_rows = [&](const Rows& rows) -> Chunks {
      return [chunk = rows.weighted(weights)](const auto& visit) {
        visit(chunk);
        visit(chunk);
      };
    };
    const DeviceRows copy(data.view());
    CHECK(samples::is_bit_identical(
        fit_on_device("", options, repeat_rows(copy.view)),
        fit_on_device(expected_device, options, repeat_rows(data.view()))));
  }
}

TEST_CASE("a subsampled fit gives the CPU's map") {
  const Table data = samples::generate_manifold(2500, 3, 1);
  const Options options{.shape = Shape{2, 2}, .epochs = 2, .metric = Metric::cosine};
  const SOM som = fit_on_device("cuda", options, data.view());
  check_close(som, fit_on_device("cpu", options, data.view()), 1e-10);
  CHECK(
      som.history()[0].error ==
      doctest::Approx(fit_on_device("cpu", options, data.view()).history()[0].error).epsilon(1e-9));
}

TEST_CASE("a subsampled fit gives a small distant group the CPU's units") {
  Table data = samples::generate_noise(8200, 2, 1);
  for (Index i = 0; i < data.rows; i += 400) data.row(i)[0] += 30;
  const Options options{.shape = Shape{5, 5}, .epochs = 7};
  const SOM som = fit_on_device("cuda", options, data.view());
  check_close(som, fit_on_device("cpu", options, data.view()), 1e-10);
  CHECK(std::ranges::max(som.codebook_values()) > 25);
}

TEST_CASE("fit streams rows that exceed the device's memory" * doctest::test_suite("emulated")) {
  const Table data = samples::generate_manifold(450, 64, 1);  // The emulated device has 256 KiB.
  const Options options{.shape = Shape{2, 2}, .epochs = 2, .init = Init::random};
  check_close(fit_on_device("cuda", options, data.view()),
              fit_on_device("cpu", options, data.view()), 1e-9);
}

TEST_CASE("fit gives the CPU's map for large shapes" * doctest::test_suite("large")) {
  for (const auto& [rows, columns] : {std::pair{1'500'000, 24}, {20000, 300}}) {
    const Table data = samples::generate_manifold(rows, columns, 1);
    for (const bool subsample : {false, true}) {
      const Options options{.shape = Shape{20, 30}, .grid = GridKind::hex, .subsample = subsample};
      const SOM som = fit_on_device("cuda", options, data.view());
      check_close(som, fit_on_device("cpu", options, data.view()), 1e-6);
      CHECK(
          samples::is_bit_identical(som, fit_on_device("", options, DeviceRows(data.view()).view)));
      check_close(fit_on_device("cuda", options, data.split_into_chunks(400'000)),
                  fit_on_device("cpu", options, data.split_into_chunks(400'000)), 1e-6);
    }
  }
}
