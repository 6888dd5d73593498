// A subset of a view's rows, with weights.
#pragma once

#include <somite/rows.hpp>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "device/engine.hpp"

namespace somite::detail {

/// What a view stores, if it is sparse.
enum class SparseValues : std::uint8_t { not_sparse, finite, with_nan, with_infinity };

/// Validates the view's shape, weights and sparse indices.
SparseValues check_view(const Rows& rows);

/// Throws unless `rows` has `columns` columns.
void check_columns(const Rows& rows, Index columns);

/// Returns whether `dtype` has values that float32 cannot represent.
bool needs_float64(DType dtype);

/// Returns an element of one of a sparse view's index arrays.
inline Index read_sparse_index(const Rows& rows, const void* indices, Index position) {
  if (rows.index_dtype == DType::int32) return static_cast<const std::int32_t*>(indices)[position];
  return static_cast<const std::int64_t*>(indices)[position];
}

/// Converts `count` values that are `stride` bytes apart.
template <class T>
void convert(const void* values, DType dtype, Index stride, Index count, T* out,
             Index out_stride = 1);

/// A sparse row's stored values, in float64.
class SparseRow {
 public:
  void read(const Rows& rows, Index row);
  /// Returns the number of NaN values outside `ignored_columns`, which is sorted.
  [[nodiscard]] Index count_missing(std::span<const Index> ignored_columns) const;

  Index count = 0;
  Buffer<Index> columns;
  Buffer<double> values;
};

class Accelerator;
class RowCache;

struct Selection {
  /// Selects all rows of `view`, which is validated here and must outlive the selection.
  explicit Selection(const Rows& view)
      : rows(&view),
        count(view.rows),
        weights(view.weights.empty() ? nullptr : view.weights.data()),
        sparse_values(check_view(view)),
        is_finite_sparse(sparse_values == SparseValues::finite) {}

  /// Returns row `i`'s index in the view.
  [[nodiscard]] Index row(Index i) const {
    return row_indices != nullptr ? row_indices[i] : first + i;
  }
  /// Returns row `i`'s index in the full data set.
  [[nodiscard]] Index global_index(Index i) const { return rows->first_row + row(i); }
  [[nodiscard]] double weight(Index i) const { return weights != nullptr ? weights[i] : 1; }

  [[nodiscard]] Selection slice(Index offset, Index size) const {
    Selection result = *this;
    result.first += offset;
    result.count = size;
    if (row_indices != nullptr) result.row_indices += offset;
    if (weights != nullptr) result.weights += offset;
    return result;
  }

  /// Returns slice `slice_index` of a partition into slices of `size` rows.
  [[nodiscard]] Selection nth_slice(Index slice_index, Index size) const {
    return slice(slice_index * size, std::min(size, count - (slice_index * size)));
  }

  /// Returns the mean number of stored values per row.
  [[nodiscard]] Index values_per_row() const {
    if (!rows->is_sparse() || rows->rows == 0) return rows->columns;
    return 1 + ((read_sparse_index(*rows, rows->row_starts, rows->rows) -
                 read_sparse_index(*rows, rows->row_starts, 0)) /
                rows->rows);
  }

  /// Returns the sparse rows per task that amortize a partial result with one entry per column.
  [[nodiscard]] Index sparse_task_row_count() const {
    return ceil_div(std::max<Index>(6 * rows->columns, 1 << 16), values_per_row());
  }

  const Rows* rows;
  Index first = 0;
  Index count = 0;
  /// Indices in the view; null for consecutive rows from `first`.
  const Index* row_indices = nullptr;
  const double* weights = nullptr;  ///< One for each selected row; null for all ones.
  SparseValues sparse_values;
  bool is_finite_sparse = false;
  const Accelerator* accelerator = nullptr;  ///< If set, it computes these rows' statistics.
  const RowCache* cache = nullptr;           ///< If set, it has copies of some rows of the view.
};

/// Describes the rows to a CUDA engine, without their weights.
inline cuda::RowBlock describe_rows(const Selection& rows, bool is_float64) {
  return {.view = *rows.rows,
          .first_row = rows.first,
          .row_count = rows.count,
          .row_indices = rows.row_indices,
          .is_float64 = is_float64};
}

/// Owns the indices and weights of a sample of rows.
struct RowSample {
  [[nodiscard]] Selection select_from(Selection selection) const {
    selection.count = std::ssize(rows);
    selection.row_indices = rows.data();
    selection.weights = weights.empty() ? nullptr : weights.data();
    return selection;
  }

  std::vector<Index> rows;
  std::vector<double> weights;
};

}  // namespace somite::detail
