// Searches a quantized codebook with one row in each SIMD lane.
//
// Rows are first sorted by their nearest tile, so that the rows of a query block need mostly the
// same tiles. A query block skips a tile only if all of its rows can.
#pragma once

#include <vector>

#include "search/filter.hpp"
#include "search/quantized/candidate_reranker.hpp"
#include "search/quantized/codebook.hpp"

namespace somite::detail {

/// Returns the maximum number of candidates to rerank for a `k`-nearest query on `unit_count`
/// units. Above it, running the next filter is cheaper than computing exact distances.
inline Index get_max_candidate_count(Index unit_count, Index k) {
  return (4 * k) + 8 + (unit_count / 12);
}

inline Index get_max_candidate_count(const QuantizedCodebook& level, Index k) {
  const Index unit_count = level.view.units.count;
  return level.has_fallback ? get_max_candidate_count(unit_count, k) : unit_count;
}

struct UnresolvedRows {
  std::vector<std::int32_t> too_many_candidates;
  std::vector<std::int32_t> unquantizable;  ///< NaN, infinite, out of range, or of zero norm.
};

struct QuantizedScratch {
  void reserve_single_row(Index unit_count, Index columns) {
    embedder.reserve_single_row(columns);
    query_blocks.reserve((ceil_div(columns, 2) + extra_word_count) * get_kernels().lanes);
    entries.reserve(unit_count);
    row_groups.reserve(2 * ceil_div(unit_count, group_size));
  }

  Embedder embedder;
  UnresolvedRows unresolved;
  Buffer<std::int32_t> query_blocks, unpacked_rows, nearest_tiles, sorted_rows, scan_integers,
      candidates, row_groups;
  std::vector<std::int32_t> tile_starts;
  /// Rows that wait for the exact reranker, each as its index, a count and that many candidates.
  std::vector<std::int32_t> deferred;
  Buffer<float> scan_floats;
  Buffer<std::uint32_t> visited;
  Buffer<CandidateReranker::Entry> initial_candidates, entries;
};

/// Appends the rows that it does not resolve to `scratch.quantized.unresolved`.
void search_query_blocks(const QuantizedCodebook& level, const Query& query, IndexList rows,
                         SearchScratch& scratch);

/// Searches `rows` with tiles, if `level` has any, and measures the work.
LevelTrial run_level_trial(const QuantizedCodebook& level, const Query& query, IndexList rows,
                           SearchScratch& scratch);

}  // namespace somite::detail
