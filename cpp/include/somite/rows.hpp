// A non-owning view of the caller's data.
#pragma once

#include <cstdint>
#include <functional>
#include <somite/export.hpp>
#include <span>
#include <type_traits>

namespace somite {

/// The element type of `Rows`.
enum class DType : std::uint8_t {
  float32,
  float64,
  float16,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64
};

/// Returns the `DType` of the arithmetic type `T`.
template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::float32 : DType::float64;
  if (sizeof(T) == 1) return is_signed ? DType::int8 : DType::uint8;
  if (sizeof(T) == 2) return is_signed ? DType::int16 : DType::uint16;
  if (sizeof(T) == 4) return is_signed ? DType::int32 : DType::uint32;
  return is_signed ? DType::int64 : DType::uint64;
}

/// Returns the size of one element in bytes.
constexpr std::int64_t get_element_size(DType dtype) {
  if (dtype == DType::int8 || dtype == DType::uint8) return 1;
  if (dtype == DType::float16 || dtype == DType::int16 || dtype == DType::uint16) return 2;
  return dtype == DType::float64 || dtype >= DType::int64 ? 8 : 4;
}

/// Consecutive rows of a `Column`. At most one of `null_mask` and `validity_bitmap` is set.
struct ColumnChunk {
  const void* data = nullptr;               ///< The first row's value.
  std::int64_t first_row = 0;               ///< The row count of the chunks before it.
  std::int64_t row_count = 0;               ///< The row count of this chunk.
  std::int64_t stride = 0;                  ///< The distance between rows, in bytes.
  const std::uint8_t* null_mask = nullptr;  ///< One byte per row, which is not 0 for a null.
  /// As in Arrow: one bit per row, least significant first, which is 0 for a null.
  const std::uint8_t* validity_bitmap = nullptr;
  std::int64_t validity_offset = 0;  ///< The index of the first row's bit.
};

/// One source column of a columnar view, which supplies `width` consecutive columns.
struct Column {
  DType dtype = DType::float32;           ///< The element type.
  std::span<const ColumnChunk> chunks{};  ///< In row order.
  std::int64_t width = 1;                 ///< The number of contiguous values in each row.
  /// If set, a row has one value: the index of its level, which is read as `width` indicators. An
  /// index out of range is a missing value.
  bool is_categorical = false;
};

/// A non-owning view of a dense, sparse or columnar matrix, in any layout and alignment. NaN marks
/// a missing value.
struct Rows {
  const void* data = nullptr;      ///< The first element.
  DType dtype = DType::float32;    ///< The element type.
  std::int64_t rows = 0;           ///< The row count.
  std::int64_t columns = 0;        ///< The column count.
  std::int64_t row_stride = 0;     ///< In bytes, and may be negative. Unused when sparse.
  std::int64_t column_stride = 0;  ///< In bytes, and may be negative. Unused when sparse.

  /// Null unless sparse (CSR): row `i` has the value `data[j]` in column `column_indices[j]`, for
  /// `row_starts[i] <= j < row_starts[i + 1]`.
  const void* row_starts = nullptr;
  const void* column_indices = nullptr;  ///< Strictly ascending within each row.
  DType index_dtype = DType::int32;      ///< The type of both index arrays: int32 or int64.

  /// One weight per row, or empty for all ones.
  std::span<const double> weights{};
  /// The index of this view's first row in the full data set, for error messages and sampling.
  std::int64_t first_row = 0;
  /// The ordinal of the CUDA device that holds `data`, or -1 for host memory. Such rows are dense
  /// and aligned, and their `weights` are in host memory.
  int device = -1;
  /// Empty unless the view is columnar, in which case `data` is null.
  std::span<const Column> source_columns{};

  /// Returns a view of separate columns. Its `dtype` is float32 if that represents their values,
  /// else float64.
  static Rows from_columns(std::span<const Column> columns, std::int64_t rows) {
    Rows view{.rows = rows, .source_columns = columns};
    for (const Column& column : columns) {
      view.columns += column.width;
      const bool is_wide = column.dtype == DType::float64 || column.dtype >= DType::int32;
      if (is_wide && !column.is_categorical) view.dtype = DType::float64;
    }
    return view;
  }

  /// Returns a view of a contiguous row-major matrix.
  template <class T>
  static Rows dense(const T* data, std::int64_t rows, std::int64_t columns) {
    constexpr auto size = static_cast<std::int64_t>(sizeof(T));
    return {.data = data,
            .dtype = dtype_of<T>(),
            .rows = rows,
            .columns = columns,
            .row_stride = columns * size,
            .column_stride = size};
  }

  /// Returns a view of a matrix in compressed sparse row (CSR) format.
  template <class T, class Index>
  static Rows sparse(const T* values, const Index* column_indices, const Index* row_starts,
                     std::int64_t rows, std::int64_t columns) {
    static_assert(std::is_integral_v<Index> && std::is_signed_v<Index> && sizeof(Index) >= 4);
    return {.data = values,
            .dtype = dtype_of<T>(),
            .rows = rows,
            .columns = columns,
            .row_starts = row_starts,
            .column_indices = column_indices,
            .index_dtype = dtype_of<Index>()};
  }

  /// Returns this view with one weight per row.
  [[nodiscard]] Rows weighted(std::span<const double> row_weights) const {
    Rows view = *this;
    view.weights = row_weights;
    return view;
  }

  /// Returns whether the view is in CSR format.
  [[nodiscard]] bool is_sparse() const { return row_starts != nullptr; }
};

/// Writes the rows at `row_indices` in row-major order, with NaN for missing values.
SOMITE_API void copy_rows(const Rows& rows, std::span<const std::int64_t> row_indices,
                          std::span<float> out);
/// The same with float64 output.
SOMITE_API void copy_rows(const Rows& rows, std::span<const std::int64_t> row_indices,
                          std::span<double> out);

/// Data that is read in chunks. Each call is one pass: it calls `visit` with every chunk, with the
/// same rows in the same order each time. A chunk must stay valid until `visit` returns.
using Chunks = std::function<void(const std::function<void(const Rows& chunk)>& visit)>;

}  // namespace somite
