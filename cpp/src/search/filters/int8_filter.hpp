// The filter for complete, wide rows that tiles and projections cannot prune: exact products of
// 8-bit coordinates give a lower bound on the distance to every unit.
#pragma once

#include <memory>

#include "search/filter.hpp"
#include "search/quantized/candidate_reranker.hpp"

namespace somite::detail {

/// One thread's memory for the 8-bit filter.
struct Int8Scratch {
  /// After this, a search of up to `row_count` rows at a time allocates nothing.
  void reserve(const PreparedCodebook& codebook, const Int8Product& product, Index row_count);

  Buffer<float> transformed, minima, scores, product_sums;
  Buffer<std::int8_t> rows;
  Buffer<std::int32_t> products, units;
  Buffer<CandidateReranker::Entry> candidates;
  /// The candidates in excess of the plan's budget, summed over recent rows. Never negative.
  double excess_candidate_count = 0;
};

/// Creates the filter with a given `product`, which must outlive it.
std::unique_ptr<const Filter> create_int8_filter_with(const Int8Product& product,
                                                      const SearchIndex& index, Executor& executor);

}  // namespace somite::detail
