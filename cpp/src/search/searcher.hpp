// One thread's search. It passes each row through a plan's filters until one resolves it. Every
// filter ends in the same `ExactReranker`, so the result does not depend on the plan.
#pragma once

#include "search/row_patterns.hpp"
#include "search/scratch.hpp"

namespace somite::detail {

class Searcher {
 public:
  Searcher(const SearchIndex* index, Use use) : index_(*index), scratch_(*index, use) {}

  struct Result {
    Block block;  ///< Has no data if the rows were searched by their non-zeros.
    bool has_missing = false;
  };
  /// The block's values are valid until `reader`, by default the searcher's own, reads again.
  Result search(const SearchPlan& plan, const Selection& rows, const Matches& out,
                MetricReader* reader = nullptr);

  /// After this, a search of one dense row allocates nothing.
  void reserve_single_row();

 private:
  const SearchIndex& index_;
  SearchScratch scratch_;
  Buffer<std::int32_t> pending_;
  RepeatedRows repeated_rows_;
};

}  // namespace somite::detail
