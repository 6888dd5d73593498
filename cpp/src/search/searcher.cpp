#include "search/searcher.hpp"

#include <algorithm>
#include <numeric>

namespace somite::detail {

void Searcher::reserve_single_row() {
  const Index unit_count = index_.units().count();
  const Index columns = index_.units().columns();
  pending_.reserve(min_batch_row_count);
  scratch_.reader.reserve_row(columns);
  scratch_.scores.reserve(round_up(unit_count, max_lanes));
  scratch_.box_tree.reserve(1, 2, unit_count, columns);
  scratch_.quantized.reserve_single_row(unit_count, columns);
  if (supports_int8(index_.units())) scratch_.int8.reserve(index_.units(), get_kernels().int8, 1);
}

Searcher::Result Searcher::search(const SearchPlan& plan, const Selection& rows, const Matches& out,
                                  MetricReader* reader) {
  const MetricSpace& space = index_.units().space();
  const bool is_sparse =
      plan.filters[0] == FilterKind::sparse_dot ||
      (plan.filters[0] == FilterKind::exact_scan && space.supports_nonzeros(rows));
  MetricReader& row_reader = reader != nullptr ? *reader : scratch_.reader;
  // These filters prefetch rows during their products, so copying a sample would only add a pass.
  const bool reads_indirectly = rows.row_indices != nullptr && rows.rows->columns >= 128 &&
                                (plan.filters[0] == FilterKind::int8 || plan.axis_count > 0) &&
                                row_reader.can_alias(*rows.rows);
  Result result{is_sparse          ? Block{rows}
                : reads_indirectly ? RowReader::read_indirectly(rows)
                                   : row_reader.read(rows)};
  IndexList pending(pending_.reserve(rows.count), rows.count);
  std::iota(pending.begin(), pending.end(), 0);
  if (plan.merges_repeats) pending = repeated_rows_.remove_repeats(result.block, pending);
  scratch_.has_missing = false;
  const Query query{index_, plan, result.block, out};
  if (space.is_packed() && space.traits.reduction && !is_sparse) {
    // Each layer compensates for its own missing values, which no other filter does.
    Executor serial_executor;
    pending = index_.build_filter(FilterKind::exact_scan, plan, serial_executor)
                  ->resolve_rows(query, pending, scratch_);
  }
  for (const FilterKind kind : plan.filters) {
    if (pending.empty()) break;
    const Filter* filter = index_.find_filter(kind);
    if (filter == nullptr && rows.count >= min_batch_row_count &&
        index_.statistics().record_unfiltered_rows(std::ssize(pending))) {
      Executor serial_executor;
      filter = index_.build_filter(kind, plan, serial_executor);
    }
    if (filter != nullptr) pending = filter->resolve_rows(query, pending, scratch_);
  }
  const PreparedCodebook& codebook = index_.units();
  for (const Index i : pending) {
    const Index non_nan_count = result.block.count_non_nan(i);
    if (codebook.count_observed(result.block, i, non_nan_count) > 0) {
      scratch_.has_missing |= non_nan_count < codebook.columns();
      const Index count = index_.transform().has_equal_units() ? out.k : codebook.count();
      scratch_.reranker.rerank(result.block, i, non_nan_count,
                               scratch_.selector.select_all().first(count), out);
    } else {
      out.write_no_match(i);
    }
  }
  if (plan.merges_repeats) repeated_rows_.copy_results(out);
  result.has_missing = scratch_.has_missing;
  return result;
}

}  // namespace somite::detail
