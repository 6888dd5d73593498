// somite_bench_features DIRECTORY CALL
//
// Prints the best time of CALL on the map DIRECTORY/model.som and the float32 rows DIRECTORY/rows.
// The result goes to DIRECTORY/result as float64, to be compared with Python's.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <somite/somite.hpp>
#include <span>
#include <string>
#include <valarray>
#include <vector>

#include "measure.hpp"

namespace {

void run_benchmark(const std::filesystem::path& directory, const std::string& call) {
  const auto loaded = somite::SOM::load(directory / "model.som");
  const std::vector<float> values = read_floats(directory / "rows");
  const std::size_t row_count = values.size() / static_cast<std::size_t>(loaded.columns());
  const auto rows =
      somite::Rows::dense(values.data(), static_cast<std::int64_t>(row_count), loaded.columns());

  // `compute` may change its map, and returns a container of numbers.
  somite::SOM copy = loaded;
  const auto measure = [&](const auto& compute) {
    const auto& result = compute(copy);
    write_values(directory / "result", std::vector<double>(std::begin(result), std::end(result)));
    std::cout << measure_best_seconds([&] { return somite::SOM(loaded); }, compute) << '\n';
  };

  if (call == "fit") {
    measure([&](somite::SOM& som) { return som.fit(rows).codebook_values(); });
  } else if (call == "predict") {
    measure([&](const somite::SOM& som) { return som.predict(rows); });
  } else if (call == "predict_cluster") {
    measure([&](const somite::SOM& som) { return som.predict_cluster(rows); });
  } else if (call == "predict_outlier") {
    measure([&](const somite::SOM& som) {
      std::valarray<bool> flags(row_count);
      som.predict_outlier(rows, std::span(&flags[0], row_count));
      return flags;
    });
  } else if (call == "embed") {
    measure([&](const somite::SOM& som) {
      std::vector<double> positions(2 * row_count);
      som.embed(rows, positions);
      return positions;
    });
  } else if (call == "spanning_tree") {
    measure([](const somite::SOM& som) { return som.spanning_tree(); });
  } else {
    const somite::ClusterOptions options{.method = somite::parse<somite::ClusterMethod>(call)};
    measure([&](somite::SOM& som) { return som.fit_clusters(rows, options).unit_clusters(); });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() != 3) {
    std::cerr << "usage: somite_bench_features DIRECTORY CALL\n";
    return 2;
  }
  run_benchmark(arguments[1], arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
