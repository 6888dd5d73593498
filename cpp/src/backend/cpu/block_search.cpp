#include "backend/cpu/block_search.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace somite::detail {
namespace {

/// Blocks are large, because tile pruning improves when more rows are sorted together. Their size
/// is limited by the memory of converted rows, the latency of cancellation, and load balancing.
Index choose_block_row_count(const SearchIndex& index, const SearchPlan& plan,
                             const Selection& rows, Index k, int threads) {
  const Index value_count =
      index.units().space().supports_nonzeros(rows) ? rows.values_per_row() : rows.rows->columns;
  const Index row_cost =
      ((index.units().count() + 32) * (value_count + 12)) + (16 * (k - 1) * (value_count + 100));
  const Index value_bytes =
      index.transform().needs_f64() || needs_float64(rows.rows->dtype) ? 8 : 4;
  const bool starts_with_tree = plan.filters[0] == FilterKind::dense_scan;
  const bool has_tiles = plan.layout.has_tiles || starts_with_tree;
  const Index cache_bytes = Index{1} << 18U;
  const Index max_block_bytes =
      has_tiles || value_count > 256
          ? std::min(16 * cache_bytes, (32 * cache_bytes / threads) + cache_bytes)
          : cache_bytes;
  const Index max_block_cost = (plan.layout.is_final || starts_with_tree ||
                                index.units().space().metric == Metric::tanimoto ||
                                plan.get_filter_after_int8() == FilterKind::minimal_quantized) &&
                                       !index.units().space().is_angular()
                                   ? Index{1} << 31U
                                   : Index{1} << 29U;
  // Tiles exclude most units of a large map, but only if a block has many rows for each tile.
  const Index tile_factor =
      plan.use_tiles && plan.filters[0] == FilterKind::quantized && index.units().columns() <= 64
          ? 4
          : 1;
  // A block with fewer rows than a query block would take the same time.
  const Index max_row_count = std::max<Index>(
      std::min({std::max(max_block_bytes / (value_count * value_bytes), get_kernels().lanes),
                max_block_cost * tile_factor / row_cost, Index{16384}}),
      1);
  const Index min_row_count =
      std::min(ceil_div(2 * Executor::min_task_cost, row_cost), max_row_count);
  const Index block_count =
      round_up(std::max(ceil_div(rows.count, max_row_count), Index{threads > 1 ? 4 : 1}), threads);
  const Index size = std::max(ceil_div(rows.count, block_count), min_row_count);
  return max_row_count < max_lanes ? size : round_up(size, get_kernels().lanes);
}

}  // namespace

BlockSearch::BlockSearch(const SearchIndex& index, const Selection& rows, Index k, Use use,
                         Executor& executor)
    : index_(index), rows_(rows), use_(use), searchers_(executor) {
  check_columns(*rows.rows, index.units().columns());
  if (rows.count == 0) return;
  block_rows_ =
      choose_block_row_count(index, index.prepare(rows, k, executor), rows, k, executor.threads());
}

Searcher::Result BlockSearch::search_block(Index first, Index count, int thread, const Matches& out,
                                           MetricReader* reader) {
  return searchers_.get(thread, &index_, use_)
      .search(index_.get_plan(rows_), rows_.slice(first, count), out, reader);
}

void search_blocks(const SearchIndex& index, const Selection& rows, const Matches& out,
                   Executor& executor) {
  BlockSearch search(index, rows, out.k, Use::query, executor);
  executor.for_each(search.block_count(), [&](Index block, int thread) {
    search.search_block(block, thread, out.from(block * search.block_rows()));
    if (thread == 0) executor.advance(block + 1, search.block_count());
  });
}

}  // namespace somite::detail
