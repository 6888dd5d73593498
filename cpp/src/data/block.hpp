// Rows in the layout that the kernels require.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "base/buffer.hpp"
#include "base/compiler.hpp"
#include "data/selection.hpp"

namespace somite::detail {

/// Contiguous rows of float32 or float64, which may alias the caller's memory.
struct Block {
  template <class T>
  [[nodiscard]] const T* row(Index i) const {
    return static_cast<const T*>(data) + ((row_indices != nullptr ? row_indices[i] : i) * stride);
  }
  [[nodiscard]] const void* untyped_row(Index i) const {
    return f64 ? static_cast<const void*>(row<double>(i)) : row<float>(i);
  }
  [[nodiscard]] Index get_value_size() const { return f64 ? 8 : 4; }
  [[nodiscard]] const char* get_address(Index i, Index column) const {
    return static_cast<const char*>(untyped_row(i)) + (column * get_value_size());
  }
  [[nodiscard]] double value(Index i, Index column) const {
    return f64 ? row<double>(i)[column] : row<float>(i)[column];
  }
  /// Prefetches up to `max_bytes` of row `i`. Inlined, since GCC finds that a function of only
  /// prefetches has no effect, and deletes its calls.
  SOMITE_INLINE void prefetch_row(Index i, Index max_bytes) const {
    const char* const start = static_cast<const char*>(untyped_row(i));
    const Index bytes = std::min<Index>(source.rows->columns * get_value_size(), max_bytes);
    for (Index offset = 0; offset < bytes; offset += 64) SOMITE_PREFETCH(start + offset, 0, 2);
    SOMITE_PREFETCH(start + bytes - 1, 0, 2);
  }
  /// Prefetches the first bytes of each of these rows that exists.
  SOMITE_INLINE void prefetch(Index first, Index count) const {
    const Index size = get_value_size();
    const Index end = std::min(first + count, source.count);
    if (stride <= 0 || stride * size > 512 || row_indices != nullptr) {
      for (Index i = first; i < end; ++i) prefetch_row(i, 256);
      return;
    }
    for (Index offset = first * stride * size; offset < end * stride * size; offset += 64)
      SOMITE_PREFETCH(static_cast<const char*>(data) + offset, 0, 2);
  }
  [[nodiscard]] bool has_zero_norm(Index i) const {
    return zero_norm_flags != nullptr && zero_norm_flags[i] != 0;
  }

  /// Returns `body(T{})` for this block's type.
  template <class Body>
  auto visit_type(const Body& body) const {
    return f64 ? body(double{}) : body(float{});
  }

  /// Returns the number of values in row `i` that are not NaN. Throws if one is infinite.
  [[nodiscard]] Index count_non_nan(Index i) const;
  /// Returns how many of row `i`'s non-NaN values are outside `ignored_columns`.
  [[nodiscard]] Index count_observed(Index i, Index non_nan_count,
                                     std::span<const Index> ignored_columns) const {
    if (non_nan_count == source.rows->columns) return non_nan_count - std::ssize(ignored_columns);
    for (const Index c : ignored_columns)
      non_nan_count -= static_cast<Index>(!std::isnan(value(i, c)));
    return non_nan_count;
  }

  Selection source;
  const void* data = nullptr;
  Index stride = 0;
  bool f64 = false;
  const std::uint8_t* zero_norm_flags = nullptr;  ///< Set by a metric that normalizes rows.
  const Index* row_indices = nullptr;             ///< Set only by `read_indirectly`.
};

}  // namespace somite::detail
