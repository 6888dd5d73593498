// somite_bench DIRECTORY COLUMNS SIDE
//
// Reads float32 rows from DIRECTORY/rows, and prints the best times of fit, predict and winner.
// Their results go to DIRECTORY/codebook, DIRECTORY/predict and DIRECTORY/winner, to be checked.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <somite/somite.hpp>
#include <span>
#include <string>
#include <vector>

#include "measure.hpp"

namespace {

void run_benchmarks(const std::filesystem::path& directory, std::size_t column_count,
                    std::int64_t side) {
  const std::vector<float> values = read_floats(directory / "rows");
  const std::size_t row_count = values.size() / column_count;
  const auto rows = somite::Rows::dense(values.data(), static_cast<std::int64_t>(row_count),
                                        static_cast<std::int64_t>(column_count));
  const somite::Options options{.shape = somite::Shape{.rows = side, .cols = side}};

  somite::SOM trained;
  const double fit = measure_best_seconds([&] { return somite::SOM(options); },
                                          [&](somite::SOM& som) { trained = som.fit(rows); });
  write_values(directory / "codebook", trained.codebook_values());

  std::vector<std::int64_t> units(row_count);
  const double predict =
      measure_best_seconds([&] { return somite::SOM::from_codebook(trained.codebook(), options); },
                           [&](const somite::SOM& som) { som.predict(rows, units); });
  write_values(directory / "predict", units);

  units.resize(std::min<std::size_t>(row_count, 1000));
  const std::size_t stride = row_count / units.size() * column_count;
  const auto search_each_row = [&](const somite::SOM& som) {
    for (std::size_t row = 0; row < units.size(); ++row) {
      units[row] = som.winner(std::span(values).subspan(row * stride, column_count)).unit;
    }
  };
  const double winner = measure_best_seconds([&] { return trained; }, search_each_row) /
                        static_cast<double>(units.size());
  write_values(directory / "winner", units);

  std::cout << "fit " << fit << "\npredict " << predict << "\nwinner " << winner << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() != 4 || std::stoll(arguments[2]) < 1) {
    std::cerr << "usage: somite_bench DIRECTORY COLUMNS SIDE\n";
    return 2;
  }
  run_benchmarks(arguments[1], std::stoul(arguments[2]), std::stoll(arguments[3]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
