// The interface of a filter: a cheap bound that excludes units from the `k` nearest to a row.
#pragma once

#include <memory>

#include "search/exact_reranker.hpp"
#include "search/plan.hpp"

namespace somite::detail {

class SearchIndex;
struct SearchScratch;

/// The search of one block of rows.
struct Query {
  const SearchIndex& index;
  const SearchPlan& plan;
  const Block& block;  ///< For sparse rows, only `source` is set.
  const Matches& out;
};

/// Immutable and shared by all threads. To add one, register it in `FilterKind`, `plan_search` and
/// the table of factories in index.cpp.
class Filter {
 public:
  virtual ~Filter() = default;

  /// For each of `rows` that it supports, selects candidates that include the `k` nearest units and
  /// passes them to `scratch.reranker`. Returns the other rows, moved to the front of `rows`.
  virtual IndexList resolve_rows(const Query& query, IndexList rows,
                                 SearchScratch& scratch) const = 0;
  /// Updates the statistics before a search of `rows` in which this filter is the first.
  virtual void calibrate(const Selection& /*rows*/, Index /*k*/) const {}
};

}  // namespace somite::detail
