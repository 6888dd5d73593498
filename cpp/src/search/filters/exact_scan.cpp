// The filter for layers, Tanimoto and a callable: every distance, for a batch of rows at a time.
#include "search/filters/exact_scan.hpp"

#include <utility>
#include <vector>

#include "metric/row_batch.hpp"
#include "search/scratch.hpp"

namespace somite::detail {
namespace {

class ExactScanFilter final : public Filter {
 public:
  explicit ExactScanFilter(const PreparedCodebook& codebook) : codebook_(codebook) {}

  /// If the metric has a reduction, complete rows are left to the faster filters.
  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    const Block& block = query.block;
    const Index columns = codebook_.columns();
    const bool skips_complete_rows = codebook_.space().traits.reduction.has_value();
    const Index capacity = std::clamp<Index>(16384 / query.out.k, 1, 1024);
    std::unique_ptr<RowBatch> batch;
    std::vector<Index> indices;
    auto unresolved = rows.begin();
    for (const std::int32_t i : rows) {
      const Index non_nan_count = block.data != nullptr ? block.count_non_nan(i) : columns;
      if (non_nan_count == columns ? skips_complete_rows
                                   : codebook_.count_observed(block, i, non_nan_count) == 0) {
        *unresolved++ = i;
        continue;
      }
      scratch.has_missing |= non_nan_count < columns;
      if (!batch)
        batch = create_row_batch(*codebook_.packed(), std::min<Index>(capacity, std::ssize(rows)));
      batch->add_row(block, i, non_nan_count);
      indices.push_back(i);
      if (batch->is_full()) search_batch(query, *batch, indices);
    }
    if (!indices.empty()) search_batch(query, *batch, indices);
    return {rows.begin(), unresolved};
  }

 private:
  /// Resolves the rows `indices`, which are those of `batch`, and clears both.
  void search_batch(const Query& query, RowBatch& batch, std::vector<Index>& indices) const {
    const Index k = query.out.k;
    const Index row_count = std::ssize(indices);
    Buffer<NearestUnits::Entry> entries(row_count * k);
    std::vector<NearestUnits> nearest;
    nearest.reserve(row_count);
    for (Index j = 0; j < row_count; ++j) nearest.emplace_back(&entries[j * k], k);
    const auto find_min = get_kernels().f64.find_min;
    for (Index first = 0; first < codebook_.count(); first += batch.get_tile_size()) {
      const Index count = std::min(batch.get_tile_size(), codebook_.count() - first);
      for (Index j = 0; j < row_count; ++j) {
        const double* const distances = batch.compute_distances(j, first, count);
        const ArgMin<double> min = find_min(distances, count);
        if (min.value >= nearest[j].get_limit()) continue;
        if (k == 1) {
          nearest[j].add_unit(min.value, first + min.index);
        } else {
          for (Index i = 0; i < count; ++i) nearest[j].add_unit(distances[i], first + i);
        }
      }
    }
    for (Index j = 0; j < row_count; ++j)
      nearest[j].write_row(query.block.source, indices[j], query.out);
    batch.clear();
    indices.clear();
  }

  const PreparedCodebook& codebook_;
};

}  // namespace

std::unique_ptr<const Filter> create_exact_scan_filter(const SearchIndex& index, const SearchPlan&,
                                                       Executor& executor) {
  const PreparedCodebook& codebook = index.units();
  if (codebook.space().metric == Metric::dtw) return create_warping_filter(codebook);
  auto exact_scan = std::make_unique<ExactScanFilter>(codebook);
  if (codebook.space().metric != Metric::tanimoto)
    return create_layer_filter(codebook, std::move(exact_scan), executor);
  return create_tanimoto_filter(codebook, std::move(exact_scan), executor);
}

}  // namespace somite::detail
