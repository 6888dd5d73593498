// A row-major copy of some rows of a view that stores its values by column. Sampling such a view
// costs a cache miss for each value, so rows that are sampled repeatedly are gathered only once.
#pragma once

#include <span>

#include "data/selection.hpp"

namespace somite::detail {

class RowCache {
 public:
  /// Allocates memory for the first `row_indices`, which are ascending and must outlive this. The
  /// cache is empty if `view` does not store its values by column.
  RowCache(const Rows& view, std::span<const Index> row_indices, Index max_bytes);
  RowCache(const RowCache&) = delete;
  RowCache& operator=(const RowCache&) = delete;

  [[nodiscard]] Index row_count() const { return view_.rows; }
  /// The cached rows, in the order of `row_indices`.
  [[nodiscard]] const Rows& view() const { return view_; }

  /// Copies the cached rows `first .. end` from `source`. Threads may fill disjoint ranges.
  void fill_rows(Selection source, Index first, Index end);
  /// Writes the indices in `view()` of the leading `rows` that are cached, and returns their
  /// number.
  Index find_rows(const Selection& rows, Index* out) const;

 private:
  std::span<const Index> row_indices_;
  Rows view_;
  Buffer<char> values_;
  int bucket_bits_ = 0;
  /// For each bucket of `2^bucket_bits_` source rows, the first cached row in it or after it.
  std::vector<std::int32_t> bucket_starts_;
};

}  // namespace somite::detail
