// Seeded data and maps for the tests.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <somite/somite.hpp>
#include <span>
#include <string>
#include <vector>

namespace samples {

using Index = std::int64_t;

constexpr somite::Algorithm algorithms[] = {somite::Algorithm::batch, somite::Algorithm::online};

struct Table {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> values{};

  [[nodiscard]] std::span<const double> row(Index i) const;
  [[nodiscard]] std::span<double> row(Index i);
  [[nodiscard]] somite::Rows view() const;
  /// Returns the rows in chunks of `size`, with an empty chunk after each.
  [[nodiscard]] somite::Chunks split_into_chunks(Index size) const;
  /// Returns `value * factor + offset` for each value.
  [[nodiscard]] Table scale_values(double factor, double offset = 0) const;
  /// Returns a copy with a random `fraction` of the values set to `value`.
  [[nodiscard]] Table replace_random_values(double fraction, double value) const;
};

/// A table rounded to another element type.
template <class T>
struct TypedTable {
  explicit TypedTable(const Table& table)
      : values(table.values.begin(), table.values.end()),
        exact{table.rows, table.columns, {values.begin(), values.end()}} {}
  [[nodiscard]] somite::Rows view() const {
    return somite::Rows::dense(values.data(), exact.rows, exact.columns);
  }

  std::vector<T> values;
  Table exact;  ///< The same values.
};

/// A table's non-zero values.
struct SparseTable {
  explicit SparseTable(const Table& table);
  [[nodiscard]] somite::Rows view() const;

  Index columns;
  std::vector<double> values;
  std::vector<std::int32_t> column_indices;
  std::vector<std::int32_t> row_starts{0};
};

/// Independent standard normal values.
Table generate_noise(Index rows, Index columns, std::uint64_t seed);
/// Rows near a two-dimensional manifold that is the same for every seed, so that pruning is
/// effective.
Table generate_manifold(Index rows, Index columns, std::uint64_t seed);
/// Integers from 0 to `levels - 1`. Their distances are exact, and often tie.
Table generate_integers(Index rows, Index columns, int levels, std::uint64_t seed);
/// Between 0.25 and 3.25, with every seventh 0.
std::vector<double> generate_weights(Index rows);

/// Rect and hex, planar and toroidal, in rectangular, one-dimensional and single-unit shapes.
std::vector<somite::Grid> create_test_grids();
std::string describe_grid(const somite::Grid& grid);
somite::Options apply_grid(const somite::Grid& grid, somite::Options options = {});

Table get_codebook(const somite::SOM& som);
/// Returns infinity if the lengths or the positions of NaN differ.
double compute_max_difference(std::span<const double> a, std::span<const double> b);
/// Compares the codebooks and the histories.
bool is_bit_identical(const somite::SOM& a, const somite::SOM& b);
/// The message of the std::invalid_argument that `call` throws, or "" if it returns.
std::string capture_error_message(const std::function<void()>& call);
bool contains(const std::string& text, const std::string& substring);

/// A new directory that the destructor removes recursively.
struct TemporaryDirectory {
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  /// Writes a file, and creates its parent directories.
  void write(const std::filesystem::path& name, const std::string& text) const;

  std::filesystem::path path;
};

/// Runs `function` in a forked child. Returns its result, or false on a crash or timeout. POSIX
/// only.
bool run_in_child_process(const std::function<bool()>& function);

}  // namespace samples
