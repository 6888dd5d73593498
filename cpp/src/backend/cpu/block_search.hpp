// Searches many rows in parallel, block by block.
#pragma once

#include <memory>
#include <optional>

#include "parallel/executor.hpp"
#include "search/searcher.hpp"

namespace somite::detail {

/// The state of one search: it prepares the index, chooses the block size and owns each thread's
/// scratch memory.
class BlockSearch {
 public:
  /// Throws if the column count of `rows` differs from the map's.
  BlockSearch(const SearchIndex& index, const Selection& rows, Index k, Use use,
              Executor& executor);

  [[nodiscard]] Index block_rows() const { return block_rows_; }
  [[nodiscard]] Index block_count() const { return ceil_div(rows_.count, block_rows_); }
  [[nodiscard]] bool uses_nonzeros() const {
    return index_.units().space().supports_nonzeros(rows_);
  }

  /// Searches a block into `out`, which starts at the block's first row. The returned values are
  /// valid until the next read of `reader` or, by default, until the thread's next block.
  Searcher::Result search_block(Index first, Index count, int thread, const Matches& out,
                                MetricReader* reader = nullptr);
  Searcher::Result search_block(Index block, int thread, const Matches& out) {
    const Index first = block * block_rows_;
    return search_block(first, std::min(block_rows_, rows_.count - first), thread, out);
  }

 private:
  const SearchIndex& index_;
  Selection rows_;
  Use use_;
  Index block_rows_ = 1;
  PerThread<Searcher> searchers_;
};

/// Searches all rows into `out`.
void search_blocks(const SearchIndex& index, const Selection& rows, const Matches& out,
                   Executor& executor);

}  // namespace somite::detail
