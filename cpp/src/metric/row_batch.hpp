// Rows that are prepared once, and then compared with one tile of packed units after another.
#pragma once

#include <memory>
#include <span>

#include "metric/packed_codebook.hpp"
#include "metric/prepared_codebook.hpp"

namespace somite::detail {

class RowBatch {
 public:
  RowBatch() = default;
  RowBatch(const RowBatch&) = delete;
  RowBatch& operator=(const RowBatch&) = delete;
  virtual ~RowBatch() = default;

  /// Returns the number of units to compare with all rows at a time: whole panels.
  [[nodiscard]] virtual Index get_tile_size() const = 0;
  [[nodiscard]] virtual bool is_full() const = 0;
  virtual void clear() = 0;
  /// Adds row `i`, which has an observed value. Without data, the block's source is sparse.
  virtual void add_row(const Block& block, Index i, Index non_nan_count) = 0;
  /// Returns the distances from the `j`-th row to `count` units, padded with infinity to whole
  /// vectors. They are valid until the next call. For each tile, `j` must count up from 0.
  virtual const double* compute_distances(Index j, Index first_unit, Index count) = 0;
};

/// The batch holds at most `max_row_count` rows. `units` must outlive it.
inline std::unique_ptr<RowBatch> create_row_batch(const PackedCodebook& units,
                                                  Index max_row_count) {
  return units.space().traits.create_row_batch(units, max_row_count);
}

/// `MetricTraits::compute_distance` for a metric that has `create_row_batch`.
double compute_packed_distance(const PreparedCodebook& codebook, const Block& rows, Index i,
                               Index non_nan_count, Index unit);

/// Writes the distance from each row to each unit, or NaN for a row without an observed value.
/// Requires `codebook.packed()`.
void compute_packed_distances(const PreparedCodebook& codebook, const Selection& rows,
                              std::span<double> out);

}  // namespace somite::detail
