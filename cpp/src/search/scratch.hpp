// One thread's working memory for the filters.
#pragma once

#include "search/filters/box_tree.hpp"
#include "search/filters/int8_filter.hpp"
#include "search/index.hpp"
#include "search/quantized/query_block_search.hpp"

namespace somite::detail {

struct SearchScratch {
  SearchScratch(const SearchIndex& index, Use row_use)
      : reader(index.make_reader(row_use)),
        use(row_use),
        reranker(index.units()),
        selector(index.units().count()) {}

  MetricReader reader;
  Use use;
  bool has_missing = false;  ///< Set by the stage that resolves a row with a missing value.
  ExactReranker reranker;
  CandidateSelector selector;
  Buffer<float> scores, values;
  SparseRow sparse_row;
  QuantizedScratch quantized;
  BoxTreeScratch box_tree;
  Int8Scratch int8;
};

}  // namespace somite::detail
