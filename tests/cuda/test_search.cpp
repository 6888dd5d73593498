#include <cmath>

#include "support.hpp"

namespace {

using namespace somite;
using namespace support;

struct Problem {
  Table rows, codebook;
};

/// The units lie on a plane, as after PCA initialization. A third of the rows are midway between
/// two consecutive units, and a third are near such a midpoint.
Problem create_problem(Index row_count, Index unit_count, Index column_count) {
  const Table axes = samples::generate_noise(2, column_count, 1);
  Problem problem{samples::generate_noise(row_count, column_count, 2),
                  samples::generate_noise(unit_count, column_count, 3)};
  for (Index c = 0; c < column_count; ++c) {
    for (Index unit = 0; unit < unit_count; ++unit) {
      const Index y = unit / 13;
      problem.codebook.row(unit)[c] =
          (unit % 13 * axes.row(0)[c] / 13) + (y * axes.row(1)[c] * 13 / unit_count) + (c % 3) + 1;
    }
    for (Index i = 0; i < row_count; ++i) {
      const Index unit = i * 37 % unit_count;
      double& value = problem.rows.row(i)[c];
      value *= std::array{0.0, 1e-4, 1.0}[i % 3];
      value +=
          (problem.codebook.row(unit)[c] + problem.codebook.row((unit + 1) % unit_count)[c]) / 2;
    }
  }
  return problem;
}

struct Nearest {
  Nearest(const SOM& som, const Rows& rows, Index k)
      : distances(rows.rows * k), units(rows.rows * k) {
    som.nearest(rows, k, distances, units);
  }
  bool operator==(const Nearest&) const = default;
  std::vector<double> distances;
  std::vector<std::int64_t> units;
};

/// The device gives the CPU's units and distances, bit for bit, and brute force's distances.
template <class Row, class Unit = Row>
void check_search(const Problem& problem, Options options = {}, Index k = 2) {
  INFO(problem.rows.rows, " x ", problem.rows.columns, " on ", problem.codebook.rows, " units");
  const samples::TypedTable<Row> rows(problem.rows);
  const samples::TypedTable<Unit> codebook(problem.codebook);
  options.shape = Shape{1, problem.codebook.rows};
  const SOM cpu = SOM::from_codebook(codebook.view(), options);
  const SOM gpu = copy_with_device(cpu, "cuda");
  const std::vector<std::int64_t> winners = gpu.predict(rows.view());
  CHECK(winners == cpu.predict(rows.view()));
  k = std::min(k, problem.codebook.rows);
  CHECK(Nearest(gpu, rows.view(), k) == Nearest(cpu, rows.view(), k));
  for (Index i = 0; i < std::min<Index>(problem.rows.rows, 6); ++i) {
    const auto row = rows.exact.row(i);
    const double expected =
        reference::find_nearest(row, codebook.exact, 1, options.metric, cpu.scale())[0].distance;
    CHECK(reference::compute_distance(row, codebook.exact.row(winners[i]), options.metric,
                                      cpu.scale()) <=
          (expected * (1 + 1e-12)) + (options.metric == Metric::euclidean ? 0 : 1e-14));
  }
}

void check_difficult_values(const Problem& base) {
  for (const auto& [factor, offset] : {std::pair{1.0, 1000.0}, {1e-30, 0}, {1e-41, 0}, {2e37, 0}}) {
    INFO("factor ", factor, ", offset ", offset);
    check_search<float>(
        {base.rows.scale_values(factor, offset), base.codebook.scale_values(factor, offset)});
  }
  for (const auto& [factor, offset] : {std::pair{1.0, 1e12}, {1e-120, 0}, {1e120, 0}})
    check_search<double>(
        {base.rows.scale_values(factor, offset), base.codebook.scale_values(factor, offset)});
  const Index columns = base.rows.columns;
  check_search<float>({samples::generate_integers(base.rows.rows, columns, 2, 1),
                       samples::generate_integers(base.codebook.rows, columns, 2, 2)});
  Problem problem = base;
  for (Index unit = 0; 2 * unit < base.codebook.rows; ++unit)
    std::ranges::copy(base.codebook.row(unit),
                      problem.codebook.row(base.codebook.rows - 1 - unit).begin());
  check_search<float>(problem);
  for (const double outlier : {3e3, 1e30}) {
    problem = base;
    problem.rows.row(5)[0] = outlier;
    problem.codebook.values.back() = outlier;
    check_search<float>(problem);
  }
}

void check_metrics(Problem problem) {
  std::vector<double> weights(problem.rows.columns);
  for (Index c = 0; c < std::ssize(weights); ++c) weights[c] = c % 5 * 0.3;
  check_search<float>(problem, {.feature_weight = weights});
  // A zero row and a zero unit have no direction, and proportional units tie up to rounding.
  std::ranges::fill(problem.rows.row(7), 0);
  std::ranges::fill(problem.codebook.row(3), 0);
  for (Index c = 0; c < problem.rows.columns; ++c) {
    problem.codebook.row(1)[c] = 3 * problem.codebook.row(0)[c];
    problem.rows.row(8)[c] *= -1e200;
  }
  for (const Metric metric : {Metric::cosine, Metric::correlation}) {
    INFO(name(metric));
    check_search<double>(problem, {.metric = metric});
    check_search<double, float>(problem, {.metric = metric, .feature_weight = weights});
  }
}

}  // namespace

TEST_CASE("search equals the CPU's for each filter and padding") {
  for (const auto& [rows, units, columns] : {std::array<Index, 3>{1, 1, 1},
                                             {130, 100, 3},
                                             {40, 130, 32},
                                             {20, 300, 50},
                                             {12, 65, 131},
                                             {9, 25, 784}})
    check_search<float>(create_problem(rows, units, columns));
  check_search<double>(create_problem(20, 70, 40));
  check_search<float, double>(create_problem(20, 70, 70));
  check_search<double, float>(create_problem(20, 70, 7));
}

TEST_CASE("nearest equals the CPU's for k up to the unit count") {
  for (const Index k : {1, 3, 40, 200}) check_search<float>(create_problem(6, 200, 9), {}, k);
}

TEST_CASE("search equals the CPU's for offsets, extreme magnitudes, ties and outliers") {
  for (const Index columns : {12, 68}) check_difficult_values(create_problem(12, 70, columns));
}

TEST_CASE("predict finds the winner where float16 rounding favors another unit the most") {
  // A row, its winner and the other unit. float16 rounds both 2051 and 2053 to 2052.
  for (const auto& values : {std::array<float, 9>{2051, 0, 0, 1550, 0, 0, 2552, 0, 0},
                             {1, 0, 8192, -2051, 0, 8192, 2053, 0, 8192},
                             {2048, 0.75, 0, 2048, 0.625, 0, 2048, 0.25, 0}}) {
    for (const Index other_unit : {2, 70}) {  // In the winner's group of 64 units, or the next.
      // The remaining units are zero, so the filter neither centers nor scales.
      std::vector<float> codebook(128 * 3);
      std::copy_n(&values[3], 3, &codebook[3]);
      std::copy_n(&values[6], 3, &codebook[3 * other_unit]);
      const SOM som = SOM::from_codebook(Rows::dense(codebook.data(), 128, 3),
                                         {.shape = Shape{1, 128}, .device = "cuda"});
      CHECK(som.predict(Rows::dense(values.data(), 1, 3))[0] == 1);
    }
  }
}

TEST_CASE("search equals the CPU's for feature weights, cosine and correlation") {
  for (const Index columns : {11, 150}) check_metrics(create_problem(12, 20, columns));
}

TEST_CASE("predict reads device rows in any layout and type") {
  const Table table = samples::generate_integers(700, 6, 100, 1);
  const SOM cpu = SOM::from_codebook(
      samples::TypedTable<float>(samples::generate_integers(20, 3, 100, 2)).view(),
      {.shape = Shape{4, 5}});
  const auto check_layouts = [&]<class T>(DType dtype, T) {
    const samples::TypedTable<T> typed(table);
    const DeviceRows copy(typed.view());
    constexpr auto size = static_cast<Index>(sizeof(T));
    // Dense and unaligned, every other column, transposed, and reversed.
    for (const auto& [offset, row_stride, column_stride] :
         {std::array<Index, 3>{1, 3, 1}, {0, 6, 2}, {0, 1, 700}, {699 * 6, -6, 1}}) {
      const auto arrange = [&](Rows view) {
        view.data = static_cast<const char*>(view.data) + (offset * size);
        view.dtype = dtype;
        view.columns = 3;
        view.row_stride = row_stride * size;
        view.column_stride = column_stride * size;
        return view;
      };
      const std::vector<std::int64_t> expected = cpu.predict(arrange(typed.view()));
      CHECK(cpu.predict(arrange(copy.view)) == expected);
      if (size != 4) continue;
      CHECK(copy_with_device(cpu, "cpu").predict(arrange(copy.view)) == expected);
      CHECK(copy_with_device(cpu, "cuda").predict(arrange(typed.view())) == expected);
    }
  };
  check_layouts(DType::float32, float{});
  check_layouts(DType::int64, std::int64_t{});
  check_layouts(DType::uint8, std::uint8_t{});
}

TEST_CASE("search equals the CPU's for large shapes" * doctest::test_suite("large")) {
  for (const Index columns : {1, 2, 16, 17, 50, 64, 127, 128, 129, 768, 4099}) {
    for (const Index units : {100, 1024, 20000})
      check_search<float>(create_problem(std::min<Index>(30001, 1'000'000'000 / (units * columns)),
                                         units, columns));
  }
  for (const Index columns : {3, 50, 200}) {
    check_difficult_values(create_problem(2001, 1024, columns));
    check_metrics(create_problem(2001, 1024, columns));
  }
  check_search<float>(create_problem(500, 1024, 20), {}, 1024);
}
