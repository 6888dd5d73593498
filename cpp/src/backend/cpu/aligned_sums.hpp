// The sums of a map with a DTW metric or layer.
#pragma once

#include <somite/sums.hpp>
#include <span>

#include "metric/dtw/dtw.hpp"

namespace somite::detail {

/// Adds `rows` of `source` to their winners' sums, each warped onto its winner. A column's weight
/// counts the values that are aligned to it, so `sums` must have column weights.
inline void add_aligned_rows(const PackedCodebook& units, const Selection& source,
                             std::span<const SummedRow> rows, bool is_f64, Sums& sums) {
  RowAligner aligner(units);
  for (const SummedRow& row : rows) {
    aligner.align_row({source, row.values, 0, is_f64}, 0, row.unit);
    const Index offset = row.unit * sums.columns;
    for (Index c = 0; c < sums.columns; ++c) {
      if (aligner.counts[c] == 0) continue;
      const double weight = row.weight * aligner.counts[c];
      sums.values[offset + c] += weight * (aligner.means[c] - sums.origin[c]);
      sums.column_weights[offset + c] += weight;
    }
  }
}

}  // namespace somite::detail
