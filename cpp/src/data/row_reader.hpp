// Converts any view, one block at a time, to contiguous rows of float32 or float64.
#pragma once

#include "data/block.hpp"

namespace somite::detail {

class RowReader {
 public:
  explicit RowReader(bool force_f64 = false) : force_f64_(force_f64) {}

  /// Reads in place if the layout allows. The block is valid until the next call.
  Block read(const Selection& rows);
  /// Returns whether the rows of `view` need no conversion.
  [[nodiscard]] bool can_alias(const Rows& view) const;
  /// Requires `can_alias`. Copies nothing, so sampled rows are not `stride` apart.
  static Block read_indirectly(const Selection& rows);
  /// Reads into this reader's memory, whose values the caller may modify through `get_copy`.
  Block read_copy(const Selection& rows);
  template <class T>
  T* get_copy() {
    return reinterpret_cast<T*>(values_.data());
  }

  /// After this, reading one dense row allocates nothing.
  void reserve_row(Index columns) { values_.reserve(columns); }

 private:
  template <class T>
  void copy_rows(const Selection& rows, T* out);

  bool force_f64_;
  Buffer<double> values_;
  Buffer<Index> cache_indices_;
  SparseRow sparse_;
};

}  // namespace somite::detail
