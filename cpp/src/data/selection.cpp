#include "data/selection.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/errors.hpp"
#include "data/columnar.hpp"

namespace somite::detail {
namespace {

struct Half {
  std::uint16_t bits;

  // Shifted into float32's layout, the exponent is 112 too low, also for subnormals.
  explicit operator float() const {
    const std::uint32_t magnitude = (bits & 0x7FFFU) << 13U;
    const std::uint32_t not_finite = (bits & 0x7C00U) == 0x7C00U ? 0x7F800000U : 0;
    const auto scaled = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
    return std::bit_cast<float>(scaled | not_finite | (bits & 0x8000U) << 16U);
  }
  explicit operator double() const { return static_cast<float>(*this); }
};

template <class Body>
auto visit_dtype(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::float32:
      return body(float{});
    case DType::float64:
      return body(double{});
    case DType::float16:
      return body(Half{});
    case DType::int8:
      return body(std::int8_t{});
    case DType::uint8:
      return body(std::uint8_t{});
    case DType::int16:
      return body(std::int16_t{});
    case DType::uint16:
      return body(std::uint16_t{});
    case DType::int32:
      return body(std::int32_t{});
    case DType::uint32:
      return body(std::uint32_t{});
    case DType::int64:
      return body(std::int64_t{});
    case DType::uint64:
      return body(std::uint64_t{});
  }
  throw_invalid_argument("the rows have an unknown element type");
}

void convert_sparse_values(const Rows& rows, Index first, Index count, double* out) {
  const Index size = get_element_size(rows.dtype);
  convert(static_cast<const char*>(rows.data) + (first * size), rows.dtype, size, count, out);
}

/// A misaligned load would make the device unusable for the whole process.
void check_device_view(const Rows& rows) {
  const Index size = get_element_size(rows.dtype);
  const auto offsets =
      reinterpret_cast<std::uintptr_t>(rows.data) | rows.row_stride | rows.column_stride;
  if (rows.is_sparse() || offsets % size != 0)
    throw_invalid_argument(
        "rows on a CUDA device must be dense, and aligned to their element size");
}

SparseValues check_sparse(const Rows& rows) {
  if (rows.index_dtype != DType::int32 && rows.index_dtype != DType::int64)
    throw_invalid_argument("sparse indices must be int32 or int64");
  const Index stored_count = read_sparse_index(rows, rows.row_starts, rows.rows);
  SparseValues result = SparseValues::finite;
  Buffer<double> values;
  for (Index row = 0; row < rows.rows; ++row) {
    const Index start = read_sparse_index(rows, rows.row_starts, row);
    const Index end = read_sparse_index(rows, rows.row_starts, row + 1);
    if (start < 0 || end < start || end > stored_count)
      throw_invalid_argument("sparse row ", rows.first_row + row, " has the invalid range [", start,
                             ", ", end, ") of ", stored_count, " stored values");
    Index previous = -1;
    for (Index position = start; position < end; ++position) {
      const Index column = read_sparse_index(rows, rows.column_indices, position);
      if (column <= previous || column >= rows.columns) {
        throw_invalid_argument("the columns of sparse row ", rows.first_row + row,
                               " must be strictly ascending and below ", rows.columns,
                               ", but one is ", column);
      }
      previous = column;
    }
    convert_sparse_values(rows, start, end - start, values.reserve(end - start));
    for (Index i = 0; i < end - start; ++i) {
      if (std::isfinite(values[i])) continue;
      result = std::max(
          result, std::isnan(values[i]) ? SparseValues::with_nan : SparseValues::with_infinity);
    }
  }
  return result;
}

}  // namespace

SparseValues check_view(const Rows& rows) {
  if (rows.rows < 0)
    throw_invalid_argument("the row count is ", rows.rows, ", expected at least 0");
  if (rows.columns < 1) throw_invalid_argument("the data has no columns");
  if (!rows.source_columns.empty()) {
    check_source_columns(rows);
  } else if (rows.data == nullptr && rows.rows > 0 && !rows.is_sparse()) {
    throw_invalid_argument("the rows' data pointer is null");
  }
  if (!rows.weights.empty() && std::ssize(rows.weights) != rows.rows) {
    throw_invalid_argument("sample_weight has ", rows.weights.size(), " values for ", rows.rows,
                           " rows");
  }
  for (Index row = 0; row < std::ssize(rows.weights); ++row) {
    if (const double weight = rows.weights[row]; !(weight >= 0 && std::isfinite(weight))) {
      throw_invalid_argument("sample_weight must be finite and not negative, but is ", weight,
                             " for row ", rows.first_row + row);
    }
  }
  if (rows.device >= 0) check_device_view(rows);
  return rows.is_sparse() ? check_sparse(rows) : SparseValues::not_sparse;
}

void check_columns(const Rows& rows, Index columns) {
  if (rows.columns != columns)
    throw_invalid_argument("the data has ", rows.columns, " columns, but the map has ", columns);
}

bool needs_float64(DType dtype) { return dtype == DType::float64 || dtype >= DType::int32; }

template <class T>
void convert(const void* values, DType dtype, Index stride, Index count, T* out, Index out_stride) {
  visit_dtype(dtype, [&]<class From>(From) {
    const auto* const bytes = static_cast<const char*>(values);
    const auto copy_values = [&](auto input_step, auto output_step) {
      for (Index i = 0; i < count; ++i) {
        From value{};
        std::memcpy(&value, bytes + (i * input_step), sizeof(From));
        out[i * output_step] = static_cast<T>(value);  // NOLINT(bugprone-signed-char-misuse)
      }
    };
    // Constant steps let the compiler vectorize the contiguous case.
    if (stride == sizeof(From) && out_stride == 1) {
      copy_values(std::integral_constant<Index, sizeof(From)>{},
                  std::integral_constant<Index, 1>{});
    } else {
      copy_values(stride, out_stride);
    }
  });
}

template void convert(const void*, DType, Index, Index, float*, Index);
template void convert(const void*, DType, Index, Index, double*, Index);

void SparseRow::read(const Rows& rows, Index row) {
  const Index start = read_sparse_index(rows, rows.row_starts, row);
  count = read_sparse_index(rows, rows.row_starts, row + 1) - start;
  columns.reserve(count);
  for (Index i = 0; i < count; ++i)
    columns[i] = read_sparse_index(rows, rows.column_indices, start + i);
  convert_sparse_values(rows, start, count, values.reserve(count));
}

Index SparseRow::count_missing(std::span<const Index> ignored_columns) const {
  Index missing_count = 0;
  for (Index j = 0; j < count; ++j) {
    if (std::isnan(values[j]) && !std::ranges::binary_search(ignored_columns, columns[j]))
      ++missing_count;
  }
  return missing_count;
}

}  // namespace somite::detail
