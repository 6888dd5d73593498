// Reads rows as a metric space compares them.
#pragma once

#include <cstdint>

#include "data/row_reader.hpp"
#include "metric/metric_space.hpp"

namespace somite::detail {

/// Training rejects a row that has weight but cannot be normalized.
enum class Use : std::uint8_t { query, training };

/// Throws for row `i`, whose norm is 0 under `metric`.
[[noreturn]] void throw_zero_norm(const Selection& rows, Index i, Metric metric);

class MetricReader {
 public:
  /// Sets the masked columns of `space` to 0, and normalizes rows if its metric does. With a null
  /// `space`, values are unchanged.
  explicit MetricReader(const MetricSpace* space, bool force_f64 = false, Use use = Use::query)
      : space_(space), use_(use), reader_(force_f64 || (space != nullptr && space->is_angular())) {}

  /// The block is valid until the next call.
  Block read(const Selection& rows);
  /// Returns whether `RowReader::read_indirectly` gives the same values.
  [[nodiscard]] bool can_alias(const Rows& view) const {
    return !modifies_rows() && reader_.can_alias(view);
  }
  /// Reads row `i` of a selection that satisfies `supports_nonzeros`. Returns false for a zero
  /// norm.
  bool read(const Selection& rows, Index i, SparseRow& out) const;

  /// After this, reading one dense row allocates nothing.
  void reserve_row(Index columns) {
    reader_.reserve_row(columns);
    zero_norm_flags_.reserve(1);
  }

 private:
  [[nodiscard]] bool modifies_rows() const {
    return space_ != nullptr && (space_->is_angular() || !space_->masked_columns.empty());
  }
  void check_zero_norm(const Selection& rows, Index i) const;

  const MetricSpace* space_;
  Use use_;
  RowReader reader_;
  Buffer<std::uint8_t> zero_norm_flags_;
};

}  // namespace somite::detail
