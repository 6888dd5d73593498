#include "samples.hpp"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <random>
#include <stdexcept>

namespace samples {

std::span<const double> Table::row(Index i) const {
  return std::span(values).subspan(i * columns, columns);
}

std::span<double> Table::row(Index i) { return std::span(values).subspan(i * columns, columns); }

somite::Rows Table::view() const { return somite::Rows::dense(values.data(), rows, columns); }

somite::Chunks Table::split_into_chunks(Index size) const {
  return [this, size](const std::function<void(const somite::Rows&)>& visit) {
    for (Index first = 0; first < rows; first += size) {
      // A copy, so that a sanitizer sees any use of a chunk after its visit.
      const Index count = std::min(size, rows - first);
      const std::vector<double> chunk(row(first).data(), row(first).data() + count * columns);
      visit(somite::Rows::dense(chunk.data(), count, columns));
      visit(somite::Rows::dense(chunk.data(), 0, columns));
    }
  };
}

Table Table::scale_values(double factor, double offset) const {
  Table result = *this;
  for (double& value : result.values) value = value * factor + offset;
  return result;
}

Table Table::replace_random_values(double fraction, double value) const {
  std::mt19937_64 random(values.size());
  std::bernoulli_distribution is_replaced(fraction);
  Table result = *this;
  for (double& element : result.values) {
    if (is_replaced(random)) element = value;
  }
  return result;
}

SparseTable::SparseTable(const Table& table) : columns(table.columns) {
  for (Index i = 0; i < table.rows; ++i) {
    for (std::int32_t j = 0; j < columns; ++j) {
      if (table.row(i)[j] == 0) continue;
      values.push_back(table.row(i)[j]);
      column_indices.push_back(j);
    }
    row_starts.push_back(static_cast<std::int32_t>(values.size()));
  }
}

somite::Rows SparseTable::view() const {
  return somite::Rows::sparse(values.data(), column_indices.data(), row_starts.data(),
                              std::ssize(row_starts) - 1, columns);
}

Table generate_noise(Index rows, Index columns, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  Table table{rows, columns, std::vector<double>(rows * columns)};
  for (double& value : table.values) value = normal(random);
  return table;
}

Table generate_manifold(Index rows, Index columns, std::uint64_t seed) {
  const Table frequencies = generate_noise(columns, 3, 0);
  const Table coordinates = generate_noise(rows, 2, ~seed);
  Table table = generate_noise(rows, columns, seed).scale_values(0.03);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      const auto frequency = frequencies.row(j);
      const auto coordinate = coordinates.row(i);
      table.row(i)[j] += std::sin(0.6 * frequency[0] * coordinate[0] +
                                  0.4 * frequency[1] * coordinate[1] + frequency[2]);
    }
  }
  return table;
}

Table generate_integers(Index rows, Index columns, int levels, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Table table{rows, columns, std::vector<double>(rows * columns)};
  for (double& value : table.values) value = static_cast<double>(random() % levels);
  return table;
}

std::vector<double> generate_weights(Index rows) {
  std::vector<double> weights(rows);
  for (Index i = 0; i < rows; ++i) weights[i] = i % 7 == 3 ? 0 : 0.25 + i % 4;
  return weights;
}

std::vector<somite::Grid> create_test_grids() {
  std::vector<somite::Grid> grids;
  for (const somite::Shape shape : {somite::Shape{6, 7}, {5, 4}, {2, 2}, {1, 9}, {8, 1}, {1, 1}}) {
    for (const auto kind : {somite::GridKind::rect, somite::GridKind::hex}) {
      grids.emplace_back(shape, kind, false);
      if (kind == somite::GridKind::rect || shape.rows % 2 == 0) {
        grids.emplace_back(shape, kind, true);
      }
    }
  }
  return grids;
}

std::string describe_grid(const somite::Grid& grid) {
  return std::to_string(grid.shape().rows) + "x" + std::to_string(grid.shape().cols) + " " +
         std::string(somite::name(grid.kind())) + (grid.toroidal() ? " torus" : "");
}

somite::Options apply_grid(const somite::Grid& grid, somite::Options options) {
  options.shape = grid.shape();
  options.grid = grid.kind();
  options.toroidal = grid.toroidal();
  return options;
}

Table get_codebook(const somite::SOM& som) {
  return {som.grid().units(), som.columns(), som.codebook_values()};
}

double compute_max_difference(std::span<const double> a, std::span<const double> b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (a.size() != b.size()) return infinity;
  double max_difference = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]) != std::isnan(b[i])) return infinity;
    max_difference = std::fmax(max_difference, std::abs(a[i] - b[i]));
  }
  return max_difference;
}

bool is_bit_identical(const somite::SOM& a, const somite::SOM& b) {
  const auto has_equal_bytes = [](const auto& x, const auto& y) {
    const auto first = std::as_bytes(std::span(x));
    const auto second = std::as_bytes(std::span(y));
    return std::equal(first.begin(), first.end(), second.begin(), second.end());
  };
  return has_equal_bytes(a.codebook_values(), b.codebook_values()) &&
         has_equal_bytes(a.history(), b.history());
}

std::string capture_error_message(const std::function<void()>& call) {
  try {
    call();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

bool contains(const std::string& text, const std::string& substring) {
  return text.find(substring) != std::string::npos;
}

TemporaryDirectory::TemporaryDirectory() {
  do {
    const auto suffix = std::random_device()();
    path = std::filesystem::temp_directory_path() / ("somite-" + std::to_string(suffix));
  } while (!std::filesystem::create_directory(path));
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void TemporaryDirectory::write(const std::filesystem::path& name, const std::string& text) const {
  std::filesystem::create_directories((path / name).parent_path());
  std::ofstream(path / name, std::ios::binary) << text;
}

#ifndef _WIN32
bool run_in_child_process(const std::function<bool()>& function) {
  const pid_t child = fork();
  if (child == 0) {
    constexpr unsigned timeout_seconds = 240;
    alarm(timeout_seconds);
    try {
      _exit(function() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
#endif

}  // namespace samples
