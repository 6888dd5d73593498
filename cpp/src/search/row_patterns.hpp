// Detects repeated rows and missing values, which change the fastest plan.
#pragma once

#include "search/exact_reranker.hpp"
#include "search/plan.hpp"

namespace somite::detail {

/// Examines a sample of at least `min_sampled_row_count` dense rows.
RowPatterns find_row_patterns(const Selection& rows);

/// Lets a search resolve equal rows once. A row that is repeated often is also expensive, because
/// training makes many units nearly equal to it.
class RepeatedRows {
 public:
  /// Returns `rows` without most of those that equal an earlier one.
  IndexList remove_repeats(const Block& block, IndexList rows);
  /// Writes the results of the rows that were removed.
  void copy_results(const Matches& out) const;

 private:
  Buffer<std::int32_t> table_;
  Buffer<std::pair<std::int32_t, std::int32_t>> repeats_;  ///< A row, and the earlier equal one.
  Index repeat_count_ = 0;
};

}  // namespace somite::detail
