// Dynamic time warping: the root of the least summed squared difference along a path with
// `|i - j| <= window`. All columns of a series have one multiplier.
#pragma once

#include <cstdint>
#include <vector>

#include "metric/packed_codebook.hpp"

namespace somite::detail {

extern const MetricTraits dtw_traits;

/// Warps rows onto the time axis of a unit, as DTW barycenter averaging (DBA) does.
class RowAligner {
 public:
  /// `units` must outlive this.
  explicit RowAligner(const PackedCodebook& units);

  /// Sets `means` and `counts` for row `i`. Outside a DTW layer, a column is aligned to itself.
  void align_row(const Block& block, Index i, Index unit);

  std::vector<double> means;   ///< Per column, of the values aligned to it. NaN if there are none.
  std::vector<double> counts;  ///< The number of those values.

 private:
  enum class Step : std::uint8_t { diagonal, previous_value, previous_column };

  void find_steps(const MetricLayer& layer);
  void align_layer(const MetricLayer& layer, Index unit);

  const PackedCodebook& units_;
  std::vector<double> row_series_;
  std::vector<double> unit_series_;
  std::vector<double> costs_;
  std::vector<Step> steps_;  ///< `[i][j - i + window]`: the predecessor on the best path.
};

}  // namespace somite::detail
