#include "data/row_cache.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "data/columnar.hpp"

namespace somite::detail {

RowCache::RowCache(const Rows& view, std::span<const Index> row_indices, Index max_bytes) {
  const bool is_f64 = needs_float64(view.dtype);
  const Index value_bytes = is_f64 ? 8 : 4;
  const Index row_bytes = view.columns * value_bytes;
  // A row also has up to two buckets.
  const Index count = std::min<Index>(std::ssize(row_indices), max_bytes / (row_bytes + 8));
  if (count <= 0 || !is_stored_by_column(view)) return;
  row_indices_ = row_indices.first(count);
  view_ = {.data = values_.reserve(count * row_bytes),
           .dtype = is_f64 ? DType::float64 : DType::float32,
           .rows = count,
           .columns = view.columns,
           .row_stride = row_bytes,
           .column_stride = value_bytes};
  bucket_bits_ = static_cast<int>(
      std::bit_width(static_cast<std::uint64_t>(row_indices_.back() / (2 * count))));
  bucket_starts_.resize((row_indices_.back() >> bucket_bits_) + 2);
  for (const Index row : row_indices_) ++bucket_starts_[(row >> bucket_bits_) + 1];
  std::partial_sum(bucket_starts_.begin(), bucket_starts_.end(), bucket_starts_.begin());
}

void RowCache::fill_rows(Selection source, Index first, Index end) {
  source.row_indices = &row_indices_[first];
  source.count = end - first;
  source.weights = nullptr;
  char* const out = &values_[first * view_.row_stride];
  if (view_.dtype == DType::float64) {
    copy_columnar_rows(source, reinterpret_cast<double*>(out));
  } else {
    copy_columnar_rows(source, reinterpret_cast<float*>(out));
  }
}

Index RowCache::find_rows(const Selection& rows, Index* out) const {
  if (row_indices_.empty()) return 0;
  for (Index i = 0; i < rows.count; ++i) {
    const Index row = rows.row(i);
    if (row > row_indices_.back()) return i;
    Index index = bucket_starts_[row >> bucket_bits_];
    index += static_cast<Index>(row_indices_[index] < row);  // Usually enough, and has no branch.
    while (row_indices_[index] < row) ++index;
    if (row_indices_[index] != row) return i;
    out[i] = index;
  }
  return rows.count;
}

}  // namespace somite::detail
