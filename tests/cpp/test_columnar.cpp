// Reads views that store their values by column, and compares each value with its definition.
#include <doctest/doctest.h>

#include <numeric>
#include <vector>

#include "data/row_cache.hpp"
#include "data/row_reader.hpp"

namespace {

using somite::detail::Index;

/// A column-major matrix in which each value is its own index.
template <class T>
struct ColumnMajorMatrix {
  ColumnMajorMatrix(Index rows, Index columns) : values(rows * columns) {
    std::iota(values.begin(), values.end(), T{0});
    view = somite::Rows::dense(values.data(), rows, columns);
    view.row_stride = sizeof(T);
    view.column_stride = rows * view.row_stride;
  }

  [[nodiscard]] Index count_wrong_values(const somite::detail::Selection& rows,
                                         bool force_f64) const {
    somite::detail::RowReader reader(force_f64);
    const somite::detail::Block block = reader.read(rows);
    Index count = 0;
    for (Index i = 0; i < rows.count; ++i) {
      for (Index c = 0; c < view.columns; ++c)
        count += block.value(i, c) != static_cast<double>((c * view.rows) + rows.row(i)) ? 1 : 0;
    }
    return count;
  }

  std::vector<T> values;
  somite::Rows view;
};

}  // namespace

TEST_CASE("a column-major matrix is read correctly for any remainder of rows and columns") {
  for (const Index columns : {2, 4, 7, 8, 15, 16, 17, 35}) {
    for (const Index row_count : {16, 19, 259}) {
      INFO(row_count, " rows of ", columns, " columns");
      const ColumnMajorMatrix<float> matrix(row_count, columns);
      for (const bool force_f64 : {false, true})
        CHECK(matrix.count_wrong_values(somite::detail::Selection(matrix.view), force_f64) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("a row cache changes no value of any sample", T, float, std::int32_t) {
  const ColumnMajorMatrix<T> matrix(1000, 5);
  somite::detail::Selection rows(matrix.view);
  std::vector<Index> candidates(100);  // With repeats at the start, and growing offsets.
  for (Index i = 0; i < 100; ++i) candidates[i] = i * i / 10;
  somite::detail::RowCache cache(matrix.view, candidates, 2000);
  REQUIRE((cache.row_count() > 20 && cache.row_count() < 100));
  cache.fill_rows(rows, 0, 20);
  cache.fill_rows(rows, 20, cache.row_count());
  rows.cache = &cache;

  const somite::detail::RowSample all_candidates{candidates, {}};
  const somite::detail::RowSample with_other_rows{{90, 10, 11, 12}, {}};
  std::vector<Index> indices(100);
  CHECK(cache.find_rows(all_candidates.select_from(rows), indices.data()) == cache.row_count());
  CHECK(cache.find_rows(with_other_rows.select_from(rows), indices.data()) == 2);
  for (const bool force_f64 : {false, true}) {
    CHECK(matrix.count_wrong_values(all_candidates.select_from(rows), force_f64) == 0);
    CHECK(matrix.count_wrong_values(with_other_rows.select_from(rows), force_f64) == 0);
    CHECK(matrix.count_wrong_values(rows, force_f64) == 0);
  }
}
